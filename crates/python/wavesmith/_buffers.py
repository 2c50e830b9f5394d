"""Finds the memory of an array, without copying it."""

import ctypes
import functools
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np


class Buffer(NamedTuple):
    """The bytes from an array's lowest element to its highest."""

    address: int
    size: int
    writable: bool
    owner: object
    """Keeps the memory where it is."""
    dtype: str
    """As numpy names it. Memory that is only bytes has `void`."""
    pointer: int
    """The address of the first element, which is not the lowest if a stride is negative."""
    is_contiguous: bool = True


def export(array: Any) -> Buffer | None:
    """`None` for what is not an array, and a `ValueError` for one that a kernel cannot use in place."""
    if isinstance(array, np.ndarray):
        return _from_numpy(array)
    if isinstance(array, np.generic | bytes):
        return None
    if is_torch_tensor(array):
        return _from_torch(array)
    if hasattr(array, "__dlpack__"):
        return _from_dlpack(array)
    try:
        view = memoryview(array)
    except TypeError:
        return None
    buffer = _from_numpy(np.asarray(view))
    return buffer._replace(dtype="void") if view.format == "B" and not isinstance(view.obj, np.ndarray) else buffer


def is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def storage(buffer: Buffer) -> Buffer:
    """For a PyTorch tensor, all of its storage. Any other array has only its own elements."""
    if not is_torch_tensor(buffer.owner):
        return buffer
    with sys.modules["torch"]._C.DisableTorchFunction():
        whole = buffer.owner.untyped_storage()  # type: ignore[attr-defined]
    return buffer._replace(address=whole.data_ptr(), size=whole.nbytes())


def _strided(pointer: int, shape: Sequence[int], strides: Sequence[int], item_size: int, writable: bool, owner: object, dtype: str) -> Buffer:
    """`strides` are in bytes."""
    if 0 in shape:
        return Buffer(pointer, 0, writable, owner, dtype, pointer)
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    low = sum(reach for reach in reaches if reach < 0)
    high = sum(reach for reach in reaches if reach > 0) + item_size
    is_contiguous = all(length == 1 or strides[axis] == item_size * math.prod(shape[axis + 1 :]) for axis, length in enumerate(shape))
    return Buffer(pointer + low, high - low, writable, owner, dtype, pointer, is_contiguous)


@functools.lru_cache
def dtype_name(dtype: np.dtype[Any]) -> str:
    if dtype.hasobject:
        raise ValueError("the array holds Python objects")
    if not dtype.isnative:
        raise ValueError("the array is big-endian")
    return "void" if issubclass(dtype.type, np.void) else dtype.name


def _from_numpy(array: np.ndarray[Any, Any]) -> Buffer:
    pointer, dtype, flags = array.ctypes.data, dtype_name(array.dtype), array.flags
    if flags.c_contiguous:
        return Buffer(pointer, array.nbytes, flags.writeable, array, dtype, pointer)
    return _strided(pointer, array.shape, array.strides, array.itemsize, flags.writeable, array, dtype)


def _from_torch(tensor: Any) -> Buffer:
    """DLPack would refuse one that needs gradients. What a mode says of its device, such as our own, does not count."""
    torch = sys.modules["torch"]
    with torch._C.DisableTorchFunction():
        if not tensor.is_cpu:
            raise ValueError("the tensor is not in the CPU's memory")
        if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg():
            raise ValueError("the tensor is sparse, or has yet to be conjugated or negated")
        pointer, item_size, dtype = tensor.data_ptr(), tensor.element_size(), str(tensor.dtype).removeprefix("torch.")
        if tensor.is_contiguous():
            buffer = Buffer(pointer, tensor.numel() * item_size, True, tensor, dtype, pointer)
        else:
            buffer = _strided(pointer, tensor.shape, [stride * item_size for stride in tensor.stride()], item_size, True, tensor, dtype)
        # A storage can be shrunk under its tensors, as FSDP does.
        if buffer.size and tensor.storage_offset() * item_size + buffer.size > tensor.untyped_storage().nbytes():
            raise ValueError("the tensor's storage has been freed")
    return buffer


# numpy's own `from_dlpack` refuses bfloat16 and fp8, and makes whatever an older producer gives it read-only.
class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("context", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_HOST_DEVICES = (1, 3, 11)  # the CPU, and its memory pinned by CUDA or ROCm
_READ_ONLY, _COPIED, _PADDED = 1, 2, 4
_SIZED_TYPES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_OTHER_TYPES = {6: "bool", 10: "float8_e4m3fn", 11: "float8_e4m3fnuz", 12: "float8_e5m2", 13: "float8_e5m2fnuz"}

_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


def _from_dlpack(array: Any) -> Buffer:
    if array.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise ValueError("the tensor is not in the CPU's memory")
    try:
        capsule = array.__dlpack__(max_version=(1, 0), copy=False)
    except TypeError:  # as DLPack prescribes for a producer from before version 1
        capsule = array.__dlpack__()
    # The capsule is never marked as used, so it releases the tensor when it is dropped.
    if _is_capsule(capsule, b"dltensor_versioned"):
        versioned = _Versioned.from_address(_contents(capsule, b"dltensor_versioned"))
        if versioned.major != 1:
            raise ValueError(f"the tensor uses version {versioned.major} of DLPack")
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor, flags = _Tensor.from_address(_contents(capsule, b"dltensor")), 0
    if flags & _COPIED:
        raise ValueError("the tensor can export only a copy of itself")

    shape = [tensor.shape[axis] for axis in range(tensor.ndim)]
    pointer, writable = tensor.data + tensor.byte_offset, not flags & _READ_ONLY
    bits = max(tensor.bits, 8 if flags & _PADDED else 0) * tensor.lanes
    dtype = f"{_SIZED_TYPES[tensor.code]}{tensor.bits}" if tensor.code in _SIZED_TYPES else _OTHER_TYPES.get(tensor.code, "unknown")
    if tensor.strides:
        item_size = (bits + 7) // 8
        buffer = _strided(pointer, shape, [tensor.strides[axis] * item_size for axis in range(tensor.ndim)], item_size, writable, capsule, dtype)
        if bits % 8 == 0:
            return buffer
        if not buffer.is_contiguous:
            raise ValueError("the tensor has strides, and elements of less than a byte")
    return Buffer(pointer, (math.prod(shape) * bits + 7) // 8, writable, capsule, dtype, pointer)
