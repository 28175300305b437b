"""Pairs a folder of kernels with a folder of problems."""

from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from registry.format.errors import BadInput
from registry.format.text import count
from registry.rules.kinds.studies import MAX_ENTRIES
from registry.rules.sources.kernelbench.names import SampleName, level_of, number_of
from registry.tasks.conventions.imports import imported_by
from registry.tasks.conventions.interface import Pair


def pair(problems_folder: Path, kernels_folder: Path, warn: Callable[[str], None]) -> list[Pair]:
    """Pairs by KernelBench's name for a sample, or else by equal names.

    `warn` hears of each left out.
    """
    kernels = _python_files(kernels_folder, "kernels")
    importing = [*kernels, *([problems_folder] if problems_folder.is_file() else [])]
    modules = {module.resolve() for path in importing for module in imported_by(path)}
    kernels = [path for path in kernels if path.resolve() not in modules]
    if problems_folder.is_file():
        return [_all_for_one(problems_folder, kernels_folder, kernels, warn)]
    samples = {path: SampleName.of(path.name) for path in kernels}
    levels = {name.level for name in samples.values() if name}
    problems, unpaired = _problems(problems_folder), []
    if any(_level(one) in levels for one in problems) and None not in samples.values():
        unpaired += [
            f"No kernel is for {group}, so that level is left out."
            for group in dict.fromkeys(
                p.group for p in problems if _level(p) and _level(p) not in levels
            )
        ]
        problems = [one for one in problems if _level(one) in (None, *levels)]
    known: dict[object, list[Pair]] = defaultdict(list)
    for one in problems:
        level = _level(one) or (min(levels) if len(levels) == 1 else None)
        name = one.problem.name
        for key in ((level, number_of(name)), (one.group, name), name):
            known[key].append(one)
    for path, sample in sorted(samples.items(), key=lambda item: item[1].sample if item[1] else 0):
        by_name = known.get((path.parent.name, path.name)) or known.get(path.name, [])
        paired = known.get((sample.level, sample.problem), []) if sample else by_name
        if len(paired) != 1:
            unpaired.append(
                f"{path} is not measured: {count(len(paired), 'problem')} fit its name."
            )
        else:
            paired[0].kernels.append(path)
    if not any(one.kernels for one in problems):
        raise BadInput(
            f"No kernel in {kernels_folder} pairs with a problem in {problems_folder}. Name each "
            f"like its problem, or like {SampleName(level=1, problem=19, sample=0)}."
        )
    unpaired += [f"{one.problem} has no kernel." for one in problems if not one.kernels]
    for line in unpaired:
        warn(line)
    return problems


def _all_for_one(
    problem: Path, folder: Path, paths: list[Path], warn: Callable[[str], None]
) -> Pair:
    """Each file but the problem is a sample. One that is empty or is prose fails, and counts."""
    others = [path for path in paths if not path.samefile(problem)]
    if not (kernels := [path for path in others if path.parent == folder]):
        raise BadInput(f"{folder} holds no kernel. Give the folder of the kernels.")
    for path in (path for path in others if path.parent != folder):
        warn(f"{path} is not measured: it is in a folder of its own.")
    return Pair(problem, kernels)


def _level(one: Pair) -> int | None:
    return level_of(one.group or "")


def _problems(folder: Path) -> list[Pair]:
    own = folder.resolve().name if level_of(folder.resolve().name) else None
    paths = _python_files(folder, "problems")
    if len(paths) > MAX_ENTRIES:
        raise BadInput(f"{folder} has over {MAX_ENTRIES:,} problems. Measure a part at a time.")
    return [Pair(path, [], own if path.parent == folder else path.parent.name) for path in paths]


def _python_files(folder: Path, what: str) -> list[Path]:
    """The Python files in it, or one folder down.

    Those that start with a number come in its order.
    """
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Give the folder of the {what}.")
    paths = (path for pattern in ("*.py", "*/*.py") for path in folder.glob(pattern))
    shown = [
        path
        for path in paths
        if not any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
    ]
    if not shown:
        raise BadInput(f"{folder} holds no Python file. Give the folder of the {what}.")
    return sorted(shown, key=lambda path: (path.parent, number_of(path.name) or 0, path.name))
