//! Timestamps: nanoseconds since 1970, in UTC.

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, TimestampNanosecondArray};
use arrow::compute::cast;
use arrow::compute::kernels::cast_utils::string_to_timestamp_nanos;
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit, TimestampNanosecondType};
use chrono::DateTime;
use chrono::format::StrftimeItems;

use super::{Builder, Call, Mode, always_fails, render, stock};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Fault, Kernel, Node};
use crate::proto::FailureClass;
use crate::types::Type;

const SECOND: i64 = 1_000_000_000;

/// Reads text or numbers as timestamps, by the rules for a record's fields; NULL where it cannot.
pub fn instants(array: &ArrayRef) -> Result<ArrayRef, Fault> {
    let instants: TimestampNanosecondArray = match array.data_type() {
        DataType::Int64 => array.as_primitive::<Int64Type>().unary_opt(from_integer),
        DataType::Float32 | DataType::Float64 => {
            cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().unary_opt(from_float)
        }
        _ => cast(array, &DataType::Utf8)?.as_string::<i32>().iter().map(|text| from_text(text?)).collect(),
    };
    Ok(Arc::new(instants))
}

/// The nanoseconds in the unit of a number since 1970, which its size gives away.
fn unit_of(number: i64) -> i64 {
    match number.unsigned_abs() {
        ..100_000_000_000 => SECOND,
        100_000_000_000..100_000_000_000_000 => 1_000_000,
        100_000_000_000_000..100_000_000_000_000_000 => 1_000,
        _ => 1,
    }
}

fn from_integer(number: i64) -> Option<i64> {
    number.checked_mul(unit_of(number))
}

/// A float near the present has no digits to spare for less than a microsecond.
fn from_float(number: f64) -> Option<i64> {
    let whole = (number.abs() < i64::MAX as f64).then_some(number as i64)?;
    let micros = (number.fract() * unit_of(whole) as f64 / 1e3).round() as i64;
    from_integer(whole)?.checked_add(micros * 1000)
}

fn from_text(text: &str) -> Option<i64> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let Ok(number) = whole.parse::<i64>() else { return string_to_timestamp_nanos(text).ok() };
    if !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let billionths: i64 = format!("{fraction:0<9.9}").parse().ok()?;
    let nanos = billionths * unit_of(number) / SECOND;
    from_integer(number)?.checked_add(if whole.starts_with('-') { -nanos } else { nanos })
}

pub fn now(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let ty = match call.name {
        "current_date" => Type::Temporal(DataType::Date32),
        "current_time" => Type::Temporal(DataType::Time64(TimeUnit::Nanosecond)),
        _ => Type::Timestamp,
    };
    builder.convert(Expr::new(Node::Now, Type::Timestamp, call.at), &ty, Mode::Cast)
}

/// to_timestamp and its relatives.
pub fn parse(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    for format in &call.args[1..] {
        if format.as_text().is_some_and(|format| StrftimeItems::new(format).parse().is_err()) {
            return Err(always_fails("the format is not valid", format.at));
        }
    }
    let mut value = call.args.remove(0).placed(call.at);
    if value.ty == Type::Json || !call.args.is_empty() {
        value = builder.argument('t', value, &format!("argument 1 of {}", call.name))?;
    }
    if call.args.is_empty() && matches!(call.name, "to_timestamp" | "from_unixtime") {
        return builder.convert(value, &Type::Timestamp, Mode::Cast);
    }
    if !value.ty.is_number() && call.args.is_empty() {
        value = builder.convert(value, &Type::Timestamp, Mode::Cast)?;
    }
    call.args.insert(0, value);
    stock::plain(builder, call)
}

pub fn part(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    if call.args[1].ty != Type::Timestamp
        || !call.args[0].as_text().is_some_and(|unit| unit.eq_ignore_ascii_case("epoch"))
    {
        return stock::with_options(builder, call);
    }
    // Dividing the nanoseconds as one float would round twice, and turn .123 into .1230001.
    let kernel = Kernel::new(None, |args, _| {
        let seconds = |nanos: i64| (nanos / SECOND) as f64 + (nanos % SECOND) as f64 / SECOND as f64;
        Ok(Arc::new(args[0].array.as_primitive::<TimestampNanosecondType>().unary::<_, Float64Type>(seconds)))
    });
    builder.apply(kernel, call.args.split_off(1), Type::Double, call.at)
}

/// to_char. DataFusion's has no offset to print for `%z`, since our timestamps carry no zone.
pub fn format(builder: &mut Builder, call: Call) -> Checked<Expr> {
    if call.args[0].ty != Type::Timestamp {
        return stock::with_options(builder, call);
    }
    let kernel = Kernel::new(Some(FailureClass::InvalidArgument), |args, rows| {
        let (instants, formats) = (args[0].array.as_primitive::<TimestampNanosecondType>(), args[1].texts());
        let instant = |index| instants.is_valid(index).then(|| DateTime::from_timestamp_nanos(instants.value(index)));
        let rows = (0..rows).map(|row| instant(args[0].index(row)).zip(formats.get(row)));
        let (mut last, mut items) = ("", Vec::new());
        render::column(rows, |out, (instant, format)| {
            if format != last {
                (last, items) = (format, StrftimeItems::new(format).parse().map_err(|_| fmt::Error)?);
            }
            instant.format_with_items(items.iter()).write_to(out)
        })
    });
    let samples: Vec<_> = call.args.iter().map(stock::sample).collect();
    kernel.attempt(&samples, 1).map_err(|fault| always_fails(&fault.detail, call.args[1].at))?;
    builder.apply(kernel, call.args, Type::Text, call.at)
}
