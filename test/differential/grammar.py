"""The forms of expression, by the kind of their result. `{n}` is a hole for an expression of kind `n`.

A form is given to both engines as it is. A pair is a difference that docs/sql.md states: our
spelling, then one that makes DataFusion do the same, in which `{0}` is the first hole again. A few
pairs, each with a comment, instead cover a fault in the Python package, which is a release behind.
"""

from collections.abc import Sequence

import records

Form = str | tuple[str, str]


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def patterns(text: str) -> list[str]:
    return [quoted(pattern) for pattern in text.split()]


def forms(text: str) -> list[str]:
    return [form.strip() for line in text.strip().splitlines() for form in line.split(";")]


def checked(operator: str) -> Form:
    """Overflow is a failure, where DataFusion wraps around."""
    wide = "CAST({n} AS DECIMAL(38, 0))"
    return f"{{n}} {operator} {{n}}", f"CAST({wide} {operator} {wide} AS BIGINT)"


def widened(text: str) -> Sequence[Form]:
    """Every integer has 64 bits and a sign."""
    return [(form, f"CAST({form} AS BIGINT)") for form in forms(text)]


def choices(kind: str) -> Sequence[Form]:
    def typed(text: str) -> str:
        return text.replace("{x}", f"{{{kind}}}")

    text = """
        CASE WHEN {b} THEN {x} ELSE {x} END; CASE WHEN {b} THEN {x} WHEN {b} THEN {x} END
        CASE {k} WHEN {k} THEN {x} WHEN 1 THEN NULL ELSE {x} END; CASE {s} WHEN {s} THEN {x} ELSE {x} END
    """
    # DataFusion's optimiser rewrites these so. Without it, they cannot run.
    pairs = [
        ("coalesce({x}, {x})", "CASE WHEN {0} IS NOT NULL THEN {0} ELSE {1} END"),
        (
            "coalesce({x}, NULL, {x}, {x})",
            "CASE WHEN {0} IS NOT NULL THEN {0} WHEN {1} IS NOT NULL THEN {1} ELSE {2} END",
        ),
        ("nvl2({n}, {x}, {x})", "CASE WHEN {0} IS NOT NULL THEN {1} ELSE {2} END"),
    ]
    if kind not in "lw":
        text += "greatest({x}, {x}); least({x}, {x}, {x})"
        # For the package, -0.0 equals 0.0, but not in nullif.
        pairs.append(
            ("nullif({x}, {x})", "CASE WHEN {0} = {1} THEN NULL ELSE {0} END" if kind == "f" else "nullif({0}, {1})")
        )
    return [*forms(typed(text)), *((typed(ours), stock) for ours, stock in pairs)]


def comparisons(left: str, right: str) -> Sequence[Form]:
    text = """
        {x} = {y}; {x} <> {y}; {x} < {y}; {x} <= {y}; {x} > {y}; {x} >= {y}
        {x} IS DISTINCT FROM {y}; {x} IS NOT DISTINCT FROM {y}; {x} IS NULL; {y} IS NOT NULL
        {x} BETWEEN {y} AND {y}; {x} NOT BETWEEN {y} AND {y}; {x} IN ({y}, {y}); {x} NOT IN ({y}, NULL)
        {x} IN ({Y}, {Y}, {Y}, {Y}, {Y}); {x} NOT IN ({Y}, {Y}, {Y}, {Y}); {x} IN ({Y}, NULL, {Y}, {Y})
    """
    text = text.replace("{x}", f"{{{left}}}").replace("{y}", f"{{{right}}}").replace("Y}", f"{right.upper()}}}")
    # In the package, -0.0 equals 0.0 but is not IN a long list that has it.
    unsigned = text.replace("{f}", "({f} + 0.0)").replace("{F}", "({F} + 0.0)")
    return [
        (form, other if " IN " in other else form) for form, other in zip(forms(text), forms(unsigned), strict=True)
    ]


