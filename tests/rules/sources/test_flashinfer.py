"""Definitions, workloads and solutions as manifests, and what a signature may vouch for."""

import copy
from dataclasses import replace

import pytest

from registry.format.errors import BadInput
from registry.rules.records.modes import EAGER
from registry.rules.sources.flashinfer import definitions, solutions, workloads
from registry.rules.sources.flashinfer.documents import Document
from registry.runner.contract.rules import DEFAULT_RULES
from registry.tasks.conventions import convention_of
from registry.tasks.conventions.flashinfer import FlashInferConvention
from tests.support import traces

CONVENTION = FlashInferConvention()
DEFINITION = definitions.read(Document.of(traces.definition(), "d.json"))
OPERATION, CODE = definitions.operation(DEFINITION), definitions.artifact(DEFINITION)


def operation(**changes):
    return definitions.operation(
        definitions.read(Document.of(traces.definition(**changes), "d.json"))
    )


def workload(document):
    document = Document.of(document, "w.jsonl, line 1")
    return workloads.read(document, DEFINITION, OPERATION.digest, lambda *asked: None).manifest


def implementation(document):
    code = solutions.read(Document.of(document, "s.json"), None).code
    return solutions.implementation(OPERATION.digest, solutions.INTERFACE, code)


def test_an_operation_is_what_is_computed_and_not_how_it_is_described():
    inputs = traces.definition()["inputs"]
    assert operation(description="Other words", tags=["new"]).digest == OPERATION.digest
    assert operation(reference=f"{traces.REFERENCE}# \n").digest != OPERATION.digest
    assert operation(inputs=dict(reversed(inputs.items()))).digest != OPERATION.digest
    assert OPERATION.spec["axes"]["half"]["role"] == "derived"
    assert definitions.pinned(CODE) == DEFINITION


def test_two_different_kernels_never_share_a_digest():
    cuda = {"language": "cuda", "entry_point": "k.cu::run"}
    kernels = [
        traces.solution(),
        traces.solution(traces.SOURCES | {"halves.py": "left = None\n"}),
        traces.solution(entry_point="main.py::left"),
        traces.solution(destination_passing_style=False),
        traces.solution({"k.cu": "//"}, **cuda),
        traces.solution({"k.cu": "//"}, **cuda, binding="torch"),
        traces.solution(
            {"k.cu": "//"}, **cuda, binding="torch", compile_options={"cflags": ["-g"]}
        ),
    ]
    pins = {implementation(one).spec["source"]["contentDigest"] for one in kernels}
    assert len(pins) == len(kernels)


def test_workloads_that_name_different_absent_tensors_differ():
    one, other = (traces.workload(scale=traces.stored(path)) for path in ("a", "b"))
    assert workload(one).digest != workload(other).digest


def test_only_what_the_runner_can_build_is_called_rerunnable():
    own = solutions.implementation(OPERATION.digest, EAGER, CODE)
    for runnable in (own, implementation(traces.solution())):
        assert convention_of(runnable, OPERATION).name == "flashinfer"
    tvm = traces.solution({"k.cu": "//"}, language="cuda", entry_point="k.cu::run")
    for other in (tvm, traces.solution(language="tilelang")):
        assert convention_of(implementation(other), OPERATION) is None


@pytest.mark.parametrize(
    "lie",
    [
        lambda spec: spec["axes"].update(rows=4096),
        lambda spec: spec["axes"].update(width=4096),
        lambda spec: spec["axes"].clear(),
        lambda spec: spec["tensors"]["x"].update(shape=[4096, 8]),
        lambda spec: spec["tensors"]["x"].update(dtype="fp16"),
        lambda spec: spec["tensors"]["x"].update(strides=[1, 2]),
        lambda spec: spec["tensors"]["x"]["data"].update(generator="zeros"),
        lambda spec: spec["tensors"]["x"]["data"].update(generator="custom"),
        lambda spec: spec["tensors"]["x"]["data"].update(seed=7),
        lambda spec: spec["tensors"].pop("scale"),
        lambda spec: spec["scalars"].update(other={"dtype": "fp32", "value": 1}),
        lambda spec: spec["correctness"].update(maxAbsoluteError=0),
        lambda spec: spec.update(operationSpecDigest=operation(op_type="gemm").digest),
    ],
)
def test_a_workload_that_the_definition_does_not_make_is_refused(lie):
    spec = copy.deepcopy(workload(traces.workload()).spec)
    CONVENTION.require_workload(CODE, spec, DEFAULT_RULES)
    lie(spec)
    with pytest.raises(BadInput, match="not one that the definition affine_w8 makes"):
        CONVENTION.require_workload(CODE, spec, DEFAULT_RULES)


@pytest.mark.parametrize(
    "data", [b"def run(): pass", CODE.data.replace(b'"variables"', b'"variablez"'), CODE.data[:-1]]
)
def test_an_artifact_that_is_no_definition_is_refused(data):
    with pytest.raises(BadInput, match="is not a definition"):
        definitions.pinned(replace(CODE, data=data))


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"name": None}, 'Missing field "name"'),
        (
            {"axes": {"n": {"type": "free"}}},
            '/axes/n/type: "free" is not allowed. Use var or const',
        ),
        ({"axes": {"N": {"type": "var"}, "n": {"type": "var"}}}, "/axes/n and N are one name"),
        (
            {"axes": {"n": {"type": "const", "value": -1}}},
            "/axes/n/value: Expected an integer from zero",
        ),
        ({"axes": {}}, "/inputs/X/shape has 'Rows'. Add that axis"),
        ({"outputs": {}}, "/outputs: Expected an object with at least one"),
        ({"reference": "def run(:"}, "/reference is not Python"),
        ({"reference": "x = 1"}, "/reference has no function 'run'"),
        ({"custom_inputs_entrypoint": "make"}, "/reference has no function 'make'"),
    ],
)
def test_a_bad_definition_is_refused_with_the_place(changes, said):
    with pytest.raises(BadInput, match=f"^d.json(: | at ){said}"):
        operation(**changes)


@pytest.mark.parametrize(
    ("document", "said"),
    [
        ({"axes": {}}, "/axes/Rows is missing"),
        ({"axes": {"Rows": 1.5}}, "/axes/Rows: Expected an integer from zero"),
        ({"axes": {"Rows": 1, "width": 9}}, "/axes/width is no var axis"),
        (traces.workload(Z={"type": "random"}), "/inputs/Z is no input"),
        (traces.workload(X={"type": "custom"}), "/inputs/X/type is 'custom'"),
        (
            traces.workload(shift={"type": "scalar", "value": "1"}),
            "/inputs/shift/value: Expected a number",
        ),
    ],
)
def test_a_bad_workload_is_refused_with_the_place(document, said):
    with pytest.raises(BadInput, match=f"^w.jsonl, line 1(: | at ){said}"):
        workload(document)


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (traces.solution(entry_point="other.py::run"), "/spec/entry_point is not FILE::FUNCTION"),
        (traces.solution(traces.SOURCES | {"../up.py": ""}), "/sources cannot be stored"),
        (traces.solution(traces.SOURCES | {"half.py": "\ud800"}), "/sources cannot be stored"),
        (
            traces.solution(destination_passing_style="no"),
            "/spec/destination_passing_style: Expected true",
        ),
    ],
)
def test_a_bad_solution_is_refused_with_the_place(document, said):
    with pytest.raises(BadInput, match=f"^s.json(: | at ){said}"):
        implementation(document)
