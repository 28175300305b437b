"""From an exception in a worker to its reply: a status, and clues for ruling out the host."""

import ast
import errno
import linecache
import re
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from registry.runner.contract.clues import (
    BEYOND_INTERPRETER,
    DENIED,
    IN_EXTENSION,
    IN_INDUCTOR,
    IN_INTERPRETER,
    IN_TRITON,
    NAMED_BY_A_PACKAGE,
    NO_CARD,
    NO_HOST_MEMORY,
    NO_LIBRARY,
    NO_MODULE,
    NO_SPACE,
    RAISED_BY_THE_CANDIDATE,
)
from registry.runner.contract.failures import Crash, Failure, HostFault
from registry.runner.contract.status import RunStatus

_COMPILERS = ("torch._dynamo", "torch._inductor", "triton.compiler")
_OUT_OF_CARD_MEMORY = ("out of memory", "alloc_failed")
_NO_MEMORY = ("can't allocate memory", "Cannot allocate memory")
_TOOLCHAINS = {
    "/torch/_inductor/": IN_INDUCTOR,
    "/torch/_dynamo/": IN_INDUCTOR,
    "/torch/utils/cpp_extension.py": IN_EXTENSION,
    "/triton/": IN_TRITON,
}


_ABOUT_A_CARD = re.compile(r"is_cuda|\b(cuda|gpus?|nvidia)\b|0 active drivers", re.IGNORECASE)
_INTERPRETER = ("/triton/runtime/interpreter.py", "/numpy/")


@contextmanager
def runners_own_memory() -> Iterator[None]:
    """Wrap it around the copies that checking needs.

    To lack room for those is no fault of the code.
    """
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            reason = "the runner's own copy of its inputs or outputs does not fit in memory"
            raise HostFault(f"{reason}. Use a larger device") from error
        raise


def is_out_of_memory(error: BaseException) -> bool:
    text = str(error).lower()
    return _lacks_host_memory(error) or any(words in text for words in _OUT_OF_CARD_MEMORY)


def reply_for(error: BaseException) -> dict[str, Any]:
    if isinstance(error, HostFault):
        return {"hostFault": str(error)}
    if isinstance(error, Crash):
        return {"status": error.status, "reason": str(error), "clues": error.clues}
    if isinstance(error, Failure):
        return {"status": error.status, "reason": str(error)}
    causes = list(_causes(error))
    clues = sorted({*(clue for cause in causes for clue in _clues(cause)), *_limits(causes)})
    reason = f"{type(error).__name__}: {error}".partition("\n")[0][:400]
    told = {"frames": _own_frames(error), "text": f"{type(error).__name__}: {error}"[-8000:]}
    return {"status": _status(error, clues), "reason": reason, "clues": clues, "traceback": told}


def _own_frames(error: BaseException) -> list[tuple[str, int, str]]:
    """Those in the problem's or the candidate's files: each one's path, line and function."""
    frames = [
        (frame.filename, frame.lineno or 0, frame.name)
        for cause in reversed(list(_causes(error)))
        for frame in traceback.extract_tb(cause.__traceback__)
    ]
    if isinstance(error, SyntaxError):
        frames.append((error.filename or "", error.lineno or 0, "<module>"))
    home = f"{Path.cwd()}/"
    own = (
        frame
        for frame in dict.fromkeys(frames)
        if frame[0].startswith((f"{home}problem.", f"{home}candidate."))
    )
    return [(path.removeprefix(home), line, name) for path, line, name in own][-20:]


def _status(error: BaseException, clues: list[str]) -> str:
    text = str(error).lower()
    if NO_HOST_MEMORY in clues or is_out_of_memory(error):
        return RunStatus.RESOURCE_EXCEEDED
    if isinstance(error, SyntaxError) or type(error).__module__.startswith(_COMPILERS):
        return RunStatus.COMPILE_ERROR
    return (
        RunStatus.COMPILE_ERROR if "error building extension" in text else RunStatus.RUNTIME_ERROR
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(20):  # a chain can be a loop
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _lacks_host_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(words in str(error) for words in _NO_MEMORY)


def _limits(causes: list[BaseException]) -> Iterator[str]:
    """Clues that the code refused, or asks more than a CPU or Triton's interpreter can do."""
    error, origin = causes[0], causes[-1]
    last = traceback.extract_tb(origin.__traceback__)[-1:]
    for frame in traceback.extract_tb(error.__traceback__)[-1:]:
        if frame.filename.startswith(f"{Path.home()}/candidate.") and _refusal_at(frame):
            yield RAISED_BY_THE_CANDIDATE
    if any(type(cause).__name__ == "InterpreterError" for cause in causes):
        yield IN_INTERPRETER
        if any(part in frame.filename for frame in last for part in _INTERPRETER):
            yield BEYOND_INTERPRETER
    elif "InterpretedFunction" in str(error):  # it lacks much of a compiled kernel's interface
        yield BEYOND_INTERPRETER
    elif not isinstance(error, SyntaxError | NameError | ImportError | AttributeError):
        said = [str(error).partition("\n")[0], *map(_refusal_at, last)]
        if any(map(_ABOUT_A_CARD.search, said)) or any("/torch/cuda/" in f.filename for f in last):
            yield NO_CARD


def _refusal_at(frame: traceback.FrameSummary) -> str:
    """The condition of the `assert`, or of the `if` around the `raise`, that ended the code."""
    try:
        syntax = ast.parse("".join(linecache.getlines(frame.filename)))
    except (SyntaxError, ValueError, RecursionError):
        return ""

    def ended_it(node: ast.AST, kind: type[ast.stmt]) -> bool:
        return isinstance(node, kind) and node.lineno <= (frame.lineno or 0) <= (
            node.end_lineno or 0
        )

    for node in ast.walk(syntax):
        if isinstance(node, ast.Assert) and ended_it(node, ast.Assert):
            return ast.unparse(node.test)
        if isinstance(node, ast.If) and any(
            ended_it(part, ast.Raise) for part in (*node.body, *node.orelse)
        ):
            return ast.unparse(node.test)
    return ""


def _clues(error: BaseException) -> Iterator[str]:
    text = str(error)
    number = error.errno if isinstance(error, OSError) else None
    if _lacks_host_memory(error):
        yield NO_HOST_MEMORY
    if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "No space left on device" in text:
        yield NO_SPACE
    if isinstance(error, PermissionError) or number == errno.EXDEV or "Permission denied" in text:
        yield DENIED
    if isinstance(error, FileNotFoundError) and number and not error.filename:
        yield DENIED  # how confinement answers a connect
    if "cannot open shared object file" in text or "cannot find -l" in text:
        yield NO_LIBRARY
        own = [*Path.home().glob("candidate.py"), *Path.home().glob("candidate.files/**/*.py")]
        texts = [file.read_text(errors="replace") for file in own]
        names = re.findall(r"([\w+-]+)\.so\b|cannot find -l([\w+-]+)", text)
        if not any("".join(name) in source for name in names for source in texts):
            yield NAMED_BY_A_PACKAGE
    if isinstance(error, ModuleNotFoundError) and error.name:
        yield NO_MODULE + error.name.partition(".")[0]
    for frame, _ in traceback.walk_tb(error.__traceback__):
        yield from (clue for part, clue in _TOOLCHAINS.items() if part in frame.f_code.co_filename)
