//! Text columns, built with less work a row than Arrow's builder does.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullBufferBuilder, StringArray, UInt32Array};
use arrow::buffer::OffsetBuffer;
use arrow::compute::take;
use arrow::error::ArrowError;

/// Text up to this long is copied as one block, with no branch on its length.
const BLOCK: usize = 48;

/// Text that is added to many rows, and the room to copy it as a block.
pub struct Padded(String);

impl Padded {
    pub fn new(text: &str) -> Self {
        Self(format!("{text}{:BLOCK$}", ""))
    }
}

pub struct TextColumn<'a> {
    /// The bytes from which most of the text is expected to come.
    source: &'a [u8],
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl<'a> TextColumn<'a> {
    pub fn new(rows: usize, capacity: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { source: &[], bytes: Vec::with_capacity(capacity + BLOCK), offsets, nulls: NullBufferBuilder::new(rows) }
    }

    /// Makes it cheaper to push parts of `source`.
    pub fn reading(self, source: &'a StringArray) -> Self {
        Self { source: source.value_data(), ..self }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Adds to the current row.
    #[inline(always)]
    pub fn push(&mut self, text: &str) {
        self.push_from(self.source, text);
    }

    #[inline(always)]
    pub fn push_padded(&mut self, Padded(text): &Padded) {
        self.push_from(text.as_bytes(), &text[..text.len() - BLOCK]);
    }

    /// `text` need not lie in `source`, but only then can the bytes after it be read.
    #[inline(always)]
    fn push_from(&mut self, source: &[u8], text: &str) {
        let place = text.as_ptr().addr().wrapping_sub(source.as_ptr().addr());
        match source.get(place..).and_then(<[u8]>::first_chunk::<BLOCK>) {
            Some(block) if text.len() <= BLOCK => {
                let end = self.bytes.len() + text.len();
                self.bytes.extend_from_slice(block);
                self.bytes.truncate(end);
            }
            _ => self.bytes.extend_from_slice(text.as_bytes()),
        }
    }

    /// Ends the current row with `text`, or as NULL.
    #[inline(always)]
    pub fn end(&mut self, text: Option<&str>) {
        if let Some(text) = text {
            self.push(text);
        }
        self.nulls.append(text.is_some());
        self.offsets.push(self.bytes.len() as i32);
    }

    /// Adds a row for each of `texts`, and finishes.
    pub fn of(mut self, texts: impl Iterator<Item = Option<impl AsRef<str>>>) -> ArrayRef {
        texts.for_each(|text| self.end(text.as_ref().map(AsRef::as_ref)));
        self.finish()
    }

    pub fn finish(mut self) -> ArrayRef {
        assert!(i32::try_from(self.bytes.len()).is_ok(), "a text column is under 2 GiB");
        // SAFETY: the offsets never decrease, and lie between whole strs. There is a validity bit for each row.
        Arc::new(unsafe {
            let offsets = OffsetBuffer::new_unchecked(self.offsets.into());
            StringArray::new_unchecked(offsets, self.bytes.into(), self.nulls.finish())
        })
    }
}

impl fmt::Write for TextColumn<'_> {
    #[inline]
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.bytes.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

/// The values at `rows`, none of which is NULL.
pub fn gather(array: &dyn Array, rows: &UInt32Array) -> Result<ArrayRef, ArrowError> {
    let Some(texts) = array.as_string_opt::<i32>() else { return take(array, rows, None) };
    let (rows, offsets) = (rows.values().iter().map(|&row| row as usize), texts.value_offsets());
    let bytes = rows.clone().map(|row| (offsets[row + 1] - offsets[row]) as usize).sum();
    let column = TextColumn::new(rows.len(), bytes).reading(texts);
    Ok(column.of(rows.map(|row| texts.is_valid(row).then(|| texts.value(row)))))
}
