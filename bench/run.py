"""Compares deliver with its peers and prints Markdown. Exits with 1 if their outputs disagree."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import report
from compare import DisagreementError
from setting import CACHE, ROOT, Setting
from suites import (
    batch,
    capnp,
    concurrency,
    files,
    formats,
    joboptions,
    jobs,
    kafka,
    memory,
    preview,
    redaction,
    service,
    shapes,
    sidecar,
    startup,
)

SUITES: dict[str, Callable[[Setting], None]] = {
    "files": files.run,
    "shapes": shapes.run,
    "batch": batch.run,
    "memory": memory.run,
    "startup": startup.run,
    "service": service.run,
    "jobs": jobs.run,
    "preview": preview.run,
    "redaction": redaction.run,
    "options": joboptions.run,
    "formats": formats.run,
    "capnp": capnp.run,
    "concurrency": concurrency.run,
    "sidecar": sidecar.run,
    "kafka": kafka.run,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="suite", default=list(SUITES), help="the suites to run")
    add("--records", type=positive, default=1_000_000, help="narrow records; wide files have a quarter")
    add("--repeats", type=positive, default=5, help="timed runs of each contender")
    add(
        "--case",
        dest="cases",
        action="append",
        choices=shapes.CASES,
        help="shapes: only this; may be repeated",
    )
    add("--jobs", type=positive, default=1000, help="jobs: how many")
    add("--seconds", type=positive, default=30, help="jobs: how long traffic lasts; concurrency: each limit")
    add("--interval", type=positive, default=5, help="jobs: max_upload_interval_seconds")
    add("--deliver", type=Path, default=ROOT / "bin/deliver", help="the program to measure")
    options = vars(parser.parse_args())
    names = options.pop("suites")
    if unknown := [name for name in names if name not in SUITES]:
        parser.error(f"no suite {unknown[0]}; the suites are {', '.join(SUITES)}")
    if not options["deliver"].exists():
        parser.error(f"{options['deliver']} is missing; run make build")
    options["deliver"] = options["deliver"].resolve()

    report.machine()
    CACHE.mkdir(parents=True, exist_ok=True)
    status = 0
    for name in names:
        start = time.monotonic()
        # Not the system's temporary folder, which may be in memory, where fsync is free.
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            try:
                SUITES[name](Setting(scratch=Path(scratch), **options))
            except DisagreementError as error:
                print(f"{name}: outputs disagree: {error}", file=sys.stderr)
                status = 1
        report.progress(f"{name} took {time.monotonic() - start:.0f} s")
    return status


if __name__ == "__main__":
    sys.exit(main())
