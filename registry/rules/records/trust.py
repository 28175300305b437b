"""Who signed, and whether that counts.

- A signer is controlled only if the policy lists it, claims and all. Any other is community.
- A signer belongs to one operator, so that one party cannot count as two.
- Of several entries that match, the gravest state wins.
- Trust decides standing and never validity: no policy makes a good signature invalid.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from registry.format import schemas, strict_json
from registry.format.canonical import canonical, digest_of
from registry.format.errors import Invalid
from registry.format.findings import Code
from registry.format.strict_json import Json


class SignerState(StrEnum):
    ACTIVE = "active"
    RETIRED = "retired"  # what it signed counts; new attestations are refused
    REVOKED = "revoked"  # nothing that it signed counts


@dataclass(frozen=True)
class Signer:
    key: str | None = None
    identity: str | None = None
    issuer: str | None = None
    # From the certificate; in a policy entry, what the certificate must say.
    claims: dict[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def from_json(cls, entry: Json) -> "Signer":
        claims = entry.get("claims", {})
        return cls(entry.get("key"), entry.get("identity"), entry.get("issuer"), claims)

    @property
    def as_named(self) -> Json:
        """The signer as a predicate names it."""
        return {"key": self.key} if self.key else {"identity": self.identity, "issuer": self.issuer}

    @property
    def with_claims(self) -> Json:
        return self.as_named | ({"claims": self.claims} if self.claims else {})

    @property
    def id(self) -> str:
        return self.key or digest_of(canonical(self.as_named))

    @property
    def described(self) -> str:
        return f"{self} (no transparency log)" if self.key else str(self)

    def __str__(self) -> str:
        return f"key {self.key[7:23]}" if self.key else f"{self.identity} ({self.issuer})"


@dataclass(frozen=True)
class ListedSigner:
    operator: str
    signer: Signer
    state: SignerState


@dataclass(frozen=True)
class Policy:
    entries: tuple[ListedSigner, ...] = ()

    @classmethod
    def read(cls, data: bytes) -> "Policy":
        document = strict_json.loads(data)
        schemas.require("policy", document, Code.INVALID_TRUST)
        policy = cls(
            tuple(
                ListedSigner(
                    operator["name"], Signer.from_json(signer), SignerState(signer["state"])
                )
                for operator in document["operators"]
                for signer in operator["signers"]
            )
        )
        for entry in policy.entries:
            if others := [e.operator for e in policy.entries if _ambiguous(entry, e)]:
                message = f"{entry.signer} is listed for both {entry.operator} and {others[0]}."
                raise Invalid.one(Code.INVALID_TRUST, message, "Keep one.", "/operators")
        return policy

    def stored_bytes(self) -> bytes:
        operators: dict[str, list[Json]] = {}
        for entry in self.entries:
            signer = entry.signer.with_claims | {"state": entry.state}
            operators.setdefault(entry.operator, []).append(signer)
        listed = [{"name": name, "signers": signers} for name, signers in operators.items()]
        return strict_json.dumps({"operators": listed})

    def entry_for(self, signer: Signer) -> ListedSigner | None:
        matches = [
            entry
            for entry in self.entries
            if entry.signer == signer and entry.signer.claims.items() <= signer.claims.items()
        ]
        return max(matches, key=lambda entry: list(SignerState).index(entry.state), default=None)

    def operator_of(self, signer: Signer) -> str | None:
        """The controlled operator for whom this signature counts."""
        entry = self.entry_for(signer)
        return entry.operator if entry and entry.state is not SignerState.REVOKED else None

    def revoked(self, signer: Signer) -> bool:
        entry = self.entry_for(signer)
        return entry is not None and entry.state is SignerState.REVOKED


def _ambiguous(one: ListedSigner, other: ListedSigner) -> bool:
    """Two operators may share a reusable workflow's identity if a claim tells them apart."""
    mine, theirs = one.signer.claims, other.signer.claims
    told_apart = any(mine[name] != theirs[name] for name in mine.keys() & theirs.keys())
    return one.signer == other.signer and one.operator != other.operator and not told_apart
