"""Builds a candidate's C++ or CUDA source with no card. Its later workers find the build done."""

import os
from typing import Any

import torch

from registry.runner.worker.problem import Problem

_LOWEST_PRIORITY = 19  # so that a timing beside it keeps its core


def build(request: dict[str, Any]) -> dict[str, Any]:
    os.nice(_LOWEST_PRIORITY)
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    if capabilities := request["capabilities"]:
        _answer_for_the_cards(capabilities)
    Problem(request, torch.device("cpu")).build_candidate()
    return {"built": True}


def _answer_for_the_cards(capabilities: list[list[int]]) -> None:
    """torch picks the compiler's flags by these answers, and builds again if the flags change."""

    def capability(device: object = None) -> tuple[int, ...]:
        return tuple(capabilities[device if isinstance(device, int) else 0])

    vars(torch.cuda).update(
        is_available=lambda: True,
        device_count=lambda: len(capabilities),
        get_device_capability=capability,
    )
