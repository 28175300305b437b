"""Comparator scaled_tolerance_v3, on given tensors."""

import pytest
import torch

from registry.runner.contract.failures import Failure
from registry.runner.worker.judging.tolerance import Expected, Worst


def noise(seed):
    return torch.randn(4096, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


ANSWER = noise(0)


def off_by(share, seed):
    """The answer, with rounding whose largest error is this share of its RMS."""
    return (ANSWER + share * noise(seed) / noise(seed).abs().max()).float()


def status(got, reference, exact=ANSWER, **more):
    try:
        Expected(reference, exact, torch.device("cpu"), **more).compare(got, Worst())
    except Failure as failure:
        return failure.status
    return "passed"


@pytest.mark.parametrize("own_error", [0.001, 0.006, 0.024, 0.24, 0.31])
def test_an_output_as_close_to_the_answer_as_the_reference_passes(own_error):
    reference = off_by(own_error, 1)
    assert status(ANSWER.float(), reference) == "passed"
    assert status(off_by(own_error / 2, 2), reference) == "passed"
    assert status(reference.clone(), reference) == "passed"


@pytest.mark.parametrize("own_error", [0.024, 0.24, 0.31])
def test_a_coarse_reference_accuses_only_what_its_error_cannot_explain(own_error):
    reference = off_by(own_error, 1)
    assert status(off_by(2 * own_error, 2), reference) == "invalid_reference"
    assert status(torch.zeros_like(reference), reference) == "incorrect_numerical"
    assert status(reference * float("nan"), reference) == "incorrect_numerical"


def test_a_sharp_reference_still_catches_a_lower_precision():
    assert status(ANSWER.half().float(), ANSWER.float()) == "incorrect_numerical"


def test_a_reference_that_is_all_noise_passes_no_guess():
    chaotic = off_by(8, 1)
    assert status(torch.zeros_like(chaotic), chaotic) == "invalid_reference"
    rounding, zeros = (noise(1) * 1e-8).float(), torch.zeros_like(ANSWER)
    assert status((noise(2) * 1e-7).float(), rounding, zeros) == "invalid_reference"
    assert status(torch.ones_like(rounding), rounding, zeros) == "incorrect_numerical"


def test_another_dropout_mask_is_no_answer_to_be_close_to():
    def dropped(seed):
        return ANSWER * (noise(seed) < 2.3) / 0.99

    skipped = ANSWER.float()
    assert status(skipped, dropped(1).float(), dropped(2), floor_only=True) == "incorrect_numerical"


def test_an_index_may_be_the_references_or_the_answers():
    reference, exact = torch.tensor([1, 2, 3]), torch.tensor([1, 2, 4])
    assert status(exact, reference, exact) == "passed"
    assert status(torch.tensor([0, 2, 3]), reference, exact) == "incorrect_numerical"


def test_a_reference_that_only_scales_the_answer_passes_no_other_scale():
    assert status((ANSWER * 0.9).float(), (ANSWER * 0.85).float()) == "invalid_reference"


def test_one_overflow_in_the_reference_excuses_nothing_else():
    overflowed = ANSWER.float().index_fill(0, torch.tensor(0), float("inf"))
    assert status(ANSWER.float(), overflowed) == "passed"
    assert status(torch.zeros_like(overflowed), overflowed) == "incorrect_numerical"


def varied(got, reference):
    try:
        return Expected(reference, ANSWER, torch.device("cpu")).compare_varied(got)
    except Failure as failure:
        return failure.status


def test_on_varied_inputs_twenty_times_the_references_distance_is_the_limit():
    reference = off_by(1e-3, 1)
    assert varied(off_by(1.5e-2, 2), reference) is True
    assert varied(off_by(3e-2, 2), reference) == "incorrect_numerical"


def test_varied_inputs_that_make_the_reference_chaotic_do_not_count():
    assert varied(torch.zeros(4096), off_by(1, 1)) is False
