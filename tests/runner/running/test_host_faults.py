"""A task that this host cannot run is skipped with the fix. It is not signed, and not done."""

import json
import os
import resource
import shutil
from types import SimpleNamespace

import pytest

from registry.format.kinds import Kind
from registry.rules.records.modes import COMPILED
from registry.runner.contract import job as jobs
from registry.runner.contract.failures import HostFault
from registry.runner.contract.options import Options
from registry.runner.conventions import CONVENTIONS
from registry.runner.host import needs as host_needs
from registry.runner.host.devices import Device
from registry.runner.host.needs import Need
from registry.runner.running import preflight
from tests.support import needs, recorded_smi
from tests.support.builder import PROBLEM, edited
from tests.support.measuring import key_in, results_in, run_job, source, with_forward


@pytest.mark.cold_start
def test_with_no_compiler_a_compiled_run_waits_and_the_others_are_signed(
    reg, tmp_path, monkeypatch
):
    hidden = with_forward("return getattr(torch, 'comp' + 'ile')(torch.sin)(x)")
    runs = [reg.run(interface=COMPILED), reg.run(), reg.run(source=hidden)]
    assert reg.cli("job", *(run.digest for run in runs), "--out", tmp_path).ok
    ran = run_job(tmp_path, "--device", "cpu", env=os.environ | {"PATH": str(tmp_path)})
    assert ran.returncode == 2
    assert ran.stderr.count("skipped: it needs a C++ compiler") == 2
    assert "apt install g++" in ran.stderr and "1 of 3 done, 2 skipped" in ran.stderr
    assert [entry["task"] for entry in results_in(tmp_path)] == [1]

    files = [tmp_path / "result.json", "--job", tmp_path / "job.json"]
    said = reg.cli("attest", *files, "--key", key_in(tmp_path)).ok.out
    assert "2 tasks of the job have no result yet." in said
    assert [len(reg.show(run)["reproductions"]) for run in runs] == [0, 1, 0]


def test_a_module_that_is_missed_only_while_running_is_no_verdict(reg, tmp_path):
    late = with_forward("import no_such_module")
    assert reg.cli("job", reg.run(source=late).digest, "--out", tmp_path).ok
    ran = run_job(tmp_path, "--device", "cpu")
    assert (ran.returncode, (tmp_path / "result.json").exists()) == (2, False)
    assert "skipped: it imports no_such_module" in ran.stderr


@pytest.mark.cold_start
def test_a_scratch_disk_that_fills_up_is_no_verdict(reg, tmp_path):
    large = PROBLEM.replace("rows = 8", "rows = 65536")
    assert reg.cli("job", reg.run(source=large).digest, "--out", tmp_path).ok

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    ran = run_job(tmp_path, "--device", "cpu", preexec_fn=limit_files)
    assert (ran.returncode, (tmp_path / "result.json").exists()) == (2, False)
    assert "scratch space ran out" in ran.stderr and "TMPDIR" in ran.stderr


def test_a_worker_that_a_scheduler_stops_is_no_verdict(reg, tmp_path):
    stopped = with_forward("import os; os.kill(os.getpid(), 15)")
    assert reg.cli("job", reg.run(source=stopped).digest, "--out", tmp_path).ok
    assert "skipped: its worker was stopped" in run_job(tmp_path, "--device", "cpu").stderr


def test_a_broken_package_is_no_verdict(reg, tmp_path):
    broken = with_forward("import ctypes; ctypes.CDLL('libabsent.so.1')")
    assert reg.cli("job", reg.run(source=broken).digest, "--out", tmp_path).ok
    assert "skipped: a shared library is missing" in run_job(tmp_path, "--device", "cpu").stderr


def test_a_model_that_is_built_with_other_numbers_than_its_workloads_is_not_timed(reg, tmp_path):
    shadowed = PROBLEM.replace("    return [features]", "    hidden = 16\n    return [hidden]")
    assert reg.cli("job", reg.run(source=f"hidden = 4096\n{shadowed}").digest, "--out", tmp_path).ok
    assert "claims hidden = 4096" in run_job(tmp_path, "--device", "cpu").stderr


