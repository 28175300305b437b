"""Reading a problem without running it, and finding the source that a record pins."""

import json
from contextlib import suppress

import pytest
from hypothesis import given

from registry.adapters import https, sources
from registry.format.canonical import digest_of
from registry.format.errors import BadInput
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench import manifests as kernelbench
from registry.rules.sources.kernelbench import problems
from tests.support.builder import PROBLEM
from tests.support.loopback import JsonServer
from tests.support.mutations import damaged_bytes


def problem(body):
    head = "class Model: pass\nN = 4\nshape = (2, 3)\ndef get_init_inputs(): return []\n"
    return f"{head}def get_inputs():\n    {body}\n".encode()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("return [torch.rand(N, N * 2)]", [("input_1", ("n", 8), "fp32")]),
        ("A = torch.randn(*shape).half()", [("a", (2, 3), "fp16")]),
        ("return [torch.rand(()), torch.randint(0, 9, (N,))]", [("input_2", ("n",), "int64")]),
        ("x = torch.rand(N, dtype=torch.bfloat16)", [("x", ("n",), "bf16")]),
        (
            "x = torch.rand(N); y = torch.rand(x.shape)",
            [("x", ("n",), "fp32"), ("y", (4,), "fp32")],
        ),
    ],
)
def test_inputs_have_their_names_axes_and_dtypes(body, expected):
    found = problems.read(problem(body), "p.py").inputs
    assert [(one.name, one.dimensions, one.dtype) for one in found] == expected


@pytest.mark.parametrize(
    "body",
    [
        "return [torch.rand(size())]",
        "return [torch.rand(N) for _ in range(3)]",
        "return [torch.rand(9**9**9)]",
        "return [torch.rand(N, dtype=kind)]",
    ],
)
def test_what_only_running_would_tell_is_refused_with_its_line(body):
    with pytest.raises(BadInput, match=r"p\.py, line 6"):
        problems.read(problem(body), "p.py")


@given(damaged_bytes(PROBLEM.encode()))
def test_a_damaged_problem_is_refused_or_gives_a_workload_of_its_operation(data):
    with suppress(BadInput):
        code = SourceFile("p.py", data)
        operation, workload = kernelbench.problem_manifests(code, "urn:p.py", None)
        assert workload.spec["operationSpecDigest"] == operation.digest


class RawFiles(JsonServer):
    def answer(self, method, path, headers, body):
        self.asked.append(path)
        return 200, self.data


def test_a_pinned_url_is_fetched_once_and_believed_only_by_its_digest(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    uri, data, get = kernelbench.problem_uri("a" * 40, "p.py"), PROBLEM.encode(), https.Session.get
    with RawFiles() as host:
        raw = "https://raw.githubusercontent.com"
        monkeypatch.setattr(
            https.Session, "get", lambda own, u, **more: get(own, u.replace(raw, host.url), **more)
        )
        host.asked, host.data = [], data + b"import os"
        with pytest.raises(BadInput, match="no longer has the digest"):
            sources.find(digest_of(data), uri, None)
        host.data = data
        assert [sources.find(digest_of(data), uri, None) for _ in range(2)] == [data, data]
    assert host.asked == [f"/ScalingIntelligence/KernelBench/{'a' * 40}/p.py"] * 2


def test_pinned_code_is_found_inside_a_solution_file(tmp_path):
    solution = {"sources": [{"content": "other"}, {"content": "def run(): pass"}]}
    (tmp_path / "s.json").write_text(json.dumps(solution))
    found = sources.find(digest_of(b"def run(): pass"), "https://example.org/s.json", tmp_path)
    assert found == b"def run(): pass"