def arrays(kind: str, element: str) -> Sequence[Form]:
    text = """
        [{e}, {e}]; make_array({e}, NULL, {e}); array_append({x}, {e}); array_prepend({e}, {x}); {x} || {x}
        array_concat({x}, {x}); array_distinct({x}); array_reverse({x}); array_sort({x}); array_sort({x}, 'DESC')
        array_remove({x}, {e}); array_remove_all({x}, {e}); array_remove_n({x}, {e}, {k}); array_repeat({e}, {k})
        array_replace({x}, {e}, {e}); array_replace_all({x}, {e}, {e}); array_slice({x}, {k}, {k}); {x}[1:2]
        array_pop_back({x}); array_pop_front({x}); array_union({x}, {x}); array_intersect({x}, {x})
        array_except({x}, {x}); array_resize({x}, {k}, {e}); flatten([{x}, {x}])
    """
    return forms(text.replace("{x}", f"{{{kind}}}").replace("{e}", f"{{{element}}}"))


MATHS = "abs acos asinh atan cbrt ceil cos degrees exp floor ln log10 log2 round signum sin sqrt tanh trunc"
COMPARED = ["nn", "kk", "ff", "ss", "tt", "bb", "dd", "nf", "fk", "dk"]

# The kinds are those of columns, and `d` for decimals, `r` for 32-bit floats and `a` for dates.
# Each kind's forms are in groups, so that a long group does not crowd out the others.
FORMS: dict[str, list[Sequence[Form]]] = {
    "n": [
        [checked("+"), checked("-"), checked("*"), ("-{n}", "CAST(-CAST({n} AS DECIMAL(38, 0)) AS BIGINT)")],
        forms("{n} / {n}; {n} % {n}; {n} & {n}; {n} | {n}; abs({n}); gcd({n}, {n}); lcm({k}, {n})"),
        forms("CAST({f} AS BIGINT); CAST({b} AS BIGINT); CAST({d} AS BIGINT); CAST({t} AS BIGINT); {k}"),
        forms("CAST({s} AS BIGINT); TRY_CAST({s} AS BIGINT); TRY_CAST({f} AS BIGINT)"),
        forms("{l}[{k}]; array_element({l}, {k}); array_max({l}); array_min({l}); factorial({k})"),
        widened("CAST({n} AS INT); TRY_CAST({n} AS SMALLINT); TRY_CAST({s} AS INT); date_part({P}, {t})"),
        widened("extract(year FROM {t}); extract(dow FROM {a}); ascii({s}); bit_length({s})"),
        # The package's optimiser makes 0 of `n ^ n`, even for NULL.
        [("{n} ^ {n}", "CASE WHEN {0} IS NOT NULL THEN {0} ^ {1} END")],
        # Beside a number, a timestamp is nanoseconds.
        [("{t} / {n}", "CAST({t} AS BIGINT) / {n}")],
        # Before 1970, the package rounds up.
        [
            (
                "to_unixtime({t})",
                "CAST({0} AS BIGINT) / 1000000000 - CAST(CAST({0} AS BIGINT) % 1000000000 < 0 AS BIGINT)",
            )
        ],
        choices("n"),
    ],
    "k": [
        widened("""
            length({s}); octet_length({s}); strpos({s}, {s}); position({s} IN {s}); levenshtein({s}, {s})
            find_in_set({s}, {s}); regexp_count({s}, {X}); cardinality({l}); array_length({w})
            array_position({l}, {k}); array_position({w}, {s})
        """),
        forms("{n} % 5; {k} + {k} * 2 - 1"),
        choices("k"),
    ],
    "f": [
        forms("{f} + {f}; {f} - {f} * {f}; {f} / {f}; {f} % {f}; -{f}; {n} * {f}; {f} / {n}; {k} - {f} - {f}"),
        [f"{name}({{f}})" for name in MATHS.split()],
        forms("power({f}, {f}); power({f}, {k}); atan2({f}, {f}); nanvl({f}, {f}); sqrt({n}); log({f}, {f})"),
        forms("round({f}, {k}); trunc({f}, {k}); CAST({n} AS DOUBLE); CAST({d} AS DOUBLE); coalesce({k}, {f})"),
        forms("CAST({s} AS DOUBLE); TRY_CAST({s} AS DOUBLE); CAST(CAST({f} AS TEXT) AS DOUBLE)"),
        forms("CAST({r} AS DOUBLE); {r} * {f}; {d} + {f}; CASE WHEN {b} THEN {n} ELSE {f} END; greatest({n}, {f})"),
        choices("f"),
    ],
    "r": [forms("CAST({k} AS REAL); CAST({f} AS REAL); {r} + {r}; {r} * {r}; abs({r}); coalesce({r}, {r})")],
    "a": [forms("CAST({t} AS DATE); {a} + {J}; make_date(2026, {k}, {k}); TRY_CAST({s} AS DATE); greatest({a}, {a})")],
    "d": [
        forms("CAST({k} AS DECIMAL(8, 2)); TRY_CAST({f} AS DECIMAL(12, 3)); CAST({d} AS DECIMAL(5, 1))"),
        # The package cannot read a decimal that has an exponent.
        ["TRY_CAST(replace({s}, 'e', '') AS DECIMAL(6, 1))"],
        forms("{d} + {d}; {d} - {k}; {d} * {d}; {d} / {d}; {d} % {d}; -{d}; abs({d}); round({d}, 1); floor({d})"),
        choices("d"),
    ],
    "s": [
        forms("lower({s}); upper({s}); initcap({s}); reverse({s}); btrim({s}); ltrim({s}, {s}); rtrim({s}, {s})"),
        forms("{s} || {s}; {s} || {n}; concat({s}, {s}, {n}); concat_ws({s}, {s}, {s}); repeat({s}, {k})"),
        forms("left({s}, {k}); right({s}, {k}); substr({s}, {k}); substr({s}, {k}, {k}); lpad({s}, abs({k}))"),
        forms("rpad({s}, abs({k}), {s}); replace({s}, {s}, {s}); translate({s}, {s}, {s}); split_part({s}, {s}, {k})"),
        forms("""
            substr_index({s}, {s}, {k}); substring({s} FROM {k} FOR {k}); trim(LEADING {s} FROM {s})
            overlay({s} PLACING {s} FROM {k} FOR {k}); split_part({s}, '/', {k}); to_hex({n}); chr({n})
        """),
        forms("regexp_replace({s}, {X}, {G}); regexp_replace({s}, {X}, {G}, 'g'); regexp_match({s}, {X})[1]"),
        forms("md5({s}); encode(sha256({s}), 'hex'); encode({s}, 'base64'); to_char({t}, {C})"),
        forms("CAST({n} AS TEXT); CAST({b} AS TEXT); CAST({d} AS TEXT); CAST({a} AS TEXT)"),
        forms("{w}[{k}]; array_to_string({w}, {s}); array_to_string({l}, ',', {s}); named_struct('a', {s})['a']"),
        choices("s"),
    ],
    "b": [
        forms("{b} AND {b}; {b} OR {b}; NOT {b}; NOT {b} AND {b} OR {b}; {b} OR {b} AND {b} AND {b}"),
        forms("{b} IS TRUE; {b} IS NOT TRUE; {b} IS FALSE; {b} IS NOT FALSE; {b} IS UNKNOWN; {b} AND NULL"),
        *[comparisons(*kinds) for kinds in COMPARED],
        forms("{s} LIKE {M}; {s} NOT LIKE {M}; {s} ILIKE {M}; {s} NOT ILIKE {M}; {s} LIKE {s}; {s} ILIKE {s}"),
        forms("{s} ~ {X}; {s} !~* {X}; regexp_like({s}, {X}); regexp_like({s}, {X}, 'i'); {s} LIKE {M}"),
        forms("starts_with({s}, {s}); ends_with({s}, {s}); contains({s}, {s}); isnan({f}); iszero({f})"),
        forms("CAST({n} AS BOOLEAN); TRY_CAST({s} AS BOOLEAN); {n} = '404'; {f} < '1.5'; {t} > '2026-01-31'"),
        forms("array_has({l}, {k}); array_has({w}, {s}); array_has_any({w}, {w})"),
        forms("empty({l}); {l} = {l}; {w} IS NULL; {s} <> ALL({w})"),
        # The package heeds an array's NULLs in ALL, but in ANY only if it is a constant.
        [("{k} = ANY({l})", "NOT ({k} <> ALL({l}))")],
        # For the package, NULL has all of an empty array, and the reverse.
        [
            (ours, f"CASE WHEN {{0}} IS NOT NULL AND {{1}} IS NOT NULL THEN {stock} END")
            for ours, stock in [
                ("array_has_all({l}, {l})", "array_has_all({0}, {1})"),
                ("{l} @> {l}", "{0} @> {1}"),
                ("{w} <@ {w}", "{0} <@ {1}"),
            ]
        ],
        forms("{a} = {a}; {a} < {t}; {a} >= '2026-02-01'; {t} - {t} > INTERVAL '1 day'; {r} < {f}; {r} = {k}"),
        choices("b"),
    ],
    "t": [
        forms("{t} + {I}; {t} - {I}; date_trunc({U}, {t}); date_bin({I}, {t}); date_bin({I}, {t}, {T})"),
        forms("CAST({a} AS TIMESTAMP); to_timestamp({t})"),
        forms("to_timestamp_nanos({n}); CAST(CAST({t} AS TEXT) AS TIMESTAMP)"),
        # Every timestamp has nanoseconds.
        [
            (form, f"to_timestamp_nanos(CAST(CAST({form} AS TIMESTAMP) AS BIGINT))")
            for form in forms("to_timestamp_seconds({k}); to_timestamp_millis({k}); to_timestamp_micros({n})")
        ],
        choices("t"),
    ],
    "l": [arrays("l", "k"), forms("range({k}); generate_series({k}, {k}); array_positions({l}, {k})"), choices("l")],
    "w": [arrays("w", "s"), forms("string_to_array({s}, {s}); CAST({l} AS TEXT[])"), choices("w")],
}

