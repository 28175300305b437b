"""What a test needs from outside. Without it a test skips for a user, and fails in CI."""

import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from registry.runner.isolation import sandbox

TOP = Path(__file__).parents[2]
TOOLS = TOP / ".tools"


def missing(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def data(name):
    path = TOP.parent / "shared" / "data" / name
    if not path.exists():
        missing(f"needs other projects' data, in ../shared/data/{name}: see docs/development.md")
    return path


def program(name):
    found = shutil.which(name, path=f"{TOOLS / 'conda' / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return found or missing(f"needs {name}: see docs/development.md")


def module(name):
    if find_spec(name) is None:
        missing(f"needs the Python package {name}: see docs/development.md")


def landlock():
    if not sandbox.landlock_version():
        missing("needs Linux with Landlock")


def npm_file(name):
    if not (TOOLS / name).exists():
        missing(f"needs {name}, which `scripts/run.py test` fetches if npm is installed")
    return TOOLS / name


def catalog():
    return data("kernelindex/catalog-2026-08-16-0022af0b.jsonl.zst")


def kernelbench():
    if not os.environ.get("KERNELBENCH"):
        pytest.skip("needs a full KernelBench clone, named in $KERNELBENCH")
    return Path(os.environ["KERNELBENCH"])


def liger():
    if not os.environ.get("LIGER"):
        pytest.skip("needs a full Liger-Kernel clone, named in $LIGER")
    return Path(os.environ["LIGER"])


def latex_class(name):
    if subprocess.run([program("kpsewhich"), f"{name}.cls"], capture_output=True).returncode:
        missing(f"needs the LaTeX class {name}: apt install texlive-publishers")
