import array
import struct
import weakref

import ml_dtypes
import numpy as np
import pytest
import wavesmith


class Tensor:
    """Offers DLPack and nothing else."""

    def __init__(self, data):
        self.data = data

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.data.__dlpack_device__()


class OldTensor(Tensor):
    def __dlpack__(self, stream=None):
        return self.data.__dlpack__()


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, Tensor, OldTensor])
class TestArrays:
    def test_overlapping_views_are_used_in_place_and_then_released(self, copy_word, wrap):
        words = np.uint32([1, 2, 3, 4])
        copy_word(wrap(words[1:]), wrap(words.reshape(2, 2)[1:]))
        assert words.tolist() == [1, 2, 2, 4]
        reference = weakref.ref(words)
        del words
        assert reference() is None

    @pytest.mark.parametrize("view", [lambda it: it[:, ::2], lambda it: it.T, lambda it: it[::-1]])
    def test_one_that_is_not_contiguous_is_refused(self, copy_word, wrap, view):
        with pytest.raises(wavesmith.RequestError, match="argument 1: .*not C-contiguous"):
            copy_word(np.uint32([1]), wrap(view(np.zeros((4, 4), np.uint32))))

    @pytest.mark.parametrize("size", [0, 3])
    def test_the_kernel_cannot_reach_past_a_view(self, copy_word, wrap, size):
        memory = np.zeros(8, np.uint8)
        with pytest.raises(wavesmith.FaultError, match="out of bounds"):
            copy_word(np.int32([-1]), wrap(memory[:size]))
        assert not memory.any()


@pytest.mark.parametrize("wrap", [np.asarray, memoryview, Tensor])
def test_a_read_only_array_can_only_be_read(copy_word, wrap):
    fixed, free = np.frombuffer(b"abcd", np.uint32), bytearray(4)
    copy_word(wrap(fixed), free)
    with pytest.raises(wavesmith.FaultError, match="read-only"):
        copy_word(array.array("I", [0]), wrap(fixed))
    assert free == fixed.tobytes() == b"abcd"


def test_a_tensor_on_a_gpu_is_refused(copy_word):
    tensor = Tensor(None)
    tensor.__dlpack_device__ = lambda: (10, 0)
    with pytest.raises(wavesmith.RequestError, match="CPU"):
        copy_word(tensor, tensor)


def received(type_name, size, value):
    """The bytes that a parameter of this type is given."""
    copies = "".join(f"ld_kernarg_u8 $s0, [%value][{at}]; st_global_u8 $s0, [$d0 + {at}];" for at in range(size))
    kernel = f"kernel &k(kernarg_u64 %out, kernarg_{type_name} %value) {{ ld_kernarg_u64 $d0, [%out]; {copies} ret; }};"
    out = bytearray(size)
    wavesmith.finalize("module &m:1:0:$full:$large:$default;" + kernel, "gfx900").kernel().launch(out, value, grid=1, block=1)
    return out


@pytest.mark.parametrize(
    ("type_name", "layout", "value"),
    [("u8", "B", 255), ("s16", "h", -2), ("u32", "i", -1), ("u32", "I", np.int64(7)), ("u32", "I", True), ("u64", "Q", 2**64 - 1)]
    + [("f16", "e", 1.5), ("f32", "f", 3), ("f32", "f", np.float64(0.1)), ("f64", "d", 0.1), ("u8x4", "4s", b"abcd")],
)
def test_numbers_take_their_type_from_the_signature(type_name, layout, value):
    assert received(type_name, struct.calcsize(layout), value) == struct.pack(layout, value)


@pytest.mark.parametrize(
    ("type_name", "value", "message"),
    [("u8", 256, "does not fit"), ("s8", -129, "does not fit"), ("f16", 1e6, "does not fit"), ("u32", 1.5, "not a whole number"), ("u8x4", 1, "as `bytes`")]
    + [("u64", [1], "type list"), ("u64", np.array([None]), "Python objects"), ("u64", np.zeros(1, ">u4"), "big-endian")],
)
def test_unsuitable_values(type_name, value, message):
    with pytest.raises(wavesmith.RequestError, match=rf"argument 1 \(`value`\).*{message}"):
        received(type_name, 1, value)


def test_without_a_signature_a_number_needs_a_type():
    kernel = wavesmith.assemble("v_mov_b32 v1, s2\nglobal_store_dword v0, v1, s[0:1]\ns_endpgm", "gfx900").kernel()
    out = np.zeros(1, np.float32)
    kernel.launch(out, np.float32(2.5), grid=1, block=1)
    assert out[0] == 2.5
    with pytest.raises(wavesmith.RequestError, match="numpy.uint32"):
        kernel.launch(out, 2.5, grid=1, block=1)


def test_local_memory_follows_what_the_launch_asks_for():
    source = """module &m:1:0:$full:$large:$default;
    kernel &k(kernarg_u64 %out, kernarg_u32 %local) { ld_kernarg_u64 $d0, [%out]; ld_kernarg_u32 $s0, [%local]; st_global_u32 $s0, [$d0]; ret; };"""
    out = np.zeros(1, np.uint32)
    wavesmith.finalize(source, "gfx900").kernel().launch(out, wavesmith.Local(64), grid=1, block=1, lds=256)
    assert out[0] == 256


