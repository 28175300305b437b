"""Queries in the spellings that people type."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from registry.format.errors import BadInput
from registry.rules.questions import card_names
from registry.rules.questions.query import parse
from registry.rules.records import code_terms, dtypes


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("the fastest softmax on H100?", {"words": ["softmax"], "filters": {"card": "h100"}}),
        ("H100-PCIe", {"filters": {"card": "h100 pcie"}}),
        ("h100 sxm5", {"filters": {"card": "h100 sxm5"}}),
        ('gpu:"RTX 4090" lang=Triton', {"filters": {"card": "rtx 4090", "language": "triton"}}),
        ("torch.bfloat16 half float32", {"dtypes": ["bf16", "fp16", "fp32"]}),
        ("64 × 4096, [2, 3] shape:7", {"shapes": [(64, 4096), (2, 3), (7,)]}),
        ("M = 128 dim1=4", {"axes": {"m": 128, "dim1": 4}}),
        ("source:yes source:a-lab", {"filters": {"code": "yes", "source": "a-lab"}}),
        ("note:this", {"words": ["note:this"]}),
        ("8xH200 or h100", {"axes": {"accelerators": 8}, "filters": {"card": "h200 or h100"}}),
        ("liger's vs torch", {"words": ["liger", "torch"], "versus": 1}),
        ("kernel", {"words": ["kernel"]}),
    ],
)
def test_each_part_is_read(text, fields):
    assert {name: getattr(parse(text), name) for name in fields} == fields


@pytest.mark.parametrize("text", ["m>=128", "shape:big", "cuda=13", "card:h100 card:b200"])
def test_what_is_not_used_is_reported(text):
    (reason,) = parse(text).ignored
    assert reason.startswith(text.split()[0].removeprefix("card:"))


@given(st.text('mxh100 =:[],"<é×٣-_\x00', max_size=40))
def test_any_text_is_read_and_its_sizes_survive_being_written_out(text):
    query = parse(text)
    query.words = []
    again = parse(str(query))
    assert (again.shapes, again.axes) == (query.shapes, query.axes)


def test_a_long_query_is_refused():
    with pytest.raises(BadInput, match="at most 500"):
        parse("a" * 501)


def test_a_name_covers_its_variants_and_nothing_else():
    cards = ["NVIDIA B200", "NVIDIA GB200", "NVIDIA H100 PCIe", "NVIDIA H100 80GB HBM3"]
    assert card_names.covered_by("any b200", cards) == cards[:1]
    assert card_names.covered_by("h100", cards) == cards[2:]
    assert card_names.covered_by("H100 SXM5", cards) == cards[3:]
    assert dtypes.covers("fp8", "fp8_e4m3") and dtypes.covers("fp4", "float4_e2m1fn_x2")
    assert not dtypes.covers("fp16", "bf16") and not dtypes.covers("e5m2", "fp8_e4m3")
    assert code_terms.licence_fits("permissive", "GPL-3.0 OR MIT")
    assert not code_terms.licence_fits("permissive", "GPL-3.0 AND MIT")
