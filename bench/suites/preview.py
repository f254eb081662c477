"""The API calls that an editor and a job list wait for."""

import statistics
import time
from collections.abc import Callable
from json import loads
from typing import Any

import report
import servers
from compare import DisagreementError
from setting import REFERENCE_SQL, Setting

LOGPUSH = f"{servers.ACCOUNT}/logpush"


def row(name: str, runs: int, call: Callable[[int], Any], is_right: Callable[[Any], bool]) -> list[str]:
    """Times a call that is given its number, after one more that starts the engine."""
    times = []
    for number in range(runs + 1):
        start = time.perf_counter()
        result = call(number)
        times.append(1000 * (time.perf_counter() - start))
        if not is_right(result):
            raise DisagreementError(f"{name} gave an unexpected result")
    timed = sorted(times[1:])
    return [name, *(f"{ms:.1f}" for ms in (statistics.median(timed), timed[len(timed) * 95 // 100]))]


def run(setting: Setting) -> None:
    report.progress("preview")
    runs, reference = 40 * setting.repeats, REFERENCE_SQL.read_text()
    text = setting.input("wide", 100).read_text()
    with servers.deliver(setting) as server:

        def post(action: str, number: int, **body: object) -> Any:
            # As when typing, no call has the SQL of an earlier one.
            sql = f"-- {action} {number}\n{reference}"
            return server.call("POST", f"{LOGPUSH}/transformers/{action}", {"sql": sql, **body})

        passing = next(r for r in post("try", -1, records=text)["records"] if r["fate"] == "passed")
        record, output = loads(passing["input"]), [loads(line) for line in passing["output"]]
        rows = [
            row("validate", runs, lambda n: post("validate", n), lambda r: r["dataset"] == "http_requests"),
            row("preview, 1 record", runs, lambda n: post("preview", n, input=record), lambda r: r == output),
            row("try, 100", runs, lambda n: post("try", n, records=text), lambda r: len(r["records"]) == 100),
        ]
        transformer = server.add_transformer()
        for zone in range(setting.jobs):
            server.add_job(f"zones/z{zone}", transformer, "http://127.0.0.1:1/unused", setting.interval)
        rows.append(
            row(
                f"overview, {setting.jobs:,} idle jobs",
                4 * setting.repeats,
                lambda _: server.call("GET", f"{LOGPUSH}/overview"),
                lambda jobs: len(jobs) == setting.jobs,
            )
        )
    report.table(
        "Preview",
        "The reference query on wide records, as a client sees it: a new connection, and JSON both ways.",
        ["Call", "Median ms", "95th percentile ms"],
        rows,
    )
