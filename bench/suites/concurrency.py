"""One backlogged job against a slow destination that throttles above a hidden, changing concurrency."""

import math
import time

import report
import servers
import sinks
from setting import FIELDS, Setting, build_go

LATENCY = 0.2
LIMITS = (6, 16, 3, 10)
RECORDS_A_REQUEST = 1000
RECORDS_A_PUSH = 250_000


def run(setting: Setting) -> None:
    source = setting.input("narrow", RECORDS_A_PUSH)
    most_records = sum(LIMITS) / LATENCY * setting.seconds * RECORDS_A_REQUEST
    rows = []
    with (
        sinks.sink(LATENCY) as sink,
        servers.load(build_go("load"), source) as load,
        servers.deliver(setting) as server,
    ):
        job = server.add_paused_job(
            destination_conf=f"http://{sink.host}",
            max_upload_records=RECORDS_A_REQUEST,
            output_options={"field_names": FIELDS["narrow"]},
        )
        report.progress("concurrency: building the backlog")
        for _ in range(math.ceil(most_records / RECORDS_A_PUSH) + 1):
            load.order("push", server)
        sink.limit = LIMITS[0]
        server.call("PUT", job, {"enabled": True})
        for limit in LIMITS:
            report.progress(f"concurrency: {setting.seconds} s at a limit of {limit}")
            sink.limit, accepted, throttled = limit, sink.accepted, sink.throttled
            time.sleep(setting.seconds)
            rate, best = (sink.accepted - accepted) / setting.seconds, limit / LATENCY
            rows.append(
                [
                    str(limit),
                    f"{best:.1f}",
                    f"{rate:.1f}",
                    f"{rate / best:.0%}",
                    str(sink.throttled - throttled),
                ]
            )
    report.table(
        "Adaptive concurrency",
        f"One backlogged job sends {RECORDS_A_REQUEST:,} records a request to a destination that takes "
        f"{LATENCY * 1000:.0f} ms and answers 429 beyond a limit, which changes every {setting.seconds} s. "
        "No fixed concurrency can do better than the limit divided by the latency. Each row includes the "
        "time taken to find its limit, and the requests in flight when it changed.",
        ["Hidden limit", "Best possible, requests/s", "Accepted/s", "Of the best", "429s"],
        rows,
    )
