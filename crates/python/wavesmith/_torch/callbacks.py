"""The Python that PyTorch calls itself, which is where programs launch many of their kernels."""

import functools
import threading
import warnings
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.autograd.function import BackwardCFunction

from .tensors import in_mode, is_on_gpu, tensors_in

_register = torch.library.Library.impl
_start = threading.Thread.start

_kernels: weakref.WeakKeyDictionary[Any, dict[Any, dict[str, Callable[..., Any]]]] = weakref.WeakKeyDictionary()
"""For each library and each of its operators, the kernels for `CPU` and `CUDA`."""


def _impl(library: Any, op_name: Any, fn: Any, dispatch_key: str = "", **options: Any) -> None:
    """Every tensor goes to an operator's kernel for the CPU, so that one must choose between the program's two."""
    key = dispatch_key or library.dispatch_key
    if library.ns in ("aten", "prims") or fn is torch.library.fallthrough_kernel or not (key in ("CPU", "CUDA", "") or key.startswith("Composite")):
        return _register(library, op_name, fn, dispatch_key, **options)
    if key not in ("CPU", "CUDA"):
        return _register(library, op_name, in_mode(fn), dispatch_key, **options)

    kernels = _kernels.setdefault(library, {}).setdefault(op_name, {})

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        wanted = "CUDA" if any(map(is_on_gpu, tensors_in((*args, *kwargs.values())))) else "CPU"
        if wanted == "CUDA" and wanted not in kernels:
            raise NotImplementedError(f"`{library.ns}::{op_name}` has no kernel for CUDA")
        # With no tensor to go by, the arguments may still be meant for the GPU.
        return kernels.get(wanted, kernels.get("CUDA", fn))(*args, **kwargs)

    if not kernels:
        _register(library, op_name, in_mode(dispatch), "CPU", **options)
    kernels[key] = fn


def _compile(model: Any = None, **options: Any) -> Any:
    warnings.warn("under wavesmith, `torch.compile` leaves a function to run eagerly", stacklevel=2)
    return (lambda function: function) if model is None else model


def _start_in_mode(thread: Any) -> None:
    """A mode belongs to one thread."""
    thread.run = in_mode(thread.run)
    _start(thread)


def install() -> None:
    for name in ("apply", "apply_boxed", "apply_jvp"):
        if hasattr(BackwardCFunction, name):
            setattr(BackwardCFunction, name, in_mode(getattr(BackwardCFunction, name)))
    torch.library.Library.impl = functools.wraps(_register)(_impl)
    torch.compile = functools.wraps(torch.compile)(_compile)
    threading.Thread.start = _start_in_mode  # type: ignore[method-assign,assignment]
