"""The address of a record, and of one of its quantities: on a registry's site, or through a DOI.

    https://registry.example/sha256/HEX#geomean
    https://doi.org/10.5281/zenodo.123#sha256/HEX/geomean

A DOI leads to an archive's page, which knows no path of ours. So there, all is in the fragment.
"""

import re

from registry.format.errors import BadInput
from registry.format.paths import hex_of

_RESOLVER = "https://doi.org/"
_DOI = r"10\.[0-9]{4,9}/[A-Za-z0-9._/:-]{1,200}"
_AT_A_DOI = re.compile(rf"(?:https?://)?(?:dx\.)?doi\.org/{_DOI}#?", re.IGNORECASE)
_IN_THE_FRAGMENT = re.compile(r"(?i)(?<=[\w/.-])\\?#sha256/([0-9a-f]{8,64}+)(/?)")


def base_of_doi(doi: str) -> str:
    """It may be given bare, after `doi:`, or as its address."""
    match = re.fullmatch(rf"(?i)(?:doi: ?|(?:https?://)?(?:dx\.)?doi\.org/)?({_DOI})", doi.strip())
    if match is None:
        raise BadInput(f"{doi[:100]!r} is no DOI. Give --doi one such as 10.5281/zenodo.1234567.")
    return _RESOLVER + match[1]


def is_a_doi(address: str) -> bool:
    return bool(_AT_A_DOI.fullmatch(address))


def address_of(base: str, digest: str, fragment: str = "") -> str:
    if is_a_doi(base):
        return f"{base}#sha256/{hex_of(digest)}" + f"/{fragment}" * bool(fragment)
    return f"{base}/sha256/{hex_of(digest)}" + f"#{fragment}" * bool(fragment)


def in_the_sites_form(text: str) -> str:
    """Rewrites each address through a DOI, at the same length, so that one reader takes both."""
    return _IN_THE_FRAGMENT.sub(
        lambda m: f"/sha256/{m[1]}{'#' * len(m[2])}".rjust(len(m[0]), "/"), text
    )
