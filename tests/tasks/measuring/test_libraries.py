"""A library's own functions, through a bench file, with real torch on the CPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from registry.format.errors import RegistryError
from registry.rules.records.functions import LibraryFunction
from registry.tasks.conventions import libraries
from registry.tasks.conventions.interface import OwnCode
from registry.tasks.conventions.whole_source import Gathering
from registry.tasks.measuring.tries import try_kernels
from tests.support import needs
from tests.support.builder import cli, git
from tests.support.measuring import key_in, status_of
from tests.support.web import client_of

GUIDE = re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (needs.TOP / "docs/libraries.md").read_text())
FILES = {re.match(r"# (\S+)", text)[1]: text for language, text in GUIDE if language == "python"}
TRY, GATE, MEASURE, SEARCH, HISTORY = "".join(
    text for kind, text in GUIDE if kind == "sh"
).splitlines()
OPS = FILES["mylib/ops.py"]
ON_THE_CPU = ["--device", "cpu", "--json"]


@pytest.fixture
def library(tmp_path, monkeypatch):
    (folder := tmp_path / "library").mkdir()
    git(folder, "init", "-q", "-b", "main")
    commit(folder, FILES | {"mylib/__init__.py": "", "mylib/unused.py": ""})
    monkeypatch.chdir(folder)
    return folder


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def commit(folder, files):
    write(folder, files)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "A change")
    return git(folder, "rev-parse", "HEAD")


def lasting(microseconds):
    """Its time is set by the clock, so that a busy machine does not decide the test."""
    return OPS.replace("def softmax", "def _softmax") + (
        "import time\ndef softmax(x):\n"
        f"    until, result = time.perf_counter() + {microseconds}e-6, _softmax(x)\n"
        "    while time.perf_counter() < until: pass\n    return result\n"
    )


def test_the_gate_fails_only_the_slow_commit_and_the_history_marks_it(library, reg, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "HOME": str(tmp_path)}

    def run(line):
        return subprocess.run(["bash", "-c", line], env=variables, capture_output=True, text=True)

    assert reg.path == tmp_path / "registry" and cli("keygen", tmp_path / "registry.key").ok
    small = FILES["bench.py"].replace('{"n": 128}, {"n": 256}', '{"n": 32}')
    steady = "import time\ndef reference(x):\n    time.sleep(0.0005)\n    return x.softmax(-1)\n"
    commit(library, {"bench.py": small + steady, "mylib/ops.py": lasting(500)})
    git(library, "checkout", "-qb", "work")
    commits, gated = [], []
    for number, microseconds in enumerate((500, 500, 1500, 500, 500)):
        commits.append(commit(library, {"mylib/ops.py": f"{lasting(microseconds)}# {number}\n"}))
        gated.append(run(GATE))
        assert (measured := run(MEASURE)).returncode == 0, measured.stderr
    assert [one.returncode for one in gated] == [0, 0, 1, 0, 0]
    assert "<strong>under 0.6</strong>" in MarkdownIt("js-default").render(gated[2].stdout)
    assert git(library, "status", "--porcelain") == ""
    assert run(SEARCH).stdout.count(f"mylib.ops:softmax at {commits[-1][:7]}") == 1
    step = f"slower from {commits[1][:7]} to {commits[2][:7]}"
    assert step in run(HISTORY).stdout
    (series,) = reg.cli("history", "mylib", "--json").ok.json["series"]
    assert [one["commit"] for one in series["sizes"][0]["commits"]] == commits
    assert (commits[1], commits[2]) in [
        (s["before"], s["after"]) for s in series["sizes"][0]["steps"]
    ]
    reg.commit()
    assert step in client_of(reg).get("/history/mylib.ops/softmax").text


def test_each_size_and_candidate_is_tried_with_its_memory_and_its_work(library):
    write(library, {"plain.py": "def run(x):\n    return x.softmax(-1)\n"})
    given = [*TRY.split()[1:], "--candidate", "plain.py", "--json"]
    tries = cli(*given).ok.json["tries"]
    assert [one["title"].partition(" · ")[2] for one in tries[1::2]] == [
        "plain.py · n=128",
        "plain.py · n=256",
    ]
    assert [one["peakBytes"] for one in tries[1::2]] == [128 * 4096, 256 * 4096]
    assert [one["work"] for one in tries[:2]] == [{"flops": None, "bytes": 2 * 128 * 4096}] * 2


def test_a_wrong_gradient_fails_and_a_card_gives_its_peak_memory(library, card):
    card()
    functions = "def doubled(x):\n    return (2 * x - x.detach()).softmax(-1)\n"
    write(
        library, {"more.py": functions, "bench.py": FILES["bench.py"].replace(', {"n": 256}', "")}
    )
    given = ["try", "bench.py", "--candidate", "more:doubled", "--json"]
    assert (
        cli(*given, "--backward", "--device=cpu").json["tries"][0]["status"]
        == "incorrect_numerical"
    )
    (tried,) = cli(*given).ok.json["tries"]
    assert tried["baselinePeakBytes"] == 128 * 4096 < tried["peakBytes"]
    assert tried["speedOfLight"]["bound"] == "memory"


def test_a_function_is_rerun_from_the_registry_alone(library, reg, tmp_path, monkeypatch):
    write(library, {"bench.py": FILES["bench.py"].replace(', {"n": 256}', "")})
    given = [*ON_THE_CPU, "--key", key_in(tmp_path)]
    (run,) = reg.cli("measure", "bench.py", "--candidate", "mylib.ops:softmax", *given).ok.json[
        "runs"
    ]
    assert run["implementation"]["spec"]["projectRevision"]["version"].endswith("-r1-dirty")
    assert run["work"] == {"flops": None, "bytes": 2 * 128 * 4096} and run["peakBytes"]
    assert reg.cli("history", "softmax", "--json").ok.json == {"series": [], "leftOut": 1}
    monkeypatch.chdir(tmp_path)
    (again,) = reg.cli("rerun", run["digest"], *given).ok.json["runs"]
    assert status_of(again) == "passed" and again["speedUp"] and reg.codes() == []
    assert reg.cli("count", run["digest"], "--json").ok.json["counts"][0]["differsFrom"] == []


def pinned(name="mylib.ops:softmax", revision=None):
    function, how = LibraryFunction.named(name), Gathering(sys.executable)
    if revision:
        return libraries.at_revision(function, revision, how)
    return libraries.in_the_work_tree(function, None, how)


def test_a_function_is_pinned_by_the_files_that_it_loads_wherever_they_are(
    library, tmp_path, monkeypatch
):
    first = pinned()
    assert sorted(first.files)[1:] == ["mylib/__init__.py", "mylib/ops.py"]
    write(library, {"notes.txt": ""})
    assert not pinned().function.revision.is_dirty
    write(library, {"mylib/unused.py": "# edited"})
    assert (pinned().digest, pinned().function.revision.is_dirty) == (first.digest, True)
    finding = "import pkgutil\nplugins = list(pkgutil.iter_modules(__path__))\n"
    write(library, {"mylib/__init__.py": finding})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(library))
    assert "mylib/unused.py" in pinned().files
    assert pinned(revision="main").digest == first.digest


@pytest.mark.parametrize(
    ("name", "revision", "says"),
    [
        ("nowhere:softmax", None, "finds no module nowhere"),
        ("mylib.opz:softmax", None, "has no module mylib.opz"),
        ("mylib.new:softmax", "main", "At main: .* has no module mylib.new"),
        ("mylib.ops:softmax", "mian", "has no readable commit 'mian'"),
        ("torch:softmax", "main", "is in no work tree"),
    ],
)
def test_a_function_that_is_not_there_is_refused_by_name(library, name, revision, says):
    write(library, {"mylib/new.py": OPS})
    with pytest.raises(RegistryError, match=says):
        pinned(name, revision)


@pytest.mark.parametrize(
    ("sizes", "says"),
    [
        ('[{"n": 1, "dtype": "bf16"}]', "dicts of whole numbers"),
        ('[{"n": 1}, {"n": 1}]', "n=1 twice"),
        ('[{"m": 1}]', "unexpected keyword argument 'm'"),
    ],
)
def test_bad_sizes_are_refused_by_name(library, warm, sizes, says):
    write(library, {"bench.py": f"{FILES['bench.py']}SIZES = {sizes}\n"})
    with pytest.raises(RegistryError, match=f"bench.py.*{says}"):
        try_kernels(OwnCode(Path("bench.py"), (Path("mylib.ops:softmax"),)), warm)


def test_the_guides_workflow_passes_both_linters(tmp_path):
    write(tmp_path, {"gate.yml": next(text for kind, text in GUIDE if kind == "yaml")})
    settings = needs.TOP / ".github/actionlint.yaml"
    for command in (["actionlint", "-config-file", settings], ["zizmor", "--offline"]):
        subprocess.run([needs.program(command[0]), *command[1:], tmp_path / "gate.yml"], check=True)


LIGER = """
import torch
SIZES = [{"rows": 4, "hidden": 64}]
def get_inputs(rows, hidden):
    return [torch.randn(rows, hidden)]
