"""Checks that two outputs hold the same records."""

import gzip
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any


class DisagreementError(Exception):
    """Contenders gave different results, so their times mean nothing."""


@dataclass(frozen=True)
class Difference:
    """A way in which two outputs may differ, and a parser that removes it."""

    name: str
    parse: Callable[[str], Any]


def without_null_members(line: str) -> Any:
    return {
        key: {k: v for k, v in value.items() if v is not None} if isinstance(value, dict) else value
        for key, value in json.loads(line).items()
    }


NULL_MEMBERS = Difference("null against absent keys inside an object", without_null_members)
WHOLE_FLOATS = Difference(
    "3.0 against 3",
    json.JSONDecoder(parse_float=lambda text: int(text[:-2]) if text.endswith(".0") else float(text)).decode,
)


def lines(path: Path) -> Iterator[bytes]:
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        yield from file


def canonical(line: bytes, sort_keys: bool = False, allowed: Difference | None = None) -> str:
    parse = allowed.parse if allowed else json.loads
    return json.dumps(parse(line.decode()), sort_keys=sort_keys)


def same_in_order(expected: Path, actual: Path, who: str, allowed: Difference | None = None) -> None:
    """Records, keys and types must all match in order; white space and escapes may always differ."""
    number = 0
    for number, (want, got) in enumerate(zip_longest(lines(expected), lines(actual)), 1):
        if want == got:
            continue
        if not want or not got or canonical(want, allowed=allowed) != canonical(got, allowed=allowed):
            raise DisagreementError(f"record {number}: deliver wrote {want!r}, {who} wrote {got!r}")
    if number == 0:
        raise DisagreementError(f"neither deliver nor {who} wrote a record")


def same_in_any_order(expected: Path, actual: Path, who: str) -> None:
    """For servers, whose uploads overlap, and one of which sorts keys."""
    want, got = Counter(lines(expected)), Counter(lines(actual))
    if not want:
        raise DisagreementError("deliver wrote no record")
    # Parsing is slow, so lines with the same bytes cancel out first.
    ours, theirs = (
        Counter(hash(canonical(line, sort_keys=True)) for line in rest.elements())
        for rest in (want - got, got - want)
    )
    if ours != theirs:
        missing, extra = (ours - theirs).total(), (theirs - ours).total()
        raise DisagreementError(f"of {want.total()} records, {who} missed {missing} and added {extra}")
