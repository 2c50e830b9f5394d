"""Gives a CPU build of PyTorch a `"cuda"` device, whose tensors live on the host.

`tensors` makes and moves them, `precision` rounds as a GPU would, `cuda` answers for `torch.cuda`, and `callbacks` covers
the Python that PyTorch calls itself.
"""

import functools

from .._gpu import Gpu
from . import callbacks, cuda, tensors


def install(gpu: Gpu) -> None:
    """It lasts as long as the process. A later call changes the GPU."""
    cuda.install(gpu)
    _install_once()


@functools.cache
def _install_once() -> None:
    tensors.install()
    callbacks.install()
