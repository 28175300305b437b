"""Pairs a folder of kernels with a folder of problems, for one job and perhaps a study."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from registry.format.errors import BadInput, Invalid
from registry.format.kinds import Kind
from registry.format.strict_json import Json
from registry.format.text import count, shorten
from registry.rules.kinds.naming import named
from registry.rules.kinds.studies import MAX_ENTRIES, Tried, spec_of
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench.names import SampleName, level_of, number_of
from registry.tasks.measuring.drafts import Draft
from registry.tasks.measuring.own_code import Method, add_measuring, include_problem
from registry.tasks.measuring.whole_source import imported_by
from registry.tasks.reading.view import View


@dataclass(frozen=True)
class ProblemFile:
    path: Path
    group: str | None  # its folder among the problems, or its level
    kernels: list[Path] = field(default_factory=list)

    @property
    def level(self) -> int | None:
        return level_of(self.group or "")


@dataclass(frozen=True)
class Readers:
    problem: Callable[[Path], SourceFile]
    kernel: Callable[[Path], SourceFile]


@dataclass(frozen=True)
class Pairing:
    problems: list[ProblemFile]
    unpaired: list[str]  # each says which file, and why


def pair(problems_folder: Path, kernels_folder: Path) -> Pairing:
    """By KernelBench's name for a sample; or else by equal names."""
    kernels = _python_files(kernels_folder, "kernels")
    importing = [*kernels, *([problems_folder] if problems_folder.is_file() else [])]
    modules = {module.resolve() for path in importing for module in imported_by(path)}
    kernels = [path for path in kernels if path.resolve() not in modules]
    if problems_folder.is_file():
        return _all_for_one(problems_folder, kernels_folder, kernels)
    samples = {path: SampleName.of(path.name) for path in kernels}
    levels = {name.level for name in samples.values() if name}
    problems, unpaired = _problems(problems_folder), []
    if any(problem.level in levels for problem in problems) and None not in samples.values():
        unpaired += [
            f"No kernel is for {group}, so that level is left out."
            for group in dict.fromkeys(
                p.group for p in problems if p.level and p.level not in levels
            )
        ]
        problems = [problem for problem in problems if problem.level in (None, *levels)]
    known: dict[object, list[ProblemFile]] = defaultdict(list)
    for problem in problems:
        level = problem.level or (min(levels) if len(levels) == 1 else None)
        name = problem.path.name
        for key in ((level, number_of(name)), (problem.group, name), name):
            known[key].append(problem)
    for path, sample in sorted(samples.items(), key=lambda item: item[1].sample if item[1] else 0):
        by_name = known.get((path.parent.name, path.name)) or known.get(path.name, [])
        found = known.get((sample.level, sample.problem), []) if sample else by_name
        if len(found) != 1:
            unpaired.append(f"{path} is not measured: {count(len(found), 'problem')} fit its name.")
        else:
            found[0].kernels.append(path)
    if not any(problem.kernels for problem in problems):
        raise BadInput(
            f"No kernel in {kernels_folder} pairs with a problem in {problems_folder}. Name each "
            f"like its problem, or like {SampleName(level=1, problem=19, sample=0)}."
        )
    unpaired += [f"{problem.path} has no kernel." for problem in problems if not problem.kernels]
    return Pairing(problems, unpaired)


def _all_for_one(problem: Path, folder: Path, found: list[Path]) -> Pairing:
    """Each file but the problem is a sample. One that is empty or is prose fails, and counts."""
    others = [path for path in found if not path.samefile(problem)]
    if not (kernels := [path for path in others if path.parent == folder]):
        raise BadInput(f"{folder} holds no kernel. Give the folder of the kernels.")
    below = (path for path in others if path not in kernels)
    unpaired = [f"{path} is not measured: it is in a folder of its own." for path in below]
    return Pairing([ProblemFile(problem, None, kernels)], unpaired)


def for_folder(
    view: View, pairing: Pairing, method: Method, *, read: Readers, title: str | None
) -> Draft:
    """`title` is that of the study, if one is wanted."""
    draft, entries, seen = Draft(), list[Json](), dict[str, Path]()
    stems = Counter(problem.path.stem for problem in pairing.problems)
    for file in (problem for problem in pairing.problems if title is not None or problem.kernels):
        problem, first = (
            include_problem(view, draft, read.problem(file.path), method),
            len(draft.tasks),
        )
        if (twin := seen.setdefault(problem.workload.digest, file.path)) != file.path:
            raise BadInput(f"{file.path} and {twin} are the same problem. Remove one of them.")
        for kernel in file.kernels:
            add_measuring(view, draft, problem, read.kernel(kernel), method)
            draft.tasks[-1]["unreviewed"] = True
        stem = file.path.stem
        label = stem if stems[stem] == 1 else f"{file.group}/{stem}"
        entry = {"label": shorten(label, 200), "workload": problem.workload.digest}
        group = {"group": shorten(file.group, 100)} if file.group else {}
        entries.append(entry | group | {"tasks": list(range(first, len(draft.tasks)))})
    if title is not None:
        # A slip in the title or a label should not wait for the end of the job.
        planned = [Tried(e["label"], e.get("group"), e["workload"], samples=()) for e in entries]
        try:
            named(Kind.STUDY, spec_of(title, planned))
        except Invalid as error:
            raise error.at("--study") from error
        draft.study = {"title": title, "entries": entries}
    return draft


def _problems(folder: Path) -> list[ProblemFile]:
    own = folder.resolve().name if level_of(folder.resolve().name) else None
    found = _python_files(folder, "problems")
    if len(found) > MAX_ENTRIES:
        raise BadInput(f"{folder} has over {MAX_ENTRIES:,} problems. Measure a part at a time.")
    return [ProblemFile(path, own if path.parent == folder else path.parent.name) for path in found]


def _python_files(folder: Path, what: str) -> list[Path]:
    """In it, or one folder down. Those that start with a number come in its order."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder. Give the folder of the {what}.")
    found = (path for pattern in ("*.py", "*/*.py") for path in folder.glob(pattern))
    shown = [
        path
        for path in found
        if not any(part.startswith((".", "__")) for part in path.relative_to(folder).parts)
    ]
    if not shown:
        raise BadInput(f"{folder} holds no Python file. Give the folder of the {what}.")
    return sorted(shown, key=lambda path: (path.parent, number_of(path.name) or 0, path.name))
