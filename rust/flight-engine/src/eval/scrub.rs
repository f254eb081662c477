//! Arrow's kernels leave old values behind in buffers: under a NULL, or outside
//! a slice. What the query removed must not leave the engine that way.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, ListArray, PrimitiveArray, StructArray, UInt32Array,
    downcast_primitive_array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::nullif;
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use super::size;
use super::text::{TextColumn, gather};

/// The same values, in buffers of which the IPC writer sends nothing else.
pub fn scrub(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    Ok(match array.data_type() {
        DataType::List(item) => {
            let (counts, elements) = flatten(array.as_list())?;
            Arc::new(ListArray::try_new(
                Arc::clone(item),
                OffsetBuffer::from_lengths(counts),
                scrub(&elements)?,
                array.nulls().cloned(),
            )?)
        }
        DataType::Struct(fields) => {
            let columns = array.as_struct().columns().iter().map(|field| scrub(&masked(field, array.nulls())?));
            Arc::new(StructArray::try_new(fields.clone(), columns.collect::<Result<_, _>>()?, array.nulls().cloned())?)
        }
        _ if array.null_count() == 0 => Arc::clone(array),
        DataType::Utf8 => {
            let texts = array.as_string::<i32>();
            if texts.offsets().has_non_empty_nulls(texts.nulls()) {
                TextColumn::new(texts.len(), size::bytes(texts)).reading(texts).of(texts.iter())
            } else {
                Arc::clone(array)
            }
        }
        DataType::Boolean => Arc::new(array.as_boolean().iter().collect::<BooleanArray>()),
        _ => {
            let array = array.as_ref();
            downcast_primitive_array!(
                array => Arc::new(zero_nulls(array)),
                other => return Err(ArrowError::NotYetImplemented(format!("a reply column of {other}")))
            )
        }
    })
}

fn zero_nulls<T: ArrowPrimitiveType>(array: &PrimitiveArray<T>) -> PrimitiveArray<T> {
    array.iter().collect()
}

/// A struct's field, NULL wherever the struct is.
pub fn masked(field: &ArrayRef, parent: Option<&NullBuffer>) -> Result<ArrayRef, ArrowError> {
    match parent {
        Some(nulls) if *field.data_type() != DataType::Null => nullif(field, &BooleanArray::new(!nulls.inner(), None)),
        _ => Ok(Arc::clone(field)),
    }
}

/// Each list's length, 0 for NULL, and the elements that those lengths count.
pub fn flatten(lists: &ListArray) -> Result<(Vec<usize>, ArrayRef), ArrowError> {
    let offsets = lists.value_offsets();
    let span = |row: usize| if lists.is_valid(row) { offsets[row] as u32..offsets[row + 1] as u32 } else { 0..0 };
    let counts: Vec<_> = (0..lists.len()).map(|row| span(row).len()).collect();
    if counts.iter().sum::<usize>() == lists.values().len() && !lists.values().data_type().is_nested() {
        return Ok((counts, Arc::clone(lists.values())));
    }
    let elements = UInt32Array::from((0..lists.len()).flat_map(span).collect::<Vec<_>>());
    Ok((counts, gather(lists.values(), &elements)?))
}
