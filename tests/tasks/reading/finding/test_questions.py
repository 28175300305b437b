"""Questions as people type them, to the project's records and the whole catalog."""

import re
from pathlib import Path

import pytest

from tests.support.web import client_of

LINES = Path(__file__).with_name("questions.tsv").read_text().splitlines()
QUESTIONS = [line.split("\t") for line in LINES if not line.startswith("#")]


@pytest.fixture(scope="module")
def ask(catalog):
    site = client_of(catalog)
    return lambda query, route="best": site.get(f"/api/{route}", query_string={"q": query}).json


def test_at_least_57_of_60_questions_are_answered_rightly_and_none_is_falsely_told_no(ask):
    """The right operation is answered, or is among the first three offered, or truly has no run."""
    missed = []
    for question, right in QUESTIONS:
        found, is_right = ask(question), re.compile(right, re.IGNORECASE).search
        if found["emptiedBy"]:
            card = found["reading"]["filters"].get("card", "")
            runs = ask(f"{card} {max(found['reading']['words'], key=len)}", "search")["runs"]
            assert not any(is_right(run["title"].split()[0]) for run in runs), question
        elif not any(is_right(operation["title"]) for operation in found["operations"][:3]):
            missed.append(question)
    assert len(QUESTIONS) == 60 and len(missed) <= 3, missed


def test_best_never_says_none_where_search_finds_a_ranked_run(ask):
    question = "rmsnorm h100 hidden=4096"
    assert ask(question, "search")["total"] and ask(question)["emptiedBy"] is None
    offered = ask(question)["operations"]
    assert offered and all(ask(one["query"])["answers"] for one in offered)


@pytest.mark.parametrize(
    ("question", "operation", "set_aside"),
    [
        ("which is the fastest softmax for my h100", "Softmax", []),
        ("a square matmul at fp32 on an h100", "Square matrix multiplication", []),
        ("softmax at my shape 4096x393216", "Softmax", []),
        ("blazing softmax", "Softmax", ["blazing"]),
    ],
)
def test_other_words_do_not_hide_the_answer(ask, question, operation, set_aside):
    found = ask(question)
    assert any(answer["title"].startswith(operation) for answer in found["answers"])
    assert [said.partition(":")[0] for said in found["reading"]["ignored"]] == set_aside


def test_a_word_is_not_set_aside_if_nothing_else_names_an_operation(ask):
    assert ask("blazing h100")["emptiedBy"] == "word “blazing”"


def test_a_name_in_two_words_is_found_and_two_rivals_stand_side_by_side(ask):
    runs = ask("hugging face", "search")["runs"]
    assert runs and {run["implementation"] for run in runs} == {"huggingface"}
    answers = ask("liger vs hugging face rmsnorm")["answers"]
    pairs = [{one["title"].split(" · ")[1] for one in (a, a["runnerUp"])} for a in answers]
    assert pairs and all(pair == {"liger", "huggingface"} for pair in pairs)


def test_a_pass_is_forward_unless_another_is_asked_for(ask):
    def passes(question):
        return {answer["title"].split()[1] for answer in ask(question)["answers"]}

    assert passes("layernorm h100 hidden=8192") == {"forward"}
    assert "backward" in (asked := passes("layernorm backward h100 hidden=8192"))
    assert "forward" not in asked


def test_each_part_of_a_serving_query_is_used_or_named(ask):
    def found(question, field):
        return {str(run[field]) for run in ask(question, "serving")["runs"]}

    assert {name.split("NVIDIA ")[1][:4] for name in found("h100 h200", "accelerator")} == {
        "H100",
        "H200",
    }
    assert found("8xH200", "acceleratorCount") == {"8"}
    assert all("v6.0" in method for method in found("v6.0", "method"))
    unused = ask("llama fp8 blazing", "serving")
    assert unused["total"] and len(unused["reading"]["ignored"]) == 2
    assert all("-99.9 " in scenario for scenario in found("llama2 99.9 server h100", "scenario"))


def test_the_filter_for_code_splits_the_runs_and_ligers_script_is_not_its_code(ask):
    every, having, lacking = (
        ask(f"softmax {more}", "search") for more in ("", "code=yes", "code=no")
    )
    assert having["total"] + lacking["total"] == every["total"] > lacking["total"] > 0
    assert ask("source:liger-kernel-bench code=yes", "search")["total"] == 0
