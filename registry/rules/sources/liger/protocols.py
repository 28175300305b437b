"""How Liger's scripts time a kernel. All the text here is inside stored digests."""

from registry.format.kinds import Kind
from registry.format.manifest import Manifest
from registry.rules.kinds.naming import named
from registry.rules.sources.liger.kernel import Kernel
from registry.rules.sources.liger.names import REPOSITORY

MODES = {
    "forward": "the forward pass",
    "no-grad-forward": "the forward pass, with autograd off",
    "backward": "the backward pass alone, on a graph that is reused",
    "full": "the forward and the backward pass, and any making of a gradient between them",
}
_WITH_FORWARD = "the forward pass as well as the backward pass, though its mode is called backward"
_DO_BENCH = (
    "Triton's do_bench clears the L2 cache before each call, and makes as many calls as fit in a "
    "time that each script sets. Their number is not recorded."
)
_LOOPS = (
    "After 10 calls of warm-up, 5 loops of 50 calls are timed, and the cache is not cleared. The "
    "median and the percentiles are those of the loops' means."
)
_UNKNOWN = "The host and the versions of torch and Triton are not recorded. No output is checked."


def protocol(kernel: Kernel, mode: str) -> Manifest:
    family, timed = f"liger_{mode.replace('-', '_')}", MODES[mode]
    if mode == "backward" and kernel.backward_repeats_forward:
        family, timed = f"{family}_with_forward", _WITH_FORWARD
    if kernel.timed_in_loops:
        family = f"{family}_in_loops"
    notes = f"Times {timed}. {_LOOPS if kernel.timed_in_loops else _DO_BENCH} {_UNKNOWN}"
    spec = {
        "harness": {"name": "Liger-Kernel benchmark scripts", "repository": REPOSITORY},
        "measurement": {"timer": "cuda_events", "primaryStatistic": "median"},
        "comparability": {"family": family, "notes": notes},
    }
    return named(Kind.PROTOCOL, spec)
