"""Unpacks a stranger's ZIP. Only a file at a path that the storage format knows is written."""

import stat
import zlib
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from registry.format import paths
from registry.format.errors import BadInput
from registry.format.text import shorten

MAX_BYTES = 512 << 20  # of the ZIP, and of all that it unpacks to
MAX_MEMBERS = 100_000
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError, OSError)
_AGAIN = "Get the bundle again, or make one with `registry export bundle`."
_SMALLER = "Pull from the registry's URL, or from a smaller bundle."


def unpack(bundle: Path, folder: Path) -> None:
    """Unpacks a bundle into an empty folder.

    Whether the files are valid records is left to the caller.
    """
    if bundle.stat().st_size > MAX_BYTES:
        raise BadInput(f"{bundle} is over the limit of {MAX_BYTES >> 20} MiB. {_SMALLER}")
    if _members_in(bundle) > MAX_MEMBERS:
        raise BadInput(f"{bundle} has over {MAX_MEMBERS:,} files. {_SMALLER}")
    try:
        zipped = ZipFile(bundle)
    except _ZIP_ERRORS as error:
        raise BadInput(f"{bundle} cannot be read as a ZIP: {error}. {_AGAIN}") from error
    with zipped:
        for member in _records_in(bundle, zipped.infolist()):
            try:
                with zipped.open(member) as file:
                    data = file.read(member.file_size + 1)  # a bare read() inflates without limit
            except _ZIP_ERRORS as error:
                raise _refusal(bundle, member, "is damaged") from error
            (folder / member.filename).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.filename).write_bytes(data)


def _members_in(bundle: Path) -> int:
    """Counts members by their signatures, since ZipFile loads its whole directory first."""
    with bundle.open("rb") as file:
        return sum(piece.count(b"PK\x01\x02") for piece in iter(lambda: file.read(1 << 20), b""))


def _records_in(bundle: Path, members: list[ZipInfo]) -> list[ZipInfo]:
    by_path: dict[str, ZipInfo] = {}
    for member in members:
        name = member.orig_filename
        if name.startswith("/") or ".." in name.split("/") or "\\" in name or "\0" in name:
            raise _refusal(bundle, member, "is not a plain path inside the bundle")
        if paths.in_records(name) and not name.endswith("/"):
            if fault := "is there twice" if name in by_path else _fault(member):
                raise _refusal(bundle, member, fault)
            by_path[name] = member
    if paths.SETTINGS not in by_path:
        raise BadInput(f"{bundle} is no bundle: it has no {paths.SETTINGS}. {_AGAIN}")
    if sum(member.file_size for member in by_path.values()) > MAX_BYTES:
        raise BadInput(f"{bundle} unpacks to over {MAX_BYTES >> 20} MiB. {_SMALLER}")
    return list(by_path.values())


def _fault(member: ZipInfo) -> str | None:
    if member.filename != member.orig_filename:
        return "has two names"
    address = paths.address_of(member.filename)
    if not (address or paths.is_configuration(member.filename)):
        return "is at a path where no record belongs"
    if stat.S_IFMT(member.external_attr >> 16) not in (0, stat.S_IFREG):
        return "is not a plain file"
    if member.flag_bits & 1 or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        return "is encrypted, or compressed by a method other than deflate"
    if member.file_size > (limit := paths.size_limit(address.shelf if address else None)):
        return f"is over the limit of {limit >> 20} MiB"
    return None


def _refusal(bundle: Path, member: ZipInfo, fault: str) -> BadInput:
    return BadInput(f"{bundle}: {shorten(member.orig_filename, 200)!r} {fault}. {_AGAIN}")
