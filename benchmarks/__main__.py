"""Builds large registries in a folder, and prints the table in Markdown."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from benchmarks import (
    checking,
    groups,
    judging,
    questions,
    registries,
    remote,
    running,
    serving,
    submitting,
)

SIZES = (20_000, 200_000, 1_000_000)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("folder", type=Path, help="scratch space; a later run reuses what is there")
    parser.add_argument("--seed", type=Path, default=Path(), help="the registry to vary")
    parser.add_argument("--divide", type=int, default=1, help="make every size this much smaller")
    parser.add_argument("--only", nargs="+", metavar="PART", help="such as verify, index or soak")
    parser.add_argument(
        "--kernelbench", type=Path, metavar="CLONE", help="for the part of that name"
    )
    options = parser.parse_args()
    folder, seed = options.folder.absolute(), options.seed
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode

    def sized(place: int) -> Path:
        size = SIZES[place] // options.divide
        return registries.build(seed, folder / f"{size:,}", size)

    signed = 2000 // options.divide
    parts: dict[str, Callable[[], None]] = {
        "verify": lambda: checking.whole(sized(1)),
        "million": lambda: checking.growth(sized(1), sized(2)),
        "manifest": lambda: checking.one_manifest(seed),
        "base": lambda: checking.a_change(seed, sized(0), sized(1)),
        "signatures": lambda: checking.signatures(folder / f"signed-{signed}", signed),
        "index": lambda: checking.index(seed, sized(1)),
        "pages": lambda: serving.run_pages(sized(1)),
        "questions": lambda: questions.against_lists(sized(1)),
        "one-core": lambda: checking.on_one_core(sized(1)),
        "groups": lambda: groups.growth(seed, folder, 2000 // options.divide),
        "studies": lambda: groups.studies(folder, 2000 // options.divide),
        "tables": lambda: groups.tables(folder / "tables", 2000 // options.divide),
        "cite": lambda: checking.cite(seed, sized(1)),
        "remote": lambda: remote.with_no_clone(folder, sized(1)),
        "submissions": lambda: submitting.costliest(folder / "submissions"),
        "runner": lambda: running.overhead(folder / "runner"),
        "try": lambda: running.tries(folder / "runner", 20),
        "judge": judging.warm,
        "judge-soak": lambda: judging.soak(folder / "judge", 1000 // options.divide),
        "forking": lambda: running.forking(folder / "runner"),
        "footprint": lambda: running.footprint(folder / "runner"),
        "soak": lambda: serving.soak(seed, sized(1)),
    }
    if options.kernelbench:
        parts["kernelbench"] = lambda: judging.beside_kernelbench(options.kernelbench)
    if unknown := set(options.only or ()) - parts.keys():
        parser.error(f"there is no part {min(unknown)}; choose from {', '.join(parts)}")
    print("| Work | Measured | Baseline | Measured | Ratio |\n|---|--:|---|--:|--:|")
    for name in options.only or parts:
        parts[name]()


if __name__ == "__main__":
    main()
