import ml_dtypes
import numpy as np
import pytest
import triton
import triton.language as tl
import wavesmith
from wavesmith.triton import Kernel, Tensor


@triton.jit
def matmul(a, b, out, m, n, k, TILE: tl.constexpr):
    row = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    column = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, k, TILE):
        inner = start + tl.arange(0, TILE)
        left = tl.load(a + row * k + inner[None, :], (row < m) & (inner[None, :] < k), other=0.0)
        right = tl.load(b + inner[:, None] * n + column, (inner[:, None] < k) & (column < n), other=0.0)
        total = tl.dot(left, right, total)
    tl.store(out + row * n + column, total, (row < m) & (column < n))


@pytest.mark.parametrize("mcpu", ["gfx942", "gfx1100"])
def test_matmul(mcpu):
    random = np.random.default_rng(1)
    a, b = random.normal(size=(50, 80)).astype(np.float16), random.normal(size=(80, 70)).astype(np.float16)
    out = np.zeros((50, 70), np.float32)
    run = Kernel(matmul, mcpu, check=True)[2, 3](a, b, out, 50, 70, 80, TILE=32, num_warps=2)
    np.testing.assert_allclose(out, a.astype(float) @ b.astype(float), atol=1e-4)
    assert (run.waves, run.findings) == (2 * 3 * 2, ())


@triton.jit
def affine(arrays, bias, scale, stride, negate, n, shift: tl.float64 = 0, BLOCK: tl.constexpr = 64):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    value = tl.load(arrays[0] + i * stride, i < n) * scale + shift
    if bias is not None:
        value += tl.load(bias)
    tl.store(arrays[1] + i, tl.where(negate, -value, value), i < n)


@pytest.mark.parametrize(("stride", "bias", "negate"), [(1, None, False), (np.int64(2), np.float32([5]), True)])
def test_arguments_are_specialised_as_triton_does(stride, bias, negate):
    x, out = np.arange(201, dtype=np.float32)[1:], np.zeros(100, np.float32)
    Kernel(affine, "gfx90a")[lambda args: (triton.cdiv(args["n"], args["BLOCK"]),)]((x, out), bias, 0.5, stride, negate, n=100, shift=3)
    assert (out == (x[::stride][:100] / 2 + 3 + (0 if bias is None else 5)) * (-1 if negate else 1)).all()


@triton.jit
def show(brain: tl.bfloat16, half: tl.float16):
    tl.device_print("sum", brain.to(tl.float32) + half)


def test_small_floats_and_printing(capsys):
    Kernel(show, "gfx942")[1](1.5, 2, num_warps=1)
    assert "sum: 3.500000" in capsys.readouterr().out


@pytest.mark.parametrize("mcpu", ["gfx950", "gfx1201"])
def test_waves_that_print_do_not_race(mcpu, capsys):
    run = Kernel(show, mcpu, check=True)[3](1.5, 2, num_warps=4)
    assert "sum: 3.500000" in capsys.readouterr().out
    assert not run.findings


def test_refusals():
    with pytest.raises(wavesmith.RequestError, match="gfx9420"):
        Kernel(matmul, "gfx9420")
    with pytest.raises(TypeError, match="triton.jit"):
        Kernel(print, "gfx942")


@triton.jit
def gather(x, y, stride, scale=1.0):
    i = tl.arange(0, 4)
    tl.store(y + i, tl.load(x + i * stride).to(tl.float32) * scale)


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fnuz, ml_dtypes.float8_e5m2])
@pytest.mark.parametrize("stride", [2, -2])
def test_views_of_small_floats(dtype, stride):
    x, y = np.arange(8).astype(dtype)[::stride], np.zeros(4, np.float32)
    Kernel(gather, "gfx942")[1](x, y, stride)
    assert (y == x.astype(np.float32)).all()


def test_reinterpret_and_a_float_that_is_too_large():
    y = np.zeros(4, np.float32)
    Kernel(gather, "gfx942")[1](triton.reinterpret(Tensor(np.uint16([0x3FC0, 0xBFC0] * 2)), tl.bfloat16), y, 1, 1e39)
    assert y.tolist() == [np.inf, -np.inf] * 2


def test_a_fault_names_the_line_and_the_argument():
    with pytest.raises(wavesmith.FaultError, match=r"(?s)test_triton.py:\d+.*of argument 0 \(`x`\), which has 16 bytes.*\| tl.store\(y \+ i, tl.load"):
        Kernel(gather, "gfx942")[1](np.zeros(8, np.float32)[:4], np.zeros(4, np.float32), 2)


@triton.jit
def positive(x):
    tl.device_assert(tl.load(x) > 0, "x is not positive")


def test_device_assert(capsys):
    launch = Kernel(positive, "gfx942")[1]
    launch(np.int32([1]), debug=True, num_warps=1)
    with pytest.raises(wavesmith.FaultError, match="x is not positive"):
        launch(np.int32([0]), debug=True, num_warps=1)


# The first is refused while it is compiled, and the last makes programs overlap.
@triton.autotune([triton.Config({"STEP": step}, num_warps=1) for step in (128, 64, 32)], key=[], restore_value=["x"])
@triton.jit
def increment(x, STEP: tl.constexpr):
    tl.static_assert(STEP <= 64)
    i = tl.program_id(0) * STEP + tl.arange(0, 64)
    tl.store(x + i, tl.load(x + i) + 1)


@pytest.mark.parametrize(("autotune", "kinds"), [("first", set()), ("all", {"race"})])
def test_autotuning_takes_the_first_that_compiles_and_can_check_all(autotune, kinds):
    x = np.zeros(128, np.int32)
    run = Kernel(increment, "gfx942", check=True, autotune=autotune)[2](x)
    assert (x == 1).all() and {finding.kind for finding in run.findings} == kinds


def test_autotuning_can_take_another():
    x = np.zeros(128, np.int32)
    Kernel(increment, "gfx942", jobs=1, autotune=2)[2](x)
    assert x[96:].sum() == 0


def test_a_profile_has_the_python_source():
    with wavesmith.capture() as launches:
        Kernel(gather, "gfx942")[1](np.zeros(8, np.float32), np.zeros(4, np.float32), 2)
    assert "tl.store(y + i" in launches[0].profile().html


@triton.jit
def widen(small, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(small + i).to(tl.float32))


def test_each_kind_of_fp8_keeps_its_type_in_one_process():
    for mcpu, dtype in [("gfx942", ml_dtypes.float8_e4m3fnuz), ("gfx950", ml_dtypes.float8_e4m3fn), ("gfx950", ml_dtypes.float8_e5m2)]:
        small, out = np.arange(64).astype(dtype), np.zeros(64, np.float32)
        Kernel(widen, mcpu)[(1,)](small, out)
        np.testing.assert_array_equal(out, small.astype(np.float32))