def reference(x):
    return torch.softmax(x, -1)
"""


@pytest.mark.liger
def test_a_real_function_of_liger_is_checked_in_the_interpreter(tmp_path, monkeypatch):
    write(tmp_path, {"bench.py": LIGER})
    git(tmp_path, "clone", "-q", "--no-checkout", needs.liger(), "liger")
    git(tmp_path / "liger", "checkout", "-q", "HEAD", "--", "src")
    monkeypatch.chdir(tmp_path / "liger/src")
    function = "liger_kernel.ops.softmax:LigerSoftmaxFunction.apply"
    (tried,) = cli(
        "try", tmp_path / "bench.py", "--candidate", function, "--backward", *ON_THE_CPU
    ).ok.json["tries"]
    assert tried["kernelsRun"] == [
        f"_softmax_single_block_{way}_kernel" for way in ("backward", "forward")
    ]


@pytest.mark.parametrize(
    ("ops", "status"),
    [
        ("from spaced.inner import softmax", "passed"),
        ("import importlib\nsoftmax = importlib.import_module('spaced.' + 'inner').softmax", None),
    ],
)
def test_the_side_of_a_revision_never_runs_the_work_tree(library, monkeypatch, ops, status):
    """`spaced` has no __init__.py, and the bench file imports it too."""
    bench = FILES["bench.py"].replace(', {"n": 256}', "") + "import spaced.inner\n" * bool(status)
    commit(library, {"bench.py": bench, "mylib/ops.py": ops, "spaced/inner.py": OPS})
    write(library, {"spaced/inner.py": lasting(10_000)})
    monkeypatch.setenv("PYTHONPATH", str(library))
    given = ["bench.py", "--candidate", "mylib.ops:softmax", "--against", "main", *ON_THE_CPU]
    (tried,) = cli("try", *given).json["tries"]
    assert tried["status"] == status
    assert tried["speedUp"] < 0.5 if status else "no digest pins it" in tried["reason"]


def test_a_revision_has_its_own_helpers_and_the_work_trees_generated_files(library):
    ops = "import helper\nfrom mylib import _version\n"
    commit(library, {"mylib/ops.py": ops, "helper.py": "", ".gitignore": "_version.py\n"})
    write(library, {"mylib/_version.py": "V = 1"})
    assert not pinned().function.revision.is_dirty
    git(library, "update-index", "--assume-unchanged", "mylib/ops.py")
    write(library, {"mylib/ops.py": "from mylib import _version\n"})
    assert pinned().function.revision.is_dirty
    (library / "helper.py").unlink()
    assert {"helper.py", "mylib/_version.py"} <= pinned(revision="main").files.keys()
