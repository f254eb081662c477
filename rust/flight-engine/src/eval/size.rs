//! How large values are, and may be.

use std::ops::Range;

use arrow::array::{Array, AsArray};
use arrow::datatypes::DataType;

use super::Stop;

/// The most that a function may return for one row.
pub const MAX_VALUE: usize = 16 << 20;
/// The most in a reply, or in any one column on the way to it.
pub const MAX_REPLY: usize = 64 << 20;
/// The most in all the columns, or all the arguments, that a batch needs at once.
pub(super) const MAX_WORKING: usize = 128 << 20;

pub(super) fn within(bytes: usize, limit: usize) -> Result<(), Stop> {
    if bytes > limit { Err(Stop::TooLarge) } else { Ok(()) }
}

pub fn bytes(array: &dyn Array) -> usize {
    bytes_in(array, 0..array.len())
}

/// The size of some rows. Unlike the size of Arrow's buffers, it adds up row by row.
pub fn bytes_in(array: &dyn Array, rows: Range<usize>) -> usize {
    let span = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
    match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().value_offsets()).len(),
        DataType::Binary => span(array.as_binary::<i32>().value_offsets()).len(),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            let elements = span(list.value_offsets());
            // Even an empty or NULL element takes room.
            elements.len() * size_of::<i32>() + bytes_in(list.values(), elements)
        }
        DataType::Struct(_) => {
            let fields = array.as_struct().columns().iter();
            fields.map(|field| rows.len() + bytes_in(field, rows.clone())).sum()
        }
        other => other.primitive_width().unwrap_or(1) * rows.len(),
    }
}
