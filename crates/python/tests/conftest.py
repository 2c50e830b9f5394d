"""These test the installed package: `pip install '.[triton]' pytest pytest-xdist ml_dtypes`, and then `pytest`.

Those in `gpu` need PyTorch and a target too: `pytest --wavesmith=gfx942 crates/python/tests/gpu`.
"""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import wavesmith

# Triton warns unless it is told.
os.environ["TRITON_DEFAULT_FP_FUSION"] = "1"
# Triton's cache does not go by a kernel's file, so a shared one would give findings the paths of another checkout.
os.environ["TRITON_CACHE_DIR"] = str(Path(__file__).parents[3] / "target/triton")

collect_ignore = ["gpu"]


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[3]


@pytest.fixture(scope="session")
def saxpy(root):
    return wavesmith.load(root / "examples/saxpy.s").kernel()


@pytest.fixture(scope="session")
def copy_word():
    source = """
        global_load_dword v1, v0, s[0:1]
        s_waitcnt vmcnt(0)
        global_store_dword v0, v1, s[2:3]
        s_endpgm
    """
    kernel = wavesmith.assemble(source, "gfx900").kernel()
    return lambda *args, grid=1, **options: kernel.launch(*args, grid=grid, block=1, **options)


@pytest.fixture
def script(tmp_path):
    """Runs Python in a process of its own, since a driver lasts as long as that does."""

    def run(text, *arguments, status=0, **environment):
        (tmp_path / "test_it.py").write_text(textwrap.dedent(text), encoding="utf-8")
        command = [sys.executable, *arguments, "test_it.py"]
        environment["TRITON_CACHE_DIR"] = str(tmp_path / "cache")
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == status, done.stdout
        return done.stdout

    return run
