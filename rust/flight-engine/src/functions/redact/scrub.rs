//! Replaces what looks personal or secret with a label.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashSet;

use super::patterns::{self, Found};
use super::{apply_to_each, rewrite};
use crate::diagnostic::Checked;
use crate::eval::Expr;
use crate::functions::json::unquote;
use crate::functions::{Builder, Call};
use crate::types::Type;

/// A URL in a URL's parameter is encoded twice.
const MAX_DECODINGS: usize = 3;

pub fn scrub(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let mut element = &call.args[0].ty;
    while let Type::List(inner) = element {
        element = inner;
    }
    let is_json = *element == Type::Json;
    apply_to_each(builder, call, move |args, rows| {
        let mut found = Found::new();
        rewrite(&args[0], rows, |_, text, out| {
            if is_json {
                return scrub_json(text, &mut found, out);
            }
            search("", text, &mut found);
            write_masked(text, &found, out);
            Some(())
        })
    })
}

/// Fills `found` with the matches in the text and in each decoding of it, sorted. Its name may be empty.
fn search(name: &str, text: &str, found: &mut Found) {
    found.clear();
    search_decodings(text.as_bytes(), MAX_DECODINGS, found);
    patterns::find_named(name, text, found);
    found.sort_unstable_by_key(|(span, kind)| (span.start, Reverse(span.end), *kind));
}

/// `found` must be empty.
fn search_decodings(text: &[u8], decodings: usize, found: &mut Found) {
    let decoded = if decodings > 0 { decode(text) } else { None };
    let Some((decoded, places)) = decoded else { return patterns::find(text, found) };
    search_decodings(&decoded, decodings - 1, found);
    for (span, _) in found.iter_mut() {
        *span = places[span.start] as usize..places[span.end] as usize;
    }
    let known: HashSet<_> = found.iter().map(|(span, _)| span.clone()).collect();
    patterns::find(text, found);
    // In `%20bob@example.com` the plain search takes `20` for part of the name.
    found.retain(|(span, _)| !(text[..span.start].ends_with(b"%") && known.contains(&(span.start + 2..span.end))));
}

/// Undoes `%40` and JSON's `\u0040`, if there are any. With the bytes comes where each began, and the end.
fn decode(text: &[u8]) -> Option<(Vec<u8>, Vec<u32>)> {
    memchr::memchr2(b'%', b'\\', text)?;
    let (mut bytes, mut places, mut at) = (Vec::with_capacity(text.len()), Vec::with_capacity(text.len() + 1), 0);
    let hex = |high: u8, low: u8| Some((char::from(high).to_digit(16)? << 4 | char::from(low).to_digit(16)?) as u8);
    while at < text.len() {
        let escape = match text[at..] {
            [b'%', high, low, ..] => hex(high, low).zip(Some(3)),
            [b'\\', b'u', b'0', b'0', high, low, ..] => hex(high, low).zip(Some(6)),
            _ => None,
        };
        let (byte, length) = escape.unwrap_or((text[at], 1));
        bytes.push(byte);
        places.push(at as u32);
        at += length;
    }
    places.push(at as u32);
    (bytes.len() < text.len()).then_some((bytes, places))
}

/// Matches that overlap become one, with the label of the first.
fn write_masked(text: &str, found: &Found, out: &mut String) {
    let mut done = 0;
    for (span, kind) in found {
        if span.start >= done {
            out.extend([&text[done..span.start], kind.label()]);
        }
        done = done.max(span.end);
    }
    out.push_str(&text[done..]);
}

/// Scrubs keys, strings and whole numbers, in one pass whatever the depth.
fn scrub_json(mut json: &str, found: &mut Found, out: &mut String) -> Option<()> {
    let mut previous = Cow::Borrowed("");
    while let Some(start) = json.bytes().position(|byte| byte == b'"' || byte == b'-' || byte.is_ascii_digit()) {
        let (token, rest) = json[start..].split_at(token_length(&json.as_bytes()[start..])?);
        out.push_str(&json[..start]);
        // One long fraction in twenty would pass for a card.
        let text = unquote(token).unwrap_or_else(|| token.split_once('.').map_or(token, |(whole, _)| whole).into());
        search(if json[..start].trim_ascii() == ":" { &previous } else { "" }, &text, found);
        if found.is_empty() {
            out.push_str(token);
        } else {
            let mut masked = String::new();
            write_masked(&text, found, &mut masked);
            out.push_str(&serde_json::to_string(&masked).ok()?);
        }
        (json, previous) = (rest, text);
    }
    out.push_str(json);
    Some(())
}

/// The length of the string or number with which `json` starts.
fn token_length(json: &[u8]) -> Option<usize> {
    if json[0] != b'"' {
        return Some(json.iter().take_while(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte)).count());
    }
    let mut at = 1;
    loop {
        at += memchr::memchr2(b'"', b'\\', json.get(at..)?)?;
        if json[at] == b'"' {
            return Some(at + 1);
        }
        at += 2;
    }
}
