//! The conformance cases' queries, with tokens changed. Each must be refused with a position, or run.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::array::{
    Array, BooleanArray, Float64Array, Int64Array, ListArray, ListBuilder, StringArray, StringBuilder,
    TimestampNanosecondArray,
};
use arrow::datatypes::Int64Type;
use regex::Regex;

use super::{Records, for_each_seed, mutate, pick};
use crate::sql;
use crate::types::Type;

const SECRET: &str = "'pepper'";

/// The table that most cases read.
fn records() -> Records {
    let texts = || StringArray::from(vec![Some("a,b"), Some("12"), Some(""), None]);
    let integers = |numbers: [i64; 3]| numbers.map(Some).into_iter().chain([None]).collect::<Int64Array>();
    let lists = |item: &str, element: &Type| {
        let mut lists = ListBuilder::new(StringBuilder::new()).with_field(element.tagged_field("item"));
        lists.extend([Some(vec![Some(item), None]), Some(vec![]), Some(vec![Some(item)]), None]);
        lists.finish()
    };
    let numbers = [Some(vec![Some(3), None]), Some(vec![]), Some(vec![Some(i64::MIN)]), None];
    Records::of("s", Type::Text, texts())
        .and("u", Type::Text, texts())
        .and("id", Type::Int, integers([1, 2, 3]))
        .and("n", Type::Int, integers([2, i64::MAX, -1]))
        .and("m", Type::Int, integers([0, 3, i64::MIN]))
        .and("f", Type::Double, Float64Array::from(vec![Some(1.5), Some(-0.0), Some(1e300), None]))
        .and("b", Type::Bool, BooleanArray::from(vec![Some(true), Some(false), None, None]))
        .and("ts", Type::Timestamp, TimestampNanosecondArray::from(vec![Some(0), Some(i64::MAX), Some(-1), None]))
        .and("j", Type::Json, StringArray::from(vec![Some(r#"{"a":{"b":[1]}}"#), Some("[1,null]"), Some("2"), None]))
        .and("tags", Type::list(Type::Text), lists("a", &Type::Text))
        .and("objs", Type::list(Type::Json), lists(r#"{"a":1}"#, &Type::Json))
        .and("nums", Type::list(Type::Int), ListArray::from_iter_primitive::<Int64Type, _, _>(numbers))
}

/// Each query on `t`, as its tokens. Those about limits are slow by design.
fn corpus() -> Vec<Vec<String>> {
    let query = Regex::new(r"(?s)-- query [^\n]*\n(.*?)\n-- want ").unwrap();
    let token = Regex::new(r#"'[^']*'|"[^"]*"|[\d.]*\d|\w+|[-<>=!~|:@]+|\S"#).unwrap();
    let folder = std::fs::read_dir("../../internal/conformance/sql").unwrap();
    let mut paths: Vec<_> = folder.map(|entry| entry.unwrap().path()).filter(|p| !p.ends_with("limits.txt")).collect();
    paths.sort();
    let mut corpus = Vec::new();
    for file in paths.iter().map(|path| std::fs::read_to_string(path).unwrap()) {
        for found in query.captures_iter(&file).filter(|found| found[1].contains("FROM t")) {
            corpus.push(token.find_iter(&found[1]).map(|token| token.as_str().to_owned()).collect());
        }
    }
    corpus
}

/// Returns whether the query was accepted.
fn check(records: &Records, sql: &str) -> bool {
    let query = match records.compile(sql) {
        Ok(query) => query,
        Err(refusal) => {
            assert!(!refusal.message.contains("could not plan"), "planning panicked");
            assert!(refusal.position.is_some_and(|at| at.line > 0 && at.column > 0), "{refusal:?}");
            return false;
        }
    };
    sql::trace(sql, &records.table()).unwrap();
    assert!(!query.pipeline.explain(&query.input_schema).contains("pepper"));
    let (columns, _) = records.run(&query, 0);
    for (column, field) in columns.iter().zip(query.reply_schema.fields()) {
        assert!(column.data_type().equals_datatype(field.data_type()), "{} is not {field}", column.data_type());
        column.to_data().validate_full().unwrap();
    }
    true
}

#[test]
fn a_changed_query_is_refused_or_runs() {
    let (records, corpus) = (records(), corpus());
    let any = corpus.concat();
    let operands =
        "s n m f b ts j tags nums objs NULL [] [NULL] {a:n} 0 -1 1.5 '' now() unnest(nums) f::DECIMAL ts::DATE";
    let operands: Vec<_> = operands.split(' ').chain([SECRET, "(ts - ts)", "sha256(s)", "INTERVAL '1 day'"]).collect();
    let is_operand =
        |token: &str| operands.contains(&token) || token.starts_with(|c: char| c == '\'' || c.is_numeric());
    let mut faults = Vec::new();
    for_each_seed(|rng| {
        let mut accepted = 0;
        for round in 0..6000 {
            let mut tokens = pick(rng, &corpus);
            // Most changes break the syntax. Swapping operands does not, and so reaches the checks of types.
            let places: Vec<_> = (0..tokens.len()).filter(|&place| is_operand(&tokens[place])).collect();
            if round % 3 == 0 || places.is_empty() {
                mutate(rng, &mut tokens, &any);
            } else {
                (0..rng.usize(1..=3)).for_each(|_| tokens[pick(rng, &places)] = pick(rng, &operands).to_owned());
            }
            let sql = tokens.join(" ");
            match catch_unwind(AssertUnwindSafe(|| check(&records, &sql))) {
                Ok(ran) => accepted += usize::from(ran),
                Err(_) => faults.push(sql),
            }
        }
        assert!(accepted > 1000, "{accepted}");
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
