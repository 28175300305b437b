"""Judges three candidates for each of KernelBench's level 1 problems, shrunk to fit a CPU.

    python scripts/judge_level_one.py KERNELBENCH

The problem itself must pass. A candidate that returns its first input, or zeros, should not.
"""

import ast
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

FORWARDS = {
    "itself": "super().forward(*inputs)",
    "its input": "inputs[0].clone()",
    "zeros": "torch.zeros_like(super().forward(*inputs))",
}
CANDIDATE = (
    "{problem}\nclass ModelNew(Model):\n    def forward(self, *inputs):\n        return {}\n"
)
# The largest value that a size keeps, by the first pattern that its name fits.
LIMITS = {"batch_size|num_heads|b": 4, "[KM]|dim|input_shape|num_classes|.*length": 256, ".*": 32}


def shrunk(source: str) -> str:
    module = ast.parse(source)
    for statement in module.body:
        if isinstance(statement, ast.Assign) and isinstance(statement.targets[0], ast.Name):
            name = statement.targets[0].id
            limit = next(most for pattern, most in LIMITS.items() if re.fullmatch(pattern, name))
            if name == "batch_size" and "Hinge" in source:
                limit = 256  # its targets broadcast only if its predictions are square
            statement.value = limited(statement.value, limit)
    return ast.unparse(module)


def limited(value: ast.expr, limit: int) -> ast.expr:
    if isinstance(value, ast.Tuple):
        return ast.Tuple([limited(part, limit) for part in value.elts])
    if re.fullmatch(r"[0-9* ]+", text := ast.unparse(value)):
        return ast.Constant(min(eval(text), limit))
    return value


def main(kernelbench: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        problems, kernels = Path(folder, "level1"), Path(folder, "kernels")
        problems.mkdir()
        kernels.mkdir()
        for file in Path(kernelbench, "KernelBench", "level1").glob("*.py"):
            (problems / file.name).write_text(problem := shrunk(file.read_text()))
            for sample, forward in enumerate(FORWARDS.values()):
                name = f"level_1_problem_{file.name.partition('_')[0]}_sample_{sample}_kernel.py"
                (kernels / name).write_text(CANDIDATE.format(forward, problem=problem))
        command = [sys.executable, "-m", "registry", "try", str(problems), "--device", "cpu"]
        command += ["--candidates", str(kernels), "--json"]
        tries = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    report(tries["tries"])


def report(tries: list[dict[str, str]]) -> None:
    for sample, returned in enumerate(FORWARDS):
        own = [one for one in tries if f"_sample_{sample}_" in one["title"]]
        print(f"Returning {returned}: {sum(bool(one['passed']) for one in own)} of {len(own)} pass")
        for one in own:
            if bool(one["passed"]) != (returned == "itself"):
                print(f"  {one['title']}: {one['status']} {one['reason'] or ''}")


if __name__ == "__main__":
    main(*sys.argv[1:])
