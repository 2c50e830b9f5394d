"""Operations on f16 and bf16 that a GPU does in f32, rounding once.

PyTorch's code for the CPU rounds on the way: its gradients of `layer_norm` are 30 times as far off, which fails tests that
take them as the reference. Its matrix products of these types are also ten times as slow as those of f32.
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
    types = {tensor.dtype for tensor in tensors if tensor.dtype != torch.bool}
    has_result_type = "out" in kwargs or any(isinstance(value, torch.dtype) for value in (*args, *kwargs.values()))
    if types not in ({torch.float16}, {torch.bfloat16}) or has_result_type or torch.is_autocast_enabled("cpu"):
        return function(*args, **kwargs)
    [narrow] = types

    def widen(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(widen, value))
        return value.float() if isinstance(value, torch.Tensor) and value.dtype == narrow else value

    result = function(*map(widen, args), **{name: widen(value) for name, value in kwargs.items()})
    return result.to(narrow) if isinstance(result, torch.Tensor) else result
