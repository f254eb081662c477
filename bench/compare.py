"""Checks that two outputs hold the same records."""

import gzip
import json
from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path


class DisagreementError(Exception):
    """Contenders gave different results, so their times mean nothing."""


def lines(path: Path) -> Iterator[bytes]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        yield from file


def canonical(line: bytes, sort_keys: bool = False) -> str:
    return json.dumps(json.loads(line), sort_keys=sort_keys)


def same_in_order(expected: Path, actual: Path, who: str) -> None:
    """Records, keys and types must all match in order; only white space and escapes may differ."""
    number = 0
    for number, (want, got) in enumerate(zip_longest(lines(expected), lines(actual)), 1):
        if want != got and (want is None or got is None or canonical(want) != canonical(got)):
            raise DisagreementError(f"record {number}: deliver wrote {want!r}, {who} wrote {got!r}")
    if number == 0:
        raise DisagreementError(f"neither deliver nor {who} wrote a record")


def same_in_any_order(expected: Path, actual: Path, who: str) -> None:
    """For servers, whose uploads overlap, and one of which sorts keys."""
    want, got = (
        Counter(hash(canonical(line, sort_keys=True)) for line in lines(path)) for path in (expected, actual)
    )
    if want != got or not want:
        missing, extra = (want - got).total(), (got - want).total()
        raise DisagreementError(f"of {want.total()} records, {who} missed {missing} and added {extra}")
