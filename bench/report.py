"""Markdown on standard output, progress on standard error."""

import os
import platform
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from measure import MIB


def machine() -> None:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    peers = ", ".join(f"{name} {version(name)}" for name in ("duckdb", "polars", "datafusion"))
    print(f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}; {peers}.\n")


def table(title: str, method: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"## {title}\n\n{method}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def progress(message: str) -> None:
    print(f"... {message}", file=sys.stderr, flush=True)


def mebibytes(size: int) -> str:
    return f"{size / MIB:,.0f}"


def ratio(value: float, base: float) -> str:
    return f"{value / base:.2f}x"
