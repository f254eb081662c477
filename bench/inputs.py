"""Seeded input files in shapes that deliver generate does not write. Each is made once, and cached."""

import gzip
import hashlib
import json
import random
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa  # type: ignore[import-untyped]

import cloudtrail
from cloudtrail import Record
from setting import CACHE, Setting

Input = Callable[[Setting, int], Path]

COMPACT = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False).encode
# As Python writes by default: a space after each colon and comma, and \u escapes.
SPACED = json.JSONEncoder().encode
ASCII = json.JSONEncoder(separators=(",", ":")).encode
MISSING_SHARE = 0.1
EVENTS_A_WRAPPER = 1000
AWKWARD_TEXT = (
    "café",
    "Größe",
    "поиск",
    "東京の天気",
    "🙂",
    'say "hi"',
    "C:\\Users\\dev",
    "a\tb\nc",
)


def cached(name: str, count: int, content: Callable[[int], Iterable[bytes]], suffix: str = "") -> Path:
    # A sample in the name keeps a changed generator from meeting an old file.
    sample = hashlib.sha256(b"".join(content(100))).hexdigest()[:8]
    path = CACHE / f"{name}-{count}-{sample}.ndjson{suffix}"
    if not path.exists():
        partial = path.with_suffix(".partial")
        with partial.open("wb") as file:
            file.writelines(content(count))
        partial.rename(path)
    return path


def generated(shape: str) -> Input:
    return lambda setting, count: setting.input(shape, count)


def rewritten(shape: str, rewrite: Callable[[Record, random.Random], str]) -> Input:
    def make(setting: Setting, count: int) -> Path:
        def content(count: int) -> Iterator[bytes]:
            rng = random.Random(1)
            with setting.input(shape, count).open(encoding="utf-8") as lines:
                for line in lines:
                    yield f"{rewrite(json.loads(line), rng)}\n".encode()

        return cached(f"{shape}-{rewrite.__name__}", count, content)

    return make


def shuffled(record: Record, rng: random.Random) -> str:
    return COMPACT(dict(sorted(record.items(), key=lambda _: rng.random())))


def missing(record: Record, rng: random.Random) -> str:
    return COMPACT({key: value for key, value in record.items() if rng.random() >= MISSING_SHARE})


def spaced(record: Record, _: random.Random) -> str:
    return SPACED(record)


def escaped(record: Record, rng: random.Random) -> str:
    """Adds to a field that the query writes and one that it skips, as UTF-8 or as \\u escapes."""
    for key in ("ClientRequestPath", "ClientRequestUserAgent"):
        record[key] += "/" + "/".join(rng.choices(AWKWARD_TEXT, k=2))
    return rng.choice((COMPACT, ASCII))(record)


def compressed(shape: str, suffix: str) -> Input:
    """One member or frame, at the default level of the gzip and zstd commands."""

    def make(setting: Setting, count: int) -> Path:
        def content(count: int) -> Iterator[bytes]:
            text = setting.input(shape, count).read_bytes()
            if suffix == ".gz":
                yield gzip.compress(text, compresslevel=6, mtime=0)
            else:
                yield pa.Codec("zstd", 3).compress(text, asbytes=True)

        return cached(shape, count, content, suffix)

    return make


def cloudtrail_lines(_: Setting, count: int) -> Path:
    return cached("cloudtrail", count, lambda n: (f"{COMPACT(e)}\n".encode() for e in cloudtrail.events(n)))


def cloudtrail_wrappers(setting: Setting, count: int) -> Path:
    """CloudTrail's files, one a line."""

    def content(count: int) -> Iterator[bytes]:
        with cloudtrail_lines(setting, count).open("rb") as lines:
            while events := [line.rstrip() for line in islice(lines, EVENTS_A_WRAPPER)]:
                yield b'{"Records":[' + b",".join(events) + b"]}\n"

    return cached("cloudtrail-wrapped", count, content)
