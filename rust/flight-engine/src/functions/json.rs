//! Reads JSON text without rebuilding it, so that numbers keep every digit.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListBuilder, StringArray, StringBuilder};
use arrow::datatypes::{DataType, Int64Type};
use serde::Deserializer as _;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::{Builder, Call, Mode};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Kernel, Value};
use crate::types::Type;

/// As for a record.
const MAX_DEPTH: usize = 256;

/// Calls `visit` with each member of an object, its key still quoted, or each
/// element of an array, with no key. Any other value has neither.
pub fn for_each_child<'a>(json: &'a str, visit: impl FnMut(Option<&'a str>, &'a str)) {
    struct Children<F>(F);

    impl<'a, F: FnMut(Option<&'a str>, &'a str)> Visitor<'a> for Children<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object or an array")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<(), A::Error> {
            while let Some((key, value)) = members.next_entry::<&RawValue, &RawValue>()? {
                self.0(Some(key.get()), value.get());
            }
            Ok(())
        }

        fn visit_seq<A: SeqAccess<'a>>(mut self, mut elements: A) -> Result<(), A::Error> {
            while let Some(value) = elements.next_element::<&RawValue>()? {
                self.0(None, value.get());
            }
            Ok(())
        }
    }

    if json.starts_with(['{', '[']) {
        // A JSON value is valid, so this cannot fail.
        let _ = Deserializer::from_str(json).deserialize_any(Children(visit));
    }
}

/// The text of a JSON string; None for any other value.
pub fn unquote(json: &str) -> Option<Cow<'_, str>> {
    /// Asking for bytes makes serde_json accept half a surrogate pair, which JSON allows.
    struct Lossy;

    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            // Such a half is three invalid bytes, of which the first is 0xED.
            let pieces = bytes
                .utf8_chunks()
                .flat_map(|chunk| [chunk.valid(), if chunk.invalid() == [0xED] { "\u{FFFD}" } else { "" }]);
            Ok(pieces.collect())
        }
    }

    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(Cow::Borrowed(inner));
    }
    Deserializer::from_str(json).deserialize_bytes(Lossy).ok().map(Cow::Owned)
}

/// JSON's null is SQL's NULL.
pub fn not_null(json: &str) -> Option<&str> {
    (json != "null").then_some(json)
}

fn text_of(json: &str) -> Option<Cow<'_, str>> {
    unquote(json).or_else(|| not_null(json).map(Cow::Borrowed))
}

pub fn as_text(values: &StringArray) -> ArrayRef {
    Arc::new(values.iter().map(|json| text_of(json?)).collect::<StringArray>())
}

/// As in a record, `200`, `"200"` and `200.0` are integers.
pub fn as_integers(values: &StringArray) -> ArrayRef {
    let integer = |json: Option<&str>| -> Option<i64> {
        let text = text_of(json?)?;
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        fraction.bytes().all(|digit| digit == b'0').then(|| whole.parse().ok())?
    };
    Arc::new(values.iter().map(integer).collect::<Int64Array>())
}

/// Each array's elements; NULL for any other value.
pub fn elements(values: &StringArray) -> ArrayRef {
    let mut lists = ListBuilder::new(StringBuilder::new());
    for json in values {
        let array = json.filter(|json| json.starts_with('['));
        for_each_child(array.unwrap_or_default(), |_, element| lists.values().append_option(not_null(element)));
        lists.append(array.is_some());
    }
    Arc::new(lists.finish())
}

/// Text as JSON on one line; NULL where it is not valid.
pub fn parse(texts: &StringArray) -> ArrayRef {
    Arc::new(texts.iter().map(|text| compact(text?)).collect::<StringArray>())
}

fn compact(text: &str) -> Option<String> {
    let valid = serde_json::from_str::<&RawValue>(text).ok()?.get();
    let mut compact = String::with_capacity(valid.len());
    let (mut in_string, mut escaped, mut depth) = (false, false, 0);
    for character in valid.chars() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_string = !in_string,
            _ if in_string => {}
            ' ' | '\t' | '\n' | '\r' => continue,
            '{' | '[' if depth == MAX_DEPTH => return None,
            '{' | '[' => depth += 1,
            '}' | ']' => depth -= 1,
            _ => {}
        }
        compact.push(character);
    }
    Some(compact)
}

/// Follows the keys and indexes in `args[1..]` from the JSON in `args[0]`.
fn follow(args: &[Value], row: usize) -> Option<&str> {
    args[1..].iter().try_fold(args[0].texts().get(row)?, |json, step| {
        let mut found = None;
        if *step.array.data_type() == DataType::Utf8 {
            let wanted = step.texts().get(row)?;
            // Of duplicate keys, the last wins.
            for_each_child(json, |key, value| {
                if key.and_then(unquote).is_some_and(|key| key == wanted) {
                    found = Some(value);
                }
            });
        } else if step.array.is_valid(step.index(row)) {
            let (wanted, mut index) = (step.array.as_primitive::<Int64Type>().value(step.index(row)), 0);
            for_each_child(json, |key, value| {
                if key.is_none() && index == wanted {
                    found = Some(value);
                }
                index += 1;
            });
        }
        found
    })
}

fn length(json: &str) -> Option<i64> {
    let (mut keys, mut elements) = (HashSet::new(), 0);
    for_each_child(json, |key, _| match key {
        Some(key) => drop(keys.insert(unquote(key))),
        None => elements += 1,
    });
    json.starts_with(['{', '[']).then_some(elements + keys.len() as i64)
}

/// A kernel that makes a value of what each row's path leads to.
macro_rules! reader {
    ($array:ty, $read:expr) => {
        Kernel::new(None, |args, rows| {
            Ok(Arc::new((0..rows).map(|row| follow(args, row)).map($read).collect::<$array>()))
        })
    };
}

/// All the functions that take JSON and a path.
pub fn get(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let (kernel, ty) = match call.name {
        "json_get_json" => (reader!(StringArray, |found| found), Type::Json),
        "json_as_text" => (reader!(StringArray, |found| text_of(found?)), Type::Text),
        "json_get_str" => (reader!(StringArray, |found| unquote(found?)), Type::Text),
        "json_contains" => (reader!(BooleanArray, |found| Some(found.is_some())), Type::Bool),
        "json_length" => (reader!(Int64Array, |found| length(found?)), Type::Int),
        "json_get_bool" => (reader!(BooleanArray, |found| text_of(found?)?.parse::<bool>().ok()), Type::Bool),
        _ => (reader!(StringArray, |found| not_null(found?)), Type::Json),
    };
    let found = builder.apply(kernel, call.args, ty, call.at)?;
    match call.name {
        "json_get_int" => builder.convert(found, &Type::Int, Mode::Try),
        "json_get_float" => builder.convert(found, &Type::Double, Mode::Try),
        _ => Ok(found),
    }
}
