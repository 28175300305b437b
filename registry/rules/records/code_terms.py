"""Where a record says that its code is published, and under what licence."""

import re
from urllib.parse import quote, unquote

from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.records.references import dig

PERMISSIVE = {"apache-2.0", "mit", "bsd-2-clause", "bsd-3-clause", "isc", "zlib", "bsl-1.0"}
_AT_A_COMMIT = re.compile(r"https://\S+/blob/[0-9a-f]{40}/\S+")
_IN_A_CELL = re.compile(r"(https://[^\s#]+)#row/([0-9]{1,6})/([^\s/]+)/[^\s/]+")
_ON_GITHUB = re.compile(r"(https://github\.com/[\w.-]+/[\w.-]+?)(?:\.git)?/?")


def address_of(manifest: Manifest) -> str | None:
    """The address of an operation's or an implementation's exact code.

    A dataset's home page is none.
    """
    spec = manifest.spec
    if manifest.kind is Kind.OPERATION:
        uri: str = dig(spec, "reference", "artifact", "uri") or ""
        return uri if uri.startswith("https://") else None
    for url in named_sources(manifest):
        if _AT_A_COMMIT.fullmatch(url) or cell_at(url):
            return url
    revision, path = spec["projectRevision"], spec["callable"].get("path")
    repository = _ON_GITHUB.fullmatch(revision.get("repository", ""))
    if not repository or "commit" not in revision:
        return None
    place = f"blob/{revision['commit']}/{path}" if path else f"tree/{revision['commit']}"
    return f"{repository[1]}/{quote(place)}"


def address_of_a_cell(table: str, row: int, heading: str, file_name: str) -> str:
    """For code in a table. It ends in a name for the code, as a file's address does."""
    return f"{table}#row/{row}/{quote(heading, safe='')}/{quote(file_name, safe='')}"


def cell_at(address: str) -> tuple[str, int, str] | None:
    """The table's address, the row from 1, and the heading; if it is a cell's address."""
    match = _IN_A_CELL.fullmatch(address)
    return (match[1], int(match[2]), unquote(match[3])) if match else None


def named_sources(manifest: Manifest) -> list[str]:
    return [source["url"] for source in manifest.metadata.get("sourceRefs", ())]


def licence_of(implementation: Json) -> str | None:
    terms = implementation.get("licensing", {})
    licence: str | None = terms.get("concluded") or terms.get("declared")
    return licence


def licence_fits(asked: str, licence: str) -> bool:
    """`asked` is `permissive` or an SPDX expression.

    Of `A OR B`, a user may take either. Of `A AND B`, they must take both.
    """
    wanted = PERMISSIVE if asked.lower() == "permissive" else {asked.lower()}
    parts = (part.strip("()").split(" or ") for part in licence.lower().split(" and "))
    return licence.lower() in wanted or all(wanted.intersection(choices) for choices in parts)
