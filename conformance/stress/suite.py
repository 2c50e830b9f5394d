#!/usr/bin/env python3
"""Gives wavesmith bad, awkward and growing input under resource caps. See README.md."""

from __future__ import annotations

import argparse
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

sys.dont_write_bytecode = True

from bad_text import bad_assembly, bad_commands, bad_hsail
from damaged import damaged_binaries
from growth import growth, sizes
from harness import Bench, Cases, Failure
from launches import bad_launches
from variants import variants


def arrays() -> Cases:
    """numpy comes in only after `growth`, since the suite's own memory is the floor of what that measures."""
    from arrays import cases

    return cases()


GROUPS: dict[str, Callable[[], Cases]] = {
    "assembly": bad_assembly,
    "hsail": bad_hsail,
    "command": bad_commands,
    "damaged": damaged_binaries,
    "launch": bad_launches,
    "variant": variants,
    "growth": growth,
    "size": sizes,
    "array": arrays,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="PREFIX", help="such as `launch` or `variant/as-`; default all")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="copy the files of each failing case here")
    options = parser.parse_args()
    wanted = os.environ.get("WAVESMITH", "target/release/wavesmith")
    tool = shutil.which(wanted)
    if tool is None:
        sys.exit(f"cannot run {wanted}")

    passed: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for group, cases in GROUPS.items():
        for label, case in cases():
            name = f"{group}/{label}"
            if options.only and not name.startswith(tuple(options.only)):
                continue
            total[group] += 1
            with tempfile.TemporaryDirectory() as folder:
                try:
                    case(Bench(os.path.abspath(tool), Path(folder)))
                except Failure as failure:
                    print(f"FAIL {name}: {failure}", flush=True)
                    if options.keep:
                        shutil.copytree(folder, options.keep / name, dirs_exist_ok=True)
                else:
                    print(f"ok   {name}", flush=True)
                    passed[group] += 1
    groups = ", ".join(f"{group} {passed[group]}/{count}" for group, count in total.items())
    print(f"stress: {passed.total()}/{total.total()} cases hold ({groups or 'none selected'})")
    return 0 if 0 < passed.total() == total.total() else 1


if __name__ == "__main__":
    sys.exit(main())
