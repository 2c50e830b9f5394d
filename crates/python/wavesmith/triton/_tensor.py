"""Makes other arrays look to Triton as PyTorch's tensors do."""

from typing import Any

import numpy as np

from .._buffers import export, is_torch_tensor
from .._reports import refusal

_PLAIN = frozenset({int, float, bool, str, type(None)})


class Tensor:
    """A numpy array or a DLPack tensor, with the methods that Triton expects. Its other attributes are the array's.

    A launch wraps its arguments itself. This is for `triton.reinterpret` and `TensorDescriptor`, which see an array first.
    """

    device = "cpu"

    def __init__(self, array: Any) -> None:
        buffer = export(array)
        if buffer is None:
            raise TypeError(f"an array is needed, not a {type(array).__name__}")
        self.array = self.data = array
        self.buffer = buffer
        self.dtype: Any = _dtype(array.dtype) if isinstance(array, np.ndarray) else "uint8" if buffer.dtype == "void" else buffer.dtype

    def data_ptr(self) -> int:
        return self.buffer.pointer

    def ptr_range(self) -> int:
        """Triton uses 32-bit offsets if this is small, and takes them never to be negative."""
        return self.buffer.size if self.buffer.pointer == self.buffer.address else 1 << 63

    def stride(self, axis: int | None = None) -> Any:
        strides = tuple(stride // self.array.itemsize for stride in self.array.strides)
        return strides if axis is None else strides[axis]

    # The autotuner's `reset_to_zero` and `restore_value` use these three.

    def zero_(self) -> None:
        self.array[...] = 0

    def clone(self) -> "Tensor":
        return Tensor(self.array.copy())

    def copy_(self, other: "Tensor") -> None:
        self.array[...] = other.array

    def __getattr__(self, name: str) -> Any:
        if name == "array":
            raise AttributeError(name)
        return getattr(self.array, name)

    def __len__(self) -> int:
        return len(self.array)

    def __getitem__(self, index: object) -> Any:
        return self.array[index]


def _dtype(dtype: np.dtype[Any]) -> Any:
    """Triton tells types apart by their hashes alone, and numpy gives the kinds of fp8 one hash. Their names will do instead."""
    return dtype.name if dtype.name.startswith("float8") else dtype


def adapt(args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """A launch's arguments, as Triton can take them."""
    return [_adapt(index, value) for index, value in enumerate(args)], {name: _adapt(name, value) for name, value in kwargs.items()}


def _adapt(place: int | str, value: Any) -> Any:
    if type(value) in _PLAIN or is_torch_tensor(value) or isinstance(value, Tensor):
        return value
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_adapt(place, item) for item in value)
    if isinstance(value, np.generic):
        return value.item()
    try:
        return Tensor(value) if isinstance(value, np.ndarray) or export(value) else value
    except ValueError as error:
        raise refusal(f"argument {place if isinstance(place, int) else f'`{place}`'}: {error}") from None
