"""Random queries that are well typed."""

import random
import re
from dataclasses import dataclass

import grammar
import records

HOLE = re.compile(r"\{([A-Za-z])\}")
GUARD = re.compile(r"\b(AND|OR|IN|CASE|coalesce|nvl2|WHERE)\b")


@dataclass(frozen=True)
class Sql:
    ours: str
    stock: str
    operands: tuple["Sql", ...] = ()

    def parts(self) -> list["Sql"]:
        """Every expression within this one."""
        return [part for operand in self.operands for part in (*operand.parts(), operand)]

    def has_guard(self) -> bool:
        return GUARD.search(self.ours) is not None


def fill(form: grammar.Form, operands: list[Sql]) -> Sql:
    ours, stock = (form, form) if isinstance(form, str) else form
    return Sql(
        HOLE.sub("{}", ours).format(*(operand.ours for operand in operands)),
        HOLE.sub("{}", stock).format(*(operand.stock for operand in operands)),
        tuple(operands),
    )


def expression(rng: random.Random, kind: str, depth: int) -> Sql:
    if kind.isupper() or depth <= 0:
        columns = [name for name, other in records.COLUMNS.items() if other == kind]
        leaf = rng.choice(columns if columns and rng.random() < 0.75 else grammar.CONSTANTS[kind.upper()])
        if kind == "d" and rng.random() < 0.75:
            leaf = f"CAST(k1 * {rng.choice(['1', '0.25'])} AS DECIMAL(7, 2))"
        leaf = f"({leaf})" if leaf.startswith(("-", "[")) else leaf
        return Sql(leaf, leaf)
    form = rng.choice(rng.choice(grammar.FORMS[kind]))
    holes = HOLE.findall(form if isinstance(form, str) else form[0])
    inner = fill(form, [expression(rng, hole, depth - rng.randint(1, 2)) for hole in holes])
    return Sql(f"({inner.ours})", grammar.ENCLOSURES.get(kind, "({})").format(inner.stock), inner.operands)


def query(rng: random.Random) -> Sql:
    """Its first output is the record's `id`."""

    def of(kinds: str) -> Sql:
        return expression(rng, rng.choice(kinds), rng.randint(1, 3))

    value, other = of("nnkffdsssbbbbtlw"), of("nkfsbt")
    shapes: list[tuple[grammar.Form, list[Sql]]] = [
        ("SELECT id, {x} AS x FROM t", [value]),
        ("SELECT id, {x} AS x, {y} AS y FROM t", [value, other]),
        ("SELECT id, {x} AS x FROM t WHERE {b}", [value, of("b")]),
        ("SELECT id, named_struct('a', {x}, 'b', [{y}]) AS x FROM t", [value, other]),
        ("SELECT id, unnest({l}) AS x, {y} AS y FROM t WHERE {b}", [of("lw"), other, of("b")]),
        ("WITH a AS (SELECT id, {x} AS x, {b} AS b FROM t) SELECT id, x FROM a WHERE b", [value, of("b")]),
    ]
    return fill(*rng.choice(shapes))
