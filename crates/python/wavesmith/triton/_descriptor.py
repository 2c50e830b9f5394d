"""The forms in which a compiled kernel takes a tensor descriptor that was made on the host."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

# Where the tensor mover's descriptor has each field, as a bit offset for each axis from the innermost.
_EXTENTS = (176, 208, 384, 416, 560)
_TILE = (240, 256, 272, 496, 592)
# The innermost axis has no stride.
_STRIDES = (288, 336, 448, 512)
_SIZE = 80


class MoverDescriptor(NamedTuple):
    """A descriptor for CDNA5's tensor mover. The kernel fills in the tile's place in the tensor and in LDS."""

    tensor: Any
    """Triton's `TensorDescriptor`."""
    layout: Mapping[str, Any]
    """What the compiler has recorded of the block and of its layout in LDS."""
    waves: int

    def encode(self, address: int) -> bytes:
        element_size = self.layout["elem_bits"] // 8
        fields = [
            ("count", 0, 2, 1),
            ("address", 64, 57, address),
            ("type", 126, 2, 2),
            ("element size", 144, 2, element_size.bit_length() - 1),
            *(("length", low, 32, extent) for low, extent in zip(_EXTENTS, self.tensor.shape[::-1], strict=False)),
            *(("block size", low, 16, size) for low, size in zip(_TILE, self._tile()[::-1], strict=False)),
            *(("stride", low, 48, stride) for low, stride in zip(_STRIDES, self.tensor.strides[-2::-1], strict=False)),
        ]
        for interval, gap in self.layout.get("interval_padding_pairs", ()):
            interval_dwords = interval * element_size // 4
            gap_dwords = gap * element_size // 4
            if interval_dwords and gap_dwords:
                fields.append(("padding", 148, 1, 1))
                fields.append(("padding interval", 150, 3, interval_dwords.bit_length() - 2))
                fields.append(("padding amount", 153, 7, gap_dwords - 1))
        bits = 0
        for name, low, width, value in fields:
            if not 0 <= value < 1 << width:
                raise ValueError(f"the tensor mover has {width} bits for a {name}, which cannot hold {value}")
            bits |= int(value) << low
        return bits.to_bytes(_SIZE, "little")

    def _tile(self) -> list[int]:
        """The part of the block that one wave copies. The waves divide the outer axes first."""
        tile = []
        waves = self.waves
        for size in self.layout["block_size"]:
            parts = min(size, waves)
            tile.append(size // parts)
            waves //= parts
        return tile


def parts(tensor: Any, layout: Mapping[str, Any] | None, waves: int) -> Iterator[tuple[str, Any]]:
    """A descriptor's arguments, with Triton's names for their types. It has a `layout` only for the tensor mover."""
    if layout:
        yield "tensordesc", MoverDescriptor(tensor, layout, waves)
    else:
        yield "*i8", tensor.base
        yield from (("i64", number) for number in (*tensor.shape, *tensor.strides))
        yield "i1", tensor.padding == "nan"
        if hasattr(tensor, "round_f32_to_tf32"):  # from Triton 3.7
            yield "i1", tensor.round_f32_to_tf32
    # In either form, the shape and the strides come again as plain arguments.
    yield from (("i32", length) for length in tensor.shape)
    yield from (("i64", stride) for stride in tensor.strides)
