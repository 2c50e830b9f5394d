"""Results and errors. `reports.rs` makes them, and gives their fields in this order."""

import linecache
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Location:
    """A place in a source file. Lines and columns count from 1."""

    file: str
    line: int
    column: int


@dataclass(frozen=True)
class Diagnostic:
    """An error, or a remark beside one. `str` gives the report, with its line of source."""

    message: str
    location: Location | None
    is_error: bool
    _report: str = field(repr=False)

    def __str__(self) -> str:
        return self._report


@dataclass(frozen=True)
class Site:
    """An instruction, `offset` bytes into a kernel or function."""

    function: str
    offset: int
    instruction: str
    location: Location | None


@dataclass(frozen=True)
class Finding:
    """A defect. `str` gives the report, with its lines of source."""

    kind: str
    """Such as `missing-wait`, `hazard` or `race`."""
    rule: str
    message: str
    site: Site
    """The instruction that goes wrong."""
    other: Site | None
    """The other instruction that is involved."""
    fix: tuple[str, ...]
    """Instructions that would mend it if they stood just before `site`."""
    count: int
    """How many times it was seen."""
    severity: str
    """`error`, or `warning` for what working code does routinely."""
    _report: str = field(repr=False)

    def __str__(self) -> str:
        return self._report


@dataclass(frozen=True)
class Run:
    """What a launch did."""

    wave_instructions: int
    """Each instruction counts once for each wave that ran it."""
    waves: int
    seconds: float
    """The emulator's time, which says nothing of a GPU's."""
    findings: tuple[Finding, ...]
    """Empty unless the launch was checked."""
    translations: int
    """How many blocks of code were translated for the host. The module keeps them for its later launches."""


class Error(Exception):
    """The base of wavesmith's errors. `str` gives the whole report."""

    diagnostics: tuple[Diagnostic, ...] = ()
    run: Run | None = None
    """How far a launch got, and what it had found, if the kernel started."""


class InputError(Error):
    """The source or code object is wrong, or cannot be read."""


class RequestError(Error, ValueError):
    """The target, the kernel's name, its arguments or its grid are wrong."""


class FaultError(Error, RuntimeError):
    """The kernel did something that it must not, or that the emulator lacks."""


class LimitError(Error):
    """The launch ran out of time."""


class CheckError(Error):
    """A checked launch of Triton's has findings, and no `Run` to return them in."""


def refusal(message: str) -> RequestError:
    error = RequestError(f"error: {message}")
    error.diagnostics = (Diagnostic(message, None, True, str(error)),)
    return error


def source_line(location: Location | None) -> str:
    """The line of a Python file that a location names, ready to follow a report. It is empty for any other file."""
    if location is None or not (location.file.endswith(".py") or location.file in linecache.cache):
        return ""
    text = "".join(letter for letter in linecache.getline(location.file, location.line).strip() if letter.isprintable())
    return text and f"\n  {location.line} | {text}"
