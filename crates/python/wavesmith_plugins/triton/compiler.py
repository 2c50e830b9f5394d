"""Triton wants a compiler from each back end. Ours is for no target, so Triton's own for AMD does the work."""

from triton.backends.compiler import BaseBackend


class Compiler(BaseBackend):
    @staticmethod
    def supports_target(target: object) -> bool:
        return False


# Triton never makes one, so it needs none of the methods that one version or another asks for.
Compiler.__abstractmethods__ = frozenset()
