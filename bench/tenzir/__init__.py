"""Tenzir as a contender in the service suite. It reports to nobody, since it is given no --platform."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import servers
from setting import CACHE, Setting

VERSION = "6.20.0"


def install() -> Path:
    """Installs the program on first use: at over 500 MB, it is not among the requirements."""
    folder = CACHE / f"tenzir-{VERSION}"
    program = folder / "tenzir/bundled/bin/tenzir"
    if not program.exists():
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(folder)]
        subprocess.run([*pip, f"tenzir=={VERSION}"], stdout=sys.stderr, check=True)
    return program


@contextmanager
def server(setting: Setting, sink_url: str) -> Iterator[servers.Server]:
    address = servers.free_address()
    folders = [f"--{kind}-directory={setting.scratch}/tenzir" for kind in ("state", "cache")]
    command = [str(install()), "--bare-mode", *folders, "-f", str(Path(__file__).with_name("reference.tql"))]
    with servers.running(command, {"ADDRESS": address, "SINK_URL": sink_url}, f"http://{address}/") as pid:
        yield servers.Server(pid, f"http://{address}", "")
