"""How to repeat one of Liger's timings with its own script, since the runner cannot."""

from dataclasses import dataclass

from registry.format.manifest import Manifest
from registry.format.replies import reply
from registry.rules.sources.liger import names


@reply("script commands advice")
@dataclass(frozen=True)
class ByHand:
    script: str | None  # its address, if the commit is known
    commands: list[str]
    advice: str


def by_hand(implementation: Manifest | None) -> ByHand | None:
    if implementation is None or (script := names.script_of(implementation.spec)) is None:
        return None
    commit = names.commit_of(implementation.spec)
    commands = [
        f"git clone {names.REPOSITORY} && cd Liger-Kernel",
        *([f"git checkout {commit}"] if commit else []),
        "pip install -e '.[dev]'",
        f"PYTHONPATH=. python {script} --overwrite",
    ]
    advice = (
        f"The script writes its rows to {names.DATA_FILE}. Compare y_value_50 in the row with "
        "this run's provider, mode and sizes, and report it with `registry note`. The versions of "
        "torch and Triton were not recorded"
    )
    advice += "." if commit else ", and neither was the commit."
    if "megatron" in script:
        advice += " The script also needs megatron-core."
    if "fused_moe" in script:
        advice += " Add --sweep-dim num_experts for the rows that vary the number of experts."
    return ByHand(names.script_url(implementation.spec), commands, advice)
