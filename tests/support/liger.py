"""A small clone in the shape of Liger-Kernel's, with made-up timings."""

import csv
import io
import json

from registry.rules.sources.liger.names import DATA_FILE
from tests.support.builder import H100, git
from tests.support.upstream import commit_on

CONFIG = {"M": 64, "dtype": "torch.float32", "eps": 1e-6}
NOTICE = "BSD 2-CLAUSE LICENSE\nCopyright 2024 An Example\n"


def row(config=CONFIG, **cells):
    return {
        "kernel_name": "layer_norm",
        "kernel_provider": "liger",
        "kernel_operation_mode": "forward",
        "metric_name": "speed",
        "metric_unit": "ms",
        "x_name": "N",
        "x_label": "hidden size",
        "x_value": "128",
        "y_value_50": "0.25",
        "y_value_20": "0.125",
        "y_value_80": "0.5",
        "extra_benchmark_config_str": json.dumps(config),
        "gpu_name": H100,
        "timestamp": "2025-01-02 03:04:05",
        "liger_version": "0.5.0",
    } | cells


def csv_text(*rows, delimiter=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(row()), delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def new_clone(folder):
    (folder / "benchmark/data").mkdir(parents=True)
    (folder / "benchmark/scripts").mkdir()
    (folder / "benchmark/scripts/benchmark_layer_norm.py").write_text("raise SystemExit\n")
    (folder / "LICENSE").write_text(NOTICE)
    git(folder, "init", "-q")
    return folder


def commit_rows(folder, day, *rows):
    (folder / DATA_FILE).write_text(csv_text(*rows))
    commit_on(folder, day)
    return git(folder, "rev-parse", "HEAD")
