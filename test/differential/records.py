"""The table `t`: a few random records, made mostly of awkward values."""

import json
import random
from typing import Any

import pyarrow  # type: ignore[import-untyped]

ROWS = 16
SECOND = 10**9

INTEGERS = [0, 1, -1, 2, 3, 7, -12, 100, 404, 65536, 2**31, -(2**31) - 1, 2**53 + 1, 2**63 - 1, -(2**63)]
COUNTS = [0, 1, 1, 2, 2, 3, 5, 20, -1, -2, -7]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.5, 0.1, 404.0, 1234.5678, 1e-9, 2.0**53, 1e19, -1e300]
TEXTS = [
    *["", " ", "a", "A", "ab", "abc", "a,b,,c", " pad ", "a%b", "a_b", "a\\b", "it's", "two\nlines"],
    *["é", "Straße", "İx", "日本語", "🙂a", "/api/v1/users/42", "/api/v1/users/421", "10.0.12.7"],
    *["0", "7", "-12", "404", "1.5", "1e3", "true", "2026-05-21", "2026-05-21T15:04:05.25Z"],
]
# Records give times in nanoseconds, which is how a number of 18 digits or more is read.
INSTANTS = [
    1_779_375_845 * SECOND,
    1_779_375_845 * SECOND + 123_456_789,
    1_709_251_199 * SECOND + 999_999_999,  # the end of a leap day
    1_767_225_600 * SECOND,  # the start of a year
    1_769_817_600 * SECOND,  # the 31st of a month
    -315_619_200 * SECOND - 500_000_000,
]

# For each kind of column: its type in the dataset and in Arrow, and its values. `k` is a count.
KINDS: dict[str, tuple[str, Any, list[Any]]] = {
    "n": ("int", pyarrow.int64(), INTEGERS),
    "k": ("int", pyarrow.int64(), COUNTS),
    "f": ("float", pyarrow.float64(), FLOATS),
    "s": ("string", pyarrow.string(), TEXTS),
    "b": ("bool", pyarrow.bool_(), [True, False]),
    "t": ("timestamp", pyarrow.timestamp("ns"), INSTANTS),
    "l": ("array<int>", pyarrow.list_(pyarrow.int64()), [[], [1], [3, 1, 2], [2, None, 2, 7], [None], [0, -1]]),
    "w": ("array<string>", pyarrow.list_(pyarrow.string()), [[], ["a"], ["ab", "", "a", "ab"], ["é", None]]),
}
COLUMNS = {f"{kind}{number}": kind for kind in KINDS for number in (1, 2)}
SCHEMA = pyarrow.schema([("id", pyarrow.int64())] + [(name, KINDS[kind][1]) for name, kind in COLUMNS.items()])
DATASET = json.dumps(
    {"name": "t", "time_field": "t1", "fields": {"id": "int"} | {n: KINDS[k][0] for n, k in COLUMNS.items()}}
)

Record = dict[str, Any]


def draw(rng: random.Random) -> list[Record]:
    """Some columns have no NULLs, and some only ASCII, since kernels take other paths for those."""
    records: list[Record] = [{"id": row} for row in range(ROWS)]
    for name, kind in COLUMNS.items():
        values, nulls = KINDS[kind][2], rng.choice([0, 0.15, 0.3])
        if kind == "s" and rng.random() < 0.4:
            values = [text for text in values if text.isascii()]
        for record in records:
            record[name] = None if rng.random() < nulls else rng.choice(values)
    return records