@pytest.fixture
def on_a_card(reg, tmp_path, monkeypatch):
    """A preflight whose worker reports an H100, beside the recording of a real nvidia-smi."""

    def make(state="idle", *, shared_card=False, **run):
        assert reg.cli("job", reg.run(**run).digest, "--out", tmp_path).ok
        recording = needs.data("nvidia-smi/linux-x86_64__nvidia-h100-80gb-hbm3__590.48.01.txt")
        recorded_smi.install(tmp_path, recording, state)
        monkeypatch.setenv("PATH", str(tmp_path))
        monkeypatch.setattr(preflight, "_CARD_PATIENCE", 0)
        card = {"name": "NVIDIA H100 80GB HBM3", "architecture": "sm_90", "uuid": recorded_smi.CARD}
        card |= dict.fromkeys(("cuda", "cudnn", "triton"))
        facts = {"torch": "2.11.0+cu130", "card": card, "memoryBytes": 80 << 30, "missing": []}
        job = jobs.parse(json.loads((tmp_path / "job.json").read_text()), "job.json", CONVENTIONS)
        facts["versions"] = {}
        workers = SimpleNamespace(call=lambda *_, **request: facts, scratch=tmp_path, forked=True)
        device, options = Device("cuda:0", recorded_smi.CARD), Options(shared_card=shared_card)
        return preflight.Preflight(device, workers, preflight.Software(), options), job.tasks[0]

    return make


def test_a_card_that_others_hold_is_not_used_unless_the_user_says_so(on_a_card):
    on_a_card("idle")[0].require_free_card()
    on_a_card("load", shared_card=True)[0].require_free_card()
    with pytest.raises(HostFault, match=r"other processes hold the card \(3"):
        on_a_card("load")[0].require_free_card()


def test_too_little_scratch_space_is_found_before_any_time_is_spent(on_a_card, monkeypatch):
    checks, task = on_a_card(source=PROBLEM.replace("rows = 8", "rows = 1 << 26"))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1 << 30))
    with pytest.raises(HostFault, match=r"needs 4\.06 GiB of scratch space.*has 1\.00 GiB"):
        checks.require_room(checks.scratch_bytes(task))


def test_the_originals_torch_is_named_with_the_command_that_would_match_it(on_a_card):
    modal = {"source": "kernelbench", "benchmark": "H100_Modal/level1"}
    checks, task = on_a_card(fields={"sourceNative": modal})
    remark = "the original used torch 2.9.0, and this is 2.11.0+cu130; to match it: pip install "
    assert f"{remark}torch==2.9.0" in checks.remarks(task)


@pytest.mark.parametrize(
    ("before", "needed"),
    [
        ("", []),
        ("import triton", [Need.C_COMPILER, Need.TRITON]),
        ("f = torch.compile(torch.sin)", [Need.C_COMPILER, Need.TRITON]),
        ("load_inline('k', '', cuda_sources='')", [Need.CXX_COMPILER, Need.NINJA, Need.NVCC]),
    ],
)
def test_what_a_card_needs_is_read_from_the_source(on_a_card, before, needed):
    _, task = on_a_card(source=source("Model", "return x", before=before))
    assert host_needs.ahead(task, on_cpu=False) == needed


def test_a_job_is_refused_for_a_workload_that_is_not_the_sources(reg, tmp_path):
    honest = reg.run()
    workload = reg.parts()[1]
    larger = reg.put(edited(workload, axes=workload.spec["axes"] | {"rows": 65536}))
    claimed = reg.put(edited(honest, workloadDigest=larger.digest))
    assert larger.kind is Kind.WORKLOAD_CASE and reg.codes() == []
    refused = reg.cli("job", claimed.digest, "--out", tmp_path / "job")
    assert (refused.code, (tmp_path / "job").exists()) == (1, False)
    assert "says rows = 65536, and linear_relu.py has 8" in refused.err


@pytest.mark.parametrize("trick", ["globals()['rows'] = 2", "torch.set_default_dtype(torch.half)"])
def test_inputs_that_only_running_shows_to_differ_are_not_timed(reg, tmp_path, trick):
    assert reg.cli("job", reg.run(source=f"{PROBLEM}{trick}\n").digest, "--out", tmp_path).ok
    ran = run_job(tmp_path, "--device", "cpu")
    assert (ran.returncode, (tmp_path / "result.json").exists()) == (2, False)
    assert "its workload claims an input of fp32 [8, 16]" in ran.stderr
