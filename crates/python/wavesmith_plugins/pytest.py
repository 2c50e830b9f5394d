"""`pytest --wavesmith=gfx942` runs tests of Triton kernels with no GPU. Without that flag this does nothing."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from wavesmith import Finding, Run, Site


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("wavesmith", "Triton on AMD GPUs, emulated").addoption
    add("--wavesmith", action="append", metavar="GPU[,GPU]", help="run Triton's kernels for a target such as gfx942; each of several gets its own session")
    add("--wavesmith-check", action="store_true", help="look for races, accesses out of bounds, missing waits and the like; a finding fails its test")
    add("--wavesmith-allow", action="append", default=[], metavar="RULE[,RULE]", help="let findings of these rules or kinds pass")
    add("--wavesmith-autotune", metavar="first|all|N", help="take the first configuration that fits (the default), run all of them, or start at the Nth")
    add("--wavesmith-timeout", type=float, metavar="SECONDS", help="fail a launch that takes longer")
    add("--wavesmith-shuffle", type=int, metavar="SEED", help="run waves in a random order, so that a race or a missing wait can give wrong results")
    add("--wavesmith-jobs", type=int, metavar="N", help="threads for a launch; by default the cores, shared among xdist's workers")
    add("--wavesmith-session", help=argparse.SUPPRESS)


def _listed(flags: list[str] | None) -> list[str]:
    return list(dict.fromkeys(word.strip() for flag in flags or [] for word in flag.split(",")))


def _targets(options: argparse.Namespace) -> list[str]:
    return [options.wavesmith_session] if options.wavesmith_session else _listed(options.wavesmith)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A `conftest.py` may ask which GPU there is."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "wavesmith_allow(*rules): findings of these rules or kinds do not fail the test")
    _start(config, config.option)


def _start(config: pytest.Config, options: argparse.Namespace) -> None:
    targets = _targets(options)
    if not targets and (options.wavesmith_check or options.wavesmith_autotune):
        raise pytest.UsageError("nothing is run or checked by wavesmith without a target, as in `--wavesmith=gfx942`")
    if targets and not config.pluginmanager.has_plugin(Session.NAME):
        config.pluginmanager.register(Session(targets, options), Session.NAME)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """Modules remember their GPU when they are imported, and choose tests by it, so each target needs a process of its own."""
    targets = _targets(config.option)
    if len(targets) < 2 or config.option.help or config.option.version:
        return None
    statuses = {}
    for target in targets:
        flags = [f"--wavesmith-session={target}"]
        if report := getattr(config.option, "xmlpath", None):
            flags.append(f"--junitxml={Path(report).with_stem(f'{Path(report).stem}-{target}')}")
        # Unlike `-m pytest`, this puts on the path only what the parent has there.
        program = f"import sys; sys.path[:] = {sys.path!r}; import pytest; sys.exit(pytest.main())"
        words = list(map(str, config.invocation_params.args))
        end = words.index("--") if "--" in words else len(words)
        command = [sys.executable, "-c", program, *words[:end], *flags, *words[end:]]
        statuses[target] = subprocess.run(command, cwd=config.invocation_params.dir, check=False).returncode
        if statuses[target] and config.option.maxfail == 1:
            break
    print("wavesmith: " + ", ".join(f"{target} {'failed' if status else 'passed'}" for target, status in statuses.items()))
    return next((status if status > 0 else pytest.ExitCode.INTERNAL_ERROR for status in statuses.values() if status), pytest.ExitCode.OK)


class Session:
    """The hooks of a session that has a target."""

    NAME = "wavesmith-session"

    def __init__(self, targets: list[str], options: argparse.Namespace) -> None:
        import wavesmith
        from wavesmith._gpu import gpu

        workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "0"))
        shuffle = options.wavesmith_shuffle
        # A seed gives the same run only on one thread, which is its default.
        share = max(1, len(os.sched_getaffinity(0)) // workers) if workers and shuffle is None else None
        autotune = options.wavesmith_autotune or "first"
        try:
            from wavesmith.triton import activate

            for target in targets:
                gpu(target)
            jobs = share if options.wavesmith_jobs is None else options.wavesmith_jobs
            activate(targets[0], check=options.wavesmith_check, jobs=jobs, timeout=options.wavesmith_timeout, shuffle=shuffle, autotune=autotune)
        except (ImportError, wavesmith.Error) as error:
            raise pytest.UsageError(f"--wavesmith: {str(error).removeprefix('error: ')}") from None
        import triton

        self._driver = triton.runtime.driver.active
        self._driver.on_errors = self._note
        self._driver.allowed = self._allowed = set(_listed(options.wavesmith_allow))
        self._pending: dict[str, dict[tuple[str, Site], Finding]] = {}
        self._launches_elsewhere = 0
        # A process that a test starts gets the same GPU.
        os.environ.update(WAVESMITH_TRITON=targets[0], WAVESMITH_CHECK=str(int(options.wavesmith_check)), WAVESMITH_AUTOTUNE=autotune)

    def _note(self, run: Run, launch: str) -> None:
        """A kernel that is launched often is reported once."""
        for finding in run.findings:
            self._pending.setdefault(launch, {}).setdefault((finding.rule, finding.site), finding)

    def _judge(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        """Findings are not raised, so no `except` in the test can hide them."""
        from wavesmith.triton import _driver

        pending, self._pending = self._pending, {}
        text = "\n\n".join(_driver.report(findings.values(), launch) for launch, findings in pending.items())
        if text and report.failed:
            report.sections.append(("wavesmith's findings", text))
        elif text and not (report.skipped and hasattr(report, "wasxfail")):
            report.outcome, report.longrepr = "failed", text
            vars(report).pop("wasxfail", None)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._driver.allowed = self._allowed.union(*(marker.args for marker in item.iter_markers("wavesmith_allow")))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        outcome = yield
        self._judge(outcome.get_result())

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        outcome = yield
        self._judge(outcome.get_result())

    def pytest_report_header(self) -> str:
        return f"wavesmith: {self._driver.gpu.processor}, as an AMD {self._driver.gpu.product}"

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["wavesmith_launches"] = self._driver.launches

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._launches_elsewhere += getattr(node, "workeroutput", {}).get("wavesmith_launches", 0)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        launches = self._driver.launches + self._launches_elsewhere
        counted = f"{launches or 'no'} launch{'' if launches == 1 else 'es'}"
        terminalreporter.write_line(f"wavesmith: {counted} {'checked' if self._driver.options.check else 'run'} on {self._driver.gpu.processor}")
