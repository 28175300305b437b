"""Card time goes to trials: weights are drawn once, and the estimates count and learn."""

import pytest
import torch

from registry.runner.contract import cost
from registry.runner.worker.draws import KeptDraws


def built(before=lambda: None):
    torch.manual_seed(42)
    before()
    layer = torch.nn.Linear(1024, 512)
    return [layer.weight, layer.bias, torch.randn(512, 1024), torch.rand(3)]


def test_kept_draws_change_no_value_and_are_not_drawn_again(tmp_path):
    plain = built()
    with KeptDraws(tmp_path, keeps=True):
        built()
    with KeptDraws(tmp_path, keeps=False):
        assert all(map(torch.equal, built(), plain))
    kept = list(tmp_path.iterdir())
    assert len(kept) == 2
    for file in kept:
        values, state = torch.load(file)
        torch.save((torch.zeros_like(values), state), file)
    with KeptDraws(tmp_path, keeps=False):
        assert [bool(tensor.any()) for tensor in built()] == [False, True, False, True]


def test_a_model_that_draws_in_another_order_gets_its_own_values(tmp_path):
    with KeptDraws(tmp_path, keeps=True):
        built()
    plain = built(lambda: torch.rand(1))
    with KeptDraws(tmp_path, keeps=False):
        assert all(map(torch.equal, built(lambda: torch.rand(1)), plain))


def test_the_estimate_counts_weights_and_compiling():
    def seconds(axes, *, compiled=False):
        return cost.seconds(1e6, {"axes": axes}, attempts=3, compiled=compiled, candidate=False)

    gigabyte_of_weights = {"batch_size": 1 << 20, "in_features": 16384, "out_features": 16384}
    assert cost.weight_bytes({"axes": gigabyte_of_weights}) == 1 << 30
    assert seconds(gigabyte_of_weights) > seconds({}) + 3
    assert seconds({}, compiled=True) > seconds({}) + 8


def test_the_estimate_follows_the_tasks_that_were_done():
    pace = cost.Pace()
    assert pace.corrected(5, compiled=False) == 5
    for _ in range(50):
        pace.note(10, 30, compiled=True)
    assert pace.corrected(5, compiled=True) == pytest.approx(15, rel=0.05)
    assert pace.corrected(5, compiled=False) == 5
