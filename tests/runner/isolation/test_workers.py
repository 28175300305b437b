"""What a worker starts with, what is made only once, and what is left when a job is stopped."""

import json
import signal
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import pytest

from registry.rules.records.modes import COMPILED
from registry.runner.isolation.workers import Workers
from tests.support.builder import PROBLEM
from tests.support.forges import until
from tests.support.measuring import key_in, results_in, run_job, source, with_forward


def log_of(folder):
    return (folder / "result.json.log").read_text()


@pytest.mark.cold_start
@pytest.mark.parametrize("forked", [True, False])
def test_each_attempt_is_a_process_in_which_no_record_has_run(reg, tmp_path, forked):
    marking = (
        "import os\nprint('WORKER', os.getpid(), hasattr(torch, 'mark'), os.environ['USER'])\n"
        "torch.mark = True\n"
    )
    assert reg.cli("job", reg.run(source=PROBLEM + marking).digest, "--out", tmp_path).ok
    ran = run_job(tmp_path, "--device", "cpu", *([] if forked else ["--no-fork"]))
    assert ran.returncode == 0, ran.stderr
    seen = [line.split()[1:] for line in log_of(tmp_path).splitlines() if "WORKER" in line]
    assert len({pid for pid, *_ in seen}) == len(seen) == 4
    assert {tuple(rest) for _, *rest in seen} == {("False", "worker")}
    attempts = results_in(tmp_path)[0]["run"]["samples"]["attempts"]
    assert [attempt["conditions"]["forked"] for attempt in attempts] == [forked] * 3


def test_workers_start_anew_where_an_import_leaves_a_thread_running(tmp_path, monkeypatch):
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(
        "import threading\nthreading.Thread(target=threading.Event().wait, daemon=True).start()"
    )
    monkeypatch.setenv("PYTHONPATH", str(site))
    with closing(
        Workers("cpu", tmp_path, tmp_path / "log", fork=True, preloaded="worker")
    ) as workers:
        assert workers.call(tmp_path / "own", "describe", time_limit=300, modules=[], packages=[])[
            "torch"
        ]
        assert not workers.forked
    assert "that started a thread" in (tmp_path / "log").read_text()


def test_inputs_are_made_once_for_both_modes_and_a_compiled_run_works_confined(reg, tmp_path):
    counted = with_forward("return x * 2").replace(
        "def get_inputs():", "def get_inputs():\n    print('MAKING')"
    )
    runs = [
        reg.run(source=counted),
        reg.run(),
        reg.run(source=counted, interface=COMPILED),
    ]
    assert reg.cli("job", *(run.digest for run in runs), "--out", tmp_path).ok
    ran = run_job(tmp_path, "--device", "cpu", "--confine")
    assert ran.returncode == 0, ran.stderr
    assert log_of(tmp_path).count("MAKING") == 1
    assert [entry["run"]["run"]["spec"]["status"] for entry in results_in(tmp_path)] == [
        "passed"
    ] * 3


def test_inputs_that_cannot_be_saved_are_made_by_each_worker(reg, tmp_path):
    code = source("Model", "return x[1](x[0])", inputs="(torch.rand(4), lambda t: t + 1)")
    assert reg.cli("job", reg.run(source=code).digest, "--out", tmp_path).ok
    assert run_job(tmp_path, "--device", "cpu").returncode == 0
    assert results_in(tmp_path)[0]["run"]["run"]["spec"]["status"] == "passed"


def test_a_stopped_task_resumes_at_the_attempt_that_it_had_reached(reg, tmp_path):
    slow = with_forward("import time; time.sleep(0.004); return x")
    assert reg.cli("job", reg.run(source=slow).digest, "--out", tmp_path).ok
    command = [sys.executable, "rerun_h100.pyz", "job.json", "--device", "cpu", "--attempts", "5"]
    unfinished = tmp_path / "result.json.attempts"
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as runner:
        until(unfinished.exists)
        runner.terminate()
    (tasks,) = json.loads(unfinished.read_text()).values()
    kept = tasks["0"]["run"]["attempts"]
    said = run_job(tmp_path, "--device", "cpu", "--attempts", "5").stderr
    assert f"resuming after attempt {len(kept)}" in said and "attempt 1:" not in said
    attempts = results_in(tmp_path)[0]["run"]["samples"]["attempts"]
    assert (attempts[: len(kept)], len(attempts), unfinished.exists()) == (kept, 5, False)


DAEMON = with_forward(
    "import subprocess, time; subprocess.Popen(['sleep', '600'], start_new_session=True); "
    "time.sleep(600)"
)


def has_a_sleeper(top):
    with suppress(psutil.NoSuchProcess):  # a worker ended while it was asked for its name
        return any(child.name() == "sleep" for child in top.children(recursive=True))
    return False


def stop_and_find_survivors(command, stop, **how):
    with psutil.Popen(command, stderr=subprocess.DEVNULL, **how) as top:
        try:
            until(lambda: has_a_sleeper(top))
            family = top.children(recursive=True)
        finally:
            top.send_signal(stop)
    assert len(family) >= 3
    if stop == signal.SIGKILL:  # nobody is left to wait for them
        psutil.wait_procs(family, timeout=30)
    return [one for one in family if one.is_running() and one.status() != psutil.STATUS_ZOMBIE]


@pytest.mark.cold_start
@pytest.mark.parametrize("command", ["rerun", "measure"])
def test_sigterm_leaves_no_process_behind(reg, tmp_path, command):
    (tmp_path / "problem.py").write_text(DAEMON)
    what = reg.run(source=DAEMON).digest if command == "rerun" else tmp_path / "problem.py"
    given = ["--device", "cpu", "--key", key_in(tmp_path), "--work", tmp_path / "work"]
    assert stop_and_find_survivors(reg.command(command, what, *given), signal.SIGTERM) == []


@pytest.mark.cold_start
def test_a_killed_runner_leaves_no_process_behind(reg, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    assert reg.cli("job", reg.run(source=DAEMON).digest, "--out", tmp_path).ok
    command = [sys.executable, "rerun_h100.pyz", "job.json", "--device", "cpu"]
    assert stop_and_find_survivors(command, signal.SIGKILL, cwd=tmp_path) == []


def test_the_variables_that_a_toolkit_needs_reach_a_worker(tmp_path, monkeypatch):
    needed = ["TRITON_PTXAS_BLACKWELL_PATH", "TRITON_LIBDEVICE_PATH", "CPLUS_INCLUDE_PATH"]
    needed += ["NVCC_CCBIN", "PYTHONNOUSERSITE"]
    for name in (*needed, "REGISTRY_TOKEN"):
        monkeypatch.setenv(name, "1")
    given = Workers("cuda", tmp_path, tmp_path / "log", fork=True, preloaded="worker").environment
    assert (set(needed) <= given.keys(), "REGISTRY_TOKEN" in given) == (True, False)
