"""What a task's code needs from the host: as its source shows, and as a crash suggests."""

import ast
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum
from importlib.util import find_spec

from registry.runner.contract.clues import IN_EXTENSION, IN_INDUCTOR, IN_TRITON
from registry.runner.contract.job import Task

# Packages that kernels really import.
WELL_KNOWN = frozenset(
    "triton numpy scipy einops opt_einsum cupy numba pycuda cuda nvidia cutlass cudnn tilelang tvm "  # noqa: SIM905
    "tvm_ffi helion warp taichi jax jaxlib flash_attn flashinfer xformers apex deepspeed deep_gemm "
    "liger_kernel transformer_engine mamba_ssm causal_conv1d fla quack sgl_kernel vllm torchao "
    "torchvision torchaudio transformers timm bitsandbytes safetensors ninja setuptools pybind11 "
    "packaging tqdm yaml pandas matplotlib pytest".split()
)


class Need(Enum):
    """worker/proofs.py has a proof for each. The value is what it is, and how to get it."""

    C_COMPILER = (
        "a C compiler and Python's headers",
        "Install them (apt install gcc python3-dev), or name a compiler in CC",
    )
    CXX_COMPILER = (
        "a C++ compiler and Python's headers",
        "Install them (apt install g++ python3-dev), or name a compiler in CXX",
    )
    TRITON = "Triton", "Install the version that this torch asks for (pip install triton numpy)"
    NINJA = "ninja and setuptools", "Install them (pip install ninja setuptools)"
    NVCC = "nvcc", "Install the CUDA toolkit that this torch was built for, or set CUDA_HOME"
    # These take many seconds, so they are proved only after a crash that may be their fault.
    INDUCTOR = "a working torch.compile", "Use a compiler and a Triton that this torch supports"
    EXTENSION = "a working load_inline", "Use a C++ compiler that this torch supports"
    CUDA_EXTENSION = "a working load_inline for CUDA", "Use the toolkit that torch was built for"

    def explained(self, problem: str) -> str:
        what, fix = self.value
        return f"it needs {what} ({problem}). {fix}"


def imports_of(task: Task) -> set[str]:
    """Those of its entry files that are unconditional. Any other may never be needed."""
    own = {name for code in task.codes if code.tree for name in code.tree.top_level_names}
    return _imported(statement for code in task.codes for statement in code.entry_statements) - own


def owed_by_host(task: Task, missing: set[str]) -> set[str]:
    """Those of the missing modules that the host should have.

    A generated sample may have made up one that nobody has.
    """
    if not (task.unreviewed and task.run.candidate):
        return missing
    problem = replace(task, run=replace(task.run, candidate=None), baseline=None)
    return missing & (WELL_KNOWN | imports_of(problem))


def may_use_triton(task: Task) -> bool:
    """Wherever its import stands, if this Python has it."""
    nodes = (node for module in _modules(task) for node in ast.walk(module))
    return "triton" in _imported(nodes) and find_spec("triton") is not None


def _imported(nodes: Iterable[ast.AST]) -> set[str]:
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}


def compiles(task: Task) -> bool:
    modes = {side.mode for side in (task.run, task.baseline) if side}
    return "compile" in modes or "torch.compile" in _called(task)


def watched(task: Task) -> list[str]:
    """The toolchains whose launches a candidate's check should watch."""
    own = _candidate_of(task)
    uses = {IN_TRITON: may_use_triton(own), IN_EXTENSION: _builds_extension(own)}
    return [toolchain for toolchain, used in uses.items() if used]


def has_visible_kernels(task: Task) -> bool:
    """Whether a candidate has kernels of its own, and launches them where they can be seen.

    Inductor launches a Triton kernel in its own way.
    """
    own = _candidate_of(task)
    names = _called(own)
    has_jit = may_use_triton(own) and bool(names & {"jit", "triton.jit"})
    return (has_jit or _builds_extension(own)) and "torch.compile" not in names


def uses_libdevice(task: Task) -> bool:
    """Triton's interpreter has none of those functions."""
    return any("libdevice" in ast.dump(module) for module in _modules(task))


def builds_ahead(task: Task) -> bool:
    """Whether its candidate has C++ or CUDA source, which can be built with no card."""
    is_readable = not any(code.misleading_encoding for code in task.codes)
    return bool(task.run.candidate) and is_readable and _builds_extension(_candidate_of(task))


def _candidate_of(task: Task) -> Task:
    """A task whose only code is this one's candidate."""
    assert task.run.candidate
    return replace(task, problem=task.run.candidate, baseline=None)


def _builds_extension(task: Task) -> bool:
    inline = any(name.endswith("load_inline") for name in _called(task))
    return inline or _has_files(task, ".cu", ".cpp", ".cc")


def builds_cuda(task: Task) -> bool:
    if _has_files(task, ".cu"):
        return True
    nodes = (node for module in _modules(task) for node in ast.walk(module))
    return any(isinstance(node, ast.keyword) and node.arg == "cuda_sources" for node in nodes)


def ahead(task: Task, *, on_cpu: bool) -> list[Need]:
    """What to prove before any time is spent on the task."""
    uses = {
        IN_INDUCTOR: compiles(task),
        IN_TRITON: "triton" in imports_of(task),
        IN_EXTENSION: _builds_extension(task),
    }
    return _tools(task, [toolchain for toolchain, used in uses.items() if used], on_cpu=on_cpu)


def suspected(task: Task, clues: list[str], *, on_cpu: bool) -> list[Need]:
    """What to prove before a crash is held against the task's code."""
    extension = Need.CUDA_EXTENSION if builds_cuda(task) else Need.EXTENSION
    whole = {IN_INDUCTOR: [Need.CXX_COMPILER, Need.INDUCTOR], IN_EXTENSION: [extension]}
    slow = (need for clue in clues for need in whole.get(clue, []))
    return [*_tools(task, clues, on_cpu=on_cpu), *slow]


def _tools(task: Task, toolchains: list[str], *, on_cpu: bool) -> list[Need]:
    triton = [Need.TRITON] if on_cpu else [Need.C_COMPILER, Need.TRITON]
    nvcc = [Need.NVCC] if builds_cuda(task) and not on_cpu else []
    tools = {
        IN_INDUCTOR: [Need.CXX_COMPILER] if on_cpu else triton,
        IN_TRITON: triton,
        IN_EXTENSION: [Need.CXX_COMPILER, Need.NINJA, *nvcc],
    }
    return list(dict.fromkeys(need for name in toolchains for need in tools.get(name, [])))


def _has_files(task: Task, *endings: str) -> bool:
    return any(
        path.endswith(endings) for code in task.codes if code.tree for path in code.tree.files
    )


def _called(task: Task) -> set[str]:
    """The names and attributes that the code mentions, such as `torch.compile`."""
    names = set()
    for node in (node for module in _modules(task) for node in ast.walk(module)):
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, ast.Attribute):
            names.add(f"{getattr(node.value, 'id', '')}.{node.attr}")
    return names


def _modules(task: Task) -> list[ast.Module]:
    return [code.syntax for code in task.codes]
