"""Triton's features, tested as on a GPU. Nothing here knows of wavesmith."""

import pytest
import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.tools.tensor_descriptor import TensorDescriptor

DEVICE = triton.runtime.driver.active.get_active_torch_device()
TARGET = triton.runtime.driver.active.get_current_target()


@triton.jit
def convert(x, y, x_stride, n, BLOCK: tl.constexpr = 64):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, tl.load(x + i * x_stride, i < n).to(tl.float32), i < n)


def test_the_two_libraries_agree_on_the_gpu():
    assert TARGET.backend == "hip" and torch.version.hip
    properties = torch.cuda.get_device_properties(DEVICE)
    assert (properties.gcnArchName, properties.warp_size) == (TARGET.arch, TARGET.warp_size)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_small_floats_in_a_strided_view(dtype):
    x = torch.randn(100, 3, device="cuda").to(dtype)[:, 1]
    y = torch.empty(100, device="cuda")
    convert[2,](x, y, x.stride(0), 100)
    assert torch.equal(y, x.float())


def test_reinterpret():
    bits = torch.tensor([0x3FC0, 0x4000], dtype=torch.int16, device="cuda")
    y = torch.empty(2, device="cuda")
    convert[1,](triton.reinterpret(bits, tl.bfloat16), y, 1, 2)
    assert y.tolist() == [1.5, 2]


def test_views_of_one_tensor():
    x = torch.arange(8.0, device="cuda")
    convert[1,](x, x[4:], 1, 4)
    assert x.tolist() == [0, 1, 2, 3, 0, 1, 2, 3]


def test_an_empty_grid():
    x = torch.empty(0, device="cuda")
    convert[0,](x, x, 1, 0)
    convert[1,](x, x, 1, 0)


@triton.autotune([triton.Config({"BLOCK": 64}, num_warps=1), triton.Config({"BLOCK": 128}, num_warps=2)], key=["n"], reset_to_zero=["total"])
@triton.heuristics({"IS_EVEN": lambda args: args["n"] % args["BLOCK"] == 0})
@triton.jit
def add_up(x, total, n, BLOCK: tl.constexpr, IS_EVEN: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_add(total, tl.sum(tl.load(x + i) if IS_EVEN else tl.load(x + i, i < n, other=0)))


def test_autotuning_and_heuristics():
    x, total = torch.arange(300, dtype=torch.int32, device="cuda"), torch.zeros(1, dtype=torch.int32, device="cuda")
    add_up[lambda args: (triton.cdiv(300, args["BLOCK"]),)](x, total, 300)
    assert total.item() == 300 * 299 // 2


@triton.jit
def count(x, n):
    i = tl.arange(0, 4)
    tl.atomic_add(x + i, 1, i < n)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_an_atomic_on_half_of_the_last_dword(dtype):
    x = torch.zeros(3, dtype=dtype, device="cuda")
    count[2,](x, 3, num_warps=1)
    assert x.tolist() == [2, 2, 2]


@triton.jit
def first_of_each(table, y):
    row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(y + tl.program_id(0), tl.load(row))


def test_a_table_of_pointers():
    rows = [torch.full((4,), float(index), device="cuda") for index in range(3)]
    y = torch.empty(3, device="cuda")
    first_of_each[3,](torch.tensor([row.data_ptr() for row in rows], device="cuda"), y)
    assert y.tolist() == [0, 1, 2]


@triton.jit
def product(a, b, c):
    c.store([0, 0], tl.dot(a.load([0, 0]), b.load([0, 0])))


def test_tensor_descriptors_from_the_host():
    a, b = torch.randint(-4, 5, (2, 24, 24), device="cuda").half()
    c = torch.empty(24, 24, device="cuda")
    product[1,](*(TensorDescriptor.from_tensor(matrix, [32, 32]) for matrix in (a, b, c)), num_warps=1)
    assert torch.equal(c, a.float() @ b.float())


@pytest.mark.parametrize("dtype", [torch.int8, torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("block", [(64,), (2, 32), (2, 4, 16), (1, 2, 2, 32), (2, 1, 2, 2, 16)], ids=str)
def test_a_descriptor_from_the_host_clips_every_axis(block, dtype):
    @triton.jit
    def copy(source, target, at):
        target.store(at, source.load(at))

    # The tensors are views, which end halfway through their second block on each axis.
    source = torch.randint(1, 100, [2 * size for size in block], device="cuda").to(dtype)
    target = torch.zeros_like(source)
    view = tuple(slice(size + (size + 1) // 2) for size in block)
    descriptors = [TensorDescriptor.from_tensor(tensor[view], list(block)) for tensor in (source, target)]
    copy[1,](*descriptors, tuple(map(tl.constexpr, block)))

    copied = tuple(slice(size, axis.stop) for size, axis in zip(block, view, strict=True))
    expected = torch.zeros_like(source)
    expected[copied] = source[copied]
    assert torch.equal(target, expected)


@gluon.jit
def double(x, LANES: gl.constexpr):
    i = gl.arange(0, LANES, layout=gl.BlockedLayout([1], [LANES], [1], [0]))
    gl.store(x + i, 2 * gl.load(x + i))


def test_gluon():
    x = torch.ones(TARGET.warp_size, device="cuda")
    double[1,](x, TARGET.warp_size, num_warps=1)
    assert (x == 2).all()


class Copy(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        assert x.is_cuda
        y = torch.empty(x.shape, device=x.device)
        convert[1,](x, y, x.stride(0), len(x))
        return y

    @staticmethod
    def backward(ctx, gradient):
        return Copy.forward(ctx, gradient)


def test_kernels_in_both_passes_of_autograd():
    x = torch.tensor([1.0, 2.0], device="cuda", requires_grad=True)
    Copy.apply(x).square().sum().backward()
    assert x.grad.is_cuda and x.grad.tolist() == [2, 4]


# Triton reaches memory through a buffer descriptor with 32-bit indexes, and through plain pointers with 64-bit ones.
@pytest.mark.parametrize("index", [tl.int32, tl.int64], ids=str)
def test_a_block_smaller_than_its_workgroup_is_changed_in_place(index):
    @triton.jit
    def double(x, BLOCK: tl.constexpr, INDEX: tl.constexpr):
        i = tl.program_id(0).to(INDEX) * BLOCK + tl.arange(0, BLOCK)
        tl.store(x + i, 2 * tl.load(x + i))

    for block in (16, 64, 128):
        x = torch.arange(256.0, device="cuda")
        double[256 // block,](x, block, index, num_warps=8)
        assert x.tolist() == list(range(0, 512, 2))
