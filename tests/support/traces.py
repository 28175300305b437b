"""A FlashInfer-Trace definition of our own, with workloads, solutions and traces for it."""

import json
import struct

REFERENCE = """\
import torch

def run(X, scale, shift):
    return X * scale + shift, X[:, : X.shape[1] // 2].sum(1)
"""
KERNEL = """\
import torch

def run(X, scale, shift):
    return torch.addcmul(torch.full_like(X, shift), X, scale), X[:, :4].sum(1)
"""
# It takes its outputs, and has two files.
SOURCES = {
    "main.py": (
        "from halves import left\n\n"
        "def affine(X, scale, shift, Y, total):\n"
        "    Y.copy_(X * scale + shift)\n"
        "    total.copy_(left(X).sum(1))\n"
    ),
    "halves.py": "def left(X):\n    return X[:, :4]\n",
}


def definition(**changes):
    return {
        "name": "affine_w8",
        "op_type": "affine",
        "axes": {
            "Rows": {"type": "var"},
            "width": {"type": "const", "value": 8},
            "half": {"type": "expr", "expression": "width // 2"},
        },
        "inputs": {
            "X": {"shape": ["Rows", "width"], "dtype": "float32"},
            "scale": {"shape": ["width"], "dtype": "float32"},
            "shift": {"shape": None, "dtype": "float32"},
        },
        "outputs": {
            "Y": {"shape": ["Rows", "width"], "dtype": "float32"},
            "total": {"shape": ["Rows"], "dtype": "float32"},
        },
        "reference": REFERENCE,
    } | changes


def workload(rows=2, **inputs):
    usual = {"X": {"type": "random"}, "shift": {"type": "scalar", "value": 1.0}}
    return {"uuid": f"w{rows}", "axes": {"Rows": rows}, "inputs": usual | inputs}


def stored(path="blob/scale.safetensors", key="scale"):
    return {"type": "safetensors", "path": path, "tensor_key": key}


def safetensors(values):
    """With one float32 tensor, named scale."""
    data = struct.pack(f"<{len(values)}f", *values)
    entry = {"dtype": "F32", "shape": [len(values)], "data_offsets": [0, len(data)]}
    header = json.dumps({"scale": entry}).encode()
    return struct.pack("<Q", len(header)) + header + data


def solution(sources=SOURCES, name="two_files", **spec):
    return {
        "name": name,
        "definition": "affine_w8",
        "author": "Ada",
        "spec": {"language": "python", "entry_point": "main.py::affine"} | spec,
        "sources": [{"path": path, "content": text} for path, text in sources.items()],
    }


def trace(rows=2, **evaluation):
    usual = {
        "status": "PASSED",
        "environment": {"hardware": "NVIDIA H100 PCIe", "libs": {"torch": "2.8.0", "cuda": "12.8"}},
        "timestamp": "2026-03-05T08:38:00.123456",
        "log": "built in /home/ada/secret",
        "correctness": {"max_absolute_error": 0.5, "max_relative_error": "Infinity"},
        "performance": {"latency_ms": 0.0125, "reference_latency_ms": 0.05, "speedup_factor": 4},
    }
    names = {"definition": "affine_w8", "solution": "two_files"}
    return names | {"workload": workload(rows), "evaluation": usual | evaluation}


def written(folder, files):
    """A list is JSON Lines, and a dict is JSON."""
    for name, content in files.items():
        if isinstance(content, list):
            content = "".join(f"{json.dumps(line)}\n" for line in content)
        elif isinstance(content, dict):
            content = json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
