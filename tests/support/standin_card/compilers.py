"""Inductor builds for the CPU, Triton is interpreted, and CUDA source is built as C++."""

from pathlib import Path

import torch

from . import programs
from .tensors import CARD

LEAN_HEADERS = str(Path(__file__).with_name("include"))


def on_host(compile_function):
    def compile_for_the_host(model, **options):
        with CARD.hidden():
            compiled = compile_function(model, **options)

        def call(*arguments):
            with CARD.hidden():
                return CARD.keep(compiled(*arguments))

        return call

    return compile_for_the_host


def ask_for_a_card(_):
    """As importing Inductor does in torch 2.9."""
    torch.cuda.is_available()


def adapt_autotuner(module):
    module.Autotuner._bench = lambda *arguments, **options: [0.0]


def adapt_interpreter(module):
    module.GridExecutor.__call__ = CARD.hidden()(module.GridExecutor.__call__)


def adapt_extensions(module):
    load_inline = module.load_inline

    def load_as_cpp(name, cpp_sources, cuda_sources=None, **options):
        sources = [cpp_sources] if isinstance(cpp_sources, str) else list(cpp_sources)
        sources += [programs.as_cpp(cuda_sources)] if cuda_sources else []
        return load_inline(name, sources, extra_include_paths=[LEAN_HEADERS], **options)

    load_as_cpp.__wrapped__ = load_inline  # for its signature
    module.load_inline = load_as_cpp
