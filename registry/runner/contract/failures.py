"""The ways in which a task ends early. Only the first is a result."""

from registry.runner.contract.status import RunStatus

_NOT_A_WORKERS = (RunStatus.PASSED, RunStatus.INCOMPLETE_EVIDENCE, RunStatus.REVOKED)
STATUSES = tuple(status for status in RunStatus if status not in _NOT_A_WORKERS)


class Failure(Exception):
    """Ends one run with a status. The reason is shown and never stored: it may hold a path."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.traceback: object = None  # as a worker gave it, for `registry try`
        self.has_loaded = True  # False if a candidate's file never ran to its end


class Crash(Failure):
    """A worker raised or died. That becomes a status only once the host has been ruled out."""

    def __init__(self, status: str, reason: str, clues: list[str] | None = None) -> None:
        super().__init__(status, reason)
        self.clues = clues or []  # see worker/errors.py


class HostFault(Exception):
    """This host cannot run the task, which says nothing about its code. The text has the fix."""


class UnclearFault(HostFault):
    """It looks like the host's, but a sample could bring it about, as by filling all memory.

    station.py finds out which. `status` is the sample's, if the fault turns out to be its own.
    """

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.is_in_candidate = False


class DeviceFault(HostFault):
    """Another device may run the task. A device that `is_lost` gets no more work."""

    def __init__(self, reason: str, *, is_lost: bool) -> None:
        super().__init__(reason)
        self.is_lost = is_lost


class DoesNotFit(Exception):
    """A first measurement that is too large for this card. It is passed over, with no result."""


class OutOfBudget(Exception):
    """The time that the user gave is too short for this task. Its finished attempts are kept."""
