//! JSONPath (RFC 9535). The library searches a parsed tree, in which long
//! numbers are rounded; each match is then taken from the original text.

use std::collections::HashMap;
use std::ptr;
use std::sync::Arc;

use arrow::array::{ListBuilder, StringArray, StringBuilder};
use serde_json::Value as Tree;
use serde_json_path::JsonPath;

use super::{for_each_child, not_null, unquote};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Fault, Kernel, size};
use crate::functions::{Builder, Call};
use crate::proto::FailureClass;
use crate::types::Type;

/// The library's parser takes time exponential in a path's nesting, and its
/// search takes a power of the document's depth for each `..`.
const MAX_FILTER_MARKS: usize = 8;
const MAX_DESCENTS: usize = 2;

pub fn extract(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let (text, at) = (call.args[1].as_text().unwrap_or_default(), call.args[1].at);
    if text.matches(['(', '?']).count() > MAX_FILTER_MARKS || text.matches("..").count() > MAX_DESCENTS {
        return Err(
            at.error(format!("a JSONPath may have at most {MAX_FILTER_MARKS} of ( and ?, and {MAX_DESCENTS} of .."))
        );
    }
    let path = JsonPath::parse(text).map_err(|error| at.error(format!("invalid JSONPath: {error}")))?;
    let class = Some(FailureClass::InvalidArgument);

    if call.name == "extract_json_string" {
        let kernel = Kernel::new(class, move |args, rows| {
            let first = |row| unquote(search(&path, args[0].texts().get(row)?).first()?);
            Ok(Arc::new((0..rows).map(first).collect::<StringArray>()))
        });
        return builder.apply(kernel, call.args, Type::Text, call.at);
    }
    let kernel = Kernel::new(class, move |args, rows| {
        let mut lists = ListBuilder::new(StringBuilder::new());
        for row in 0..rows {
            let matches = args[0].texts().get(row).map(|json| search(&path, json));
            let bytes: usize = matches.iter().flatten().map(|json| json.len()).sum();
            if lists.values().values_slice().len() + bytes > size::MAX_VALUE {
                return Err(Fault::too_large());
            }
            lists.append_option(matches.map(|matches| matches.into_iter().map(not_null)));
        }
        Ok(Arc::new(lists.finish()))
    });
    builder.apply(kernel, call.args, Type::list(Type::Json), call.at)
}

fn search<'a>(path: &JsonPath, json: &'a str) -> Vec<&'a str> {
    let tree = parse(json);
    let matches = path.query(&tree).all();
    let mut texts: HashMap<_, _> = matches.iter().map(|&node| (ptr::from_ref(node), "")).collect();
    find_texts(&tree, json, &mut texts);
    matches.into_iter().map(|node| texts[&ptr::from_ref(node)]).collect()
}

/// Unlike serde_json's own parser, this takes all valid JSON: deep nesting, huge numbers, half a surrogate pair.
fn parse(json: &str) -> Tree {
    let (mut members, mut elements) = (serde_json::Map::new(), Vec::new());
    for_each_child(json, |key, value| match key.and_then(unquote) {
        Some(key) => drop(members.insert(key.into_owned(), parse(value))),
        None => elements.push(parse(value)),
    });
    match json.as_bytes().first() {
        Some(b'{') => Tree::Object(members),
        Some(b'[') => Tree::Array(elements),
        Some(b'"') => unquote(json).into(),
        _ => json.parse().unwrap_or_default(),
    }
}

/// Fills in the text of each node that `texts` has. Of duplicate keys the last writes last, as in the tree.
fn find_texts<'a>(node: &Tree, json: &'a str, texts: &mut HashMap<*const Tree, &'a str>) {
    texts.entry(node).and_modify(|text| *text = json);
    let mut index = 0;
    for_each_child(json, |key, value| {
        if let Some(child) = key.and_then(unquote).map_or(node.get(index), |key| node.get(&*key)) {
            find_texts(child, value, texts);
        }
        index += 1;
    });
}
