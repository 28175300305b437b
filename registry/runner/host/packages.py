"""Where a Python finds a module, and the pin of an installed package.

A pin is the version, and then the SHA-256 of the package's files, since two commits of a library
often have one version. A released binary wheel that is unaltered has only its version: its files
differ between platforms, and a job is often run on another.

The registry also runs this file as a script, in the Python that has the user's packages.
"""

import base64
import json
import sys
from hashlib import sha256
from importlib import metadata, util
from pathlib import Path
from typing import Any

COMPILED = (".so", ".pyd", ".dylib")


def pin_of(distribution: metadata.Distribution) -> str:
    hashes = {name: _hash(path) for name, path in sorted(_files(distribution).items())}
    recorded = {str(file): file.hash.value for file in distribution.files or () if file.hash}
    is_released = not distribution.read_text("direct_url.json") and (
        hashes.items() <= recorded.items()
    )
    if is_released and any(name.endswith(COMPILED) for name in hashes):
        return distribution.version
    return f"{distribution.version} sha256:{sha256(json.dumps(hashes).encode()).hexdigest()}"


def installed_pin(name: str) -> str | None:
    try:
        return pin_of(metadata.distribution(name))
    except metadata.PackageNotFoundError:
        return None


def version_in(pin: str) -> str:
    return pin.partition(" ")[0]


def _files(distribution: metadata.Distribution) -> dict[str, Path]:
    """Those that can be imported or read, without what an installer writes beside them."""
    root = Path(str(distribution.locate_file("")))
    paths = [root / file for file in distribution.files or () if file.parts[0] != ".."]
    if not any(path.suffix in (".py", *COMPILED) for path in paths):  # it lists none of its code
        tops = (distribution.read_text("top_level.txt") or "").split()
        paths = [
            path for top in tops for path in (*root.glob(f"{top}.*"), *root.glob(f"{top}/**/*"))
        ]
    named = {path.relative_to(root).as_posix(): path for path in paths if path.is_file()}
    return {
        name: path
        for name, path in named.items()
        if path.suffix != ".pyc"
        and not name.partition("/")[0].endswith((".dist-info", ".egg-info"))
    }


def _hash(path: Path) -> str:
    """As a wheel's RECORD spells it."""
    hashed = sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            hashed.update(chunk)
    return base64.urlsafe_b64encode(hashed.digest()).decode().rstrip("=")


def locate(modules: list[str]) -> dict[str, Any]:
    """For each top-level module that can be found: its packages' pins, or else its folder."""
    owners, places = metadata.packages_distributions(), dict[str, Any]()
    for name in modules:
        if not (spec := util.find_spec(name)):
            continue
        place = Path(next(iter(spec.submodule_search_locations or ()), None) or spec.origin or "")
        holders = [
            one
            for one in map(metadata.distribution, owners.get(name, ()))
            if Path(str(one.locate_file(""))) == place.parent
            and ("-packages" in str(place) or one.read_text("RECORD"))
        ]
        places[name] = {one.name: pin_of(one) for one in holders} or str(place.parent)
    return places


if __name__ == "__main__":
    first, *names = sys.argv[1:]
    sys.path[:1] = [first] if first else []
    print(json.dumps(locate(names)))
