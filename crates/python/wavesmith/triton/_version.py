"""Importing this makes sure of Triton's version."""

import re
import warnings

TESTED = (3, 9)
_ADVICE = "`pip install 'wavesmith[triton]'` brings the version that is tested"

try:
    import triton
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"wavesmith cannot import Triton ({error}); {_ADVICE}", name=error.name) from None

_found = tuple(map(int, re.findall(r"\d+", triton.__version__)[:2]))
_tested = ".".join(map(str, TESTED))
if _found < TESTED:
    raise ImportError(f"wavesmith needs the interface for back ends of Triton {_tested}, but this is Triton {triton.__version__}; {_ADVICE}")
if _found > TESTED:
    warnings.warn(f"wavesmith is tested with Triton {_tested}, but this is Triton {triton.__version__}; {_ADVICE}", stacklevel=2)
