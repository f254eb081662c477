//! Text tested against a constant, which is what most filters on logs do.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, StringArray};
use arrow::buffer::{BooleanBuffer, Buffer};

use crate::eval::Kernel;

const HEAD: usize = size_of::<u64>();

/// Whether argument 0 starts with `prefix`, or if `whole`, is it.
pub fn starts_with(prefix: &str, whole: bool) -> Kernel {
    let prefix = prefix.to_owned();
    Kernel::new(None, move |args, _| {
        let texts = args[0].array.as_string();
        Ok(Arc::new(BooleanArray::new(compare(texts, prefix.as_bytes(), whole), texts.nulls().cloned())))
    })
}

fn compare(texts: &StringArray, prefix: &[u8], whole: bool) -> BooleanBuffer {
    let (bytes, offsets) = (texts.value_data(), texts.value_offsets());
    let words = (0..texts.len()).step_by(64).map(|first| {
        let offsets = &offsets[first..=texts.len().min(first + 64)];
        let mut word = candidates(bytes, offsets, prefix, whole);
        let is_certain = prefix.len() <= HEAD && offsets[offsets.len() - 1] as usize + HEAD <= bytes.len();
        let mut doubtful = if is_certain { 0 } else { word };
        while doubtful != 0 {
            let row = doubtful.trailing_zeros();
            word ^= u64::from(!bytes[offsets[row as usize] as usize..].starts_with(prefix)) << row;
            doubtful &= doubtful - 1;
        }
        word.to_le()
    });
    BooleanBuffer::new(Buffer::from_iter(words), 0, texts.len())
}

/// A bit for each of up to 64 rows whose length and first bytes fit. Comparing those as one number needs no branch.
#[inline(never)]
fn candidates(bytes: &[u8], offsets: &[i32], prefix: &[u8], whole: bool) -> u64 {
    let (wanted, mask) = (prefix.iter().take(HEAD).rev())
        .fold((0, 0), |(wanted, mask), &byte| (wanted << 8 | u64::from(byte), mask << 8 | 0xFF));
    let slack = if whole { 0 } else { i32::MAX as usize };
    offsets.windows(2).rev().fold(0, |word, bounds| {
        let (start, end) = (bounds[0] as u32 as usize, bounds[1] as u32 as usize);
        let head = bytes.get(start..start + HEAD).and_then(<[u8]>::first_chunk);
        let alike = head.map_or(wanted, |head| u64::from_le_bytes(*head) & mask) == wanted;
        word << 1 | u64::from(alike & ((end - start).wrapping_sub(prefix.len()) <= slack))
    })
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
