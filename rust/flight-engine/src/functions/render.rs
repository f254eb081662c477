//! Values as text and as JSON, spelt as they would print in a record.

use std::fmt::{self, Display, LowerExp, Write};

use arrow::array::{Array, ArrayRef, AsArray, StringArray, new_null_array};
use arrow::datatypes::{DataType, Float32Type, Float64Type, TimestampNanosecondType};
use chrono::{DateTime, Datelike, Timelike};

use super::convert::exact_cast;
use crate::eval::{Fault, TextColumn, size};
use crate::types::Type;

/// Room for a timestamp or a number.
const USUAL_BYTES: usize = 32;

/// A text column with one row for each of `values`, written straight into its buffer.
pub fn column<T>(
    values: impl Iterator<Item = Option<T>>,
    mut write: impl FnMut(&mut TextColumn, T) -> fmt::Result,
) -> Result<ArrayRef, Fault> {
    let rows = values.size_hint().0;
    let mut out = TextColumn::new(rows, rows * USUAL_BYTES);
    for value in values {
        let Some(value) = value else {
            out.end(None);
            continue;
        };
        write(&mut out, value).map_err(|_| Fault::new("the format is not valid"))?;
        out.end(Some(""));
        if out.bytes() > size::MAX_VALUE {
            return Err(Fault::too_large());
        }
    }
    Ok(out.finish())
}

pub fn text(array: &ArrayRef, ty: &Type) -> Result<ArrayRef, Fault> {
    match ty {
        Type::Real => column(array.as_primitive::<Float32Type>().iter(), write_float),
        Type::Double => column(array.as_primitive::<Float64Type>().iter(), write_float),
        Type::Binary => column(array.as_binary::<i32>().iter(), write_hex),
        Type::Timestamp => column(array.as_primitive::<TimestampNanosecondType>().iter(), write_timestamp),
        Type::List(_) | Type::Struct(_) => json(array, ty),
        _ => exact_cast(array, &DataType::Utf8),
    }
}

fn write_hex(out: &mut TextColumn, bytes: &[u8]) -> fmt::Result {
    let mut digits = [0; 128];
    bytes.chunks(digits.len() / 2).try_for_each(|part| {
        let digits = &mut digits[..2 * part.len()];
        hex::encode_to_slice(part, digits).map_err(|_| fmt::Error)?;
        out.write_str(str::from_utf8(digits).map_err(|_| fmt::Error)?)
    })
}

/// RFC 3339, with the fraction that it has.
fn write_timestamp(out: &mut TextColumn, nanos: i64) -> fmt::Result {
    let time = DateTime::from_timestamp_nanos(nanos).naive_utc();
    let mut text = *b"0000-00-00T00:00:00.000000000";
    let date = [(0..4, time.year().unsigned_abs()), (5..7, time.month()), (8..10, time.day())];
    let clock = [(11..13, time.hour()), (14..16, time.minute()), (17..19, time.second()), (20..29, time.nanosecond())];
    let mut fill = |(digits, mut number): (std::ops::Range<usize>, u32)| {
        for digit in text[digits].iter_mut().rev() {
            (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
        }
    };
    date.into_iter().for_each(&mut fill);
    clock.into_iter().for_each(&mut fill);
    out.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?.trim_end_matches('0').trim_end_matches('.'))?;
    out.write_char('Z')
}

fn write_float<F: Copy + Display + LowerExp + Into<f64>>(out: &mut TextColumn, number: F) -> fmt::Result {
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

fn write_string(out: &mut TextColumn, text: &str) -> fmt::Result {
    out.write_str(&serde_json::to_string(text).map_err(|_| fmt::Error)?)
}
