"""Triton imports this while it is itself half imported, so the real driver has to wait."""

import os
import sys
from typing import Any

from triton.backends.driver import DriverBase

_TARGET = os.environ.get("WAVESMITH_TRITON", "")


def _activate() -> None:
    # The package may itself be half imported, and waiting for Triton.
    from wavesmith.triton._driver import activate

    check = os.environ.get("WAVESMITH_CHECK", "").lower() not in ("", "0", "false", "no", "off")
    activate(_TARGET, check=check, autotune=os.environ.get("WAVESMITH_AUTOTUNE") or "first")


class Driver(DriverBase):
    @classmethod
    def is_active(cls) -> bool:
        return bool(_TARGET)

    def __new__(cls) -> Any:
        import triton

        _activate()
        return triton.runtime.driver.active


Driver.__abstractmethods__ = frozenset()


class _ImportHook:
    """Activates the driver when Triton's `__init__.py` has imported all that this needs. It finds no module.

    Triton would ask for a driver only in the first launch, after the program has made its tensors and begun to autotune.
    """

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "triton.testing":
            _activate()


if _TARGET:
    sys.meta_path.insert(0, _ImportHook)