# There is one NaN. In DataFusion it has a sign, which the processor picks and comparisons heed.
ENCLOSURES = {"f": "nanvl({}, CAST('NaN' AS DOUBLE))", "r": "nanvl({}, CAST('NaN' AS REAL))"}

# A capital is a hole for a constant.
CONSTANTS: dict[str, list[str]] = {
    "N": [str(number) for number in records.INTEGERS],
    "K": [str(number) for number in records.COUNTS],
    "F": [repr(number) for number in records.FLOATS],
    "D": [f"CAST({number} AS DECIMAL(9, 2))" for number in ("0", "1", "-2.5", "404.25", "0.07")],
    "S": [quoted(text) for text in records.TEXTS],
    "R": ["CAST(0.1 AS REAL)", "CAST(-3 AS REAL)"],
    "A": ["DATE '2026-01-31'", "DATE '2024-02-29'"],
    "J": ["INTERVAL '7 days'", "INTERVAL '1 month'"],
    "B": ["true", "false"],
    "T": ["TIMESTAMP '2026-05-21 15:04:05'", "TIMESTAMP '2026-01-01T00:00:00Z'", "TIMESTAMP '1999-12-31'"],
    "L": ["[1, 2]", "[2, NULL, 7]", "[0]"],
    "W": ["['a', 'ab']", "['é', NULL]", "['']"],
    "I": [f"INTERVAL '{span}'" for span in ("1 second", "90 minutes", "7 days", "1 month", "1 year")],
    "U": [quoted(unit) for unit in ("second", "minute", "hour", "day", "week", "month", "quarter", "year")],
    "P": [quoted(part) for part in ("year", "month", "week", "day", "doy", "hour", "second", "millisecond")],
    "C": [quoted(layout) for layout in ("%Y-%m-%d", "%H:%M:%S%.f", "%a %e %b %y", "%s", "")],
    "M": patterns(r"% _ a a% %b %a% a_b a\%b a\_b a\\b %_% __ %S% straße é% two_lines %/%/4_ /api/v1/users/42%"),
    "X": patterns(r"a ^(.) (\d+)$ \.\d+$ [a-c]+ (\w)\b (,|/) \s* (é|ß) ^$ (.*)"),
    "G": ["''", "'x'", r"'<\0>'"],
}
