"""Small programs of our own. Each raises unless this host has what a task needs."""

import ctypes
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from registry.runner.contract.failures import Failure
from registry.runner.contract.status import RunStatus
from registry.runner.conventions import loading
from registry.runner.host.needs import Need
from registry.runner.worker import device as devices

_TRITON = b"""
import triton
import triton.language as tl

@triton.jit
def fill(pointer):
    tl.store(pointer + tl.arange(0, 4), tl.full((4,), 1.0, tl.float32))
"""
_CUDA = """
__global__ void empty() {}

extern "C" int launch(int device) {
  cudaSetDevice(device);
  empty<<<1, 1>>>();
  cudaError_t launched = cudaGetLastError();
  return launched ? launched : cudaDeviceSynchronize();
}
"""


def prove(request: dict[str, Any]) -> dict[str, Any]:
    device = devices.select(request["device"])
    proofs: dict[Need, Callable[[], object]] = {
        Need.C_COMPILER: lambda: _build(os.environ.get("CC") or _c_compiler(), "c"),
        Need.CXX_COMPILER: lambda: _build(os.environ.get("CXX", "g++"), "cpp"),
        Need.TRITON: lambda: _triton(device),
        Need.NINJA: lambda: _extensions().verify_ninja_availability(),
        Need.NVCC: lambda: _nvcc(device),
        Need.INDUCTOR: lambda: torch.compile(lambda x: x.sin() + 1)(torch.ones(8, device=device)),
        Need.EXTENSION: _extension,
        Need.CUDA_EXTENSION: lambda: _extension(cuda_sources=_CUDA),
    }
    proofs[Need[request["need"]]]()
    return {"proved": True}


def _c_compiler() -> str:
    """The one that Triton would pick."""
    return shutil.which("gcc") or shutil.which("clang") or "gcc"


def _build(compiler: str, suffix: str) -> None:
    Path(f"proof.{suffix}").write_text("#include <Python.h>\nint proof(void) { return 0; }\n")
    # Debian's Python names a folder under /usr/local unless it is asked for this scheme.
    headers = sysconfig.get_path("include", "posix_prefix")
    _run(*compiler.split(), f"proof.{suffix}", f"-I{headers}", "-shared", "-fPIC", "-o", "proof.so")


def _triton(device: torch.device) -> None:
    filled = torch.zeros(4, device=device)
    loading.load("proof", _TRITON).fill[(1,)](filled)
    if filled.tolist() != [1] * 4:
        raise Failure(RunStatus.RUNTIME_ERROR, "a one-line kernel gave a wrong answer")


def _nvcc(device: torch.device) -> None:
    """The kernel is also launched, since a toolkit can be newer than the driver."""
    home = _extensions().CUDA_HOME
    nvcc = str(Path(home, "bin", "nvcc")) if home else "nvcc"
    Path("proof.cu").write_text(_CUDA)
    major, minor = torch.cuda.get_device_capability(device)
    _run(nvcc, f"-arch=sm_{major}{minor}", "-shared", "-Xcompiler=-fPIC", "proof.cu", "-o", "cu.so")
    if error := ctypes.CDLL("./cu.so").launch(device.index):
        raise Failure(
            RunStatus.RUNTIME_ERROR, f"a kernel that it built ended with CUDA error {error}"
        )


def _extension(**more: str) -> None:
    _extensions().load_inline("proof", "void nothing() {}", functions="nothing", **more)


def _extensions() -> Any:
    return import_module("torch.utils.cpp_extension")


def _run(*command: str) -> None:
    if not shutil.which(command[0]):
        raise Failure(RunStatus.COMPILE_ERROR, f"there is no {command[0]} on PATH")
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        print(done.stderr)
        errors = (line for line in done.stderr.splitlines() if "error" in line)
        raise Failure(RunStatus.COMPILE_ERROR, next(errors, f"{command[0]} failed")[:200])
