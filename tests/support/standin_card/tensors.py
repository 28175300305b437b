"""Tensors on the card are CPU tensors whose storage is listed here, and that say `cuda:0`."""

import weakref
from contextlib import contextmanager

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode, _pop_mode, _push_mode
from torch.utils import _device

Tensor = torch.Tensor
CUDA = torch.device("cuda", 0)
FLUSH_BYTES = 256 << 20  # the runner's buffer, which is never filled here and takes no room
PLACES = {Tensor.device.__get__: CUDA, Tensor.is_cuda.__get__: True, Tensor.is_cpu.__get__: False}
PRODUCTS = {torch.matmul, torch.mm, Tensor.matmul, Tensor.__matmul__, Tensor.mm}
CONVOLUTIONS = {torch.conv1d, torch.conv2d, torch.conv3d}
TAKE_BOTH = {Tensor.copy_, Tensor.__getitem__, Tensor.__setitem__, Tensor.data.__set__}
TAKE_BOTH |= {torch._has_compatible_shallow_copy_type}


class Card(TorchFunctionMode):
    is_hidden = False
    captured = None  # the calls of a graph that is being captured

    def plug_in(self, memory, open_context):
        self._free, self._open_context, self._storages = memory, open_context, set()
        self._memory, self.peak = memory, 0
        _push_mode(self)

    @property
    def allocated(self):
        return self._memory - self._free

    def reset_peak(self):
        self.peak = self.allocated

    @contextmanager
    def hidden(self):
        """For a compiler, which then sees CPU tensors and no card."""
        if self.is_hidden:
            yield
            return
        _pop_mode()
        self.is_hidden = True
        try:
            yield
        finally:
            self.is_hidden = False
            _push_mode(self)

    def holds(self, tensor):
        return tensor.layout == torch.strided and tensor.untyped_storage()._cdata in self._storages

    def keep(self, result):
        self._open_context()
        for tensor in tensors_in(result):
            if tensor.layout == torch.strided and not self.holds(tensor):
                storage = tensor.untyped_storage()
                size = 0 if storage.nbytes() == FLUSH_BYTES else storage.nbytes()
                if size > self._free:
                    raise torch.cuda.OutOfMemoryError(f"CUDA out of memory. Tried {size} bytes")
                self._free -= size
                self.peak = max(self.peak, self.allocated)
                self._storages.add(storage._cdata)
                weakref.finalize(storage, self._release, storage._cdata, size).atexit = False
        return result

    def _release(self, address, size):
        self._storages.remove(address)
        self._free += size

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = dict(options or {})
        if function is torch.device or function is torch._C._nn._parse_to:
            return function(*arguments, **options)
        given = tensors_in([arguments, list(options.values())])
        if any(map(torch.nn.parameter.is_lazy, given)):
            return function(*arguments, **options)
        on_card = any(map(self.holds, given))
        if function in PLACES:
            return PLACES[function] if on_card else function(*arguments)
        if function in (Tensor.to, Tensor.cpu, Tensor.cuda):
            return self._moved(function, *arguments, **options)
        if function is Tensor.numpy and on_card:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        device = options.get("device")
        if device is None and function in _device._device_constructors():
            device = _device.CURRENT_DEVICE
        if device is not None:
            on_card = torch.device(device).type == "cuda"
            options["device"] = "cpu" if on_card else device
        elif on_card and function in TAKE_BOTH:
            return self._across(function, arguments, options)
        elif on_card and any(tensor.dim() and not self.holds(tensor) for tensor in given):
            raise RuntimeError("Expected all tensors to be on the same device: cuda:0 and cpu")
        return (
            self._run(function, arguments, options) if on_card else function(*arguments, **options)
        )

    def _across(self, function, arguments, options):
        if function is Tensor.__getitem__ and self.holds(arguments[0]):
            return self._run(function, arguments, options)
        return function(*arguments, **options)

    def _run(self, function, arguments, options):
        if function is Tensor.fill_ and arguments[0].nbytes == FLUSH_BYTES:
            return arguments[0]
        try:
            result = self.keep(as_a_card_computes(function, *arguments, **options))
        except RuntimeError as error:
            if "can't allocate memory" not in str(error):
                raise
            result = error
        if isinstance(result, RuntimeError):
            raise torch.cuda.OutOfMemoryError("CUDA out of memory")
        if self.captured is not None and torch.is_tensor(result):
            self.captured.append((function, arguments, options, result))
        return result

    def _moved(self, function, tensor, *arguments, copy=False, **options):
        if function is not Tensor.to:
            to_card, dtype = function is Tensor.cuda, None
        elif arguments and torch.is_tensor(arguments[0]):
            to_card, dtype = self.holds(arguments[0]), arguments[0].dtype
        else:
            device, dtype, *_ = torch._C._nn._parse_to(*arguments, **options)
            to_card = device.type == "cuda" if device else self.holds(tensor)
        moved = tensor.to(dtype=dtype or tensor.dtype, copy=copy or to_card != self.holds(tensor))
        return self.keep(moved) if to_card else moved


def tensors_in(values):
    if isinstance(values, list | tuple):
        return [tensor for value in values for tensor in tensors_in(value)]
    return [values] if isinstance(values, Tensor) else []


def as_a_card_computes(function, /, *arguments, **options):
    is_special = function in PRODUCTS or function in CONVOLUTIONS or function is functional.linear
    if not is_special or torch.is_grad_enabled() or arguments[0].dtype != torch.float32:
        return function(*arguments, **options)
    flags = torch.backends.cudnn if function in CONVOLUTIONS else torch.backends.cuda.matmul
    left, right, *rest = arguments
    if flags.allow_tf32:
        left, right = in_tf32(left), in_tf32(right)
    if options or (left.dim(), right.dim()) != (2, 2) or right.dtype != left.dtype:
        return function(left, right, *rest, **options)
    if function is not functional.linear:
        return with_one_accumulator(left, right)
    product = with_one_accumulator(left, right.T)
    return product + rest[0] if rest and rest[0] is not None else product


def in_tf32(tensor):
    """Rounded to ten bits of fraction."""
    return ((tensor.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


def with_one_accumulator(left, right):
    """Each sum is taken in order, as cuBLAS's is. A CPU's BLAS adds in blocks, and rounds less."""
    import numpy as np

    left, right = (np.ascontiguousarray(side.detach().numpy()) for side in (left, right))
    return torch.from_numpy(np.einsum("ik,kj->ij", left, right)).clone()


CARD = Card()
