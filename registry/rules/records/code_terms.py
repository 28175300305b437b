"""Where a record says that its code is published, and under what licence."""

import re
from urllib.parse import quote

from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.rules.records.references import dig

PERMISSIVE = {"apache-2.0", "mit", "bsd-2-clause", "bsd-3-clause", "isc", "zlib", "bsl-1.0"}
_AT_A_COMMIT = re.compile(r"https://\S+/blob/[0-9a-f]{40}/\S+")
_ON_GITHUB = re.compile(r"(https://github\.com/[\w.-]+/[\w.-]+?)(?:\.git)?/?")


def address_of(manifest: Manifest) -> str | None:
    """The address of an operation's or an implementation's exact code.

    A dataset's home page is none.
    """
    spec = manifest.spec
    if manifest.kind is Kind.OPERATION:
        uri: str = dig(spec, "reference", "artifact", "uri") or ""
        return uri if uri.startswith("https://") else None
    if exact := next(filter(_AT_A_COMMIT.fullmatch, named_sources(manifest)), None):
        return exact
    revision, path = spec["projectRevision"], spec["callable"].get("path")
    repository = _ON_GITHUB.fullmatch(revision.get("repository", ""))
    if not repository or "commit" not in revision:
        return None
    place = f"blob/{revision['commit']}/{path}" if path else f"tree/{revision['commit']}"
    return f"{repository[1]}/{quote(place)}"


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
