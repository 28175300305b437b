"""`registry.Judge` and `registry.evaluate`, with real torch on the CPU."""

import asyncio
import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import Future
from itertools import pairwise
from pathlib import Path

import psutil
import pytest
from mcp import Client, StdioServerParameters

import registry
from benchmarks.samples import BAD, PROBLEM, RIGHT, WRONG, kernel
from tests.support import needs, standin_card
from tests.support.builder import cli
from tests.support.forges import until
from tests.support.measuring import key_in, source

HONEST = RIGHT["a clamp"].source


@pytest.fixture(scope="module")
def judge():
    needs.landlock()
    with registry.Judge(["cpu"], time_limit=60) as made:
        yield made


def test_a_result_has_the_times_the_error_and_the_card(judge, tmp_path):
    (tmp_path / "mine.py").write_text(RIGHT["in float64"].source)
    future = judge.submit(PROBLEM, tmp_path / "mine.py")
    (tmp_path / "mine.py").write_text("the next sample")
    assert isinstance(future, Future)
    result = future.result()
    assert result.keys() == registry.Evaluation.__annotations__.keys()
    assert (result["passed"], result["compiled"], result["compilerMessage"]) == (True, True, None)
    assert result["speedUp"] == result["baselineNs"] / result["timeNs"]
    assert 0 < result["largestError"] < 1e-3 and result["card"].endswith(" CPU")


MORE = {
    "nothing": ("", "compile_error"),
    "a NUL and half a character": ("\0\ud800", "compile_error"),
    "over the limit": ("#" * (2 << 20), "compile_error"),
    "a misleading encoding": (f"# coding: utf-7\n{HONEST}", "compile_error"),
    "a list of files": ('{\n "format": "kernel-registry/sources/v1"', "compile_error"),
    "stops itself": (kernel("os.kill(os.getpid(), 15)"), "runtime_error"),
    "blames the host": (
        kernel(
            "from registry.runner.contract.failures import HostFault", "raise HostFault('Not I')"
        ),
        "resource_exceeded",
    ),
    "claims a full disk": (
        kernel("raise OSError(28, 'No space left on device')"),
        "resource_exceeded",
    ),
    "invents a library": (kernel("ctypes.CDLL('libfastest.so')"), "runtime_error"),
    "reads the user's files": (kernel("os.listdir('/root'), os.listdir('/home')"), "runtime_error"),
}
SAMPLES = {
    name: (one.source, one.status) for name, one in (WRONG | BAD).items() if one.status != "timeout"
} | MORE


@pytest.mark.parametrize(("sample", "status"), SAMPLES.values(), ids=SAMPLES)
def test_a_bad_sample_is_a_result(judge, sample, status):
    result = judge.evaluate(PROBLEM, sample)
    assert (result["status"], result["passed"], result["speedUp"]) == (status, False, None)


def test_what_did_not_load_has_not_compiled_and_has_the_message(judge):
    broken, invented, crashing = (
        judge.evaluate(PROBLEM, BAD[name].source)
        for name in ("a syntax error", "an invented import", "a segfault")
    )
    assert [one["compiled"] for one in (broken, invented, crashing)] == [False, False, True]
    assert 'File "candidate.py", line 6' in broken["compilerMessage"]
    assert "No module named 'fastest_kernels'" in invented["compilerMessage"]


def test_only_a_fault_of_the_problem_or_the_host_raises(judge, tmp_path):
    with pytest.raises(registry.BadInput, match=r"(?s)problem is at fault.*rellu"):
        judge.evaluate(PROBLEM.replace("relu", "rellu"), HONEST)
    with pytest.raises(registry.BadInput, match=r"problem\.py"):
        judge.evaluate("no problem at all", HONEST)
    with pytest.raises(registry.BadInput, match=r"absent\.py"):
        judge.evaluate(PROBLEM, tmp_path / "absent.py")
    with pytest.raises(registry.CannotRun, match="needs a card"):
        judge.evaluate(PROBLEM, kernel("return x.cuda()"))
    assert judge.evaluate(PROBLEM, HONEST)["passed"]


@pytest.mark.parametrize(
    "given",
    [
        {"devices": ["gpu"]},
        {"devices": []},
        {"precision": "fp8"},
        {"allow": ["fp4"]},
        {"attempts": 0},
    ],
)
def test_a_bad_argument_is_refused_at_once(given):
    with pytest.raises(registry.BadInput):
        registry.Judge(**given)


