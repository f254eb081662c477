"""The CPU time of a job's own options, each against a transformer that does the same work."""

import gzip
import json
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import report
import servers
from compare import DisagreementError
from setting import FIELDS, Setting, build_go
from suites.formats import cpu_to_deliver

NAMES = FIELDS["narrow"]
SELECT = f"SELECT {', '.join(NAMES)} FROM http_requests"
WHERE = " WHERE EdgeResponseStatus < 400 AND NOT starts_with(ClientRequestPath, '/healthz')"
FILTER = {
    "where": {
        "and": [
            {"key": "EdgeResponseStatus", "operator": "lt", "value": 400},
            {"key": "ClientRequestPath", "operator": "!startsWith", "value": "/healthz"},
        ]
    }
}


@dataclass(frozen=True)
class Pair:
    options: dict[str, object]
    sql: str
    same_bytes: bool = False


PAIRS = {
    "No transformer, no options": Pair({}, "SELECT * FROM http_requests"),
    "field_names": Pair({"output_options": {"field_names": NAMES}}, SELECT, same_bytes=True),
    "filter": Pair({"filter": json.dumps(FILTER)}, "SELECT * FROM http_requests" + WHERE),
    "filter and field_names": Pair(
        {"filter": json.dumps(FILTER), "output_options": {"field_names": NAMES}},
        SELECT + WHERE,
        same_bytes=True,
    ),
    "CSV": Pair({"output_options": {"field_names": NAMES, "output_type": "csv"}}, SELECT),
}


def rows(folder: Path) -> Iterator[bytes]:
    for path in folder.rglob("*.log.gz"):
        yield from gzip.decompress(path.read_bytes()).splitlines()


def check(name: str, ours: Path, theirs: Path) -> None:
    digest = hash if PAIRS[name].same_bytes else bool
    if sum(map(digest, rows(ours))) != sum(map(digest, rows(theirs))):
        raise DisagreementError(f"{name}: the job's rows and the transformer's differ")


def race(setting: Setting, shape: str) -> dict[tuple[str, str], float]:
    count, out = setting.count(shape), setting.scratch / shape
    times: dict[tuple[str, str], list[float]] = {}
    with (
        servers.load(build_go("load"), setting.input(shape, count)) as load,
        servers.deliver(setting) as server,
    ):
        jobs = []
        for repeat in range(setting.repeats):
            for number, (name, pair) in enumerate(PAIRS.items()):
                body: dict[str, object] = {"name": name, "code": pair.sql}
                transformer = server.call("POST", f"{servers.ACCOUNT}/logpush/transformers", body)["id"]
                sides = {"options": pair.options, "sql": {"transformer_id": transformer}}
                for side, keys in sides.items():
                    folder = out / f"{number}-{side}-{repeat}"
                    jobs.append(
                        (name, side, server.add_paused_job(destination_conf=f"file://{folder}", **keys))
                    )
        load.order("push", server)
        for name, side, job in jobs:
            report.progress(f"options: {shape}, {name}, {side}")
            times.setdefault((name, side), []).append(cpu_to_deliver(server, job, count))
    for number, name in enumerate(PAIRS):
        check(name, out / f"{number}-options-0", out / f"{number}-sql-0")
    return {key: statistics.median(runs) for key, runs in times.items()}


def run(setting: Setting) -> None:
    table = []
    for shape in FIELDS:
        cpu = race(setting, shape)
        for name in PAIRS:
            ours, theirs = cpu[name, "options"], cpu[name, "sql"]
            table.append([shape, name, f"{ours:.2f}", f"{theirs:.2f}", report.ratio(ours, theirs)])
    report.table(
        "Job options",
        f"One job at a time reads {setting.count('narrow'):,} narrow or {setting.count('wide'):,} wide "
        f"records from the log and writes gzip files; medians of {setting.repeats} interleaved runs. CPU "
        "time is that of the server and its engine, without the intake. Each transformer keeps the same "
        "records and fields, as NDJSON. The NDJSON pairs with field_names give equal rows, and the others "
        "equally many.",
        ["Records", "Job", "CPU s", "A transformer's", "Ratio"],
        table,
    )
