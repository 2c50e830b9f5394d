"""The parts of `torch.cuda` that tests use. A launch has ended when it returns, so there is nothing to wait for."""

import contextlib
import functools
import os
import time
from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

import torch

from .._gpu import Gpu
from .tensors import CPU, CUDA, is_gpu

# Programs ask only whether there is a version, or whether it is recent.
_HIP_VERSION = "7.0.0"

_Generator = torch.Generator
_start_autocast = torch.autocast.__init__


def _nothing(*args: object, **kwargs: object) -> None:
    pass


class Scope(contextlib.AbstractContextManager[Any]):
    """Chooses a device or a stream, which changes nothing."""

    __init__ = __exit__ = _nothing


class Event:
    """Its times are the emulator's, and say nothing of a GPU's."""

    def __init__(self, *args: object, **kwargs: object) -> None:
        self._seconds = 0.0

    def record(self, stream: object = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        return 1000 * (end._seconds - self._seconds)

    def query(self) -> bool:
        return True

    synchronize = wait = _nothing


class Stream(Scope):
    cuda_stream = 0
    device = CUDA

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    synchronize = wait_event = wait_stream = _nothing


class Graph:
    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError("wavesmith does not implement `torch.cuda`'s graphs")


class _GeneratorType(type(_Generator)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _Generator)

    def __call__(cls, device: Any = CPU) -> Any:
        return _Generator(CPU if is_gpu(device) else device)


class Generator(_Generator, metaclass=_GeneratorType):  # type: ignore[misc,valid-type]
    """Both devices draw the CPU's random numbers."""


def _autocast(self: Any, device_type: str, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
    if device_type == "cuda":
        device_type, dtype = "cpu", dtype or torch.get_autocast_dtype("cuda")
    _start_autocast(self, device_type, dtype, *args, **kwargs)


def _properties(gpu: Gpu) -> SimpleNamespace:
    return SimpleNamespace(
        name=f"AMD {gpu.product}",
        gcnArchName=gpu.processor,
        major=gpu.capability[0],
        minor=gpu.capability[1],
        total_memory=os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        multi_processor_count=gpu.multiprocessors,
        max_threads_per_multi_processor=gpu.threads_per_multiprocessor,
        max_threads_per_block=gpu.MAX_THREADS_PER_BLOCK,
        regs_per_multiprocessor=gpu.REGISTERS_PER_BLOCK,
        shared_memory_per_block=gpu.lds_size,
        shared_memory_per_multiprocessor=gpu.lds_size,
        warp_size=gpu.wave_size,
        L2_cache_size=gpu.l2_kib << 10,
        is_integrated=0,
        is_multi_gpu_board=0,
    )


def _replace(module: ModuleType, members: dict[str, Any]) -> None:
    """Each name gets an object of its own, since Dynamo keeps its rules for PyTorch's functions by their identity."""
    for name, member in members.items():
        if isinstance(member, type):
            member = type(name, (member,), {"__module__": module.__name__}) if name != member.__name__ else member
        elif callable(member):
            member = functools.wraps(getattr(module, name))(_forwarding(member))
        setattr(module, name, member)


def _forwarding(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: function(*args, **kwargs)


def install(gpu: Gpu) -> None:
    properties, stream, generator = _properties(gpu), Stream(), torch.default_generator
    members: dict[str, object] = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "get_device_properties": lambda device=None: properties,
        "get_device_name": lambda device=None: properties.name,
        "get_device_capability": lambda device=None: gpu.capability,
        "get_arch_list": lambda: [gpu.processor],
        "is_bf16_supported": lambda including_emulation=True: True,
        "mem_get_info": lambda device=None: (os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_AVPHYS_PAGES"), properties.total_memory),
        "current_stream": lambda device=None: stream,
        "default_stream": lambda device=None: stream,
        "is_current_stream_capturing": lambda: False,
        "manual_seed": generator.manual_seed,
        "manual_seed_all": generator.manual_seed,
        "initial_seed": generator.initial_seed,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda new_state, device=None: torch.set_rng_state(new_state),
        "get_rng_state_all": lambda: [torch.get_rng_state()],
        "set_rng_state_all": lambda new_states: torch.set_rng_state(new_states[0]),
        "default_generators": (generator,),
        "Event": Event,
        "Stream": Stream,
        **dict.fromkeys(["device", "device_of", "stream"], Scope),
        **dict.fromkeys(["CUDAGraph", "graph"], Graph),
        **dict.fromkeys(["init", "set_device", "set_stream", "synchronize", "empty_cache", "reset_peak_memory_stats"], _nothing),
    }
    _replace(torch.cuda, members)
    _replace(torch.cuda.nvtx, dict.fromkeys(["range_push", "range_pop", "mark"], _nothing))
    torch.version.hip, torch.version.cuda = _HIP_VERSION, None
    torch.Generator = Generator
    torch.autocast.__init__ = _autocast
