"""`"cuda"` tensors, which are CPU tensors that say otherwise.

Programs count on `.cuda()` and `.cpu()` to copy between the two devices and not within one, so each tensor's device must be
known. It is kept as a mark on the storage, which views share. The mark is on the tensors that the program takes to be on the
CPU, so that what is made out of sight, such as a gradient, is on the GPU.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils import _device

from . import precision

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")

_FACTORIES = _device._device_constructors()
# These give their argument's own memory if they can.
_CONVERTERS = {torch.as_tensor, torch.asarray}
_UNTOUCHED = {torch._C._nn._parse_to, torch.Tensor.set_, torch.Tensor.data_ptr, torch.Tensor.stride, torch.Tensor.shape.__get__, torch.Tensor.dtype.__get__}


def _storage(tensor: Any) -> Any:
    """`None` for one that has no plain memory on the CPU, such as a sparse tensor."""
    return tensor.untyped_storage() if tensor.is_cpu and torch._C._has_storage(tensor) else None


def is_on_gpu(tensor: Any) -> bool:
    with torch._C.DisableTorchFunction():
        storage = _storage(tensor)
    return storage is not None and "is_on_cpu" not in vars(storage)


def _mark_on_cpu(tensor: Any) -> Any:
    with torch._C.DisableTorchFunction():
        storage = _storage(tensor)
    if storage is not None:
        storage.is_on_cpu = True
    return tensor


def tensors_in(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple) and value and not isinstance(value[0], int | float):
            yield from tensors_in(value)


def is_gpu(device: Any) -> bool:
    """A plain number is that of a GPU."""
    return isinstance(device, int) or torch.device(device).type == "cuda"


def _to(tensor: Any, *args: Any, copy: bool = False, **kwargs: Any) -> Any:
    place = kwargs.get("device", args[0] if args else None)
    if isinstance(place, torch.Tensor):
        wants_gpu = is_on_gpu(place)
    elif place is None or isinstance(place, torch.dtype) or place in (bool, int, float):
        wants_gpu = is_on_gpu(tensor)
    else:
        wants_gpu = is_gpu(place)
        if wants_gpu and "device" in kwargs:
            kwargs["device"] = CPU
        elif wants_gpu:
            args = (CPU, *args[1:])
    result = tensor.to(*args, **kwargs, copy=copy or wants_gpu != is_on_gpu(tensor))
    return result if wants_gpu else _mark_on_cpu(result)


_METHODS: dict[Any, Callable[..., Any]] = {
    torch.Tensor.to: _to,
    torch.Tensor.cuda: lambda tensor, device=None, non_blocking=False, **kwargs: _to(tensor, CUDA, **kwargs),
    torch.Tensor.cpu: lambda tensor, **kwargs: _to(tensor, CPU, **kwargs),
    torch.Tensor.type_as: lambda tensor, other: _to(tensor, other),
    torch.Tensor.device.__get__: lambda tensor: CUDA if is_on_gpu(tensor) else tensor.device,
    torch.Tensor.is_cuda.__get__: is_on_gpu,
    torch.Tensor.is_cpu.__get__: lambda tensor: tensor.is_cpu and not is_on_gpu(tensor),
    torch.Tensor.get_device: lambda tensor: 0 if is_on_gpu(tensor) else -1,
    torch.Tensor.pin_memory: lambda tensor, device=None: _to(tensor, CPU, copy=True),
    torch.Tensor.record_stream: lambda tensor, stream: None,
    torch.device: lambda *args, **kwargs: torch.device("cuda", *args) if args and isinstance(args[0], int) else torch.device(*args, **kwargs),
}


class _Mode(TorchFunctionMode):
    """PyTorch leaves the mode while this method runs, so that here every tensor is on the CPU."""

    def __torch_function__(self, function: Any, types: object, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None) -> Any:
        kwargs = dict(kwargs or {})
        if function in _UNTOUCHED:
            return function(*args, **kwargs)
        if method := _METHODS.get(function):
            return method(*args, **kwargs)

        device = kwargs.get("device")
        if device is None and function in _FACTORIES:
            device = _device.CURRENT_DEVICE
        if device is None:
            wants_gpu = any(map(is_on_gpu, tensors_in((*args, *kwargs.values()))))
        elif wants_gpu := is_gpu(device):
            kwargs["device"] = CPU
        kwargs.pop("pin_memory", None)

        if function in _CONVERTERS and device is not None and args:
            source = args[0]
            if wants_gpu != (isinstance(source, torch.Tensor) and is_on_gpu(source)):
                result = function(*args, **kwargs).clone()
                return result if wants_gpu else _mark_on_cpu(result)
        if wants_gpu and function in precision.SUMS:
            return precision.in_f32(function, args, kwargs, list(tensors_in((*args, *kwargs.values()))))
        if wants_gpu and function in (torch.histc, torch.Tensor.histc):
            function = precision.histc
        result = function(*args, **kwargs)
        if not wants_gpu:
            for tensor in tensors_in([result]):
                _mark_on_cpu(tensor)
        return result


_MODE = _Mode()


def in_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    """The same function, which has `"cuda"` even if it is called on another thread or from within one of PyTorch's operations."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if _MODE in _get_current_function_mode_stack():
            return function(*args, **kwargs)
        with _MODE:
            return function(*args, **kwargs)

    return call


def _giving_cpu_tensor(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        return _mark_on_cpu(function(*args, **kwargs))

    return call


def install() -> None:
    _MODE.__enter__()
    # No mode sees these.
    torch.from_numpy = _giving_cpu_tensor(torch.from_numpy)
    torch.frombuffer = _giving_cpu_tensor(torch.frombuffer)
