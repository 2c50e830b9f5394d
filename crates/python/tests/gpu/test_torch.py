"""What tests ask of PyTorch's `"cuda"` device. The answers are those that PyTorch documents for a GPU."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

CUDA = torch.device("cuda", 0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2, device="cuda"),
        lambda: torch.ones(2, device=0),
        lambda: torch.ones(2).cuda(),
        lambda: torch.ones(2).to("cuda:0", torch.float16),
        lambda: torch.ones(2).to(torch.ones(1, device=CUDA)),
        lambda: torch.ones_like(torch.ones(2), device=CUDA),
        lambda: torch.as_tensor(np.ones(2), device="cuda"),
        lambda: torch.ones(2, device="cuda")[1:] * torch.tensor(2),
        lambda: torch.ones(2, device="cuda").max(0).indices,
        lambda: torch.ones(2, device="cuda").new_zeros(1),
        lambda: torch.rand(2, device="cuda", generator=torch.Generator("cuda").manual_seed(1)),
        lambda: copy.deepcopy(torch.ones(2, device="cuda")),
        lambda: torch.nn.Linear(2, 2).cuda().weight,
        lambda: torch.nn.Linear(2, 2).to("cuda").weight,
        lambda: torch.nn.Linear(2, 2, device="cuda").weight,
    ],
)
def test_tensors_on_the_gpu(make):
    tensor = make()
    assert (tensor.device, tensor.is_cuda, tensor.is_cpu, tensor.get_device()) == (CUDA, True, False, 0)


@pytest.mark.parametrize(
    "make",
    [
        lambda: torch.ones(2) + 1,
        lambda: torch.from_numpy(np.ones(2)),
        lambda: torch.ones(2, device="cuda").cpu(),
        lambda: torch.ones_like(torch.ones(2, device="cuda"), device="cpu"),
        lambda: torch.nn.Linear(2, 2).weight,
    ],
)
def test_tensors_on_the_cpu(make):
    tensor = make()
    assert (tensor.device.type, tensor.is_cuda, tensor.is_cpu) == ("cpu", False, True)


def test_a_move_copies_only_between_devices():
    host = torch.zeros(2)
    device = host.cuda()
    device += 1
    back = device.cpu()
    device += 1
    assert (host.tolist(), back.tolist()) == ([0, 0], [1, 1])
    assert device.cuda() is device and device.to("cuda") is device and host.cpu() is host


def test_the_default_device():
    with torch.device("cuda"):
        assert torch.ones(1).is_cuda and not torch.ones(1, device="cpu").is_cuda
    torch.set_default_device("cuda")
    try:
        assert torch.ones(1).is_cuda and torch.get_default_device() == CUDA
    finally:
        torch.set_default_device(None)
    assert not torch.ones(1).is_cuda


def test_another_thread():
    with ThreadPoolExecutor() as pool:
        assert pool.submit(lambda: torch.ones(1, device="cuda").device).result() == CUDA


def test_seeds():
    torch.cuda.manual_seed(3)
    first = torch.rand(4, device="cuda")
    torch.manual_seed(3)
    assert torch.equal(first, torch.rand(4, device="cuda"))


def test_streams_and_events():
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    with torch.cuda.device(0), torch.cuda.stream(torch.cuda.Stream()):
        start.record()
        torch.cuda.current_stream().record_event(end)
    torch.cuda.synchronize()
    assert start.elapsed_time(end) >= 0


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_gradient_is_summed_in_f32(dtype):
    x = torch.ones(4096, 2, dtype=dtype, device="cuda")
    bias = torch.zeros(2, dtype=dtype, device="cuda", requires_grad=True)
    y = torch.nn.functional.layer_norm(x, (2,), bias=bias, weight=x[0])
    y.backward(x)
    assert y.dtype == dtype and y.is_cuda and bias.grad.tolist() == [4096, 4096]


def test_a_product_has_a_wider_result():
    x = torch.ones(1, 257, dtype=torch.bfloat16, device="cuda")
    for y in (torch.mm(x, x.T, out_dtype=torch.float32), torch.bmm(x[None], x.T[None], torch.float32)):
        assert y.dtype == torch.float32 and y.is_cuda and y.item() == 257


def test_a_histogram_of_integers():
    counts = torch.histc(torch.tensor([0, 3, 3, 1], dtype=torch.int32, device="cuda"), bins=4, max=3)
    assert counts.dtype == torch.int32 and counts.is_cuda and counts.tolist() == [1, 1, 0, 2]


def test_autocast():
    x = torch.ones(2, 2, device="cuda")
    with torch.autocast("cuda"):
        assert (x @ x).dtype == torch.float16


def test_an_operator_has_a_kernel_for_each_device():
    @torch.library.custom_op("tests::where", mutates_args=(), device_types="cuda")
    def where(x: torch.Tensor) -> torch.Tensor:
        return torch.tensor(1, device=x.device)

    where.register_kernel("cpu", lambda x: torch.tensor(2))
    assert (where(torch.ones(1, device="cuda")).item(), where(torch.ones(1)).item()) == (1, 2)
