"""The code that is judged is the code that is pinned and shown, and all of its output is judged."""

import base64
import json

import pytest

from registry.runner.contract.source_tree import SourceTree
from tests.support.builder import cli
from tests.support.measuring import key_in, measure, source

DOUBLE = source("Model", "return x * 2")


def kernel(forward, before="", **more):
    return source("ModelNew", forward, before=before, **more)


@pytest.fixture
def desk(tmp_path):
    """Writes the files, and gives the arguments that name p/problem.py and k/mine.py."""

    def write(files):
        for name, text in ({"p/problem.py": DOUBLE} | files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return [tmp_path / "p/problem.py", "--candidate", tmp_path / "k/mine.py"]

    return write


def tried(arguments, *options):
    (one,) = cli("try", *arguments, "--device", "cpu", "--json", *options).json["tries"]
    return one


def test_the_problems_namespace_package_does_not_stand_in_for_the_kernels(desk):
    files = {
        "p/problem.py": source("Model", "return ops.f(x)", before="from lib import ops"),
        "p/lib/ops.py": "def f(x): return x * 2",
        "k/mine.py": kernel("return ops.f(x)", "from lib import ops"),
        "k/lib/ops.py": "def f(x): return x * 0",
    }
    assert tried(desk(files))["status"] == "incorrect_numerical"


def test_each_side_finds_its_own_module_however_late_it_imports(desk):
    late = "def size():\n    from utils import N\n    return N"
    files = {
        "p/problem.py": source("Model", "return x * 2", before=late, inputs="torch.rand(size())"),
        "p/utils.py": "N = 16",
        "k/mine.py": kernel("from utils import f\nreturn f(x)"),
        "k/utils.py": "def f(x): return x + x",
    }
    assert tried(desk(files))["status"] == "passed"


@pytest.mark.parametrize("factor", [2, 0], ids=["right", "wrong"])
def test_nothing_is_signed_for_code_that_loads_a_module_from_elsewhere(reg, desk, tmp_path, factor):
    reach = f"import sys; sys.path.insert(0, {str(tmp_path / 'lib')!r})"
    files = {
        "k/mine.py": kernel("import fastlib\nreturn fastlib.f(x)", reach),
        "lib/fastlib.py": f"def f(x): return x * {factor}",
    }
    before = reg.files()
    refused = reg.cli("measure", *desk(files), "--device", "cpu", "--key", key_in(tmp_path))
    assert refused.code and reg.files() == before


def test_one_small_gradient_does_not_waive_the_signs_for_the_others(desk):
    init = "self.s = nn.Parameter(torch.rand(1))"
    files = {
        "p/problem.py": source("Model", "return x.relu() * self.s", init),
        "k/mine.py": kernel("return (x + (x.relu() - x).detach()) * self.s", init=init),
    }
    assert "with random signs" in tried(desk(files), "--backward")["reason"]


@pytest.mark.parametrize(
    ("gradient", "status"),
    [("kept.setdefault(0, g * 2)", "incorrect_numerical"), ("g.mul_(2)", "passed")],
    ids=["replayed", "in place"],
)
def test_each_check_has_its_own_incoming_gradient(desk, gradient, status):
    twice = f"""
        kept = {{}}
        class Twice(torch.autograd.Function):
            forward = staticmethod(lambda context, x: x * 2)
            backward = staticmethod(lambda context, g: {gradient})
    """
    files = {"k/mine.py": kernel("return Twice.apply(x)", twice)}
    assert tried(desk(files), "--backward")["status"] == status


HIDING = "# coding: unicode_escape\n# a note\\x0aSCALE = 2\n" + kernel("return x * SCALE")


def test_code_behind_a_declared_encoding_is_refused(desk):
    refused = cli("try", *desk({"k/mine.py": HIDING}), "--device", "cpu")
    assert refused.code == 1 and "declares the encoding unicode_escape" in refused.err


def test_the_runner_refuses_it_in_a_job_that_was_made_elsewhere(desk, monkeypatch):
    monkeypatch.setattr("registry.runner.contract.source_encoding.misleading", lambda source: None)
    one = tried(desk({"k/mine.py": HIDING}))
    assert one["status"] is None and "declares the encoding" in one["reason"]


def test_the_summary_warns_of_it(reg, monkeypatch):
    measure(reg, DOUBLE, kernel("return x * 0"))
    monkeypatch.setattr(
        "registry.runner.contract.source_encoding.misleading", lambda source: "utf-7"
    )
    assert "declares the encoding" in reg.cli("submit", "--dry-run").ok.out


def stored_tree(reg, arguments, folder):
    assert reg.cli("job", *arguments, "--out", folder).ok
    job = json.loads((folder / "job.json").read_text())
    return SourceTree.of(base64.b64decode(job["sources"][job["tasks"][0]["candidate"]["digest"]]))


def test_a_folder_that_is_named_as_an_installed_package_leaves_its_pin(reg, desk, tmp_path):
    files = {
        "k/mine.py": kernel("return x", "from einops import rearrange\nimport lib, lib.ops"),
        "k/einops/rearrange.py": "",
        "k/lib/ops.py": "",
    }
    assert list(stored_tree(reg, desk(files), tmp_path / "job").packages) == ["einops"]


@pytest.mark.parametrize("second", ["torch.ones(16, 512)", "W"])
def test_a_new_problems_workload_lists_every_input(reg, second):
    inputs, before = f"torch.rand(16, 16), {second}", "W = torch.ones(16, 512)"
    problem = source("Model", "return x @ w", before=before, inputs=inputs)
    run = measure(reg, problem.replace("(self, x)", "(self, x, w)"))
    shapes = [tensor["shape"] for tensor in run["workload"]["spec"]["tensors"].values()]
    assert shapes == [[16, 16], [16, 512]]


def test_a_dict_needs_the_references_keys(desk):
    files = {
        "p/problem.py": source("Model", "return {'max': x.amax(1), 'min': x.amin(1)}"),
        "k/mine.py": kernel("return {'min': x.amax(1), 'z': x.amin(1)}"),
    }
    one = tried(desk(files))
    assert one["status"] == "incorrect_shape" and "not ['max', 'min']" in one["reason"]


def test_a_star_import_gathers_the_modules_that_the_package_lists(reg, desk, tmp_path):
    files = {
        "k/mine.py": kernel("return fast.f(x)", "from ks import *"),
        "k/ks/__init__.py": "__all__ = ['fast']",
        "k/ks/fast.py": "def f(x): return x + x",
        "k/ks/unused.py": "",
    }
    stored = stored_tree(reg, desk(files), tmp_path / "job")
    assert sorted(stored.files) == ["ks/__init__.py", "ks/fast.py", "mine.py"]


def test_a_kernel_that_imports_triton_under_try_gets_no_time_on_a_cpu(desk):
    guarded = "try:\n    import triton\nexcept ImportError:\n    pass"
    one = tried(desk({"k/mine.py": kernel("return x * 2", guarded)}))
    assert (one["status"], one["timeNs"]) == ("passed", None)
