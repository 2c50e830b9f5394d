"""A back end for Triton, which `WAVESMITH_TRITON=gfx942` turns on. Triton looks for `compiler` and `driver` here."""
