"""Gives a kernel that Triton has compiled its arguments, as Triton's launcher for HIP does."""

import math
import operator
import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from triton.runtime import _allocation
from triton.runtime.cache import get_cache_manager
from triton.runtime.jit import TensorWrapper

from .. import _native
from .._arguments import Parameter, Shared
from .._buffers import Buffer, export, storage
from .._module import load
from .._pointers import pointees
from .._reports import Run, refusal
from .._request import Options, Request, Size, axes
from . import _descriptor
from ._tensor import Tensor

__tracebackhide__ = True  # pytest then ends a traceback at the launch

_FLOAT_FORMATS = {"fp16": "<e", "fp32": "<f", "f32": "<f", "fp64": "<d"}
_NARROW_ATOMIC = re.compile(r"atomic_(rmw|cas) .* : .*[<x](b?f16|i16|i8|i1)\b")


class Binary:
    """A code object that has been loaded. It keeps what the emulator has decoded and translated."""

    def __init__(self, name: str, code: bytes) -> None:
        self.name = name
        self.module: _native.Module = load(code)._native
        self.parameters = [Parameter(*parameter) for parameter in self.module.describe(name)[2] or []]
        self.kernarg_size = max((parameter.offset + parameter.size for parameter in self.parameters), default=0)


class Signature:
    """What a compiled kernel takes, and what it needs besides."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self.metadata = metadata
        self._kinds = list(source.signature.values())
        self._names = [f"argument {index} (`{name}`)" for index, name in enumerate(source.signature)]
        path = get_cache_manager(metadata.hash).get_file(f"{source.name[:150]}.ttgir")
        ir = Path(path).read_text(encoding="utf-8") if path else None
        # Most kernels make no pointer from a number, and then no table need be searched.
        self._follows_pointers = ir is None or any(sign in ir for sign in ("tt.int_to_ptr", "ptr<!tt.ptr", "inline_asm"))
        self._has_narrow_atomics = bool(_NARROW_ATOMIC.search(ir or ""))
        self._debug_files = tuple(dict.fromkeys(re.findall(r'loc\("([^"]+\.py)":', ir or "")))[::-1]

    def launch(self, binary: Binary, grid: Size, args: Sequence[Any], options: Options, stream: int | None = None) -> Run:
        """With no `stream` there is no driver, and so no allocator of the user's."""
        groups = axes("grid", grid)
        # A program is a whole cluster, whose workgroups lie along x.
        groups = [groups[0] * self.metadata.num_ctas, *groups[1:]]
        if len(args) != len(self._kinds):
            raise refusal(f"`{binary.name}` takes {len(self._kinds)} arguments, but the launch gives {len(args)}")
        layouts = iter(getattr(self.metadata, "tensordesc_meta", None) or ())
        values = [item for given in zip(self._names, self._kinds, args, strict=True) for item in self._flatten(*given, layouts)]
        values += self._scratch(math.prod(groups), stream)
        if len(values) != len(binary.parameters):
            raise refusal(f"Triton gives `{binary.name}` {len(values)} arguments, but its code takes {len(binary.parameters)}")

        kernarg = bytearray(binary.kernarg_size)
        shared: Shared = []
        tables: list[Buffer] = []
        numbers: list[int] = []

        def share(name: str, pointer: Any) -> int:
            """Lets the kernel reach what a pointer leads to, and gives its address."""
            buffer = _buffer(pointer)
            if not buffer:
                numbers.append(_address(pointer))
                return numbers[-1]
            whole = storage(buffer)
            shared.append((name if whole.size == buffer.size else f"the storage of {name}", whole))
            if self._follows_pointers:
                tables.append(buffer)
            return buffer.pointer

        for (name, kind, value), (_, _, offset, size) in zip(values, binary.parameters, strict=True):
            try:
                if kind[0] == "*":
                    data = share(name, value).to_bytes(8, "little")
                elif kind == "tensordesc":
                    # Triton 3.6 takes only the groups that a tensor of two dimensions needs.
                    data = value.encode(share(name, value.tensor.base))[:size]
                else:
                    data = _number(kind, value, size)
                    if size == 8 and self._follows_pointers:
                        numbers.append(int.from_bytes(data, "little"))
            except (ValueError, TypeError, OverflowError) as error:
                raise refusal(f"{name}: {error}") from None
            kernarg[offset : offset + size] = data
        if tables or any(numbers):
            shared += pointees(tables, numbers)
        if self._has_narrow_atomics:
            shared = [(name, _whole_dwords(buffer)) for name, buffer in shared]

        block = [self.metadata.num_warps * self.metadata.warp_size]
        request = Request(binary.name, [], bytes(kernarg), shared, groups, block, self.metadata.shared, options, debug_files=self._debug_files)
        return request._replace(cluster=[self.metadata.num_ctas] if self.metadata.num_ctas > 1 else None).run(binary.module)

    def _flatten(self, name: str, kind: Any, value: Any, layouts: Iterator[Any]) -> Iterator[tuple[str, str, Any]]:
        """The arguments that are left of one in the compiled kernel, each with Triton's name for its type."""
        if isinstance(kind, tuple):
            for index, (item_kind, item) in enumerate(zip(kind, value, strict=True)):
                yield from self._flatten(f"item {index} of {name}", item_kind, item, layouts)
        elif kind.startswith("tensordesc"):
            for part_kind, part in _descriptor.parts(value, next(layouts, None), self.metadata.num_warps):
                yield name, part_kind, part
        elif kind != "constexpr":
            yield name, kind, value

    def _scratch(self, programs: int, stream: int | None) -> Iterator[tuple[str, str, Any]]:
        """The two pointers that follow a kernel's own arguments."""
        for name, kind, allocator in (
            ("Triton's scratch buffer", "global", _allocation._allocator),
            ("Triton's profiling buffer", "profile", _allocation._profile_allocator),
        ):
            # Before Triton 3.8 the first is always null.
            size = getattr(self.metadata, f"{kind}_scratch_size", 0)
            if not size:
                yield name, "*i8", None
                continue
            allocate = allocator.get()
            # A driver must not hide that the program has set no allocator for scratch memory, as on a GPU it then fails.
            if isinstance(allocate, _allocation.NullAllocator) and (stream is None or kind == "profile"):
                allocate = _aligned_zeros
            yield name, "*i8", allocate(programs * size, getattr(self.metadata, f"{kind}_scratch_align"), stream)


