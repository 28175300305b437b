"""Installed as sitecustomize. It adapts each of these modules as soon as it is imported."""

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder

ADAPTERS = {
    "registry.runner.running.selftest_kernels": "programs.shrink_self_test",
    "torch": "driver.adapt_torch",
    "torch._inductor.compile_fx": "compilers.ask_for_a_card",
    "torch.utils.cpp_extension": "compilers.adapt_extensions",
    "triton.runtime.autotuner": "compilers.adapt_autotuner",
    "triton.runtime.interpreter": "compilers.adapt_interpreter",
}


def adapt(module):
    part, _, function = ADAPTERS[module.__name__].partition(".")
    getattr(import_module(f"standin_card.{part}"), function)(module)


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        spec = PathFinder.find_spec(name, path) if name in ADAPTERS else None
        if spec:
            execute = spec.loader.exec_module

            def execute_and_adapt(module):
                execute(module)
                if module.__name__ == name:  # a zip file has one loader for many modules
                    adapt(module)

            spec.loader.exec_module = execute_and_adapt
        return spec


sys.meta_path.insert(0, Finder)
os.environ["TRITON_INTERPRET"] = "1"
for loaded in [sys.modules[name] for name in ADAPTERS if name in sys.modules]:  # by shared_torch
    adapt(loaded)
