"""The records in a tree, by digest. One that is withheld or invalid reads as absent, and `damage`
names the invalid files that every answer depends on. A damaged Git object raises Unreadable.
"""

from collections.abc import Iterable
from functools import cached_property, lru_cache

from registry.adapters.signing.bundles import Envelope, SignatureChecker
from registry.adapters.tree import Mode, Tree
from registry.format import effort, paths
from registry.format import manifest as manifests
from registry.format.canonical import digest_of
from registry.format.errors import CannotRun, Invalid
from registry.format.kinds import Kind
from registry.format.manifest import Manifest, Reader
from registry.format.paths import SHELVES, Blob, Shelf
from registry.format.settings import Settings
from registry.format.strict_json import Json
from registry.rules.kinds.table import own_faults
from registry.rules.records import attestations
from registry.rules.records.attestations import Attestation
from registry.rules.records.samples import Samples
from registry.rules.records.standing import Corrections
from registry.rules.records.trust import Policy


class Records:
    def __init__(
        self, tree: Tree, reader: Reader = manifests.read, *, trust: Tree | None = None
    ) -> None:
        """`trust` is where the settings, policy and roots come from, if not from `tree`."""
        self.tree, self.reader, self._trust = tree, reader, trust or tree
        self._manifest = lru_cache(maxsize=512)(self._read_manifest)
        self._samples = lru_cache(maxsize=8)(self._read_samples)  # few, since each may be large
        self.open_attestation = lru_cache(maxsize=512)(self._open_attestation)

    def __reduce__(self) -> tuple[object, ...]:
        return _reopen, (self.tree, self.reader, self._trust)

    def find(self, digest: str, *kinds: Kind) -> Manifest | None:
        effort.check()
        if self.is_withheld(digest) and Kind.CORRECTION not in kinds:
            return None
        return next(filter(None, (self._manifest(kind, digest) for kind in kinds)), None)

    def spec(self, digest: str | None, *kinds: Kind) -> Json:
        """Empty if it is absent, as when withheld."""
        stored = self.find(digest, *kinds) if digest else None
        return stored.spec if stored else {}

    def shelf_of(self, digest: str, shelves: Iterable[Shelf] = SHELVES) -> Shelf | None:
        """Where its file is, whatever that holds."""
        for shelf in shelves:
            entry = self.tree.entry(paths.path_of(shelf, digest))
            if entry and entry.mode is not Mode.FOLDER:
                return shelf
        return None

    def stored(self, shelf: Shelf, digest: str) -> bytes | None:
        """Unchecked."""
        effort.check()
        return self.tree.read(paths.path_of(shelf, digest), paths.size_limit(shelf))

    def artifact(self, digest: str) -> bytes | None:
        try:
            data = None if self.is_withheld(digest) else self.stored(Blob.ARTIFACT, digest)
        except Invalid:
            return None
        return data if data is not None and digest_of(data) == digest else None

    def samples(self, digest: str) -> Samples | None:
        """Raises Invalid if they are stored and are not in our format."""
        if isinstance(parsed := self._samples(digest), Invalid):
            raise Invalid(parsed.findings)
        return parsed

    def _read_samples(self, digest: str) -> Samples | Invalid | None:
        """A refusal is kept too: many attestations may name one large, bad file."""
        data = self.artifact(digest)
        try:
            return None if data is None else Samples.read(digest, data)
        except Invalid as error:
            return error

    def _open_attestation(self, envelope: Envelope) -> Attestation:
        signer = self._signatures.signer_of(envelope)
        return attestations.read_statement(envelope.payload_type, envelope.payload, signer)

    def is_withheld(self, digest: str) -> bool:
        return digest in self.corrections.withheld

    @cached_property
    def corrections(self) -> Corrections:
        return Corrections(filter(None, self._correction_files.values()))

    @cached_property
    def damage(self) -> list[str]:
        """Paths of the Corrections, trust files and settings that are there and are not valid."""
        files = [path for path, manifest in self._correction_files.items() if manifest is None]
        read = {paths.POLICY: self._policy, paths.SETTINGS: self._settings}
        return [*files, *(path for path, content in read.items() if content is None)]

    @cached_property
    def _correction_files(self) -> dict[str, Manifest | None]:
        entries = self.tree.walk(paths.folder_of(Kind.CORRECTION))
        addresses = ((entry.path, paths.address_of(entry.path)) for entry in entries)
        return {path: self._manifest(Kind.CORRECTION, at.digest) for path, at in addresses if at}

    @property
    def settings(self) -> Settings:
        return self._settings or Settings()

    @cached_property
    def _settings(self) -> Settings | None:
        try:
            return Settings.read(self._trust.read(paths.SETTINGS) or b"")
        except Invalid:
            return None

    @property
    def policy(self) -> Policy:
        """The trust policy. With none, or a broken one, nobody is trusted."""
        return self._policy or Policy()

    @cached_property
    def _policy(self) -> Policy | None:
        if self._trust.entry(paths.POLICY) is None:
            return Policy()
        try:
            return Policy.read(self._trust.read(paths.POLICY) or b"")
        except Invalid:
            return None

    @cached_property
    def roots(self) -> dict[str, bytes]:
        by_path = {}
        for entry in sorted(self._trust.entries(paths.ROOTS), key=lambda entry: entry.path):
            if paths.is_root(entry.path) and entry.mode is Mode.FILE:
                try:
                    by_path[entry.path] = self._trust.load(entry, paths.MAX_MANIFEST)
                except Invalid:
                    continue
        return by_path

    @cached_property
    def _signatures(self) -> SignatureChecker:
        return SignatureChecker(self.roots, lambda digest: self.stored(Blob.KEY, digest))

    def _read_manifest(self, kind: Kind, digest: str) -> Manifest | None:
        try:
            data = self.stored(kind, digest)
            stored = self.reader(data) if data else None
        except Invalid:
            return None
        named_rightly = stored and (stored.kind, stored.digest) == (kind, digest)
        return stored if stored and named_rightly and not own_faults(stored) else None

    def require_format(self) -> None:
        """Raises CannotRun unless this is a registry that this release can read."""
        if self._trust.entry(paths.SETTINGS) is None:
            raise CannotRun(
                f"There is no {paths.SETTINGS} at that revision. Commit the registry first, or "
                "start one with `registry init`."
            )
        self.settings  # noqa: B018 (reading them refuses a newer format)


def _reopen(tree: Tree, reader: Reader, trust: Tree) -> Records:
    return Records(tree, reader, trust=trust)
