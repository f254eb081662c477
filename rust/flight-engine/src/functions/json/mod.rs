//! Reads JSON text without rebuilding it, so that numbers keep every digit.

pub mod path;
mod scan;

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListBuilder, StringArray, StringBuilder};
use arrow::datatypes::Int64Type;
use serde::Deserializer as _;
use serde::de::Visitor;
use serde_json::Deserializer;
use serde_json::value::RawValue;

pub use self::scan::for_each_child;
use super::{Builder, Call, Mode};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Kernel, Node, Role, TextColumn, Value, size};
use crate::types::Type;

/// As for a record.
const MAX_DEPTH: usize = 256;

/// The text of a JSON string; None for any other value.
#[inline]
pub fn unquote(json: &str) -> Option<Cow<'_, str>> {
    Escapes(true).unquote(json)
}

/// Whether strings may have escapes. One look at a whole column costs far less than one at each string.
#[derive(Clone, Copy)]
struct Escapes(bool);

impl Escapes {
    fn of(column: &StringArray) -> Self {
        Self(memchr::memchr(b'\\', column.value_data()).is_some())
    }

    #[inline]
    fn unquote(self, json: &str) -> Option<Cow<'_, str>> {
        let inner = json.strip_prefix('"')?.strip_suffix('"')?;
        if self.0 && memchr::memchr(b'\\', inner.as_bytes()).is_some() {
            return unescape(json).map(Cow::Owned);
        }
        Some(Cow::Borrowed(inner))
    }

    #[inline]
    fn text_of(self, json: &str) -> Option<Cow<'_, str>> {
        self.unquote(json).or_else(|| not_null(json).map(Cow::Borrowed))
    }
}

fn unescape(json: &str) -> Option<String> {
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

    Deserializer::from_str(json).deserialize_bytes(Lossy).ok()
}

/// JSON's null is SQL's NULL.
pub fn not_null(json: &str) -> Option<&str> {
    (json != "null").then_some(json)
}

pub fn as_text(values: &StringArray) -> ArrayRef {
    let escapes = Escapes::of(values);
    TextColumn::new(values.len(), size::bytes(values))
        .reading(values)
        .of(values.iter().map(|json| escapes.text_of(json?)))
}

/// As in a record, `200`, `"200"` and `200.0` are integers.
pub fn as_integers(values: &StringArray) -> ArrayRef {
    let escapes = Escapes::of(values);
    let integer = |json: Option<&str>| -> Option<i64> {
        let text = escapes.text_of(json?)?;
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

/// The value of an object's key. Of duplicates, the last wins.
fn member<'a>(json: &'a str, wanted: &str, escapes: Escapes) -> Option<&'a str> {
    let initial = wanted.bytes().next().unwrap_or(b'"');
    let may_be_wanted = |key: &&str| key.len() >= wanted.len() + 2 && [initial, b'\\'].contains(&key.as_bytes()[1]);
    let mut found = None;
    for_each_child(json, |key, value| {
        if key.filter(may_be_wanted).and_then(|key| escapes.unquote(key)).is_some_and(|key| key == wanted) {
            found = Some(value);
        }
    });
    found
}

fn element(json: &str, wanted: i64) -> Option<&str> {
    let (mut found, mut index) = (None, 0);
    for_each_child(json, |key, value| {
        if key.is_none() && index == wanted {
            found = Some(value);
        }
        index += 1;
    });
    found
}

/// For each row, where the keys and indexes in `args[1..]` lead from the JSON in `args[0]`.
fn follow(args: &[Value], rows: usize) -> (Vec<Option<&str>>, Escapes) {
    let (documents, escapes) = (args[0].texts(), Escapes::of(args[0].array.as_string()));
    let mut found: Vec<_> = (0..rows).map(|row| documents.get(row)).collect();
    for step in &args[1..] {
        let places = found.iter_mut().enumerate();
        if let Some(indexes) = step.array.as_primitive_opt::<Int64Type>() {
            let index = |row| indexes.is_valid(step.index(row)).then(|| indexes.value(step.index(row)));
            places.for_each(|(row, json)| *json = json.and_then(|json| element(json, index(row)?)));
        } else {
            let keys = step.texts();
            places.for_each(|(row, json)| *json = json.and_then(|json| member(json, keys.get(row)?, escapes)));
        }
    }
    (found, escapes)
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
fn reader<T: 'static, A: Array + FromIterator<Option<T>> + 'static>(read: fn(Option<&str>) -> Option<T>) -> Kernel {
    Kernel::new(None, move |args, rows| Ok(Arc::new(follow(args, rows).0.into_iter().map(read).collect::<A>())))
}

fn text_reader(read: impl Fn(Escapes, &str) -> Option<Cow<'_, str>> + Send + Sync + 'static) -> Kernel {
    Kernel::new(None, move |args, rows| {
        let (found, escapes) = follow(args, rows);
        let column = TextColumn::new(rows, found.iter().flatten().map(|json| json.len()).sum());
        Ok(column.reading(args[0].array.as_string()).of(found.into_iter().map(|json| read(escapes, json?))))
    })
}

/// Makes one path of `j->'a'->'b'`, so that what lies between is not copied.
fn join_paths(mut args: Vec<Expr>) -> Vec<Expr> {
    let node = Arc::clone(&args[0].node);
    if let Node::Call(Kernel { role: Role::Function("json_get"), .. }, inner) = &*node
        && args.len() > 1
        // Lineage follows a path only if all of it is known.
        && inner[1..].iter().chain(&args[1..]).all(|step| step.as_text().is_some() || step.as_int().is_some())
    {
        args.splice(..1, inner.iter().cloned());
    }
    args
}

/// All the functions that take JSON and a path.
pub fn get(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let (kernel, ty) = match call.name {
        "json_get_json" => (text_reader(|_, found| Some(found.into())), Type::Json),
        "json_as_text" => (text_reader(Escapes::text_of), Type::Text),
        "json_get_str" => (text_reader(Escapes::unquote), Type::Text),
        "json_contains" => (reader::<_, BooleanArray>(|found| Some(found.is_some())), Type::Bool),
        "json_length" => (reader::<_, Int64Array>(|found| length(found?)), Type::Int),
        "json_get_bool" => {
            (reader::<bool, BooleanArray>(|found| Escapes(true).text_of(found?)?.parse().ok()), Type::Bool)
        }
        _ => (text_reader(|_, found| not_null(found).map(Cow::from)), Type::Json),
    };
    let found = builder.apply(kernel, join_paths(call.args), ty, call.at)?;
    match call.name {
        "json_get_int" => builder.convert(found, &Type::Int, Mode::Try),
        "json_get_float" => builder.convert(found, &Type::Double, Mode::Try),
        _ => Ok(found),
    }
}
