"""What torch knows about the device, and its global flags."""

import os
import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch

from registry.runner.contract.failures import Crash, Failure
from registry.runner.contract.profiles import TF32
from registry.runner.contract.status import RunStatus
from registry.runner.host import nvidia_smi
from registry.runner.host.packages import installed_pin

_FULL_PRECISION = ("ieee", "none")


def select(name: str) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda":
        device = torch.device("cuda", device.index or 0)
        torch.cuda.set_device(device)
    if tf32(device) != TF32:  # a later torch may have other defaults
        torch.backends.cuda.matmul.allow_tf32 = TF32["matmul"]
        torch.backends.cudnn.allow_tf32 = TF32["cudnn"]
    return device


def select_when_used(name: str) -> None:
    """Selects the card only if the code asks for one, in a worker that needs none itself."""
    if name != "cpu":
        torch.cuda._lazy_call(lambda: select(name))  # type: ignore[no-untyped-call]


def tf32(device: torch.device) -> dict[str, bool]:
    """Whether matmul and cuDNN may round below fp32, through whichever API that was set."""
    backends: Any = torch.backends
    if not hasattr(backends, "fp32_precision"):  # before torch 2.9
        return {"matmul": backends.cuda.matmul.allow_tf32, "cudnn": backends.cudnn.allow_tf32}
    one_dnn = [backends.mkldnn.matmul] if device.type == "cpu" else []  # a card never uses it
    users = {
        "matmul": (backends.cuda.matmul, *one_dnn),
        "cudnn": (backends.cudnn.conv, backends.cudnn.rnn),
    }
    return {
        name: any(part.fp32_precision not in _FULL_PRECISION for part in parts)
        for name, parts in users.items()
    }


def random_state(device: torch.device) -> torch.Tensor:
    on_card = [torch.cuda.get_rng_state(device)] if device.type == "cuda" else []
    return torch.cat([torch.get_rng_state(), *on_card])


def adapt_triton(device_name: str) -> None:
    """Triton's interpreter has no clock to tune by, so there a kernel takes its first choice."""
    autotuner: Any = sys.modules.get("triton.runtime.autotuner")
    if autotuner and device_name == "cpu":
        autotuner.Autotuner._bench = lambda *arguments, **options: [0.0]


def uuid(device: torch.device) -> str | None:
    """Only to ask nvidia-smi about the right card, since the two number cards differently."""
    identifier = getattr(torch.cuda.get_device_properties(device), "uuid", None)
    return f"GPU-{str(identifier).removeprefix('GPU-')}" if identifier else None


def list_cards(request: dict[str, Any]) -> dict[str, Any]:
    """Those that are visible. Asking the driver for their properties opens no context on them."""
    if torch.version.hip:
        raise Failure(
            RunStatus.RUNTIME_ERROR,
            f"torch {torch.__version__} is built for ROCm, and the runner can time and describe "
            "only NVIDIA cards. Use one of those, or pass --device cpu.",
        )
    cards = []
    for index in range(torch.cuda.device_count()):
        card = torch.cuda.get_device_properties(index)
        identity = uuid(torch.device("cuda", index)) or f"cuda-{index}"
        cards.append(
            {"identity": identity, "model": card.name, "capability": [card.major, card.minor]}
        )
    return {"cards": cards}


def describe(request: dict[str, Any]) -> dict[str, Any]:
    """It also runs a small operation, so a reply shows that a worker like this one can."""
    device = select(request["device"])
    square = torch.ones(8, 8, device=device)
    if float((square @ square).sum()) != 8**3:
        raise Crash(RunStatus.RUNTIME_ERROR, f"{device} got a small product wrong. Use another.")
    for module in (os, torch):  # a forked worker has them loaded already, and may not reach more
        Path("copy").write_bytes(Path(str(module.__file__)).read_bytes())
    facts = {
        "torch": str(torch.__version__),
        "missing": [name for name in request["modules"] if find_spec(name) is None],
        "versions": {name: installed_pin(name) for name in request["packages"]},
    }
    if device.type == "cpu":
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return facts | {"card": None, "memoryBytes": memory}
    properties = torch.cuda.get_device_properties(device)
    cudnn = torch.backends.cudnn.version()  # type: ignore[no-untyped-call]
    card = {
        "name": properties.name,
        "architecture": f"sm_{properties.major}{properties.minor}",
        "uuid": uuid(device),
        "cuda": torch.version.cuda,
        "cudnn": str(cudnn) if cudnn else None,
        "triton": _version("triton") or _version("pytorch-triton"),
        "readable": nvidia_smi.describe(uuid(device))["driver"] is not None,
    }
    return facts | {"card": card, "memoryBytes": properties.total_memory}


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None
