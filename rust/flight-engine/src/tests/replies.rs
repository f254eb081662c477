//! What crosses the socket, and what does not.

use std::collections::HashSet;

use arrow::array::{AsArray, Int64Array, StringArray};

use super::Records;
use crate::proto::output::Source;
use crate::server::ipc::batch_message;
use crate::types::Type;

fn records() -> Records {
    Records::of("s", Type::Text, StringArray::from(vec!["public", "SECRET", "open,SECRET"])).and(
        "n",
        Type::Int,
        Int64Array::from(vec![1, i64::from_le_bytes(*b"SECRET\0\0"), 3]),
    )
}

#[test]
fn copied_columns_stay_with_the_host() {
    let sql =
        "WITH a AS (SELECT named_struct('copy', s) AS o, upper(s) AS unused, n FROM t) SELECT o, n + 1 AS m FROM a";
    let query = records().compile(sql).unwrap();
    assert_eq!(query.input_schema.fields().iter().map(|field| field.name()).collect::<Vec<_>>(), ["n"]);
    let Some(Source::Object(object)) = &query.outputs[0].source else { panic!("{:?}", query.outputs) };
    assert_eq!(object.fields[0].source, Some(Source::TableColumn("s".into())));
    assert_eq!(query.outputs[1].source, Some(Source::ReplyColumn(1)));
    assert!(records().compile("SELECT * FROM t").unwrap().input_schema.fields().is_empty());
}

#[test]
fn removed_bytes_are_not_in_the_reply() {
    let sends_secret = |select: &str| {
        let message = batch_message(records().query(select).0).unwrap();
        message.data_body.windows(6).any(|bytes| bytes == b"SECRET")
    };
    assert!(sends_secret("SELECT s || '' FROM t") && sends_secret("SELECT n + 0 FROM t"));
    for select in [
        "SELECT s || '' FROM t WHERE s NOT LIKE '%SECRET'",
        "SELECT substr(s, 1, 4) FROM t",
        "SELECT s || nullif(s, s) FROM t",
        "SELECT n + nullif(0, n - n) FROM t",
        "SELECT string_to_array('x,' || s, ',')[1:1] FROM t",
        "SELECT array_remove(string_to_array(s, ','), 'SECRET') FROM t",
        "SELECT nullif(struct(s, n), struct(s, n)) FROM t",
        "SELECT s || '', 1 / (n - n) FROM t",
    ] {
        assert!(!sends_secret(select), "{select}");
    }
}

#[test]
fn random_values_follow_from_the_seed_and_the_row() {
    let query = records().compile("SELECT uuid() AS a, uuid() AS b, unnest([1, 2]) AS c FROM t").unwrap();
    let uuids = |records: &Records, seed| -> Vec<String> {
        let columns = records.run(&query, seed).0;
        let pairs = columns[1].as_string::<i32>().iter().zip(columns[2].as_string::<i32>());
        pairs.flat_map(|(a, b)| [a.unwrap().to_owned(), b.unwrap().to_owned()]).collect()
    };
    let first = uuids(&records(), 100);
    assert_eq!(first, uuids(&records(), 100));
    assert_eq!(first[8..], uuids(&records().only(2), 102));
    assert_eq!(first.into_iter().chain(uuids(&records(), 200)).collect::<HashSet<_>>().len(), 24);
}
