"""nvidia-smi and nvcc. The second turns simple CUDA into C++, with a loop for each launch."""

import re
import subprocess
import sys
from pathlib import Path

UUID = "GPU-00000000-0000-0000-0000-000000000000"
FIELDS = {
    "driver_version": "580.95.05",
    "power.limit": "700.00",
    "mig.mode.current": "Disabled",
    "clocks.sm": "1980",
    "clocks.mem": "2619",
    "temperature.gpu": "41",
    "clocks_event_reasons.active": "0x0000000000000000",
}
DRIVER_THREAD = "cuda-EvtHandlr"
RUNTIME = """
#include <cstddef>
#define __global__
typedef int cudaError_t;
typedef void *cudaStream_t;
static struct { size_t x; } blockIdx, blockDim, threadIdx;
static int cudaSetDevice(int) { return 0; }
static int cudaGetLastError() { return 0; }
static int cudaDeviceSynchronize() { return 0; }
template <class Kernel>
static void on_grid(Kernel kernel, size_t blocks, size_t threads, int = 0, cudaStream_t = 0) {
  for (blockDim.x = threads, blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
    for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) kernel();
}
"""


def shrink_self_test(module):
    module.CARD_SIZE = 128


def as_cpp(cuda):
    launches = re.sub(r"(?s)(\w+)<<<(.*?)>>>(\(.*?\));", r"on_grid([&] { \1\3; }, \2);", cuda)
    return RUNTIME + launches.replace("#include <cuda_runtime.h>", "")


def nvcc(*arguments):
    source = next(Path(argument) for argument in arguments if argument.endswith(".cu"))
    command = ["g++", "-xc++", "-", "-shared", "-fPIC", "-o", arguments[-1]]
    subprocess.run(command, input=as_cpp(source.read_text()), text=True, check=True)


def nvidia_smi(query, *_):
    name, _, fields = query.partition("=")
    if name == "-L":
        print(f"GPU 0: a stand-in (UUID: {UUID})")
    elif name == "--query-gpu":
        print(", ".join(FIELDS[field] for field in fields.split(",")))
    elif has_started_cuda(Path("/proc/self/stat").read_text().split()[3]):
        print(1)  # tests run side by side, so each process is shown only its own use of the card


def has_started_cuda(process):
    names = Path("/proc", process, "task").glob("*/comm")
    return any(name.read_text().strip() == DRIVER_THREAD for name in names)


if __name__ == "__main__":
    {"nvcc": nvcc, "nvidia-smi": nvidia_smi}[sys.argv[1]](*sys.argv[2:])
