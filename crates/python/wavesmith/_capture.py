"""Launches that are kept as they started, so that the `wavesmith` command can profile, trace or debug them."""

import contextlib
import functools
import html
import json
import os
import shutil
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._arguments import Pointer
from ._reports import Error, refusal
from ._request import Request, Source, observers

StrPath = str | os.PathLike[str]

_NUMPY_TYPES = {f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)}
_SOURCE = "source"


@functools.cache
def _command() -> str:
    """The one that was installed with this module, which need not be on the path."""
    for file in metadata.files("wavesmith") or []:
        if file.name in ("wavesmith", "wavesmith.exe"):
            return str(file.locate())
    raise Error("error: this installation lacks the `wavesmith` command")


def _copy_source(source: Source, module: _native.Module, folder: Path) -> list[str]:
    """A code object has no line numbers, so a replay is better made from the source. This gives the flags for that.

    There are none unless the source alone still gives the same code.
    """
    try:
        text = source.read()
        if b"\0" in text or b".inc" in text.lower():
            return []
        folder.mkdir()
        (folder / source.name).write_bytes(text)
        if _native.Module.load(folder / source.name, {**source.settings, "optimise": True}).to_bytes() != module.to_bytes():
            return []
    except (OSError, Error):
        return []
    defines = [f"--defsym={name}={value}" for name, value in source.settings["defines"]]
    return [f"--mcpu={module.target()}", *defines, *(["--wave64"] if source.settings["wave64"] else [])]


class Capture:
    """A launch, with a copy of all the memory that it could reach. Each method runs it again from its start."""

    kernel: str
    """The kernel's name."""

    def __init__(self, module: _native.Module, request: Request) -> None:
        if any(isinstance(argument, _native.Signal) for argument in request.args):
            raise refusal("a launch with a signal cannot be captured, since nothing would set it in a replay")
        snapshot = _native.snapshot(module, request)
        self.kernel = module.describe(request.kernel)[0]
        self._flags = [f"--{name}={value}" for name, value in request.options._asdict().items() if name != "check" and value is not None]
        self._folder = Path(tempfile.mkdtemp(prefix="wavesmith-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

        given = [argument.buffer for argument in request.args if isinstance(argument, Pointer)] + [buffer for _, buffer in request.shared]
        dtypes = {(buffer.address, buffer.size): buffer.dtype for buffer in given}
        buffers = []
        for index, (name, address, contents) in enumerate(snapshot.pop("buffers")):
            buffers.append({"name": name, "address": address, "file": f"buffer{index}.npy"})
            dtype = dtypes.get((address, len(contents)))
            is_typed = dtype in _NUMPY_TYPES and len(contents) % np.dtype(dtype).itemsize == 0
            np.save(self._folder / f"buffer{index}.npy", np.frombuffer(contents, dtype if is_typed else "uint8"))
        launch = {"wavesmith_launch": 1, "code_object": "code.hsaco", "kernel": self.kernel, **snapshot}
        launch |= {"kernarg": snapshot["kernarg"].hex(), "buffers": buffers}
        (self._folder / "launch.json").write_text(json.dumps(launch, indent=2) + "\n", encoding="utf-8")
        (self._folder / "code.hsaco").write_bytes(module.to_bytes())
        # A replay reads no source from outside its folder.
        for file in filter(os.path.isfile, request.debug_files):
            shutil.copyfile(file, self._folder / Path(file).name)

        self._input: list[StrPath] = [self._folder]
        if request.source and (flags := _copy_source(request.source, module, self._folder / _SOURCE)):
            launch["code_object"] = f"{_SOURCE}/{request.source.name}"
            (self._folder / f"{_SOURCE}.json").write_text(json.dumps(launch), encoding="utf-8")
            self._input = [self._folder / f"{_SOURCE}.json", *flags]

    def save(self, folder: StrPath) -> None:
        """Makes a new folder, which `wavesmith run` and `wavesmith debug` take."""
        shutil.copytree(self._folder, folder, ignore=shutil.ignore_patterns(_SOURCE, f"{_SOURCE}.json"))

    def profile(self) -> "Profile":
        """Counts executions, active lanes, bank conflicts and coalescing."""
        return Profile(self)

    def trace(self, *waves: str, as_json: bool = False) -> str:
        """Each instruction and what it changed, for waves such as `"3,1/0"`, by default the first."""
        return self._report("--trace", "trace.jsonl" if as_json else "trace.txt", *(f"--trace-waves={wave}" for wave in waves))

    def debug(self, *commands: str) -> None:
        """Stops it before its first instruction in the debugger, which takes `commands` if there are any, or else the terminal."""
        if not commands:
            subprocess.run([_command(), "debug", *self._input], check=False)
            return
        flags = [f"--ex={command}" for command in commands]
        done = subprocess.run([_command(), "debug", *self._input, "--batch", *flags], capture_output=True, encoding="utf-8", check=False)
        print(done.stdout, end="")
        print(done.stderr, end="", file=sys.stderr)
        if done.returncode:
            raise Error(done.stderr.strip())

    def _report(self, flag: str, name: str, *flags: str) -> str:
        """A run that faults still writes its report."""
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            done = subprocess.run([_command(), "run", *self._input, flag, path, *flags, *self._flags], capture_output=True, encoding="utf-8", check=False)
            if not path.exists():
                raise Error(done.stderr.strip())
            return path.read_text(encoding="utf-8")

    def __repr__(self) -> str:
        return f"<wavesmith.Capture of {self.kernel}>"


class Profile:
    """What `wavesmith run --profile` gives for a launch. It shows itself in a notebook."""

    def __init__(self, launch: Capture) -> None:
        self._launch = launch

    @functools.cached_property
    def html(self) -> str:
        """A page that needs no other file."""
        return self._launch._report("--profile", "profile.html")

    @functools.cached_property
    def counts(self) -> dict[str, Any]:
        """The same figures, as the command's JSON has them."""
        return dict(json.loads(self._launch._report("--profile", "profile.json")))

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles apart from the notebook's.
        return f'<iframe srcdoc="{html.escape(self.html)}" style="width: 100%; height: 40em; border: 0"></iframe>'


@contextlib.contextmanager
def capture(kernel: str = "") -> Iterator[list[Capture]]:
    """Gives a list, which gets a `Capture` before each launch in the block whose kernel has `kernel` in its name."""
    captures: list[Capture] = []

    def observe(module: _native.Module, request: Request) -> None:
        if kernel in module.describe(request.kernel)[0]:
            captures.append(Capture(module, request))

    token = observers.set((*observers.get(), observe))
    try:
        yield captures
    finally:
        observers.reset(token)
