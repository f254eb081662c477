"""Both engines, as functions from a query to each record's fate."""

import json
import math
import subprocess
from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

import datafusion
import pyarrow  # type: ignore[import-untyped]

import records
from records import Record

# By a record's id: its output rows, or None if it failed.
Fates = dict[int, list[Record] | None]

SOME_HELD = 3


class RefusedError(Exception):
    """The query was not run on any record."""


def by_record(table: list[Record], rows: list[Record]) -> Fates:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row["id"]].append(row)
    return {record["id"]: grouped[record["id"]] for record in table}


class Deliver:
    def __init__(self, program: Path, scratch: Path) -> None:
        dataset, self.held = scratch / "t.yaml", scratch / "held.ndjson"
        dataset.write_text(records.DATASET)
        self.command: list[str | Path] = [
            program,
            "transform",
            "--engine-timeout",
            "1m",
            "--dataset",
            dataset,
            "--held",
            self.held,
        ]

    def run(self, sql: str, table: list[Record]) -> Fates:
        self.held.unlink(missing_ok=True)
        lines = "".join(json.dumps(record) + "\n" for record in table)
        done = subprocess.run([*self.command, "-q", sql], input=lines.encode(), capture_output=True, check=False)
        if done.returncode not in (0, SOME_HELD):
            raise RefusedError(done.stderr.decode())
        rows = [json.loads(line, parse_float=Decimal) for line in done.stdout.splitlines()]
        held = self.held.read_bytes().splitlines() if done.returncode == SOME_HELD else []
        return by_record(table, rows) | {json.loads(line)["id"]: None for line in held}


class Stock:
    def __init__(self, *, optimised: bool) -> None:
        config = datafusion.SessionConfig().with_target_partitions(1)
        if not optimised:
            config = config.set("datafusion.optimizer.max_passes", "0")
        self.context = datafusion.SessionContext(config)

    def run(self, sql: str, table: list[Record]) -> Fates:
        """DataFusion fails a whole batch, so a failing one is halved until the records at fault are alone."""
        self.context.deregister_table("t")
        self.context.register_record_batches("t", [[pyarrow.RecordBatch.from_pylist(table, records.SCHEMA)]])
        try:
            frame = self.context.sql(sql)
            frame.execution_plan()
        except Exception as error:
            raise RefusedError(str(error)) from error
        try:
            batches = frame.collect()
        except KeyboardInterrupt:
            raise
        except BaseException:  # a panic is no Exception
            if len(table) == 1:
                return {table[0]["id"]: None}
            return self.run(sql, table[: len(table) // 2]) | self.run(sql, table[len(table) // 2 :])
        columns = (batch.to_struct_array() for batch in batches)
        return by_record(table, [printed(row) for column in columns for row in column])


def printed(scalar: Any) -> Any:
    """The value as a record shows it."""
    if not scalar.is_valid:
        return None
    if pyarrow.types.is_struct(scalar.type):
        return {name: printed(field) for name, field in scalar.items()}
    if pyarrow.types.is_nested(scalar.type):
        return [printed(element) for element in scalar.values]
    if pyarrow.types.is_timestamp(scalar.type):
        seconds, nanos = divmod(scalar.cast(pyarrow.timestamp("ns")).value, records.SECOND)
        text = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%S}.{nanos:09}"
        return text.rstrip("0").rstrip(".") + "Z"
    value = scalar.as_py()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return Decimal(scalar.cast(pyarrow.string()).as_py()) if pyarrow.types.is_float32(scalar.type) else value


def same(ours: Any, stock: Any) -> bool:
    match ours, stock:
        case dict(), dict():
            return list(ours) == list(stock) and same(list(ours.values()), list(stock.values()))
        case list(), list():
            return len(ours) == len(stock) and all(map(same, ours, stock))
        case (bool(), _) | (_, bool()):
            return ours is stock
        case int() | Decimal(), float():
            # The two are linked with different mathematical libraries.
            return math.isclose(float(ours), stock, rel_tol=1e-14)
    return bool(ours == stock)
