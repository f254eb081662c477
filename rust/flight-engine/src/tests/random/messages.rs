//! Damaged batches. The engine reads them without Arrow's checks, so its own must be as strict.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, ListBuilder, StringArray, StringBuilder};
use arrow::datatypes::{Field, Schema};

use super::{for_each_seed, pick};
use crate::server::ipc::{batch_message, read_batch};

#[test]
fn a_damaged_batch_is_refused_or_valid() {
    let mut lists = ListBuilder::new(StringBuilder::new());
    lists.extend([Some(vec![Some("é"), None]), None, Some(vec![Some("b")])]);
    let columns: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from(vec![Some("plain"), None, Some("text")])),
        Arc::new(StringArray::from(vec!["é", "", "日本"])),
        Arc::new(Int64Array::from(vec![Some(1), Some(2), None])),
        Arc::new(lists.finish()),
    ];
    for_each_seed(|rng| {
        let mut refused = 0;
        for _ in 0..20_000 {
            let column = pick(rng, &columns);
            let schema = Arc::new(Schema::new(vec![Field::new("a", column.data_type().clone(), true)]));
            let mut message = batch_message(vec![column]).unwrap();
            assert!(read_batch(&message, &schema).is_some());
            let part = if rng.bool() { &mut message.data_header } else { &mut message.data_body };
            let mut bytes = part.to_vec();
            bytes[rng.usize(..part.len())] = pick(rng, &[0, 1, 2, 4, 7, 64, 0x80, 0xFF]);
            *part = bytes.into();
            match read_batch(&message, &schema) {
                Some(batch) => batch.column(0).to_data().validate_full().unwrap(),
                None => refused += 1,
            }
        }
        assert!(refused > 1000, "{refused}");
    });
}
