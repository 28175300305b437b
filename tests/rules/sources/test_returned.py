"""A problem is imported only if every input that it returns was read."""

import pytest

from registry.format.errors import BadInput
from registry.rules.records.source_files import SourceFile
from registry.rules.sources.kernelbench import problems
from registry.rules.sources.kernelbench.returned import require_all_read


def problem(body):
    text = (
        "import torch\nclass Model: pass\nn, m = 4, 8\nshared = torch.rand(n)\n"
        f"def get_inputs():\n    {body}\ndef get_init_inputs():\n    return []\n"
    )
    return SourceFile("1_Mine.py", text.encode(), None)


@pytest.mark.parametrize(
    ("body", "shapes"),
    [
        (
            "return [torch.rand(n, m), torch.randint(2, (n,)).float() * 2 - 1, 3.5, m]",
            [(4, 8), (4,)],
        ),
        ("a = torch.rand(n, n); a = (a + a.T) / 2; return [torch.triu(a)]", [(4, 4)]),
        ("scale = torch.rand(()); return [(torch.rand(n) * scale).softmax(dim=-1)]", [(4,)]),
        ("x = torch.rand(n); x *= 2; x.clamp_(0, 1); x[0] = 1; return (x.to('cuda'),)", [(4,)]),
        ("x, y = torch.rand(n), torch.rand(m); z = [x]; z.append(y); return z", [(4,), (8,)]),
    ],
)
def test_steps_that_keep_a_shape_are_followed(body, shapes):
    code = problem(body)
    require_all_read(code)
    assert [found.shape for found in problems.read(code.data, code.name).inputs] == shapes


@pytest.mark.parametrize(
    "body",
    [
        "return [helper(n), torch.rand(n)]",
        "return [torch.zeros(n), torch.rand(n)]",
        "return [shared, torch.rand(n)]",
        "return [torch.rand(n, m).t()]",
        "return [torch.rand(n, m)[0]]",
        "return [torch.rand(n) > 0.5]",
        "return [torch.rand(n, 1) * torch.rand(1, m)]",
        "x = torch.rand(n); x.unsqueeze_(0); return [x]",
        "x = torch.rand(n); return [x, x.clone()]",
        "x = torch.rand(n); unused = torch.rand(m); return [x]",
        "given = [torch.rand(n)]; given.extend(helper()); return given",
        "given = [torch.rand(n)]; given += [torch.ones(n)]; return given",
    ],
)
def test_an_input_that_was_not_read_is_named_by_its_line(body):
    with pytest.raises(BadInput, match=r"1_Mine\.py, line [56]: .*Make each input"):
        require_all_read(problem(body))
