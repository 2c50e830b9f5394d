import platform
import signal
import subprocess
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import wavesmith


@pytest.fixture(scope="module")
def handshake():
    """Sets a signal to 1, waits until it is 2, and sets it to 3."""
    source = """module &m:1:0:$full:$large:$default;
    kernel &k(kernarg_sig64 %signal) {
        ld_kernarg_sig64 $d0, [%signal];
        signalnoret_st_screl_b64_sig64 $d0, 1;
    @again:
        signal_ld_scacq_b64_sig64 $d1, $d0;
        cmp_ne_b1_s64 $c0, $d1, 2;
        cbr_b1 $c0, @again;
        signalnoret_st_screl_b64_sig64 $d0, 3;
        ret;
    };"""
    return wavesmith.finalize(source, "gfx900").kernel()


def once_running(flag, action):
    deadline = time.monotonic() + 30
    while flag.value != 1 and time.monotonic() < deadline:
        time.sleep(0.001)
    action()


@pytest.mark.parametrize("check", [False, True])
def test_python_runs_beside_a_kernel_and_shares_a_signal(handshake, check):
    flag = wavesmith.Signal()
    with ThreadPoolExecutor() as pool:
        pool.submit(once_running, flag, lambda: setattr(flag, "value", 2))
        run = handshake.launch(flag, grid=1, block=1, check=check, timeout=30)
    assert (flag.value, run.findings) == (3, ())


@pytest.mark.parametrize("check", [False, True])
def test_ctrl_c_stops_a_launch(handshake, check):
    flag, previous = wavesmith.Signal(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt):
            pool.submit(once_running, flag, lambda: signal.raise_signal(signal.SIGINT))
            handshake.launch(flag, grid=1, block=1, check=check)
    finally:
        signal.signal(signal.SIGINT, previous)


def test_a_timeout_tells_how_far_the_run_got(handshake):
    with pytest.raises(wavesmith.LimitError) as raised:
        handshake.launch(wavesmith.Signal(), grid=1, block=1, timeout=0.05)
    assert raised.value.run.seconds >= 0.05


def test_fast_arithmetic_is_chosen_by_the_launch_or_else_the_environment(monkeypatch):
    source = "v_mov_b32 v1, 0x3c004000\nv_dot2_f32_f16 v1, 0xbc004000, v1, 0\nglobal_store_b32 v0, v1, s[0:1]\ns_endpgm"
    kernel = wavesmith.assemble(source, "gfx1100").kernel()

    def dot(**options):
        result = np.float32([0])
        kernel.launch(result, grid=1, block=1, **options)
        return result[0]

    monkeypatch.delenv("WAVESMITH_ARITHMETIC", raising=False)
    assert (dot(), dot(arithmetic="fast")) == (3 - 2**-22, 3)
    monkeypatch.setenv("WAVESMITH_ARITHMETIC", "fast")
    assert (dot(), dot(arithmetic="exact")) == (3, 3 - 2**-22)
    with pytest.raises(wavesmith.RequestError, match="`exact` or `fast`"):
        dot(arithmetic="quick")


def test_statistics_and_findings(copy_word):
    words = np.uint32([1]), np.uint32([0])
    run = copy_word(*words, grid=(np.int64(3), 2), jobs=1)
    assert (run.waves, run.wave_instructions, run.findings) == (6, 6 * 4, ())
    store_number = wavesmith.assemble("v_mov_b32 v1, s2\nglobal_store_dword v0, v1, s[0:1]\ns_endpgm", "gfx900").kernel()
    [race] = store_number.launch(words[1], grid=2, block=1, check=True).findings
    assert (race.kind, race.site.location.line, race.other.instruction) == ("race", 2, "global_store_dword v0, v1, s[0:1]")
    assert race.message in str(race)


def test_a_seed_chooses_the_order_of_waves():
    kernel = wavesmith.assemble("v_mov_b32 v1, s2\nglobal_store_dword v0, v1, s[0:1]\ns_endpgm", "gfx900").kernel()

    def last_writer(seed):
        out = np.uint32([99])
        kernel.launch(out, grid=8, block=1, shuffle=seed)
        return out[0]

    writers = list(map(last_writer, range(12)))
    assert len(set(writers)) > 1 and writers == list(map(last_writer, range(12)))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other hosts only interpret")
def test_translations_outlive_a_launch_and_its_arrays(root):
    kernel = wavesmith.load(root / "examples/saxpy.s").kernel()
    translations = []
    for groups in 4000, 4000, 3000, 5000:
        x, y = np.arange(256 * groups, dtype=np.float32), np.ones(256 * groups, np.float32)
        translations.append(kernel.launch(2, x, y, len(x), grid=groups, block=256, jobs=1).translations)
        assert (y == 2 * x + 1).all()
    assert translations[0] > 0 and translations[1] == 0
    with pytest.raises(wavesmith.FaultError, match="out of bounds"):
        kernel.launch(2, x, y[:-1], len(x), grid=groups, block=256)


def test_a_fault_keeps_its_findings(copy_word):
    with pytest.raises(wavesmith.FaultError) as raised:
        copy_word(np.uint32([1]), bytearray(2), check=True)
    assert [finding.kind for finding in raised.value.run.findings] == ["out-of-bounds"]


@pytest.mark.parametrize("options", [{"grid": -1}, {"grid": 1.5}, {"grid": (1, 1, 1, 1)}, {"block": 64}, {"lds": 2**20}, {"jobs": 0}])
def test_wrong_sizes(saxpy, options):
    x = np.zeros(1, np.float32)
    with pytest.raises(wavesmith.RequestError) as raised:
        saxpy.launch(1, x, x, 1, **{"grid": 1, "block": 256, **options})
    assert raised.value.diagnostics[0].message in str(raised.value)


def test_wrong_arguments(saxpy):
    x = np.zeros(1, np.float32)
    for args, message in [((1, x, x), "3 arguments"), ((1, 0, x, 1), "`x`.*pointer"), ((x, x, x, 1), "`a`. cannot be a buffer")]:
        with pytest.raises(wavesmith.RequestError, match=message):
            saxpy.launch(*args, grid=1, block=256)


def test_a_capture_is_profiled_traced_debugged_and_saved(saxpy, tmp_path, capsys):
    x, y = np.float32([1, 2, 3]), np.ones(3, np.float32)
    with wavesmith.capture("saxpy") as launches, wavesmith.capture("another") as others:
        run = saxpy.launch(2, x, y, 3, grid=1, block=256)
    saxpy.launch(2, x, y, 3, grid=1, block=256)
    [launch] = launches
    assert (launch.kernel, others) == ("saxpy", [])

    assert launch.profile().counts["wave_instructions"] == run.wave_instructions
    assert launch.profile()._repr_html_().startswith('<iframe srcdoc="&lt;!DOCTYPE html')
    assert "saxpy.s:21: global_load_dword" in launch.trace()
    launch.debug("x/3f32 y", "continue")
    assert capsys.readouterr().out.count("1.0") == 3

    launch.save(tmp_path / "launch")
    command = [Path(sysconfig.get_path("scripts")) / "wavesmith", "run", tmp_path / "launch", "--print", "y"]
    assert subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout == "y = [3.0, 5.0, 7.0]\n"
    with pytest.raises(FileExistsError):
        launch.save(tmp_path / "launch")