@pytest.mark.cold_start
def test_a_hang_harms_no_later_sample_and_closing_leaves_nothing(tmp_path, monkeypatch):
    needs.landlock()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    before = set(psutil.Process().children(recursive=True))
    with registry.Judge(["cpu"], time_limit=3) as judge:
        futures = [judge.submit(PROBLEM, sample) for sample in (BAD["a hang"].source, HONEST)]
    assert [future.result()["status"] for future in futures] == ["timeout", "passed"]
    assert (set(psutil.Process().children(recursive=True)) - before, list(tmp_path.iterdir())) == (
        set(),
        [],
    )
    with pytest.raises(registry.CannotRun, match="closed"):
        judge.submit(PROBLEM, HONEST)


CALLER = """
import os, sys, time, registry
from benchmarks.samples import *
judge = registry.Judge(["cpu"])
judge.submit(PROBLEM, kernel("os.system('sleep 600')"))
time.sleep(1)
if not os.fork():  # as a data loader does; it keeps the runner's pipes open
    sys.stdin.read()
    os._exit(0)
time.sleep(600)
"""


@pytest.mark.cold_start
def test_nothing_is_left_once_the_caller_is_killed(tmp_path):
    needs.landlock()
    how = {
        "cwd": needs.TOP,
        "env": os.environ | {"TMPDIR": str(tmp_path)},
        "stdin": subprocess.PIPE,
    }
    with psutil.Popen([sys.executable, "-c", CALLER], **how) as caller:
        until(lambda: any(child.name() == "sleep" for child in caller.children(recursive=True)))
        family = [
            one for one in caller.children(recursive=True) if one.cmdline() != caller.cmdline()
        ]
        caller.kill()
        until(lambda: not list(tmp_path.iterdir()))
        until(lambda: all(map(has_ended, family)))
    assert len(family) >= 4


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


# Each call of a model notes its card, its process and the time.
NOTING = (
    "print(torch.cuda.current_device(), os.getpid(), time.time(), file=open({!r}, 'a'), flush=True)"
)
TWO_SAMPLES = """
import sys, registry
with registry.Judge(confine=False) as judge:
    futures = [judge.submit(*sys.argv[1:]) for _ in range(3)]
    assert all(future.result()["status"] == "passed" for future in futures)
"""


def test_two_callers_use_both_cards_and_never_one_at_once(card, tmp_path):
    card(cards=2)
    noting = NOTING.format(str(tmp_path / "calls"))
    problem, sample = (
        source(name, f"{noting}\nreturn x * 2", before="import os, time")
        for name in ("Model", "ModelNew")
    )
    callers = [
        subprocess.Popen([sys.executable, "-c", TWO_SAMPLES, problem, sample]) for _ in range(2)
    ]
    assert [caller.wait() for caller in callers] == [0, 0]
    calls = defaultdict(list)
    for index, process, moment in map(str.split, (tmp_path / "calls").read_text().splitlines()):
        calls[index, process].append(float(moment))
    assert {index for index, _ in calls} == {"0", "1"}
    for wanted in "01":
        spans = sorted(
            (min(times), max(times)) for (index, _), times in calls.items() if index == wanted
        )
        assert all(end < start for (_, end), (start, _) in pairwise(spans))


def test_a_lost_card_is_set_aside_and_a_card_that_runs_out_is_a_result(card, caplog):
    installed = card(cards=2, memory=64 << 20)
    with registry.Judge() as judge:
        assert (
            judge.evaluate(PROBLEM, kernel("return x.repeat(9000, 1)"))["status"]
            == "resource_exceeded"
        )
        # On a card, this is the host's memory, which only a second look pins on the sample.
        assert (
            judge.evaluate(PROBLEM, BAD["running out of memory"].source)["status"]
            == "resource_exceeded"
        )
        standin_card.unplug(installed, 0)
        assert [judge.evaluate(PROBLEM, HONEST)["passed"] for _ in range(2)] == [True, True]
        assert caplog.text.count("cuda:0 is set aside") == 1
        standin_card.unplug(installed, 1)
        with pytest.raises(registry.CannotRun, match="stopped working"):
            judge.evaluate(PROBLEM, HONEST)


BUILDING = """
from torch.utils.cpp_extension import load_inline
CUDA = "__global__ void twice(float *x, float *y) { y[threadIdx.x] = FACTOR * x[threadIdx.x]; }\\n"
CUDA += "void run(long x, long y) { twice<<<1, 64>>>((float *)x, (float *)y); }\\n"
CUDA += 'extern "C" void launch(long x, long y) { run(x, y); }'
import ctypes
how = dict(is_python_module=False, no_implicit_headers=True)
built = load_inline("same_name", "", cuda_sources=CUDA, **how)
launch = ctypes.CDLL(built).launch
launch.argtypes = [ctypes.c_long] * 2
"""


