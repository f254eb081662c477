//! Edits of JSON by path. A path is keys joined by dots. It ignores case, passes through
//! arrays, and matches keys that have dots of their own, so no spelling of a key escapes it.

use super::{constants, rewrite};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Kernel};
use crate::functions::json::{for_each_child, unquote};
use crate::functions::{Builder, Call, Mode};
use crate::proto::FailureClass;
use crate::types::Type;

/// A path as written, without JSONPath's opening.
pub fn bare_path(path: &str) -> &str {
    path.strip_prefix("$.").unwrap_or(path)
}

#[derive(Clone, Copy, PartialEq)]
enum Edit<'a> {
    Keep,
    Drop,
    Set(&'a str),
}

pub fn parse(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    builder.convert(call.args.remove(0), &Type::Json, Mode::Try)
}

pub fn keep_or_drop(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let (paths, edit) =
        (paths(&call, &call.args[1..])?, if call.name == "json_keep" { Edit::Keep } else { Edit::Drop });
    let kernel = Kernel::new(Some(FailureClass::ValueTooLarge), move |args, rows| {
        let paths: Vec<_> = paths.iter().map(String::as_str).collect();
        rewrite(&args[0], rows, |_, json, out| is_container(json).then(|| write(json, &paths, edit, out)).map(drop))
    });
    builder.apply(kernel, call.args, Type::Json, call.at)
}

pub fn set(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    let path = paths(&call, &call.args[1..2])?.remove(0);
    let written = bare_path(constants(&call).next().unwrap_or_default()).to_owned();
    call.args[2] = builder.convert(call.args[2].clone(), &Type::Json, Mode::Merge)?;
    let kernel = Kernel::new(Some(FailureClass::ValueTooLarge), move |args, rows| {
        rewrite(&args[0], rows, |row, json, out| {
            let value = args[2].texts().get(row);
            let found = is_container(json).then(|| write(json, &[&path], Edit::Set(value.unwrap_or("null")), out))?;
            if let (false, Some(value)) = (found, value) {
                out.clear();
                insert(json, &written, value, out);
            }
            Some(())
        })
    });
    builder.apply(kernel, call.args, Type::Json, call.at)
}

fn paths(call: &Call, args: &[Expr]) -> Checked<Vec<String>> {
    let path = |arg: &Expr| {
        let path = bare_path(arg.as_text().unwrap_or_default());
        // Taken as plain keys, JSONPath's forms would match nothing, and so drop nothing.
        if path.split('.').any(|key| key.is_empty() || key == "*") || path.contains('[') {
            return Err(arg
                .at
                .error(format!("a path of {} is keys joined by dots", call.name))
                .with_hint("write it like 'user.email'; it passes through arrays"));
        }
        if path.split('.').count() > MAX_KEYS {
            return Err(arg.at.error(format!("a path may have at most {MAX_KEYS} keys")));
        }
        Ok(path.to_lowercase())
    };
    args.iter().map(path).collect()
}

const MAX_KEYS: usize = 32;

fn is_container(json: &str) -> bool {
    json.starts_with(['{', '['])
}

/// Writes the edited container, and returns whether a path led anywhere.
fn write(json: &str, paths: &[&str], edit: Edit, out: &mut String) -> bool {
    let mut found = false;
    let mut children = Children::open(json, out);
    for_each_child(json, |key, value| {
        let (mut named, mut deeper) = (false, Vec::new());
        match key.and_then(unquote).map(|key| key.to_lowercase()) {
            None => deeper.extend(paths),
            Some(key) => {
                for path in paths {
                    match path.strip_prefix(&key) {
                        Some("") => named = true,
                        Some(rest) => deeper.extend(rest.strip_prefix('.')),
                        // The key is a flattened path that lies under this one.
                        None => named |= key.strip_prefix(path).is_some_and(|rest| rest.starts_with('.')),
                    }
                }
            }
        }
        found |= named;
        match edit {
            Edit::Drop if named => {}
            Edit::Set(new) if named => children.next(key).push_str(new),
            Edit::Keep if named => children.next(key).push_str(value),
            _ if !deeper.is_empty() && is_container(value) => found |= write(value, &deeper, edit, children.next(key)),
            Edit::Keep => {}
            _ => children.next(key).push_str(value),
        }
    });
    children.close();
    found
}

/// Writes `json` with `value` at a path that it lacks. Only objects can take it.
fn insert(json: &str, path: &str, value: &str, out: &mut String) {
    if !json.starts_with('{') {
        return out.push_str(json);
    }
    let (first, rest) = path.split_once('.').map_or((path, None), |(first, rest)| (first, Some(rest)));
    let (mut children, mut placed) = (Children::open(json, out), false);
    for_each_child(json, |key, child| match rest {
        Some(rest) if key.and_then(unquote).is_some_and(|key| key.to_lowercase() == first.to_lowercase()) => {
            placed = true;
            insert(if child == "null" { "{}" } else { child }, rest, value, children.next(key));
        }
        _ => children.next(key).push_str(child),
    });
    if !placed {
        let out = children.next(Some(&serde_json::Value::from(first).to_string()));
        match rest {
            Some(rest) => insert("{}", rest, value, out),
            None => out.push_str(value),
        }
    }
    children.close();
}

/// Writes a container of the same kind as another.
struct Children<'a> {
    out: &'a mut String,
    closer: char,
    any: bool,
}

impl<'a> Children<'a> {
    fn open(like: &str, out: &'a mut String) -> Self {
        out.push_str(&like[..1]);
        Self { out, closer: if like.starts_with('{') { '}' } else { ']' }, any: false }
    }

    /// Starts a child, whose key is still quoted, and returns where its value goes.
    fn next(&mut self, key: Option<&str>) -> &mut String {
        if std::mem::replace(&mut self.any, true) {
            self.out.push(',');
        }
        self.out.extend(key.into_iter().flat_map(|key| [key, ":"]));
        self.out
    }

    fn close(self) {
        self.out.push(self.closer);
    }
}
