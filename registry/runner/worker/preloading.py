"""What the launcher does once, so that no worker has to. None of it may start CUDA."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module

import torch

from registry.runner.worker import origins

_WORKER = [
    f"{__package__}.{name}"
    for name in ("__main__", "building", "counting", "judging.judge", "proofs", "timing")
]
_TRACER = ["torch._dynamo"]  # which counting imports too
_INDUCTOR = ["torch._inductor.compile_fx", "torch._inductor.async_compile"]
# Functions with no arguments whose result torch keeps. They hash torch's and Triton's files for
# the compilers' caches, or find a CPU's vector instructions, and take seconds in each process.
_REMEMBERED = {
    "cuda": ["torch._inductor.codecache:torch_key", "triton.runtime.cache:triton_key"],
    "cpu": [
        "torch._inductor.codecache:torch_key",
        "torch._inductor.cpu_vec_isa:valid_vec_isa_list",
    ],
}


def preload(level: str, device: str) -> None:
    """`level` is one of launcher.LEVELS."""
    kind = device.partition(":")[0]
    compiler = {"worker": [], "tracer": _TRACER, "compiler": _TRACER + _INDUCTOR}[level]
    with _card_taken_as_present(kind == "cuda"):
        for module in _WORKER + compiler:
            import_module(module)
        if "numpy" in sys.modules:  # which each worker seeds
            import_module("numpy.random")
        for name in _REMEMBERED[kind] if level == "compiler" else ():
            with suppress(Exception):  # another release may lack it, and a worker then does without
                module, _, function = name.partition(":")
                getattr(import_module(module), function)()
    origins.files_at_the_start()


@contextmanager
def _card_taken_as_present(is_asked_for: bool) -> Iterator[None]:
    """Importing Inductor may ask whether there is a card, as in torch 2.9.

    Asking the driver would spoil CUDA for every fork. If the card is absent, no task is run.
    """
    ask = torch.cuda.is_available
    torch.cuda.is_available = lambda: is_asked_for
    try:
        yield
    finally:
        torch.cuda.is_available = ask
