"""nvcc, which turns simple CUDA into C++, with a loop for each launch."""

import re
import subprocess
import sys
from pathlib import Path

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


if __name__ == "__main__":
    nvcc(*sys.argv[1:])
