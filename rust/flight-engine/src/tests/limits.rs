//! Large queries either work or are refused; none takes the process down.

use arrow::array::{AsArray, Int64Array};
use arrow::datatypes::Int64Type;

use super::Records;
use crate::proto::FailureClass;
use crate::types::Type;

fn records() -> Records {
    Records::of("n", Type::Int, Int64Array::from(vec![1, -1]))
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// `count` CTEs, each of which computes `x` from the one before.
fn stacked(count: usize, first: &str, step: &str) -> String {
    let ctes = joined(count, ", ", |i| format!("c{} AS (SELECT {step} AS x FROM c{i})", i + 1));
    format!("WITH c0 AS (SELECT {first} AS x FROM t), {ctes} SELECT x FROM c{count}")
}

fn nested(count: usize, open: &str, inner: &str, close: &str) -> String {
    format!("{}{inner}{}", open.repeat(count), close.repeat(count))
}

#[test]
fn long_conditions_work() {
    for condition in [
        format!("n IN ({})", joined(30_000, ",", |i| i.to_string())),
        format!("n IN ({})", joined(2000, ",", |i| format!("n * n + {i}"))),
        joined(5000, " OR ", |i| format!("n = {}", 4999 - i)),
        joined(2000, " AND ", |i| format!("n + {i} > 0")),
        format!("{} > 0", joined(490, " + ", |_| "n".into())),
        format!("CASE {} END", joined(2000, " ", |i| format!("WHEN n = {i} THEN true"))),
        format!("{} > 0", nested(45, "nullif(", "n", ", 0)")),
        nested(40, "(", "n > 0", ") BETWEEN true AND true"),
    ] {
        let (columns, report) = records().query(&format!("SELECT n FROM t WHERE {condition}"));
        assert_eq!((columns[0].len(), report.failures.len()), (1, 0), "{:.60}", condition);
    }
}

#[test]
fn stacked_ctes_do_not_copy_their_expressions() {
    let (columns, _) = records().query(&stacked(62, "n", "x + x"));
    assert_eq!(columns[1].as_primitive::<Int64Type>().values(), &[1 << 62, -1 << 62]);
}

#[test]
fn oversized_queries_are_refused() {
    let select = |expr: String| format!("SELECT {expr} AS x FROM t");
    for (sql, want) in [
        (select(format!("'{}'", "x".repeat(256_000))), "over 250 KB"),
        (select(joined(100_000, "+", |_| "1".into())), "over 30000 names and operators"),
        (select(joined(29_000, "+", |_| "1".into())), "over 500 operations deep"),
        (select(format!("n{}", "::INT".repeat(14_000))), "over 500 operations deep"),
        (select(format!("[n]{}", "[1:1]".repeat(9000))), "over 500 operations deep"),
        (select(format!("n::INT{}", "[]".repeat(14_000))), "is not supported"),
        (select(format!("({}, 1)", joined(29_000, "+", |_| "1".into()))), "is not supported"),
        (format!("SELECT n FROM t ORDER BY {}", joined(29_000, "+", |_| "1".into())), "ORDER BY is not supported"),
        (joined(5000, " UNION ", |_| "SELECT n FROM t".into()), "UNION is not supported"),
        (select(nested(10_000, "(", "n", ")")), "nested too deeply"),
        (select(nested(10_000, "- ", "n", "")), "nested too deeply"),
        (select(nested(5000, "abs(", "n", ")")), "nested too deeply"),
        (select(nested(45, "position(", "n", ")")), "nested too deeply"),
        (format!("SELECT n FROM {}", nested(5000, "(SELECT n FROM ", "t", ")")), "nested too deeply"),
        (format!("SELECT n FROM {}", nested(90, "(", "t +", ")")), "syntax error"),
        (stacked(300, "n", "x"), "over 256 SELECTs"),
        (stacked(60, "n", "struct(x, x)"), "fewer than 4096 fields"),
        (stacked(60, "n", "[x]"), "nested at most 32 deep"),
        (stacked(60, "'x'", "x || x"), "over 64 MiB"),
        (select(joined(100, " OR ", |_| r"n ~ '\w{100}'".into())), "over 64 MiB"),
        (format!("SELECT 1 AS {} FROM t", "a".repeat(256)), "at most 255 bytes"),
    ] {
        let message = records().compile(&sql).err().map(|diagnostic| diagnostic.message).unwrap_or_default();
        assert!(message.contains(want), "{sql:.60}: got {message:?}, want {want:?}");
    }
}

#[test]
fn a_reply_over_the_limit_asks_for_fewer_rows_until_there_is_one() {
    let sizes = Records::of("n", Type::Int, Int64Array::from(vec![15 << 20; 5]));
    let (columns, report) = sizes.query("SELECT repeat('x', n) AS x FROM t");
    assert!(report.too_large && report.failures.is_empty() && columns[0].is_empty());

    let (columns, report) =
        sizes.only(0).query(&format!("SELECT {} FROM t", joined(5, ", ", |i| format!("repeat('x', n) AS x{i}"))));
    assert!(!report.too_large && columns[0].is_empty());
    assert_eq!(
        report.failures.iter().map(|failure| failure.class()).collect::<Vec<_>>(),
        [FailureClass::ValueTooLarge]
    );
}
