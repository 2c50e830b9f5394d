"""Importing this makes sure of Triton's version."""

import re
import warnings

OLDEST, NEWEST = (3, 5), (3, 9)
_ADVICE = "`pip install 'wavesmith[triton]'` brings a version that is tested"

try:
    import triton
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"wavesmith cannot import Triton ({error}); {_ADVICE}", name=error.name) from None

_found = tuple(map(int, re.findall(r"\d+", triton.__version__)[:2]))
if _found < OLDEST:
    raise ImportError(f"wavesmith needs Triton {OLDEST[0]}.{OLDEST[1]} or later, but this is Triton {triton.__version__}; {_ADVICE}")
if _found > NEWEST:
    warnings.warn(f"wavesmith is tested up to Triton {NEWEST[0]}.{NEWEST[1]}, but this is Triton {triton.__version__}; {_ADVICE}", stacklevel=2)