def kernel_named(name, size, kind, code=""):
    """It runs `code` with a pointer in `s[2:3]` and its second argument from `s4`. Only its name tells their types."""
    return wavesmith.assemble(
        f"""
        .globl {name}
        .p2align 8
        {name}:
            s_load_dwordx2 s[2:3], s[0:1], 0
            s_load_dwordx4 s[4:7], s[0:1], 8
            s_waitcnt lgkmcnt(0)
            {code}
            s_endpgm
        .rodata
        .p2align 6
        .amdhsa_kernel {name}
            .amdhsa_user_sgpr_kernarg_segment_ptr 1
            .amdhsa_next_free_vgpr 8
            .amdhsa_next_free_sgpr 16
        .end_amdhsa_kernel
        .amdgpu_metadata
        amdhsa.version: [1, 2]
        amdhsa.kernels:
          - {{.name: {name}, .symbol: {name}.kd, .kernarg_segment_size: 24, .kernarg_segment_align: 8, .group_segment_fixed_size: 0,
             .private_segment_fixed_size: 0, .wavefront_size: 64, .sgpr_count: 16, .vgpr_count: 8, .max_flat_workgroup_size: 64,
             .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}}, {{.offset: 8, .size: {size}, .value_kind: {kind}}}]}}
        .end_amdgpu_metadata
        """,
        "gfx900",
    ).kernel()


STORE_S4 = "v_mov_b32 v1, s4\nglobal_store_dword v0, v1, s[2:3]"
LOAD_WORD = "s_load_dword s4, s[4:5], 0\ns_waitcnt lgkmcnt(0)\n"
LOAD_POINTER = "s_load_dwordx2 s[4:5], s[4:5], 0\ns_waitcnt lgkmcnt(0)\n"


@pytest.mark.parametrize(
    ("value", "wanted"), [(2, 2), (np.int64(2), 2), (0.1, np.float32(0.1)), (ml_dtypes.bfloat16(1.5), 1.5), (wavesmith.Untyped(np.uint32(0x3FC00000)), 1.5)]
)
def test_a_mangled_name_gives_a_number_its_type(value, wanted):
    out = np.zeros(1, np.float32)
    kernel_named("_Z1kPff", 4, "by_value", STORE_S4).launch(out, value, grid=1, block=1)
    assert out[0] == wanted


@pytest.mark.parametrize(
    ("pointee", "right", "wrong"),
    [("f", np.float32, np.float64), ("j", np.int32, np.int64), ("12hip_bfloat16", ml_dtypes.bfloat16, np.float16), ("12hip_bfloat16", np.uint16, np.uint8)]
    + [("19__hip_fp8_e4m3_fnuz", ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e4m3fn), ("f", np.float32, ml_dtypes.float8_e8m0fnu)],
)
def test_an_array_of_another_type_is_refused_unless_it_is_untyped(pointee, right, wrong):
    kernel, out = kernel_named(f"_Z1kPvP{pointee}", 8, "global_buffer", LOAD_WORD + STORE_S4), bytearray(4)
    with pytest.raises(wavesmith.RequestError, match=r"(?s)argument 1 cannot be a buffer of .*wavesmith\.Untyped"):
        kernel.launch(out, np.ones(4, wrong), grid=1, block=1)
    for given in np.ones(4, right), np.ones(4, wrong):
        kernel.launch(out, given if given.dtype == right else wavesmith.Untyped(given), grid=1, block=1)
        assert out == given.tobytes()[:4]


def test_an_untyped_view_starts_at_its_first_element(copy_word):
    words, out = np.uint32([1, 2, 3, 4]), np.uint32([0])
    for view, first in (words[1::2], 2), (words[::-1], 4):
        copy_word(wavesmith.Untyped(view), out)
        assert out[0] == first


def test_pointers_in_a_struct_and_in_a_block_of_arguments():
    kernel = kernel_named("k", 16, "by_value", "s_mov_b64 s[4:5], s[6:7]\n" + LOAD_WORD + STORE_S4)
    out = np.uint32([0])
    kernel.launch(out, wavesmith.Struct(bytes(16), {8: np.uint32([5])}), grid=1, block=1)
    assert out[0] == 5
    kernel.launch(kernarg=wavesmith.Struct(bytes(24), {0: out, 16: np.uint32([6])}), grid=1, block=1)
    assert out[0] == 6
    with pytest.raises(wavesmith.FaultError, match="the array at offset 16 of the arguments, which has 2 bytes"):
        kernel.launch(kernarg=wavesmith.Struct(bytes(24), {0: out, 16: np.uint16([6])}), grid=1, block=1)
    for kernarg, message in (bytes(20), "takes 24 bytes"), (wavesmith.Struct(bytes(24), {0: out, 4: out}), "overlaps"):
        with pytest.raises(wavesmith.RequestError, match=message):
            kernel.launch(kernarg=kernarg, grid=1, block=1)


def test_a_table_leads_to_live_arrays_alone():
    kernel = kernel_named("k", 8, "global_buffer", LOAD_POINTER + LOAD_WORD + STORE_S4)
    out, pointee = np.uint32([0]), np.full(1 << 20, 7, np.uint32)
    table = np.uint64([pointee.ctypes.data])
    kernel.launch(out, table, grid=1, block=1)
    assert out[0] == 7
    del pointee
    for address in table[0], id(out):
        with pytest.raises(wavesmith.FaultError, match="out of bounds"):
            kernel.launch(out, np.uint64([address]), grid=1, block=1)


def test_a_race_between_two_arguments_that_overlap():
    source = "s_cmp_eq_u32 s4, 0\ns_cselect_b64 s[0:1], s[0:1], s[2:3]\nv_mov_b32 v1, s4\nglobal_store_dword v0, v1, s[0:1]\ns_endpgm"
    kernel, words = wavesmith.assemble(source, "gfx900").kernel(), np.zeros(2, np.uint32)
    assert not kernel.launch(words[:1], words[1:], grid=2, block=1, check=True).findings
    [race] = kernel.launch(words, words[:1], grid=2, block=1, check=True).findings
    assert race.kind == "race"
