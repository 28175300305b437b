"""A limit on the CPU time of one request. The loops that a stranger's input drives call `check`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from registry.format.errors import RegistryError

_LIMIT: ContextVar[tuple[float, float] | None] = ContextVar("effort", default=None)


class TooCostly(RegistryError):
    """The work is over its limit. It is no BadInput, so nothing blames one file and goes on."""


@contextmanager
def limited(seconds: float) -> Iterator[None]:
    token = _LIMIT.set((time.thread_time() + seconds, seconds))
    try:
        yield
    finally:
        _LIMIT.reset(token)


def check() -> None:
    if (limit := _LIMIT.get()) and time.thread_time() > limit[0]:
        raise TooCostly(
            f"Checking that would take over the limit of {limit[1]:g} s of this server's time. "
            "Send it in smaller parts, or use `registry submit`."
        )
