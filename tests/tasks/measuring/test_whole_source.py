"""All the code that ran is pinned, shown to a maintainer, and rebuilt for a rerun."""

import json
from importlib import metadata

import pytest
from markdown_it import MarkdownIt

from registry.format.canonical import digest_of
from registry.runner.contract.source_tree import SourceTree
from tests.support import needs
from tests.support.builder import PROBLEM
from tests.support.measuring import candidate, key_in, run_job, status_of

PACKAGE = {
    "mine/__init__.py": candidate("return act(self.linear(x))", "from .ops import act"),
    "mine/ops.py": """\
import ctypes, pathlib, subprocess
# ``` @octocat <b>
source = pathlib.Path(__file__).with_name("k.cpp")
subprocess.run(["g++", "-shared", "-fPIC", source, "-o", "k.so"], check=True)
FLOOR = ctypes.CDLL("./k.so").floor_of_relu()

def act(x):
    return x.clamp(min=FLOOR)
""",
    "mine/k.cpp": 'extern "C" int floor_of_relu() { return 0; }\n',
}


@pytest.fixture
def desk(tmp_path):
    (folder := tmp_path / "desk" / "mine").mkdir(parents=True)
    for name, text in (PACKAGE | {"problem.py": PROBLEM}).items():
        (folder.parent / name).write_text(text)
    return folder.parent


def job_for(reg, desk, kernel, *options):
    return reg.cli(
        "job", desk / "problem.py", "--candidate", desk / kernel, *options, "--out", desk / "job"
    )


def task_of(desk):
    return json.loads((desk / "job/job.json").read_text())["tasks"][0]


def test_a_package_is_measured_submitted_and_rerun_from_a_clone_with_none_of_its_files(
    reg, desk, tmp_path
):
    needs.program("g++")
    given = ["--device", "cpu", "--key", key_in(tmp_path), "--json"]
    kernel = ["--candidate", desk / "mine", "--include", desk / "mine/k.cpp"]
    measured = reg.cli("measure", desk / "problem.py", *kernel, *given).ok
    assert "To be stored: mine/__init__.py, mine/k.cpp, mine/ops.py" in measured.err

    summary = reg.cli("submit", "--dry-run").ok.out
    blocks = [token.content for token in MarkdownIt().parse(summary) if token.type == "fence"]
    assert sorted(blocks) == sorted([PROBLEM, *PACKAGE.values()])
    assert "### New kernel: ` mine `" in summary and "speed-up" in summary

    branch = reg.cli("submit", "--json").ok.json["branch"]
    desk.rename(tmp_path / "gone")
    clone = reg.clone(tmp_path / "clone", "--branch", branch)
    (again,) = clone.cli("rerun", measured.json["runs"][0]["digest"], *given).ok.json["runs"]
    assert status_of(again) == "passed" and again["speedUp"]


def test_one_byte_of_any_file_changes_the_digest_and_a_lone_file_keeps_its_own(reg, desk):
    digests = set()
    for name in (None, *PACKAGE):
        if name:
            (desk / name).write_text(PACKAGE[name] + " ")
        assert job_for(reg, desk, "mine", "--include", desk / "mine/k.cpp").ok
        digests.add(task_of(desk)["run"]["implementation"])
    assert len(digests) == 4
    (desk / "lone.py").write_text(text := candidate("return x", "import math, triton"))
    assert job_for(reg, desk, "lone.py").ok
    assert task_of(desk)["candidate"]["digest"] == digest_of(text.encode())


def test_an_installed_package_is_pinned_and_a_host_with_another_version_says_so(
    reg, desk, monkeypatch
):
    (desk / "uses.py").write_text(candidate("return x", "import einops"))
    assert f"with einops {metadata.version('einops')}" in job_for(reg, desk, "uses.py").ok.err
    (newer := desk / "site/einops-99.0.dist-info").mkdir(parents=True)
    (newer / "METADATA").write_text("Name: einops\nVersion: 99.0\n")
    monkeypatch.setenv("PYTHONPATH", str(newer.parent))
    ran = run_job(desk / "job", "--device", "cpu")
    assert (
        ran.returncode == 2
        and "this Python has 99.0" in ran.stderr
        and "pip install einops==" in ran.stderr
    )


@pytest.mark.parametrize(
    "slip", ["private key", "symbolic link", "outside the kernel's folder", "is compiled"]
)
def test_what_must_not_be_stored_or_cannot_be_pinned_is_refused(
    reg, desk, tmp_path, slip, monkeypatch
):
    (tmp_path / "library.py").write_text("SCALE = 0\n")
    (desk / "link.txt").symlink_to(tmp_path / "library.py")
    (desk / "uses.py").write_text(candidate("return x", "import built" * (slip == "is compiled")))
    (tmp_path / "built.abi3.so").write_bytes(b"\x7fELF")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    included = {
        "private key": key_in(desk),
        "symbolic link": desk / "link.txt",
        "outside the kernel's folder": tmp_path / "library.py",
    }
    refused = job_for(reg, desk, "uses.py", "--include", included.get(slip, desk / "problem.py"))
    assert refused.code == 1 and slip in refused.err and not (desk / "job").exists()


@pytest.mark.parametrize("path", ["../a.py", "/a.py", "a/../../b.py", ".bashrc", "k.py/a"])
def test_a_stored_list_of_files_cannot_reach_outside_its_folder(path):
    stored = (
        SourceTree("k.py", {"k.py": "", "z": ""})
        .to_bytes()
        .replace(b'"z"', json.dumps(path).encode())
    )
    with pytest.raises(ValueError, match="plain path"):
        SourceTree.of(stored)


def test_a_library_outside_the_kernels_folder_is_stored_with_it(reg, desk, tmp_path, monkeypatch):
    (library := tmp_path / "src/lib").mkdir(parents=True)
    texts = {"__init__": "", "used": "from lib import deep", "deep": "", "unused": ""}
    for name, text in texts.items():
        (library / f"{name}.py").write_text(text)
    monkeypatch.setenv("PYTHONPATH", str(library.parent))
    (desk / "uses.py").write_text(candidate("return x", "import lib.used"))
    said = job_for(reg, desk, "uses.py").ok.err
    assert "To be stored: uses.py, lib/__init__.py, lib/deep.py, lib/used.py\n" in said


def test_two_builds_of_one_version_of_a_package_are_two_programs(reg, desk, monkeypatch):
    (info := desk / "site/fast-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: fast\nVersion: 1.0\n")
    (info / "RECORD").write_text("fast.py,,\n")
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    (desk / "uses.py").write_text(candidate("return x", "import fast"))
    digests = set()
    for build in ("first", "second"):
        (info.parent / "fast.py").write_text(f"# {build}")
        assert "with fast 1.0\n" in job_for(reg, desk, "uses.py").ok.err
        digests.add(task_of(desk)["run"]["implementation"])
    (info.parent / "fast.py").write_text("# third")
    ran = run_job(desk / "job", "--device", "cpu")
    assert len(digests) == 2 and ran.returncode == 2 and "has other files" in ran.stderr
