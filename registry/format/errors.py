"""'The data is bad' and 'I could not look' are different errors, with different exit codes."""

from collections.abc import Iterable

from registry.format.findings import Code, Finding


class RegistryError(Exception):
    """Its text is a whole message for the user: what is wrong, where, and what to do."""

    exit_code = 1


class BadInput(RegistryError):
    """The data is wrong."""


class NotFound(BadInput):
    """No record has that name."""


class CannotRun(RegistryError):
    """The data could not be looked at: no registry, an unknown revision, a newer format."""

    exit_code = 2


class Invalid(BadInput):
    """Bad data, as findings."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__(self.findings)

    @classmethod
    def one(cls, code: Code, message: str, fix: str, pointer: str = "") -> "Invalid":
        return cls([Finding(code, message, fix, pointer)])

    def at(self, path: str) -> "Invalid":
        return Invalid(finding.at(path) for finding in self.findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


class Unreadable(CannotRun):
    """A damaged Git object. It is no Invalid, so that it can never pass for an absent record.

    Only `verify` catches it, to report its finding and look at the other files.
    """

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self._finding = finding

    def finding_at(self, path: str) -> Finding:
        """`path` is what was being checked. A finding that has its own place keeps it."""
        return self._finding if self._finding.path else self._finding.at(path)


class Malformed(Unreadable):
    """A Git tree that readers would disagree about."""
