"""The API calls that an editor and a job list wait for."""

import statistics
import subprocess
import time
from collections.abc import Callable
from json import loads
from pathlib import Path
from typing import Any

import report
import servers
from compare import DisagreementError
from race import REFERENCE, Query
from setting import Setting
from suites import shapes

LOGPUSH = f"{servers.ACCOUNT}/logpush"
SHAPES = ("replace", "cloudtrail", "json-access", "unnest")
TRIED = 100


def latency(runs: int, call: Callable[[int], Any], is_right: Callable[[Any], bool]) -> str:
    """Times a call that is given its number, after one more that starts the engine."""
    times = []
    for number in range(runs + 1):
        start = time.perf_counter()
        result = call(number)
        times.append(1000 * (time.perf_counter() - start))
        if not is_right(result):
            raise DisagreementError(f"a call gave an unexpected result: {str(result)[:200]}")
    timed = sorted(times[1:])
    return f"{statistics.median(timed):.1f} / {timed[len(timed) * 95 // 100]:.1f}"


def query_row(setting: Setting, server: servers.Server, name: str, query: Query, source: Path) -> list[str]:
    """Times the editor's three calls, and checks their rows against deliver transform's."""
    runs, sql, text = 40 * setting.repeats, query.sql.read_text(), source.read_text()
    output = setting.scratch / "expected.ndjson"
    subprocess.run(query.command(setting, source, output), check=True, capture_output=True)
    expected = output.read_text()

    def post(action: str, number: int, **body: object) -> Any:
        # As when typing, no call has the SQL of an earlier one.
        body["sql"] = f"-- {action} {number}\n{sql}"
        return server.call("POST", f"{LOGPUSH}/transformers/{action}", body)

    def try_all(number: int) -> Any:
        return post("try", number, records=text, timestamp_format="rfc3339")

    def printed(result: Any) -> str:
        return "".join(line for record in result["records"] for line in record.get("output") or [])

    # preview prints times as nanoseconds.
    tried = post("try", -1, records=text, timestamp_format="unixnano")
    passing = next(record for record in tried["records"] if record["fate"] == "passed")
    record, rows = loads(passing["input"]), [loads(line) for line in passing["output"]]
    return [
        name,
        latency(runs, lambda n: post("validate", n), lambda result: result["dataset"] == tried["dataset"]),
        latency(runs, lambda n: post("preview", n, input=record), lambda result: result == rows),
        latency(runs, try_all, lambda result: printed(result) == expected),
    ]


def run(setting: Setting) -> None:
    report.progress("preview")
    with servers.deliver(setting, None, "--dataset", str(shapes.CLOUDTRAIL.dataset)) as server:
        rows = [query_row(setting, server, "reference", REFERENCE, setting.input("wide", TRIED))]
        for name in SHAPES:
            case = shapes.CASES[name]
            rows.append(query_row(setting, server, name, case.query, case.input(setting, TRIED)))
        transformer = server.add_transformer()
        for zone in range(setting.jobs):
            server.add_job(f"zones/z{zone}", transformer, "http://127.0.0.1:1/unused", setting.interval)
        overview = latency(
            4 * setting.repeats,
            lambda _: server.call("GET", f"{LOGPUSH}/overview"),
            lambda jobs: len(jobs) == setting.jobs,
        )
    report.table(
        "Preview",
        "Median / 95th percentile ms, as a client sees them: a new connection, and JSON both ways. The "
        "reference query runs on wide records, and the others are cases of the shapes suite. Rows agree with "
        f"deliver transform's. The overview of {setting.jobs:,} idle jobs takes {overview} ms.",
        ["Query", "validate", "preview, 1 record", f"try, {TRIED} records"],
        rows,
    )
