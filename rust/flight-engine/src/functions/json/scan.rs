//! Splits a JSON object or array into its children, looking at 64 bytes at a time.
//!
//! The text is taken to be valid. If it is not, the pieces mean nothing, but finding them cannot fail.

use wide::u8x16;

const BLOCK: usize = 64;
/// The bytes that one instruction compares.
const PART: usize = 16;

/// A bit for each byte of a block that is of some kind.
#[derive(Default)]
struct Marks {
    quotes: u64,
    backslashes: u64,
    brackets: u64,
    separators: u64,
}

impl Marks {
    /// The marks of the block from `start`, which may be cut short.
    #[inline(always)]
    fn at(json: &[u8], start: usize) -> Self {
        // Near the end, reads move back and overlap rather than pass it.
        let base = start.min(json.len().saturating_sub(BLOCK));
        let mut marks = Self::default();
        for place in (0..BLOCK).step_by(PART) {
            let place = place.min((json.len() - base).saturating_sub(PART));
            let bytes = part(&json[base + place..]);
            let is = |bytes: u8x16, byte| bytes.simd_eq(u8x16::splat(byte));
            let bits = |found: u8x16| u64::from(found.to_bitmask()) << place;
            // Square brackets differ from braces by this one bit.
            let folded = bytes | u8x16::splat(0x20);
            marks.quotes |= bits(is(bytes, b'"'));
            marks.backslashes |= bits(is(bytes, b'\\'));
            marks.brackets |= bits(is(folded, b'{') | is(folded, b'}'));
            marks.separators |= bits(is(bytes, b',') | is(bytes, b':'));
        }
        let [quotes, backslashes, brackets, separators] =
            [marks.quotes, marks.backslashes, marks.brackets, marks.separators].map(|bits| bits >> (start - base));
        Self { quotes, backslashes, brackets, separators }
    }
}

#[inline(always)]
fn part(bytes: &[u8]) -> u8x16 {
    #[cold]
    fn padded(bytes: &[u8]) -> [u8; PART] {
        let mut padded = [0; PART];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    }
    u8x16::from_array(bytes.first_chunk().copied().unwrap_or_else(|| padded(bytes)))
}

/// What one block passes on to the next.
#[derive(Default)]
struct Strings {
    /// 1 if the block's first byte follows a backslash.
    escaped: u64,
    /// All ones if the block starts in a string.
    open: u64,
}

impl Strings {
    /// The bytes of the next block that are in strings.
    #[inline(always)]
    fn within(&mut self, marks: &Marks) -> u64 {
        let mut escaped = std::mem::take(&mut self.escaped);
        let mut escapes = marks.backslashes & !escaped;
        while escapes != 0 {
            let first = escapes & escapes.wrapping_neg();
            self.escaped = first >> (BLOCK - 1);
            escaped |= first << 1;
            escapes &= !(first | first << 1);
        }
        // Each bit becomes the parity of the quotes up to it.
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(marks.quotes & !escaped, |bits, shift| bits ^ bits << shift);
        let within = parity ^ self.open;
        self.open = (within.cast_signed() >> (BLOCK - 1)).cast_unsigned();
        within
    }
}

/// Calls `visit` with each member of an object, its key still quoted, or each
/// element of an array, with no key. Any other value has neither.
#[inline]
pub fn for_each_child<'a>(json: &'a str, mut visit: impl FnMut(Option<&'a str>, &'a str)) {
    let bytes = json.as_bytes();
    if !matches!(bytes, [b'{' | b'[', _, _, ..]) {
        return;
    }
    let (mut strings, mut depth, mut key, mut from) = (Strings::default(), 0, None, 1);
    for start in (0..bytes.len()).step_by(BLOCK) {
        let marks = Marks::at(bytes, start);
        let mut ahead = !strings.within(&marks);
        loop {
            let next = ahead & (marks.brackets | if depth == 1 { marks.separators } else { 0 });
            if next == 0 {
                break;
            }
            ahead &= !(next ^ (next - 1));
            let at = start + next.trailing_zeros() as usize;
            match bytes[at] {
                b'{' | b'[' => depth += 1,
                _ if depth > 1 => depth -= 1,
                b':' => (key, from) = (Some(json[from..at].trim_ascii()), at + 1),
                end => {
                    let value = json[from..at].trim_ascii();
                    if !value.is_empty() {
                        visit(key, value);
                    }
                    if end != b',' {
                        return;
                    }
                    from = at + 1;
                }
            }
        }
    }
}
