"""The entry points through which pytest and Triton find wavesmith.

Those load in every process that uses either, so they lie outside `wavesmith` and import it only when they are turned on.
"""
