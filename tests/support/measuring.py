"""Real measurements of small problems of our own, with real torch."""

import json
import subprocess
import sys
import sysconfig
import textwrap
import venv
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from registry.format import paths
from registry.format.paths import Blob
from registry.rules.records.references import samples_pin
from registry.rules.records.source_files import SourceFile
from registry.runner.contract.rules import DEFAULT_RULES
from registry.tasks.conventions.interface import OwnCode
from registry.tasks.measuring.tries import try_kernels
from tests.support.builder import PROBLEM, cli

SLOW_SUM = """\
import torch
import torch.nn as nn

class Model(nn.Module):
    def __init__(self, features):
        super().__init__()
        self.linear = nn.Linear(features, features)

    def forward(self, x):
        return torch.stack([self.linear(row).sum() for row in x])

rows = 128
features = 64

def get_inputs():
    return [torch.rand(rows, features)]

def get_init_inputs():
    return [features]
"""


def candidate(forward, before=""):
    """A ModelNew with the weights of the problems here, and this body."""
    return (
        f"import time\nimport torch\nimport torch.nn as nn\n{textwrap.dedent(before)}\n"
        "class ModelNew(nn.Module):\n"
        "    def __init__(self, features):\n"
        "        super().__init__()\n"
        "        self.linear = nn.Linear(features, features)\n"
        "        self.calls, self.kept = 0, None\n\n"
        f"    def forward(self, x):\n{textwrap.indent(textwrap.dedent(forward), ' ' * 8)}\n"
    )


def key_in(folder):
    if not (folder / "test.key").exists():
        assert cli("keygen", folder / "test.key").ok
    return folder / "test.key"


def measure(reg, problem=PROBLEM, kernel=None, *options, device="cpu"):
    folder = reg.path.parent
    (folder / "problem.py").write_text(problem)
    if kernel:
        (folder / "mine.py").write_text(kernel)
        options = ("--candidate", folder / "mine.py", *options)
    given = ["--device", device, "--key", key_in(folder), "--work", folder / "work", "--json"]
    (run,) = reg.cli("measure", folder / "problem.py", *given, *options).ok.json["runs"]
    return run


def tried(folder, problem, kernel, *options, device="cpu", as_json=True):
    """The exit code of `try`, and its one entry; or without `as_json`, all that it said."""
    (folder / "problem.py").write_text(problem)
    (folder / "mine.py").write_text(kernel)
    given = [folder / "problem.py", "--candidate", folder / "mine.py", "--device", device, *options]
    if not as_json:
        return cli("try", *given)
    outcome = cli("try", *given, "--json")
    assert outcome.out, outcome.err
    return outcome.code, outcome.json["tries"][0]


def status_of(run):
    return run["run"]["spec"]["status"]


def with_forward(body):
    return PROBLEM.replace("return torch.relu(self.linear(x))", body)


def only_torch(folder):
    """A Python that has torch and what torch needs, and nothing of ours."""
    venv.create(folder, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    pending, seen = ["torch"], set()
    while pending:
        distribution = metadata.distribution(pending.pop())
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"} - seen:
            seen.add(top)
            (packages / top).symlink_to(distribution.locate_file(top))
        needed = map(Requirement, distribution.requires or [])
        pending += [
            need.name for need in needed if not need.marker or need.marker.evaluate({"extra": ""})
        ]
    return folder / "bin" / "python"


def run_job(folder, *options, python=sys.executable, **how):
    command = [python, "rerun_h100.pyz", "job.json", "--out", "result.json", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, **how)


def results_in(folder):
    return json.loads((folder / "result.json").read_text())["results"]


def conditions_of(reg, run):
    """Of each attempt, from the stored samples."""
    pin = samples_pin(run["run"]["spec"])
    samples = json.loads((reg.path / paths.path_of(Blob.ARTIFACT, pin)).read_bytes())
    return [attempt["conditions"] for attempt in samples["attempts"]]


def source(name, forward, init="pass", before="", inputs="torch.rand(32, 64)"):
    """A problem, or with the name ModelNew a candidate. `forward` takes x."""
    init, forward = (textwrap.indent(textwrap.dedent(code), " " * 8) for code in (init, forward))
    return (
        "import torch\nimport torch.nn as nn\nimport torch.nn.functional as F\n"
        f"{textwrap.dedent(before)}\nclass {name}(nn.Module):\n"
        f"    def __init__(self):\n        super().__init__()\n{init}\n"
        f"    def forward(self, x):\n{forward}\n"
        f"def get_inputs():\n    return [{inputs}]\ndef get_init_inputs():\n    return []\n"
    )


def judged(runner, problem, kernel, rules=DEFAULT_RULES):
    """The entry that `try --json` gives, from a runner that is warm, and with no files."""
    texts = {Path("problem.py"): problem, Path("mine.py"): kernel}
    read = {path: SourceFile(path.name, text.encode()) for path, text in texts.items()}
    request = OwnCode(
        Path("problem.py"), (Path("mine.py"),), in_memory=read, rules=rules, counts=False
    )
    return try_kernels(request, runner)[0].to_json()
