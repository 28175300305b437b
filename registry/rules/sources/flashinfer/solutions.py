"""A solution: from the user's JSON to one artifact, and to the implementation that pins it."""

from dataclasses import dataclass
from enum import StrEnum

from registry.format.errors import BadInput
from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.format.strict_json import Json
from registry.format.text import shorten
from registry.rules.kinds.naming import named
from registry.rules.records.source_files import MAX_SOURCE, SourceFile
from registry.rules.sources.flashinfer.documents import Document
from registry.runner.contract.source_tree import SourceTree
from registry.runner.conventions.definitions import token
from registry.runner.conventions.solutions import TORCH_BINDING, Build

INTERFACE = "flashinfer_solution"
_LANGUAGES = {"pytorch": "python", "cuda_cpp": "cuda"}  # SOL-ExecBench's names, and the other's
_FLAGS = ("cflags", "cuda_cflags", "ld_flags")
_SOL_FLAGS = {"cuda_cflags": ["-O3", "--use_fast_math"]}  # unless a solution gives its own


class Dialect(StrEnum):
    FLASHINFER = "flashinfer-bench"
    SOL = "sol-execbench"


@dataclass(frozen=True)
class Solution:
    code: SourceFile  # under the solution's name
    definition: str  # by name
    author: str | None
    dialect: Dialect


def read(document: Document, licence: str | None) -> Solution:
    given = document.checked("solution")
    spec, files = given["spec"], _files(document)
    dialect = Dialect.SOL if "languages" in spec else Dialect.FLASHINFER
    entry, _, symbol = spec["entry_point"].partition("::")
    if entry not in files or not symbol.isidentifier():
        problem = "is not FILE::FUNCTION. Name one of the sources."
        raise document.error("spec", "entry_point", problem=problem)
    build = _build(spec, dialect, symbol, is_compiled=not entry.endswith(".py"))
    try:
        data = SourceTree(entry, files, settings=build.to_settings()).to_bytes()
    except ValueError as error:
        raise document.error(
            "sources", problem=f"cannot be stored: {error}. Correct that."
        ) from error
    if len(data) > MAX_SOURCE:
        raise document.error("sources", problem=f"are over {MAX_SOURCE >> 20} MiB. Leave some out.")
    return Solution(
        code=SourceFile(shorten(given["name"], 200), data, licence),
        definition=given["definition"],
        author=shorten(given.get("author", ""), 200) or None,
        dialect=dialect,
    )


def build_of(code: SourceFile) -> Build:
    """The artifact may be a stranger's, so each setting is checked."""
    try:
        build = Build.of(code.tree)
        Document.of(vars(build), code.name).checked("build")
        return build
    except TypeError as error:
        raise BadInput(
            f"{code.name} is not a solution as `registry` pins one. Report it with "
            "`registry note --type issue`."
        ) from error


def implementation(operation: str, interface: str, code: SourceFile) -> Manifest:
    """The record of a solution, or of a definition's own reference in one mode."""
    build = build_of(code)
    # A solution that mixes languages is named for what it adds to Python.
    language = next((name for name in build.languages if name != "python"), "python")
    spec: Json = {
        "projectRevision": {},
        "operation": {"specDigest": operation},
        "callable": {"language": language, "symbol": build.symbol, "interface": interface},
        "support": {"hardwareArchitectures": [], "dtypes": []},
        "licensing": {"declared": code.licence, "concluded": code.licence} if code.licence else {},
        "source": {
            "contentDigest": code.digest,
            "fileName": shorten(code.name, 200),
            "sizeBytes": len(code.data),
        },
    }
    if build.binding and build.binding != TORCH_BINDING:
        spec["callable"]["interface"] = f"flashinfer_{token(build.binding)}"
    return named(Kind.IMPLEMENTATION, spec)


def _files(document: Document) -> dict[str, str]:
    files: dict[str, str] = {}
    for place, source in enumerate(document.values["sources"]):
        if source["path"] in files:
            problem = "is that of an earlier source. Remove one."
            raise document.error("sources", place, "path", problem=problem)
        files[source["path"]] = source["content"]
    return files


def _build(spec: Json, dialect: Dialect, symbol: str, *, is_compiled: bool) -> Build:
    is_sol = dialect is Dialect.SOL
    given = spec["languages"] if is_sol else [spec["language"]]
    languages = sorted({_LANGUAGES.get(token(name), token(name)) for name in given})
    passes_outputs = spec.get("destination_passing_style", True)
    if not is_compiled:
        return Build(symbol, languages, passes_outputs)
    options = spec.get("compile_options", {})
    flags = {name: options[name] for name in _FLAGS if name in options}
    return Build(
        symbol=symbol,
        languages=languages,
        destination_passing=passes_outputs,
        binding=spec.get("binding") or (TORCH_BINDING if is_sol else "tvm-ffi"),
        libraries=sorted(set(spec.get("dependencies", ())) - {"torch"}),
        flags=(_SOL_FLAGS if is_sol else {}) | flags,
    )
