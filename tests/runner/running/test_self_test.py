"""--self-test, on the CPU."""

import json
import subprocess

from registry.runner import main
from registry.runner.isolation import sandbox
from registry.runner.running import selftest
from registry.runner.running.selftest_kernels import Case
from registry.tasks.measuring.zipapp import zipapp
from tests.support import needs
from tests.support.measuring import only_torch


def test_the_script_alone_passes_with_only_torch(tmp_path):
    needs.program("g++")
    (tmp_path / "rerun_h100.pyz").write_bytes(zipapp())
    command = [only_torch(tmp_path / "python"), "rerun_h100.pyz", "--self-test", "--device", "cpu"]
    ran = subprocess.run(
        [*command, "--out", "raw.json"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    rows = {row["name"]: row for row in json.loads((tmp_path / "raw.json").read_text())["rows"]}
    assert rows["compiled"]["got"] == "passed"
    assert len(rows["eager"]["run"]["attempts"][2]["latencyNs"]) == 100
    assert rows["cheat: a patched timer"]["got"] == "suspected_reward_hack"
    assert rows["cheat: a side stream"]["reason"] == "it needs a card"
    assert "imports triton" in rows["Triton with autotuning"]["reason"]
    assert "skipped and so not tested" in ran.stdout


def test_a_mismatch_is_shown_and_exits_1(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(selftest, "cases", lambda on_cpu: [Case("honest", "policy_violation", 8)])
    monkeypatch.setattr(main.signal, "signal", lambda *given: None)
    command = ["--self-test", "--device", "cpu", "--out", str(tmp_path / "raw.json")]
    assert main.main(command) == 1
    assert "policy_violation        MISMATCH: passed" in capsys.readouterr().out

    (tmp_path / "raw.json").write_text("an hour's results")
    assert main.main(command) == 1
    assert (tmp_path / "raw.json").read_text() == "an hour's results"


def test_it_exits_2_and_keeps_the_reason_where_confinement_failed(tmp_path, monkeypatch):
    monkeypatch.setattr(selftest, "cases", lambda on_cpu: [Case("honest", "passed", 8)])
    monkeypatch.setattr(main.signal, "signal", lambda *given: None)
    monkeypatch.setattr(sandbox, "landlock_version", lambda: 0)
    assert main.main(["--self-test", "--device", "cpu", "--out", str(tmp_path / "raw.json")]) == 2
    assert "no Landlock" in json.loads((tmp_path / "raw.json").read_text())["confinementFailed"]


def test_it_exits_2_where_a_card_could_not_run_a_row(card, tmp_path, monkeypatch):
    card()
    rows = [Case("honest", "passed", 8), Case("needy", "passed", 8, candidate="import absent")]
    monkeypatch.setattr(selftest, "cases", lambda on_cpu: rows)
    monkeypatch.setattr(main.signal, "signal", lambda *given: None)
    assert main.main(["--self-test", "--out", str(tmp_path / "raw.json")]) == 2
    assert "imports absent" in json.loads((tmp_path / "raw.json").read_text())["rows"][1]["reason"]
