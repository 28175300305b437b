"""From an exception in a worker to its reply: a status, and clues for ruling out the host."""

import errno
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from registry.runner import needs
from registry.runner.failures import Crash, Failure
from registry.runner.status import RunStatus

_COMPILERS = ("torch._dynamo", "torch._inductor", "triton.compiler")
_OUT_OF_CARD_MEMORY = ("out of memory", "alloc_failed")
_NO_MEMORY = ("can't allocate memory", "Cannot allocate memory")
_TOOLCHAINS = {
    "/torch/_inductor/": needs.IN_INDUCTOR,
    "/torch/_dynamo/": needs.IN_INDUCTOR,
    "/torch/utils/cpp_extension.py": needs.IN_EXTENSION,
    "/triton/": needs.IN_TRITON,
}


def reply_for(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Crash):
        return {"status": error.status, "reason": str(error), "clues": error.clues}
    if isinstance(error, Failure):
        return {"status": error.status, "reason": str(error)}
    clues = sorted({clue for cause in _causes(error) for clue in _clues(cause)})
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
    if needs.NO_HOST_MEMORY in clues or any(words in text for words in _OUT_OF_CARD_MEMORY):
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


def _clues(error: BaseException) -> Iterator[str]:
    text = str(error)
    number = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or any(words in text for words in _NO_MEMORY):
        yield needs.NO_HOST_MEMORY
    if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or "No space left on device" in text:
        yield needs.NO_SPACE
    if isinstance(error, PermissionError) or number == errno.EXDEV or "Permission denied" in text:
        yield needs.DENIED
    if "cannot open shared object file" in text or "cannot find -l" in text:
        yield needs.NO_LIBRARY
    if isinstance(error, ModuleNotFoundError) and error.name:
        yield needs.NO_MODULE + error.name.partition(".")[0]
    for frame, _ in traceback.walk_tb(error.__traceback__):
        yield from (clue for part, clue in _TOOLCHAINS.items() if part in frame.f_code.co_filename)