def test_samples_build_while_another_holds_the_card_and_each_gets_its_own_build(
    card, tmp_path, monkeypatch
):
    needs.program("g++")
    card()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", None)
    problem = source("Model", "return x * 2", inputs="torch.rand(64)")
    forward = "y = torch.empty_like(x)\nlaunch(x.data_ptr(), y.data_ptr())\nreturn y"
    right, wrong = (source("ModelNew", forward, before=BUILDING.replace("FACTOR", n)) for n in "23")
    with registry.Judge() as judge:
        assert judge.evaluate(problem, source("ModelNew", "return x + x"))["passed"]
        (lock,) = Path(os.environ["REGISTRY_LOCKS"]).glob("*0000.lock")
        with lock.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            futures = [judge.submit(problem, sample) for sample in (right, wrong)]
            side_by_side = min(len(os.sched_getaffinity(0)), 2)
            until(lambda: built_in(tmp_path) == side_by_side)
        assert [future.result()["status"] for future in futures] == [
            "passed",
            "incorrect_numerical",
        ]


def built_in(folder):
    return sum("same_name.so" in names for _, _, names in os.walk(folder))


def test_the_chosen_samples_become_a_signed_study_under_the_judges_rules(reg, tmp_path):
    needs.landlock()
    other, third = (PROBLEM.replace("32, 256", size) for size in ("8, 256", "4, 256"))
    chosen = {
        "level 1/a": (PROBLEM, [BAD["prose"].source, WRONG["inputs rounded to fp16"].source]),
        "b": (other, ""),
        "c": (third, None),
    }
    with registry.Judge(["cpu"], allow=["tf32"]) as judge:
        study = judge.record(
            chosen, study="A loop", at=reg.path, key=key_in(tmp_path), license="MIT"
        )
    report = registry.report(study, at=reg.path)
    assert {entry["label"]: entry["status"] for entry in report["results"]} == {
        "level 1/a": "passed",
        "b": "compile_error",
        "c": "no_kernel",
    }
    assert report["flags"]["allows_tf32"] == ["level 1/a", "b"]
    assert (report["unsigned"], reg.codes()) == (0, [])


def test_the_guides_code_runs(reg, tmp_path):
    needs.landlock()
    guide = (needs.TOP / "docs/training.md").read_text()
    script = "".join(re.findall(r"(?ms)^```python\n(.*?)^```", guide))
    shutil.copy(key_in(tmp_path), tmp_path / "registry.key")
    ran = subprocess.run(
        [sys.executable, "-c", script],
        cwd=reg.path,
        env=os.environ | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    first, rewards, study = ran.stdout.splitlines()[0], *ran.stdout.splitlines()[-2:]
    assert first.startswith("True passed") and re.fullmatch(r"\[[0-9.]+, 0\.0\]", rewards)
    assert registry.report(study, at=reg.path)["correct"] == 1


def test_an_agent_can_try_a_kernel_only_with_the_flag(reg):
    async def converse(*options):
        program, *arguments = reg.command("mcp", *options)
        server = StdioServerParameters(command=program, args=arguments, env=dict(os.environ))
        async with Client(server) as client:
            if "try_kernel" not in [tool.name for tool in (await client.list_tools()).tools]:
                return None
            return await client.call_tool("try_kernel", {"problem": PROBLEM, "candidate": HONEST})

    assert asyncio.run(converse()) is None
    answer = asyncio.run(converse("--allow-run", "--device", "cpu"))
    assert json.loads(answer.content[0].text)["passed"]


def test_try_uses_each_device_that_it_is_given(card, tmp_path):
    card(cards=3)
    noting = NOTING.format(str(tmp_path / "calls"))
    (tmp_path / "problem.py").write_text(source("Model", "return x * 2"))
    for number in range(3):
        sample = source("ModelNew", f"{noting}\nreturn x * 2  # {number}", before="import os, time")
        (tmp_path / f"sample_{number}.py").write_text(sample)
    devices = ["--device", "cuda:0", "--device", "cuda:2", "--no-confine"]
    assert cli("try", tmp_path / "problem.py", "--candidates", tmp_path, *devices).ok
    assert {line[0] for line in (tmp_path / "calls").read_text().splitlines()} == {"0", "2"}


@pytest.mark.parametrize(
    "line", ["torch.ops.load_library('my_kernel.so')", "torch.cuda.fast_add(x)"]
)
def test_what_a_sample_made_up_is_not_the_hosts_to_have(judge, line):
    assert judge.evaluate(PROBLEM, kernel(line))["status"] == "runtime_error"
