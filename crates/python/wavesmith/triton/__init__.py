"""Runs Triton and Gluon kernels with no GPU. Triton compiles them for an AMD target, and wavesmith runs that code.

`activate` makes wavesmith Triton's driver, so that `kernel[grid](...)` and PyTorch's `"cuda"` tensors work as they stand.
`Kernel` runs one function, and leaves the rest of the process alone.
"""

from . import _version  # noqa: F401  # It refuses a Triton in which the other imports would fail.
from ._driver import activate
from ._kernel import Kernel
from ._tensor import Tensor

__all__ = ["Kernel", "Tensor", "activate"]
