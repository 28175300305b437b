"""What `torch.cuda` gives: starting the driver, streams with a clock each, events and graphs."""

import json
import os
import socket
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from time import perf_counter_ns
from types import SimpleNamespace

import torch

from . import compilers, tensors

CARD = json.loads(Path(__file__).with_name("card.json").read_text())


class Driver:
    process = None  # the one that started it
    has_context = False
    index = 0  # of the card that was selected
    queued = []  # noqa: RUF012

    @classmethod
    def start(cls):
        """As cuInit does: it looks for MPS, starts and names a thread, and spoils every fork."""
        if cls.process == os.getpid():
            return
        if cls.process:
            raise RuntimeError("Cannot re-initialize CUDA in forked subprocess")
        try:
            with socket.socket(socket.AF_UNIX) as control, suppress(FileNotFoundError):
                control.connect(str(Path(__file__).with_name("no-mps")))
            thread = threading.Thread(target=threading.Event().wait, daemon=True)
            thread.start()
            name = Path(f"/proc/{os.getpid()}/task/{thread.native_id}/comm")
            name.write_text("cuda-EvtHandlr")
        except OSError as error:
            raise RuntimeError(f"CUDA error 304: OS call failed ({error.errno})") from None
        cls.process = os.getpid()

    @classmethod
    def open_context(cls, *_):
        cls.start()
        if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
            raise RuntimeError("No CUDA GPUs are available")
        if not cls.has_context and Path(__file__).with_name(f"lost-{cls.index}").exists():
            raise RuntimeError("CUDA error: the GPU has fallen off the bus")
        cls.has_context = True
        while cls.queued:
            cls.queued.pop(0)()

    @classmethod
    def select(cls, device):
        cls.index = torch.device(device).index
        cls.open_context()

    @classmethod
    def when_opened(cls, call, **_):
        cls.queued.append(call)
        if cls.has_context:
            cls.open_context()

    @classmethod
    def is_available(cls):
        if not tensors.CARD.is_hidden:
            cls.start()
        return not tensors.CARD.is_hidden


class Stream:
    """Work is done at once. What the default stream has not waited for is kept off its clock."""

    cuda_stream = 0
    unawaited_ns = {}  # noqa: RUF012

    def wait_stream(self, other):
        if self is DEFAULT:
            self.unawaited_ns.pop(other, None)

    def synchronize(self):
        self.unawaited_ns.pop(self, None)


DEFAULT = Stream()
current = [DEFAULT]


@contextmanager
def on_stream(stream):
    current.append(stream)
    began = perf_counter_ns()
    try:
        yield
    finally:
        if current.pop() is not DEFAULT:
            earlier = Stream.unawaited_ns.get(stream, 0)
            Stream.unawaited_ns[stream] = earlier + perf_counter_ns() - began


class Event:
    def __init__(self, enable_timing=False):
        Driver.open_context()

    def record(self):
        self.ns = perf_counter_ns() - sum(Stream.unawaited_ns.values())

    def elapsed_time(self, end):
        return (end.ns - self.ns) / 1e6


class Graph:
    def replay(self):
        """Into the tensors that were made while it was captured."""
        for function, arguments, options, result in self.calls:
            result.copy_(function(*arguments, **options))


@contextmanager
def capture(graph):
    graph.calls = tensors.CARD.captured = []
    try:
        yield
    finally:
        tensors.CARD.captured = None


def properties(device=None):
    Driver.start()
    uuid = f"GPU-00000000-0000-0000-0000-{device if isinstance(device, int) else device.index:012}"
    return SimpleNamespace(
        name=CARD["name"], major=9, minor=0, total_memory=CARD["memory"], uuid=uuid
    )


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return torch._C.Generator("cpu")


def adapt_torch(_):
    vars(torch.cuda).update(
        is_available=Driver.is_available,
        is_initialized=lambda: Driver.has_context and not tensors.CARD.is_hidden,
        _lazy_call=Driver.when_opened,
        device_count=lambda: 0 if tensors.CARD.is_hidden else CARD["cards"],  # NVML is asked
        set_device=Driver.select,
        current_device=lambda: Driver.index,
        get_device_properties=properties,
        get_device_capability=lambda device=None: (9, 0),
        get_rng_state=lambda device=None: torch.get_rng_state(),
        empty_cache=lambda: None,
        memory_allocated=lambda device=None: tensors.CARD.allocated,
        max_memory_allocated=lambda device=None: tensors.CARD.peak,
        reset_peak_memory_stats=lambda device=None: tensors.CARD.reset_peak(),
        synchronize=lambda device=None: Stream.unawaited_ns.clear(),
        current_stream=lambda device=None: current[-1],
        stream=on_stream,
        Stream=Stream,
        Event=Event,
        CUDAGraph=Graph,
        graph=capture,
    )
    torch.Generator = Generator
    torch.version.cuda, torch.version.hip = (None, "6.4") if CARD["rocm"] else ("12.8", None)
    torch.compile = compilers.on_host(torch.compile)
    tensors.CARD.plug_in(CARD["memory"], Driver.open_context)
