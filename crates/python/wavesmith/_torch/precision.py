"""Operations whose types differ between a GPU and PyTorch's code for the CPU.

A GPU sums f16 and bf16 in f32, and rounds once. The code for the CPU rounds on the way: its gradients of `layer_norm` are 30
times as far off, which fails tests that take them as the reference. Its matrix products of these types are also ten times as
slow as those of f32.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

SUMS = {
    *(functional.layer_norm, torch.layer_norm, functional.group_norm, functional.scaled_dot_product_attention),
    *(functional.linear, functional.conv1d, functional.conv2d, functional.conv3d, torch.einsum),
    *(getattr(owner, name) for owner in (torch, torch.Tensor) for name in ("matmul", "mm", "bmm", "addmm", "baddbmm")),
    torch.Tensor.__matmul__,
}


def in_f32(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], tensors: list[Any]) -> Any:
    """Calls one of `SUMS`, whose arguments hold `tensors`."""
    if "out_dtype" in kwargs or args and isinstance(args[-1], torch.dtype):
        return _with_result_type(function, args, kwargs)
    types = {tensor.dtype for tensor in tensors if tensor.dtype != torch.bool}
    if types not in ({torch.float16}, {torch.bfloat16}) or "out" in kwargs or torch.is_autocast_enabled("cpu"):
        return function(*args, **kwargs)
    [narrow] = types

    def widen(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(widen, value))
        return value.float() if isinstance(value, torch.Tensor) and value.dtype == narrow else value

    result = function(*map(widen, args), **{name: widen(value) for name, value in kwargs.items()})
    return result.to(narrow) if isinstance(result, torch.Tensor) else result


def _with_result_type(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Calls a product that has an `out_dtype`, which PyTorch takes only on a GPU."""
    if "out_dtype" not in kwargs:
        args, kwargs = args[:-1], {**kwargs, "out_dtype": args[-1]}
    result_type = kwargs.pop("out_dtype")
    return function(*(tensor.float() for tensor in args), **kwargs).to(result_type)


def histc(values: Any, *args: Any, **kwargs: Any) -> Any:
    """`torch.histc`, which takes integers only on a GPU. The counts have the same type as the values."""
    if values.is_floating_point():
        return torch.histc(values, *args, **kwargs)
    return torch.histc(values.double(), *args, **kwargs).to(values.dtype)
