//! Conversions between types, explicit and implicit.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, new_null_array};
use arrow::compute::{CastOptions, can_cast_types, cast, cast_with_options};
use arrow::datatypes::DataType;

use super::{Builder, json, render, time};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Fault, Kernel, Role, masked};
use crate::proto::FailureClass;
use crate::types::Type;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    /// CAST: a value that does not convert fails its row.
    Cast,
    /// TRY_CAST: it becomes NULL.
    Try,
    /// Like CAST, but a value stays what it is: text becomes a JSON string
    /// rather than being parsed, and bytes become hex rather than being decoded.
    Merge,
}

pub fn exact_cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef, Fault> {
    if array.data_type() == to {
        return Ok(Arc::clone(array));
    }
    Ok(cast_with_options(array, to, &CastOptions { safe: false, ..Default::default() })?)
}

impl Builder {
    pub fn convert(&mut self, value: Expr, to: &Type, mode: Mode) -> Checked<Expr> {
        let (from, at) = (value.ty.clone(), value.at);
        if from == *to {
            return Ok(value);
        }
        if !convertible(&from, to) {
            return Err(at.error(format!("cannot cast {from} to {to}")));
        }
        let class = match (&from, to) {
            (Type::Null | Type::Json, _)
            | (Type::Timestamp, Type::Int)
            | (Type::Int | Type::Timestamp, Type::Double) => None,
            (_, Type::Timestamp) => Some(FailureClass::InvalidTimestamp),
            _ if from.is_number() && to.is_number() => Some(FailureClass::Overflow),
            _ => Some(FailureClass::InvalidCast),
        };
        let target = to.clone();
        let kernel = Kernel::new(class, move |args, _| convert(&args[0].array, &from, &target, mode));
        self.apply(kernel.in_role(Role::Cast), vec![value], to.clone(), at)
    }

    /// Converts to `to`, keeping to the range and precision of `exact`, such as INT's 32 bits.
    pub fn cast(&mut self, value: Expr, to: &Type, exact: DataType, mode: Mode) -> Checked<Expr> {
        let lenient = mode == Mode::Try || value.ty == Type::Json;
        let (value, held) = (self.convert(value, to, mode)?, to.arrow());
        if exact == held || !is_narrow(&exact) {
            return Ok(value);
        }
        let kernel = Kernel::new(Some(FailureClass::Overflow), move |args, _| {
            let narrowed = if lenient { cast(&args[0].array, &exact)? } else { exact_cast(&args[0].array, &exact)? };
            exact_cast(&narrowed, &held)
        });
        let at = value.at;
        self.apply(kernel.in_role(Role::Cast), vec![value], to.clone(), at)
    }
}

fn is_narrow(exact: &DataType) -> bool {
    match exact {
        DataType::List(item) => is_narrow(item.data_type()),
        _ => exact.is_integer() || matches!(exact, DataType::Timestamp(_, None)),
    }
}

fn convertible(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Null, _) | (_, Type::Json | Type::Text) => true,
        (Type::List(from), Type::List(to)) => convertible(from, to),
        (Type::Json, Type::List(to)) => convertible(from, to),
        (Type::Struct(from), Type::Struct(to)) => {
            to.iter().all(|(name, to)| from.iter().any(|(other, from)| other == name && convertible(from, to)))
        }
        (Type::Binary, Type::Binary) | (Type::Text | Type::Json, Type::Binary) => true,
        (Type::Binary, _) | (_, Type::Binary | Type::Null) => from == to,
        _ => !from.is_nested() && !to.is_nested() && can_cast_types(&from.arrow(), &to.arrow()),
    }
}

pub(super) fn convert(array: &ArrayRef, from: &Type, to: &Type, mode: Mode) -> Result<ArrayRef, Fault> {
    // Each of these gives NULL for a value that does not convert.
    let converted: ArrayRef = match (from, to) {
        _ if from == to => return Ok(Arc::clone(array)),
        (Type::Null, _) => return Ok(new_null_array(&to.arrow(), array.len())),
        (Type::List(from), Type::List(to)) => {
            let (_, offsets, values, nulls) = array.as_list::<i32>().clone().into_parts();
            return Ok(Arc::new(ListArray::try_new(to.item(), offsets, convert(&values, from, to, mode)?, nulls)?));
        }
        (Type::Struct(from), Type::Struct(to)) => return convert_struct(array.as_struct(), from, to, mode),
        // JSON has no fixed type, so another kind of value there is as good as none.
        (Type::Json, Type::List(_)) => {
            return convert(&json::elements(array.as_string()), &Type::list(Type::Json), to, Mode::Try);
        }
        (Type::Json, Type::Int) => return Ok(json::as_integers(array.as_string())),
        (Type::Json, _) => return convert(&json::as_text(array.as_string()), &Type::Text, to, Mode::Try),
        (Type::Text, Type::Json) if mode != Mode::Merge => json::parse(array.as_string()),
        (_, Type::Json) => return render::json(array, from),
        (Type::Binary, Type::Text) if mode != Mode::Merge => cast(array, &DataType::Utf8)?,
        (_, Type::Text) => return render::text(array, from),
        (Type::Text | Type::Int | Type::Real | Type::Double | Type::Decimal(..), Type::Timestamp) => {
            time::instants(array)?
        }
        (Type::Timestamp, _) if to.is_number() => cast(&cast(array, &DataType::Int64)?, &to.arrow())?,
        _ => cast(array, &to.arrow())?,
    };
    if mode != Mode::Try && converted.null_count() > array.null_count() {
        return Err(Fault::new(format!("the value cannot be cast to {to}")));
    }
    Ok(converted)
}

fn convert_struct(
    array: &StructArray,
    from: &[(String, Type)],
    to: &[(String, Type)],
    mode: Mode,
) -> Result<ArrayRef, Fault> {
    let column = |(name, ty): &(String, Type)| {
        let index = from.iter().position(|field| field.0 == *name).ok_or_else(|| Fault::new("a field is missing"))?;
        convert(&masked(array.column(index), array.nulls())?, &from[index].1, ty, mode)
    };
    let fields = to.iter().map(|(name, ty)| ty.untagged_field(name)).collect();
    Ok(Arc::new(StructArray::try_new(
        fields,
        to.iter().map(column).collect::<Result<_, _>>()?,
        array.nulls().cloned(),
    )?))
}
