"""A stand-in for an NVIDIA card, so that the runner's CUDA branches execute on a CPU.

It is a model of what the runner relies on, and no evidence about any card. Its times mean nothing.

- driver.py: starting CUDA, a clock for each stream, graphs, and the rest of `torch.cuda`
- tensors.py: which tensors are on the card, its memory, and its arithmetic
- compilers.py: torch.compile, Triton and CUDA source, each run on the CPU
- programs.py and nvidia-smi: nvcc, and the card's readings
"""

import json
import os
import shutil
import sys
from pathlib import Path

H100 = "NVIDIA H100 80GB HBM3"


def install(folder, monkeypatch, *, name=H100, memory=80 << 30, rocm=False, cards=1):
    """Every Python that starts from now on has the card, once it imports torch."""
    here = Path(__file__).parent
    shutil.copytree(here, folder / here.name, dirs_exist_ok=True)
    shutil.copy(here / "startup.py", folder / "sitecustomize.py")
    card = {"name": name, "memory": memory, "rocm": rocm, "cards": cards}
    (folder / here.name / "card.json").write_text(json.dumps(card))
    shutil.copy(here / "nvidia-smi", folder)
    nvcc = f'"{sys.executable}" -S "{folder / here.name / "programs.py"}"'
    (folder / "nvcc").write_text(f'#!/bin/sh\nexec {nvcc} "$@"\n')
    (folder / "nvcc").chmod(0o755)
    searched = filter(None, [os.environ.get("PYTHONPATH"), str(folder)])
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(searched))
    monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    for variable in ("CUDA_HOME", "CUDA_PATH"):
        monkeypatch.delenv(variable, raising=False)
    return folder / here.name


def unplug(installed, index):
    """That card answers no process from now on. `installed` is what `install` gave."""
    (installed / f"lost-{index}").touch()
