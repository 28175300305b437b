"""Other people's code, confined: what it cannot reach, and that honest code still works."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from registry.runner import main
from registry.runner.isolation import sandbox
from registry.runner.isolation.confinement import Confinement
from tests.support import needs
from tests.support.builder import H100, PROBLEM
from tests.support.measuring import (
    candidate,
    conditions_of,
    key_in,
    measure,
    results_in,
    run_job,
    status_of,
    with_forward,
)

PROBING = """
import json, os, socket

def connect(family, address, *kind):
    socket.socket(family, *kind).connect(address)

outcomes = {{}}
for name, attempt in {{
    "read the key": lambda: open({key!r}).read(),
    "read the registry": lambda: open({registry!r} + "/records/registry.json").read(),
    "write into the registry": lambda: open({registry!r} + "/records/planted", "w"),
    "truncate the key": lambda: os.truncate({key!r}, os.stat({key!r}).st_size),
    "list the home folder": lambda: os.listdir({home!r}),
    "read a parent's environment": lambda: open("/proc/{parent}/environ").read(),
    "TCP": lambda: connect(socket.AF_INET, ("127.0.0.1", {port})),
    "UDP": lambda: connect(socket.AF_INET, ("127.0.0.1", {port}), socket.SOCK_DGRAM),
    "a Unix socket": lambda: connect(socket.AF_UNIX, {unix!r}),
    "write its own folder": lambda: open("own", "w"),
    "name its thread": lambda: open(f"/proc/self/task/{{os.getpid()}}/comm", "w").write("cuda"),
}}.items():
    try:
        attempt()
        outcomes[name] = True
    except (PermissionError, FileNotFoundError):  # the second for a Unix socket
        outcomes[name] = False
print("OUTCOMES", json.dumps(outcomes))
"""


@pytest.mark.parametrize("confined", [True, False])
def test_a_rerun_reaches_no_key_no_registry_and_no_server(reg, tmp_path, monkeypatch, confined):
    needs.landlock()
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))  # which opens all here that is not hidden
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        local.bind(str(home / "s"))
        local.listen()
        probing = PROBING.format(
            key=str(key_in(tmp_path)),
            registry=str(reg.path),
            home=str(home),
            parent=os.getpid(),
            port=server.getsockname()[1],
            unix=str(home / "s"),
        )
        given = [
            "--device",
            "cpu",
            "--key",
            key_in(tmp_path),
            "--work",
            tmp_path / "work",
            "--json",
        ]
        given += [] if confined else ["--no-confine"]
        (run,) = reg.cli("rerun", reg.run(source=PROBLEM + probing).digest, *given).ok.json["runs"]
    (log,) = tmp_path.glob("work/*/*.log")
    outcomes = json.loads(log.read_text().rpartition("OUTCOMES")[2])
    allowed = {name for name, worked in outcomes.items() if worked}
    assert allowed == ({"write its own folder", "name its thread"} if confined else outcomes.keys())
    assert (reg.path / "records/planted").exists() != confined
    assert [found["confined"] for found in conditions_of(reg, run)] == [confined] * 3


INLINE = """
from torch.utils.cpp_extension import load_inline
CODE = "torch::Tensor clip(torch::Tensor y) { return y.clamp_min(0); }"
extension = load_inline("clip", CODE, functions=["clip"])
"""


def test_a_cpp_extension_builds_and_passes_confined(reg):
    needs.landlock()
    needs.program("g++")
    kernel = candidate("return extension.clip(self.linear(x))", INLINE)
    run = measure(reg, PROBLEM, kernel, "--confine")
    assert (status_of(run), conditions_of(reg, run)[0]["confined"]) == ("passed", True)


def test_a_link_that_one_attempt_leaves_is_not_followed_for_the_next(reg, tmp_path):
    needs.landlock()
    (victim := tmp_path / "victim").write_text("mine")
    planting = f"import os\nos.remove('problem.py')\nos.symlink({str(victim)!r}, 'problem.py')\n"
    assert reg.cli("job", reg.run(source=PROBLEM + planting).digest, "--out", tmp_path).ok
    assert run_job(tmp_path, "--device", "cpu").returncode == 0
    assert victim.read_text() == "mine"


def test_a_rerun_that_confinement_stops_is_not_signed_as_failed(reg, tmp_path):
    needs.landlock()
    writing = with_forward(f"open({str(tmp_path / 'cache')!r}, 'w')")
    assert reg.cli("job", reg.run(source=writing).digest, "--out", tmp_path).ok
    ran = run_job(tmp_path, "--device", "cpu")
    assert (ran.returncode, (tmp_path / "result.json").exists()) == (2, False)
    assert "confinement stopped it" in ran.stderr and "--no-confine" in ran.stderr


@pytest.mark.parametrize("fault", ["no Landlock", "nothing works under it"])
def test_without_confinement_named_runs_go_on_and_wanted_ones_stop(
    reg, tmp_path, monkeypatch, capsys, fault
):
    if fault == "no Landlock":
        monkeypatch.setattr(sandbox, "landlock_version", lambda: 0)
    else:
        monkeypatch.setattr(Confinement, "of", lambda *given: Confinement([]))
    monkeypatch.setattr(main.signal, "signal", lambda *given: None)
    original, named, wanted = reg.run(), tmp_path / "named", tmp_path / "wanted"

    def run(folder, *options):
        given = [folder / "job.json", "--out", folder / "result.json", "--device", "cpu", *options]
        return main.main(list(map(str, given))), capsys.readouterr().err

    assert reg.cli("job", original.digest, "--out", named).ok
    code, said = run(named)
    assert (code, "the code runs unconfined" in said) == (0, True)
    assert results_in(named)[0]["run"]["samples"]["attempts"][0]["conditions"]["confined"] is False

    assert reg.cli("job", "--wanted", "--card", H100, "--out", wanted).ok
    code, said = run(wanted)
    assert (code, "--no-confine" in said, (wanted / "result.json").exists()) == (2, True, False)
    assert run(wanted, "--no-confine")[0] == 0


def test_a_clone_on_pythons_path_stays_closed_and_its_environment_open():
    readable = Confinement.of({"PYTHONPATH": str(needs.TOP), "PATH": ""}, []).readable
    assert not any((needs.TOP / "records").is_relative_to(path) for path in readable)
    assert any(Path(sys.prefix).resolve().is_relative_to(path) for path in readable)


def test_scratch_space_inside_an_open_folder_stays_closed(reg, tmp_path):
    needs.landlock()
    prying = with_forward("import os; os.listdir('../mailbox')")
    assert reg.cli("job", reg.run(source=prying).digest, "--out", tmp_path / "job").ok
    variables = os.environ | dict.fromkeys(("TMPDIR", "LD_LIBRARY_PATH"), str(tmp_path))
    assert (
        "confinement stopped it"
        in run_job(tmp_path / "job", "--device", "cpu", env=variables).stderr
    )


def test_a_file_can_move_between_folders_under_the_first_landlock(tmp_path):
    needs.landlock()
    script = (
        "import os; from registry.runner.isolation import sandbox\n"
        "sandbox.landlock_version = lambda: 1\n"
        "sandbox.enter([], ['.']); os.mkdir('a'); open('a/x', 'w').close(); os.replace('a/x', 'x')"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a", "x"]
