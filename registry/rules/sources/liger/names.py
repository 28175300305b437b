"""Liger-Kernel's addresses, and the names that its timings have here."""

import re
from dataclasses import dataclass

from registry.format.strict_json import Json

REPOSITORY = "https://github.com/linkedin/Liger-Kernel"
SOURCE = "liger-kernel-bench"
LICENCE = "BSD-2-Clause"
DATA_FOLDER = "benchmark/data"
DATA_FILE = f"{DATA_FOLDER}/all_benchmark_data.csv"
PROVIDER = "liger_benchmark_provider"  # the interface of one of the things that a script compares

_SCRIPT = re.compile(r"benchmark/scripts/benchmark_[a-z0-9_]+\.py")
_EXPRESSION = re.compile(r"As Liger-Kernel's benchmark ([a-z0-9_]+) computes it\b.*")
_TIMING_ID = re.compile(
    r"([a-z0-9_]+)/([a-z-]+)/([^/]+)/([^/]+)/((?:[a-z_]+=[0-9]+,)+[a-z0-9]+)/([0-9]{8}T[0-9]{6})"
)
_PROJECTS = {
    "liger": "Liger-Kernel",
    "huggingface": "Hugging Face",
    "torch": "PyTorch",
    "megatron": "Megatron",
    "deepspeed": "DeepSpeed",
}


@dataclass(frozen=True)
class TimingId:
    """The external id of one row."""

    kernel: str
    mode: str
    provider: str
    card: str
    sizes: str  # such as hidden=4096,rows=4096,fp32
    moment: str  # such as 20250717T181818

    def __str__(self) -> str:
        card = re.sub(r"[\s/]+", "_", self.card)
        return f"{self.kernel}/{self.mode}/{self.provider}/{card}/{self.sizes}/{self.moment}"

    @property
    def title(self) -> str:
        sizes, card = self.sizes.replace(",", " "), self.card.replace("_", " ")
        return f"{self.kernel} {self.mode} · {self.provider} · {sizes} · {card}"


def timing_id(text: str) -> TimingId | None:
    match = _TIMING_ID.fullmatch(text)
    if match is None:
        return None
    kernel, mode, provider, card, sizes, moment = match.groups()
    return TimingId(
        kernel=kernel, mode=mode, provider=provider, card=card, sizes=sizes, moment=moment
    )


def project_of(provider: str) -> str:
    """A provider's project goes by its first word: `megatron-fused` is Megatron's."""
    return _PROJECTS.get(re.split("[-_]", provider)[0], provider)


def expression(kernel: str, settings: str) -> str:
    """What sets an operation apart from another kernel's with the same shapes."""
    return f"As Liger-Kernel's benchmark {kernel} computes it" + (
        f", with {settings}." if settings else "."
    )


def kernel_of(operation: Json) -> str | None:
    match = _EXPRESSION.fullmatch(operation["semantics"].get("expression", ""))
    return match[1] if match else None


def provider_of(implementation: Json) -> str | None:
    called = implementation["callable"]
    return called.get("symbol") if called.get("interface") == PROVIDER else None


def script_of(implementation: Json) -> str | None:
    """Anyone can write a record, and this goes into a command, so it must be a plain path."""
    path: str = implementation["callable"].get("path", "")
    return path if provider_of(implementation) and _SCRIPT.fullmatch(path) else None


def commit_of(implementation: Json) -> str | None:
    revision = implementation["projectRevision"]
    return revision.get("commit") if revision.get("repository") == REPOSITORY else None


def script_url(implementation: Json) -> str | None:
    script, commit = script_of(implementation), commit_of(implementation)
    return f"{REPOSITORY}/blob/{commit}/{script}" if script and commit else None
