"""Finds the live arrays that a launch's tables and structs point into.

Nothing says which words are pointers, so any that is the address of a live array is taken for one. The kernel gets that
array too, and no other.
"""

import ctypes
import gc
import inspect
import struct
import sys
import weakref
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arguments import Shared
from ._buffers import Buffer, export, storage

Addresses = NDArray[np.uint64]

# No program has its heap below or above these.
_LOWEST, _HIGHEST = 1 << 22, 1 << 48
_TYPES_OF_TABLES = {"int64", "uint64", "int8", "uint8", "void"}
_MAX_TABLE_SIZE = 16 << 20

# Looking through all of Python's objects is slow, so the arrays that were found before are tried first.
_found_before: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()


def words(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // 8}Q", data)


def pointees(given: list[Buffer], numbers: Iterable[int]) -> Shared:
    """The arrays that `numbers` and the contents of `given` lead to, directly or through each other."""
    parts = [np.array([number for number in numbers if _LOWEST <= number < _HIGHEST], np.uint64), *map(_addresses_in, given)]
    found: list[Buffer] = []
    while any(part.size for part in parts):
        addresses = _in_use(_outside(np.unique(np.concatenate(parts)), given + found))
        new: list[Buffer] = []
        for candidates in (_found_before.values, _live_tensors, _live_arrays):
            if addresses.size:
                new += _holders(addresses, list(candidates()))
                addresses = _outside(addresses, new)
        _found_before.update({id(buffer.owner): buffer.owner for buffer in new})
        found += new
        parts = [_addresses_in(buffer) for buffer in new]
    return [(f"the {buffer.dtype} array at {buffer.address:#x}", buffer) for buffer in found]


def _addresses_in(table: Buffer) -> Addresses:
    """Those of its words that could be addresses."""
    if table.dtype not in _TYPES_OF_TABLES or not 8 <= table.size <= _MAX_TABLE_SIZE:
        return np.empty(0, np.uint64)
    contents = np.frombuffer(memoryview((ctypes.c_uint64 * (table.size // 8)).from_address(table.address)), np.uint64)
    return contents[(contents >= _LOWEST) & (contents < _HIGHEST)]


def _within(addresses: Addresses, start: int, size: int) -> slice:
    """`addresses` are in order."""
    return slice(addresses.searchsorted(np.uint64(start)), addresses.searchsorted(np.uint64(start + size)))


def _outside(addresses: Addresses, buffers: list[Buffer]) -> Addresses:
    is_outside = np.ones(addresses.size, bool)
    for buffer in buffers:
        is_outside[_within(addresses, buffer.address, buffer.size)] = False
    return addresses[is_outside]


def _in_use(addresses: Addresses) -> Addresses:
    """Leaves out those at which the process has no memory, as for nearly every number that is not a pointer."""
    if not addresses.size or sys.platform != "linux":
        return addresses
    with open("/proc/self/maps", "rb") as maps:
        bounds = np.array([int(bound, 16) for line in maps for bound in line.partition(b" ")[0].split(b"-")], np.uint64)
    return addresses[bounds.searchsorted(addresses, side="right") % 2 == 1]


def _holders(addresses: Addresses, arrays: list[Any]) -> list[Buffer]:
    """For each address, the largest of the arrays that holds it."""
    buffers = []
    for array in arrays:
        try:
            buffer = export(array)
            buffers += [storage(buffer)] if buffer else []
        except (ValueError, RuntimeError):  # it has no memory that a kernel could use
            continue
    holders = []
    is_held = np.zeros(addresses.size, bool)
    for buffer in sorted(buffers, key=lambda buffer: (buffer.size, buffer.writable), reverse=True):
        inside = _within(addresses, buffer.address, buffer.size)
        if not is_held[inside].all():
            is_held[inside] = True
            holders.append(buffer)
    return holders


def _instances(objects: list[Any], base: type | tuple[type, ...]) -> list[Any]:
    """`isinstance` would run the code of proxies and lazy modules."""
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, base)}
    return [item for item in objects if type(item) in kinds] if kinds else []


def _live_tensors() -> list[Any]:
    torch = sys.modules.get("torch")
    return _instances(gc.get_objects(), torch.Tensor) if torch else []


def _variables(frame: FrameType) -> list[Any]:
    variables = frame.f_locals
    values = list(variables.values())
    # Before Python 3.13 a function's frame keeps this copy, which would keep alive whatever the function deletes later.
    # The three references are the frame's, ours and the argument. A fourth is the program's own `locals()`.
    if isinstance(variables, dict) and frame.f_code.co_flags & inspect.CO_OPTIMIZED and sys.getrefcount(variables) == 3:
        variables.clear()
    return values


def _live_arrays() -> Iterator[Any]:
    """The collector does not track numpy's arrays, so they are found through what refers to them."""
    objects = gc.get_referents(*gc.get_objects())
    for innermost in sys._current_frames().values():
        frame: FrameType | None = innermost
        while frame:
            if frame.f_globals is not globals():
                objects += _variables(frame)
            frame = frame.f_back
    seen = set()
    while objects:
        containers = []
        for item in _instances(objects, (np.ndarray, dict, tuple)):
            if id(item) in seen:
                continue
            seen.add(id(item))
            if isinstance(item, np.ndarray):
                yield item
                containers.append((item.base,))
            elif not gc.is_tracked(item):
                containers.append(item)
        objects = gc.get_referents(*containers)
