//! Text tested against a constant, which is what most filters on logs do.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, StringArray};
use arrow::buffer::BooleanBuffer;

use crate::eval::Kernel;

const HEAD: usize = size_of::<u128>();

/// Whether argument 0 starts with `prefix`, or if `whole`, is it.
pub fn starts_with(prefix: &str, whole: bool) -> Kernel {
    let prefix = prefix.to_owned();
    Kernel::new(None, move |args, _| {
        let texts = args[0].array.as_string();
        Ok(Arc::new(BooleanArray::new(compare(texts, prefix.as_bytes(), whole), texts.nulls().cloned())))
    })
}

/// Compares the first bytes as one number, so that a row seldom needs a branch.
fn compare(texts: &StringArray, prefix: &[u8], whole: bool) -> BooleanBuffer {
    let (bytes, offsets) = (texts.value_data(), texts.value_offsets());
    let mask = head(&[0xFF; HEAD][..prefix.len().min(HEAD)]);
    let (wanted, slack) = (head(prefix), if whole { 0 } else { i32::MAX as usize });
    BooleanBuffer::collect_bool(texts.len(), |row| {
        let (start, end) = (offsets[row] as usize, offsets[row + 1] as usize);
        let alike = ((end - start).wrapping_sub(prefix.len()) <= slack) & (head(&bytes[start..]) & mask == wanted);
        if prefix.len() > HEAD { alike && bytes[start..].starts_with(prefix) } else { alike }
    })
}

#[inline(always)]
fn head(bytes: &[u8]) -> u128 {
    match bytes.first_chunk() {
        Some(head) => u128::from_le_bytes(*head),
        None => bytes.iter().rev().fold(0, |head, &byte| head << 8 | u128::from(byte)),
    }
}

/// The text with which a LIKE pattern such as `/api/%` starts, if that is all that it asks.
pub fn like_prefix(pattern: &str) -> Option<&str> {
    pattern.strip_suffix('%').filter(|prefix| !prefix.contains(['%', '_', '\\']))
}

/// A regular expression for a LIKE pattern, in which `.` must match a line break.
pub fn like_as_regex(pattern: &str) -> String {
    let inner = pattern.trim_start_matches('%');
    let mut regex = String::from(if inner.len() < pattern.len() { "" } else { "^" });
    let mut characters = inner.chars();
    while let Some(character) = characters.next() {
        let literal = match character {
            '%' if characters.as_str().is_empty() => return regex,
            '%' | '_' => {
                regex.push_str(if character == '%' { ".*" } else { "." });
                continue;
            }
            '\\' => characters.next().unwrap_or('\\'),
            _ => character,
        };
        regex_syntax::escape_into(literal.encode_utf8(&mut [0; 4]), &mut regex);
    }
    regex + "$"
}
