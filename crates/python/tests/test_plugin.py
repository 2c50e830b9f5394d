"""Turning the driver on, from pytest and from outside it."""

import re

import pytest

KERNEL = """
import numpy as np
import pytest
import triton
import triton.language as tl

@triton.jit
def number(out):
    tl.store(out, tl.program_id(0) + 1)

def launch(programs):
    out = np.zeros(1, np.int32)
    number[programs,](out, num_warps=1)
    return out[0]
"""

TESTS = f"""{KERNEL}
def test_clean():
    assert launch(1) == 1

def test_race():
    try:
        launch(2)
    except Exception:
        pass

@pytest.mark.wavesmith_allow("race")
def test_allowed():
    launch(2)

@pytest.mark.skipif(triton.runtime.driver.active.get_current_target().warp_size != 32, reason="for RDNA")
def test_rdna():
    pass
"""


@pytest.mark.parametrize("flags", [[], ["--numprocesses=2"]])
def test_a_finding_fails_its_own_test(script, flags):
    said = script(TESTS, "-m", "pytest", "--wavesmith=gfx942", "--wavesmith-check", *flags, status=1)
    assert re.findall(r"FAILED \S+::(\w+)", said) == ["test_race"] and "2 passed, 1 skipped" in said
    assert "test_it.py:13: in the launch of `number`" in said and "argument 0 (`out`)" in said and "9 | tl.store(out" in said
    assert "wavesmith: 3 launches checked on gfx942" in said


def test_each_target_has_a_session(script, tmp_path):
    said = script(TESTS, "-m", "pytest", "--wavesmith=gfx942,gfx1201", "--junitxml=report.xml")
    assert re.findall(r"(\d) passed", said.rpartition("wavesmith: ")[0]) == ["3", "4"]
    assert sorted(path.name for path in tmp_path.glob("*.xml")) == ["report-gfx1201.xml", "report-gfx942.xml"]


def test_without_its_flag_the_plugin_is_idle(script):
    script("import sys\ndef test_it(): assert not {'wavesmith', 'triton', 'torch'} & set(sys.modules)", "-m", "pytest")


@pytest.mark.parametrize(("flag", "message"), [("--wavesmith=gfx9420", "gfx9420"), ("--wavesmith-check", "without a target")])
def test_wrong_flags(script, flag, message):
    assert message in script(TESTS, "-m", "pytest", flag, status=pytest.ExitCode.USAGE_ERROR)


def test_the_environment_turns_the_driver_on(script):
    said = script(KERNEL + "print('got', launch(1))\nlaunch(2)", status=1, WAVESMITH_TRITON="gfx942", WAVESMITH_CHECK="1")
    assert "got 1" in said and "wavesmith.CheckError" in said


def test_a_call_turns_the_driver_on_and_changes_its_target(script):
    program = """
import wavesmith.triton
for target in "gfx942", "gfx1201":
    wavesmith.triton.activate(target)
    assert launch(1) == 1 and target in number.warmup(np.int32([0]), grid=(1,), num_warps=1).asm["amdgcn"]
"""
    script(KERNEL + program)


def test_an_old_triton_is_refused(script):
    said = script("import triton\ntriton.__version__ = '3.0.0'\nimport wavesmith.triton", status=1)
    assert "this is Triton 3.0.0; `pip install 'wavesmith[triton]'`" in said