def _whole_dwords(buffer: Buffer) -> Buffer:
    """An atomic of one or two bytes becomes a compare-and-swap of the dword around them, which leaves the rest as it was."""
    start, end = buffer.address & ~3, buffer.address + buffer.size + 3 & ~3
    return buffer._replace(address=start, size=end - start) if buffer.size else buffer


def _aligned_zeros(size: int, alignment: int, stream: int | None) -> Any:
    spare = np.zeros(size + alignment, np.uint8)
    return spare[-spare.ctypes.data % alignment :][:size]


def _buffer(value: Any) -> Buffer | None:
    if isinstance(value, TensorWrapper):
        value = value.base
    if value is None:
        return None
    return value.buffer if isinstance(value, Tensor) else export(value)


def _address(value: Any) -> int:
    """That of a pointer that is no array which we know."""
    return 0 if value is None else operator.index(value.data_ptr() if hasattr(value, "data_ptr") else value)


def _number(kind: str, value: Any, size: int) -> bytes:
    if kind == "bf16":
        return _number("fp32", value, 4)[2:]  # Triton truncates too
    if kind not in _FLOAT_FORMATS:
        number = operator.index(value)
        if not -(1 << 8 * size - 1) <= number < 1 << 8 * size:
            raise ValueError(f"{number} does not fit in {kind}")
        return number.to_bytes(size, "little", signed=number < 0)
    try:
        return struct.pack(_FLOAT_FORMATS[kind], float(value))
    except OverflowError:
        if kind == "fp16":
            raise
        return struct.pack("<f", math.copysign(math.inf, value))  # as C's cast does in Triton's launcher
