//! Values as text and as JSON, spelt as they would print in a record.

use std::fmt::{self, Display, LowerExp, Write};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, StringArray, StringBuilder, new_null_array};
use arrow::datatypes::{DataType, Float32Type, Float64Type, TimestampNanosecondType};
use chrono::DateTime;

use super::convert::exact_cast;
use crate::eval::{Fault, size};
use crate::types::Type;

/// A text column with one row for each of `values`, written straight into its buffer.
pub fn column<T>(
    values: impl Iterator<Item = Option<T>>,
    mut write: impl FnMut(&mut StringBuilder, T) -> fmt::Result,
) -> Result<ArrayRef, Fault> {
    let mut out = StringBuilder::with_capacity(values.size_hint().0, 0);
    for value in values {
        let Some(value) = value else {
            out.append_null();
            continue;
        };
        write(&mut out, value).map_err(|_| Fault::new("the format is not valid"))?;
        out.append_value("");
        if out.values_slice().len() > size::MAX_VALUE {
            return Err(Fault::too_large());
        }
    }
    Ok(Arc::new(out.finish()))
}

pub fn text(array: &ArrayRef, ty: &Type) -> Result<ArrayRef, Fault> {
    match ty {
        Type::Real => column(array.as_primitive::<Float32Type>().iter(), write_float),
        Type::Double => column(array.as_primitive::<Float64Type>().iter(), write_float),
        Type::Binary => column(array.as_binary::<i32>().iter(), |out, bytes| {
            bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))
        }),
        Type::Timestamp => column(array.as_primitive::<TimestampNanosecondType>().iter(), |out, nanos| {
            let full = DateTime::from_timestamp_nanos(nanos).format("%Y-%m-%dT%H:%M:%S%.9f").to_string();
            write!(out, "{}Z", full.trim_end_matches('0').trim_end_matches('.'))
        }),
        Type::List(_) | Type::Struct(_) => json(array, ty),
        _ => exact_cast(array, &DataType::Utf8),
    }
}

fn write_float<F: Copy + Display + LowerExp + Into<f64>>(out: &mut StringBuilder, number: F) -> fmt::Result {
    let magnitude = number.into().abs();
    if magnitude == 0.0 || (1e-6..1e21).contains(&magnitude) {
        write!(out, "{number}")
    } else {
        write!(out, "{number:e}")
    }
}

pub fn json(array: &ArrayRef, ty: &Type) -> Result<ArrayRef, Fault> {
    let present = (0..array.len()).map(|row| array.is_valid(row).then_some(row));
    match ty {
        Type::Null => Ok(new_null_array(&DataType::Utf8, array.len())),
        Type::Json | Type::Bool | Type::Int | Type::Decimal(..) => text(array, ty),
        Type::Real => {
            column(array.as_primitive::<Float32Type>().iter().map(|n| n.filter(|n| n.is_finite())), write_float)
        }
        Type::Double => {
            column(array.as_primitive::<Float64Type>().iter().map(|n| n.filter(|n| n.is_finite())), write_float)
        }
        Type::Text | Type::Binary | Type::Timestamp | Type::Temporal(_) => {
            column(text(array, ty)?.as_string::<i32>().iter(), write_string)
        }
        Type::List(element) => {
            let lists = array.as_list::<i32>();
            let (elements, offsets) = (json(lists.values(), element)?, lists.value_offsets());
            column(present, |out, row| {
                out.write_char('[')?;
                for index in offsets[row]..offsets[row + 1] {
                    let comma = if index == offsets[row] { "" } else { "," };
                    write!(out, "{comma}{}", or_null(elements.as_string(), index as usize))?;
                }
                out.write_char(']')
            })
        }
        Type::Struct(fields) => {
            let columns = array.as_struct().columns().iter().zip(fields.iter());
            let values = columns.map(|(column, (_, ty))| json(column, ty)).collect::<Result<Vec<_>, _>>()?;
            column(present, |out, row| {
                for (index, ((name, _), value)) in fields.iter().zip(&values).enumerate() {
                    out.write_char(if index == 0 { '{' } else { ',' })?;
                    write_string(out, name)?;
                    write!(out, ":{}", or_null(value.as_string(), row))?;
                }
                out.write_char('}')
            })
        }
    }
}

fn or_null(values: &StringArray, index: usize) -> &str {
    if values.is_valid(index) { values.value(index) } else { "null" }
}

fn write_string(out: &mut StringBuilder, text: &str) -> fmt::Result {
    out.write_str(&serde_json::to_string(text).map_err(|_| fmt::Error)?)
}
