"""Runs seeded random queries through `deliver transform` and through stock DataFusion, and shows where they differ."""

import argparse
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import queries
import records
from engines import Deliver, RefusedError, Stock, same
from queries import Sql
from records import Record

# Below these shares, agreement would say too little.
LEAST_QUERIES_COMPARED = 0.85
LEAST_RECORDS_EQUAL = 0.85


class Comparison:
    def __init__(self, deliver: Deliver) -> None:
        self.deliver, self.stock, self.unoptimised = (deliver, Stock(optimised=True), Stock(optimised=False))
        self.queries: Counter[str] = Counter()
        self.records: Counter[str] = Counter()

    def part_fails(self, query: Sql, record: Record) -> bool:
        for part in query.parts():
            try:
                if None in self.stock.run(f"SELECT id, {part.stock} AS x FROM t", [record]).values():
                    return True
            except RefusedError:
                return True
        return False

    def verdict(self, query: Sql, record: Record, ours: list[Record] | None, stock: list[Record] | None) -> str:
        """We evaluate as the text says. DataFusion's optimiser may drop a failing part, or move it past its guard."""
        if ours is None and stock is None:
            return "failed in both"
        if ours is None:
            return "failing part optimised away" if self.part_fails(query, record) else "different"
        if stock is None:
            return "failing part guarded" if query.has_guard() and self.part_fails(query, record) else "different"
        if same(ours, stock):
            return "equal"
        # Where DataFusion disagrees with itself, its optimiser is at fault.
        [plain] = self.unoptimised.run(query.stock, [record]).values()
        return "equal without the optimiser" if same(ours, plain) else "different"

    def difference(self, query: Sql, table: list[Record]) -> str | None:
        try:
            stock = self.stock.run(query.stock, table)
        except RefusedError:
            self.queries["refused by DataFusion"] += 1
            return None
        try:
            ours = self.deliver.run(query.ours, table)
        except RefusedError as error:
            # A constant that fails is refused even behind a guard.
            if "this always fails" in str(error) and any(self.part_fails(query, record) for record in table):
                self.queries["refused for a failing constant"] += 1
                return None
            return f"refused: {error}"
        self.queries["compared"] += 1
        for record in table:
            fates = ours[record["id"]], stock[record["id"]]
            verdict = self.verdict(query, record, *fates)
            self.records[verdict] += 1
            if verdict == "different":
                read = {name: value for name, value in record.items() if name in query.ours}
                return f"record: {read}\nours:   {fates[0]}\nstock:  {fates[1]}"
        return None

    def smallest(self, query: Sql, table: list[Record], difference: str) -> str:
        """Reports the first part that differs by itself, or else the query."""
        aside = Comparison(self.deliver)
        for part in query.parts():
            alone = queries.fill("SELECT id, {x} AS x FROM t", [part])
            if part.operands and (found := aside.difference(alone, table)):
                return f"{alone.ours}\n{found}"
        return f"{query.ours}\n{difference}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("deliver", type=Path, help="the program, with flight-engine beside it")
    parser.add_argument("--queries", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1, help="that of the first query; each has the next")
    options = parser.parse_args()

    differences = 0
    with tempfile.TemporaryDirectory() as scratch:
        comparison = Comparison(Deliver(options.deliver, Path(scratch)))
        for seed in range(options.seed, options.seed + options.queries):
            rng = random.Random(seed)
            query, table = queries.query(rng), records.draw(rng)
            if difference := comparison.difference(query, table):
                differences += 1
                print(f"seed {seed}: {comparison.smallest(query, table, difference)}\n", flush=True)
    print(f"queries: {dict(comparison.queries)}\nrecords: {dict(comparison.records)}\ndifferences: {differences}")
    if (
        comparison.queries["compared"] < LEAST_QUERIES_COMPARED * options.queries
        or comparison.records["equal"] < LEAST_RECORDS_EQUAL * comparison.records.total()
    ):
        print("too little was compared")
        return 1
    return 1 if differences else 0


if __name__ == "__main__":
    sys.exit(main())
