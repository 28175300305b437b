"""What this machine is. No host name, user name or GPU UUID is kept."""

import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from registry.runner.contract import cards
from registry.runner.host import nvidia_smi


@dataclass(frozen=True)
class Host:
    environment: dict[str, Any]  # an ExecutionEnvironment's spec
    cpu: str
    memory_bytes: int
    card_uuid: str | None  # to ask nvidia-smi about it; never stored

    @property
    def torch(self) -> str:
        return str(self.environment["software"]["framework"]["version"])

    @property
    def on_cpu(self) -> bool:
        return bool(self.environment["hardware"].get("formFactor") == cards.CPU)


def describe(facts: dict[str, Any]) -> Host:
    """Describes the host from what a worker learned through torch, and what nvidia-smi adds."""
    cpu = cpu_model()
    software = {"framework": {"name": "pytorch", "version": facts["torch"]}}
    environment: dict[str, Any] = {"software": software}
    if card := facts["card"]:
        driver = nvidia_smi.describe(card["uuid"])
        # torch names a slice after its card on some drivers; it must never pass for the whole.
        name = card["name"] + " MIG" * (driver["mig"] and "MIG" not in card["name"])
        environment["hardware"] = cards.hardware(name, card["architecture"])
        environment["software"] |= {
            "driver": driver["driver"] or "unknown",
            "cudaToolkit": card["cuda"] or "unknown",
            "libraries": {key: card[key] or "unknown" for key in ("cudnn", "triton")},
        }
        if driver["powerLimitWatts"]:
            environment["settings"] = {"powerLimitWatts": driver["powerLimitWatts"]}
    else:
        environment["hardware"] = cards.cpu_hardware(cpu, platform.machine())
    return Host(environment, cpu, facts["memoryBytes"], card["uuid"] if card else None)


def cpu_model() -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text().splitlines()
    except OSError:
        lines = []
    models = (line.partition(":")[2] for line in lines if line.startswith("model name"))
    return " ".join(next(models, platform.processor()).split())[:200] or "unknown"
