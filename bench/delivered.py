"""Finds which records are in what a destination got, in any format, by their ray ids."""

import base64
import gzip
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa  # type: ignore[import-untyped]
from pyarrow import csv, parquet

from compare import DisagreementError

# Between key and value are JSON's quotes, perhaps escaped, or protobuf's tags and lengths.
RAY_ID = re.compile(rb"RayID(?<!ParentRayID)[^0-9a-f]{3,6}([0-9a-f]{16})")


def files(folder: Path) -> list[bytes]:
    return [path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()]


def ray_ids(texts: Iterable[bytes]) -> list[bytes]:
    return sorted(found for text in texts for found in RAY_ID.findall(text))


def snappy_size(block: bytes) -> int:
    """A Snappy block opens with its size, as a varint."""
    return block[0] if block[0] < 0x80 else block[0] - 0x80 + (snappy_size(block[1:5]) << 7)


def unpack(name: str, body: bytes) -> bytes:
    match name:
        case "Kinesis":
            return b"".join(gzip.decompress(base64.b64decode(r["Data"])) for r in json.loads(body)["Records"])
        case "Loki":
            return bytes(pa.decompress(body, snappy_size(body), "snappy"))
        case "zstd NDJSON":
            return bytes(pa.input_stream(pa.py_buffer(body), compression="zstd").read())
    return gzip.decompress(body)


def column(name: str, body: bytes, fields: Sequence[str]) -> list[str]:
    if name == "Parquet":
        table = parquet.read_table(pa.py_buffer(body), columns=["RayID"])
    else:
        only = csv.ConvertOptions(include_columns=["RayID"], column_types={"RayID": pa.string()})
        table = csv.read_csv(
            pa.py_buffer(unpack(name, body)), csv.ReadOptions(column_names=fields), None, only
        )
    return list(table["RayID"].to_pylist())


def check(name: str, bodies: Iterable[bytes], sent: list[bytes], fields: Sequence[str]) -> None:
    """Name is that of a row in the formats suite."""
    if name == "Parquet" or "CSV" in name:
        got = sorted(found.encode() for body in bodies for found in column(name, body, fields))
    else:
        got = ray_ids(unpack(name, body) for body in bodies)
    if got != sent or not sent:
        raise DisagreementError(
            f"{name} got {len(got)} ray ids, which are not the {len(sent)} that were sent"
        )
