//! Every allowed function, on awkward values: a row gets the same answer in a batch as alone.
//! DataFusion picks its fast paths by looking at whole arrays, so this is not a given.

use arrow::array::{
    AsArray, Float64Array, Int64Array, ListArray, ListBuilder, StringArray, StringBuilder, TimestampNanosecondArray,
};
use arrow::datatypes::{Int64Type, UInt32Type};

use super::Records;
use crate::functions::catalog;
use crate::types::Type;

const ROWS: usize = 120;

/// A seeded draw from `values` and NULL.
fn draw<T: Clone>(seed: u64, values: &[T]) -> Vec<Option<T>> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..ROWS).map(|_| values.get(rng.usize(..=values.len())).cloned()).collect()
}

fn records() -> Records {
    let texts =
        ["", "a", "a,b", " Ab ", "é", "İßx,é", "2026-05-21", "%Y", "(", "a long text, longer than sixteen bytes"];
    let integers = [0, 1, 2, 3, -1, -2, 70, 1 << 31, 1 << 40, i64::MAX, i64::MIN];
    let lists =
        [vec![], vec![Some(1)], vec![Some(2), None, Some(1), Some(2)], vec![None], vec![Some(0), Some(i64::MAX)]];
    let mut words = ListBuilder::new(StringBuilder::new());
    words.extend(draw(9, &[vec![], vec![Some("a")], vec![Some("é"), None, Some("a"), Some("")]]));
    let list = |seed| ListArray::from_iter_primitive::<Int64Type, _, _>(draw(seed, &lists));

    let mut records =
        Records::of("f", Type::Double, Float64Array::from(draw(1, &[0.0, -0.0, 1.5, -2.5, 1e300, 1e-300])))
            .and(
                "ts",
                Type::Timestamp,
                TimestampNanosecondArray::from(draw(2, &[0, -1, 1_779_375_600_123_456_789, i64::MAX, i64::MIN])),
            )
            .and("j", Type::Json, StringArray::from(draw(3, &["{}", "[1,[2]]", r#"{"a":{"a":"é"}}"#, "null", "1.5"])))
            .and("l0", Type::list(Type::Int), list(4))
            .and("l1", Type::list(Type::Int), list(5))
            .and("words", Type::list(Type::Text), words.finish());
    for (seed, (text, integer)) in (10..).zip([("s0", "n0"), ("s1", "n1"), ("s2", "n2"), ("s3", "n3")]) {
        records = records.and(text, Type::Text, StringArray::from(draw(seed, &texts)));
        records = records.and(integer, Type::Int, Int64Array::from(draw(seed * 7, &integers)));
    }
    records
}

/// Ways to write argument number `index`, for a parameter.
fn spellings(parameter: char, index: usize) -> Vec<String> {
    let templates = match parameter {
        't' | 'b' => "s#;'a';''",
        'e' | 'd' => "s#;words;j;['10.0.0.1', s#];CASE WHEN n# > 0 THEN '10.1.2.3' ELSE '/a?a=1&hex=a@b.example' END",
        'n' => "n#;2",
        'x' => "f;n#",
        'k' => "'hex';'md5';'month';'week';'epoch';'DESC';'NULLS LAST';'$..a';'a';'10.0.0.0/8'",
        's' => "ts;CAST(ts AS DATE)",
        'i' => "INTERVAL '7 days';INTERVAL '1 month'",
        'j' => "j;s#",
        'p' | 'v' => "s#;n#",
        'E' => "n#;s#;1;NULL",
        _ => ["l0;words;[l0, l1];[1, 2];NULL", "l1;words;[1, NULL];[]"][index.min(1)],
    };
    templates.split(';').map(|template| template.replace('#', &index.to_string())).collect()
}

/// Every call of `name` that [`spellings`] allows.
fn calls(name: &str, parameters: &str) -> Vec<String> {
    let mut letters: Vec<_> = parameters.chars().filter(char::is_ascii_alphabetic).collect();
    let least = parameters.find('?').unwrap_or(letters.len());
    if parameters.ends_with('*') {
        letters.extend(letters.last().copied());
    }
    let (mut prefixes, mut calls) = (vec![Vec::new()], Vec::new());
    for (index, letter) in letters.into_iter().enumerate() {
        let extend = |prefix: &Vec<String>| {
            spellings(letter, index).into_iter().map(|arg| [&prefix[..], &[arg]].concat()).collect::<Vec<_>>()
        };
        prefixes = prefixes.iter().flat_map(extend).collect();
        if index + 1 >= least {
            calls.extend(prefixes.iter().map(|args| format!("{name}({})", args.join(", "))));
        }
    }
    calls
}

#[test]
fn no_function_looks_at_other_rows() {
    // A function that allocates by a count such as 1 << 31, with no estimate to stop it, ends the tests with status 70.
    crate::memory::set_limit(1 << 30);
    let records = records();
    let alone: Vec<_> = (0..ROWS).map(|row| records.only(row)).collect();
    let mut problems = Vec::new();
    for (name, parameters, _) in
        catalog::entries().filter(|entry| !entry.1.is_empty() && !entry.0.starts_with("arrow_"))
    {
        let mut compiled = 0;
        for call in calls(name, parameters) {
            let call = call.replacen("named_struct(s0", "named_struct('a'", 1);
            // The array keeps a result from being left to the host.
            let Ok(query) = records.compile(&format!("SELECT [{call}] AS x FROM t")) else { continue };
            compiled += 1;
            let (together, report) = records.run(&query, 0);
            if report.failures.len() == ROWS {
                problems.push(format!("{call} is accepted, but fails on every row"));
            }
            let differs = |&row: &usize| {
                let (columns, own) = alone[row].run(&query, 0);
                match together[0].as_primitive::<UInt32Type>().values().binary_search(&(row as u32)) {
                    Ok(place) => *together[1].slice(place, 1) != *columns[1],
                    Err(_) => own.failures.is_empty(),
                }
            };
            problems.extend((0..ROWS).find(differs).map(|row| format!("{call} differs on row {row}")));
        }
        assert!(compiled > 0, "no call of {name} compiles");
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
