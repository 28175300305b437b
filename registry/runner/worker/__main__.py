"""A worker: reads one request from a folder, and writes one reply there."""

import json
import os
import sys
import traceback
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn

from registry.runner.contract.failures import Failure
from registry.runner.contract.status import RunStatus
from registry.runner.isolation import sandbox
from registry.runner.worker import errors
from registry.runner.worker.origins import Origins


def answer(request: dict[str, Any]) -> dict[str, Any]:
    if request["confinement"]:
        sandbox.enter(**request["confinement"])
    if find_spec("torch") is None:
        raise Failure(
            RunStatus.RUNTIME_ERROR,
            f"{sys.executable} has no torch. Install torch 2.5 or newer, or use a Python that has "
            "it (`registry rerun` and `registry measure` take --python).",
        )
    from registry.runner.worker import building, counting, device, problem, proofs, timing
    from registry.runner.worker.judging import judge

    actions = {
        "describe": device.describe,
        "list cards": device.list_cards,
        "build": building.build,
        "prove": proofs.prove,
        "inputs": problem.make_inputs,
        "describe inputs": problem.describe_inputs,
        "describe sizes": problem.describe_sizes,
        "count": counting.count,
        "check": timing.check,
        "time": timing.attempt,
        "judge": judge.judge,
    }
    return actions[request["action"]](request)


def main(mailbox: Path) -> NoReturn:
    request = json.loads((mailbox / "request.json").read_bytes())
    origins = Origins() if request["requiresPins"] and "sources" in request else None
    # Opened first, since a confined worker can open nothing in the mailbox.
    with (mailbox / "reply.json").open("w", encoding="utf-8") as destination:
        try:
            reply = answer(request)
        except (Exception, SystemExit) as error:
            reply = errors.reply_for(error)
            traceback.print_exc()
        if origins and (unpinned := origins.unpinned()):
            reply = {"unpinned": unpinned[0]}  # whether it passed or failed
        json.dump(reply, destination)
    os._exit(0)  # tearing torch down takes longer than most attempts


if __name__ == "__main__":
    main(Path(sys.argv.pop()))
