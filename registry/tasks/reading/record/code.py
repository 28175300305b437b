"""The code that a record stands for: where it is, and its files."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from registry.adapters import sources
from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.paths import Blob, hex_of, short
from registry.format.replies import reply
from registry.rules.evidence.assessment import offered_address
from registry.rules.records import code_terms
from registry.rules.records.references import code_pin, dig, operation_of
from registry.rules.records.source_files import SourceFile
from registry.tasks.reading.record import assessing
from registry.tasks.reading.view import View


@reply("available=is_available pin file_name stored=is_stored address licence command")
@dataclass(frozen=True)
class CodeOffer:
    """`pin` is its digest. It is available if it is stored here, or has an address of its own."""

    of: str  # the implementation or the operation
    pin: str | None
    file_name: str
    licence: str | None
    is_stored: bool
    is_withheld: bool
    address: str | None  # elsewhere, of exactly this code
    mentioned: str | None  # a link that its record gives, which nobody checked

    @property
    def is_available(self) -> bool:
        return self.is_stored or self.address is not None

    @property
    def path(self) -> str | None:
        """Its page on the site."""
        return f"/sha256/{hex_of(self.pin)}" if self.pin and self.is_stored else None

    @property
    def command(self) -> str | None:
        return f"registry source {short(self.of)}" if self.pin and self.is_available else None

    def __str__(self) -> str:
        if self.is_withheld:
            return "withheld"
        if self.is_stored:
            return f"stored here, as {self.pin}"
        return self.address or ("not published" if self.pin else "not known: its record pins none")


@reply("**code files=texts")
@dataclass(frozen=True)
class CheckedSource:
    code: CodeOffer
    files: dict[str, bytes]  # by path, the entry file first

    @property
    def texts(self) -> dict[str, str]:
        return {path: data.decode(errors="replace") for path, data in self.files.items()}


def code_of(view: View, manifest: Manifest | None) -> CodeOffer | None:
    """The code that is offered for a run, an implementation or an operation."""
    records = view.records
    if manifest and manifest.kind is Kind.RUN:
        manifest = records.find(manifest.spec["implementationDigest"], Kind.IMPLEMENTATION)
    if manifest is None or manifest.kind not in (Kind.IMPLEMENTATION, Kind.OPERATION):
        return None
    pin, address = code_pin(manifest), offered_address(manifest)
    problem = records.find(digest, Kind.OPERATION) if (digest := operation_of(manifest)) else None
    if pin and problem and code_pin(problem) == pin:
        address = offered_address(problem) or address
    is_withheld = bool(pin and records.is_withheld(pin))
    uri = dig(manifest.spec, "reference", "artifact", "uri") or ""
    name = PurePosixPath(dig(manifest.spec, "source", "fileName") or uri).name
    links = [code_terms.address_of(manifest), *code_terms.named_sources(manifest)]
    return CodeOffer(
        of=manifest.digest,
        pin=pin,
        file_name=name if re.fullmatch(r"\w[^\\]*", name) and name.isprintable() else "source.txt",
        licence=assessing.licence_of(view, pin, code_terms.licence_of(manifest.spec)),
        is_stored=bool(pin and not is_withheld and records.shelf_of(pin, [Blob.ARTIFACT])),
        is_withheld=is_withheld,
        address=None if is_withheld else address,
        mentioned=None if is_withheld or address else next(filter(None, links), None),
    )


def checked_source(view: View, name: str, folder: Path | None) -> CheckedSource:
    """Gets the code from the registry, else from `folder`, else from its address.

    Only bytes with its pin are given.
    """
    digest = view.resolve(name)
    code = code_of(view, None if view.records.is_withheld(digest) else view.manifest(digest))
    if code is None:
        raise BadInput(f"{short(digest)} has no code. Give a run, an implementation or a problem.")
    if code.is_withheld:
        raise BadInput(f"The code of {short(digest)} was withheld.")
    if code.pin is None:
        where = f" Its record links to {code.mentioned}, unchecked." if code.mentioned else ""
        raise BadInput(f"{short(digest)} pins no source, so no copy could be checked.{where}")
    if not code.is_available and folder is None:
        raise BadInput(
            f"The code of {short(digest)} is {code}. To check a copy of {code.file_name} that you "
            "have, give its folder with --source."
        )
    data = view.records.artifact(code.pin)
    if data is None:
        data = sources.find(code.pin, code.address or code.file_name, folder)
    return CheckedSource(code, SourceFile(code.file_name, data).files)
