"""One batch from Arrow to Arrow: deliver's engine over its socket, against DataFusion in process."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import datafusion
import pyarrow  # type: ignore[import-untyped]
import pyarrow.json  # type: ignore[import-untyped]

import compare
import gobench
import report
from peers import TEXT_COLUMNS
from setting import REFERENCE_SQL, Setting

ROWS = 5000


def planning_per_batch(source: Path, time_type: Any, text_type: Any) -> Callable[[], list[Any]]:
    """Returns a function that plans and runs the query. The session and its table are made only once."""

    def schema(text: Any) -> Any:
        others = [("EdgeResponseStatus", pyarrow.int64()), ("EdgeStartTimestamp", time_type)]
        return pyarrow.schema([(name, text) for name in TEXT_COLUMNS] + others)

    options = pyarrow.json.ParseOptions(schema(pyarrow.string()), unexpected_field_behavior="ignore")
    table = pyarrow.json.read_json(source, parse_options=options).combine_chunks().cast(schema(text_type))
    config = datafusion.SessionConfig().with_target_partitions(1)
    context = datafusion.SessionContext(
        config.set("datafusion.sql_parser.enable_ident_normalization", "false")
    )
    context.register_record_batches("http_requests", [table.to_batches()])
    sql = REFERENCE_SQL.read_text()
    return lambda: context.sql(sql).collect()


def seconds_per_call(call: Callable[[], object]) -> float:
    """Takes the mean over a second, as Go's benchmarks do."""
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < 1:
        call()
        calls += 1
    return elapsed / calls


def check(setting: Setting, expected: Path, batches: list[Any], name: str) -> None:
    actual = setting.scratch / "datafusion.ndjson"
    with actual.open("w") as file:
        for batch in batches:
            for row in batch.to_pylist():
                # extract() gives a float, which deliver prints without ".0".
                whole = row["unix_ts"].is_integer()
                print(json.dumps(row | {"unix_ts": int(row["unix_ts"])} if whole else row), file=file)
    compare.same_in_order(expected, actual, name)


def run(setting: Setting) -> None:
    report.progress("batch")
    source, expected = setting.input("narrow", ROWS), setting.scratch / "deliver.ndjson"
    subprocess.run(setting.transform(source, expected), check=True, capture_output=True)
    timestamp, text = pyarrow.timestamp("ns"), pyarrow.string()
    variants = {
        "DataFusion (typed time)": planning_per_batch(source, timestamp, text),
        "DataFusion (typed time, string views)": planning_per_batch(source, timestamp, pyarrow.string_view()),
        "DataFusion (text time)": planning_per_batch(source, text, text),
    }
    for name, query in variants.items():
        check(setting, expected, query(), name)

    runs: dict[str, list[float]] = {name: [] for name in ["deliver", *variants]}
    for _ in range(setting.repeats):
        runs["deliver"].append(gobench.seconds(setting, "EngineBatch", source))
        for name, query in variants.items():
            runs[name].append(seconds_per_call(query))
    medians = {name: statistics.median(seconds) for name, seconds in runs.items()}
    report.table(
        f"One batch of {ROWS:,} rows",
        f"Wall time from Arrow to Arrow, one caller, median of {setting.repeats} interleaved runs. deliver's "
        "includes the socket; columns that the query only copies do not cross it, and are not gathered "
        "until they are encoded. DataFusion runs in process and plans each batch.",
        ["Contender", "µs/batch", "Against deliver"],
        [[name, f"{s * 1e6:,.0f}", report.ratio(s, medians["deliver"])] for name, s in medians.items()],
    )
