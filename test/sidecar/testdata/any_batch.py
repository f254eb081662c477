"""Sends the engine at the socket given what a person debugging might."""

import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
from pyarrow import flight

client = flight.connect(
    f"grpc+unix://{sys.argv[1]}", generic_options=[("grpc.default_authority", "localhost")]
)


def query(sql, **columns):
    table = pa.table(columns)
    writer, reader = client.do_exchange(flight.FlightDescriptor.for_command(sql))
    writer.begin(table.schema)
    writer.write_table(table)
    writer.done_writing()
    result = reader.read_all()
    result.validate(full=True)
    return result.to_pydict()


def refusal(sql, **columns):
    try:
        return f"no refusal, but {query(sql, **columns)}"
    except pa.ArrowInvalid as error:
        return str(error)


def same(got, want):
    assert got == want, got


def has(text, part):
    assert part in text, text


noon = datetime(2026, 1, 2, 12, tzinfo=UTC)
kinds = {
    "small": pa.array([1, None], pa.int8()),
    "real": pa.array([0.5, None], pa.float32()),
    "large": pa.array(["a", None], pa.large_string()),
    "view": pa.array(["b", None], pa.string_view()),
    "coded": pa.array(["c", None]).dictionary_encode(),
    "raw": [b"\xff", None],
    "day": [date(2026, 1, 2), None],
    "money": [Decimal("1.25"), None],
    "items": [[1, 2], None],
    "nested": [{"a": 1, "b": ["x"]}, None],
    "nothing": [None, None],
}
same(query("SELECT * FROM anything", **kinds), pa.table(kinds).to_pydict())
same(
    query("SELECT small + nested.a AS n, large || view || coded AS s FROM t", **kinds),
    {"n": [2, None], "s": ["abc", None]},
)
same(
    query("SELECT extract(hour FROM ts) AS h FROM t", ts=pa.array([noon], pa.timestamp("s", "Asia/Tokyo"))),
    {"h": [12]},
)
same(
    query("SELECT {id: id, item: unnest(items)} AS o FROM t", id=["a", "b"], items=[[1, 2], []]),
    {"o": [{"id": "a", "item": 1}, {"id": "a", "item": 2}]},
)
same(query("SELECT 1 AS one FROM t", n=[5, 6]), {"one": [1, 1]})
same(query("SELECT n FROM t WHERE n < 0", n=[1]), {"n": []})
same([len(s) for s in query("SELECT repeat('x', n) AS s FROM t", n=[10_000_000] * 7)["s"]], [10_000_000] * 7)

has(refusal("SELECT hots FROM t", host=["a"]), 'line 1, column 8: unknown field "hots" (did you mean "host"?)')
has(refusal("SELECT 1 / n AS x FROM t", n=[1, 0]), "row 1: x: division by zero (line 1, column")
has(refusal("SELECT n FROM t", n=pa.array([2**63], pa.uint64())), '"n" has a value that is no Int64')
has(refusal("SELECT m FROM t", m=pa.array([], pa.map_(pa.string(), pa.int8()))), '"m" has an unsupported type')
print("ok")
