//! Literals and type names.

use arrow::array::{Decimal128Array, Float64Array, IntervalMonthDayNanoArray};
use arrow::compute::kernels::cast_utils::parse_interval_month_day_nano;
use arrow::datatypes::{DECIMAL128_MAX_PRECISION, DataType, IntervalUnit, TimeUnit};
use sqlparser::ast::{self, ArrayElemTypeDef, ExactNumberInfo, TimezoneInfo};

use super::parse::shorten;
use crate::diagnostic::Checked;
use crate::eval::Expr;
use crate::proto::{Parameter, Position, parameter};
use crate::types::Type;

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

pub fn value(value: &ast::Value, at: Position) -> Checked<Expr> {
    match value {
        ast::Value::Null => Ok(Expr::null(Type::Null, at)),
        ast::Value::Boolean(truth) => Ok(Expr::bool(*truth, at)),
        ast::Value::Number(digits, _) => number(digits, at),
        ast::Value::SingleQuotedString(text) => Ok(Expr::text(text, at)),
        ast::Value::DollarQuotedString(text) => Ok(Expr::text(&text.value, at)),
        _ => Err(at.unsupported("this form of literal")),
    }
}

/// `name` is `$1` or the like.
pub fn parameter(name: &str, parameters: &[Parameter], at: Position) -> Checked<Expr> {
    let index = name.strip_prefix('$').and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
    match index.and_then(|index| parameters.get(index)?.value.as_ref()) {
        Some(parameter::Value::Text(text)) => Ok(Expr::text(text, at)),
        Some(parameter::Value::Integer(number)) => Ok(Expr::int(*number, at)),
        Some(parameter::Value::Real(number)) => Ok(Expr::constant(Float64Array::from(vec![*number]), Type::Double, at)),
        Some(parameter::Value::Truth(truth)) => Ok(Expr::bool(*truth, at)),
        None if parameters.is_empty() => Err(at.unsupported("a parameter")),
        None => Err(at.error(format!("{} has no value", shorten(name)))),
    }
}

pub fn number(digits: &str, at: Position) -> Checked<Expr> {
    let digits = digits.replace('_', "");
    let out_of_range = || at.error("the number is out of range");
    if let Ok(number) = digits.parse() {
        return Ok(Expr::int(number, at));
    }
    if digits.contains(['.', 'e', 'E']) {
        let number = digits.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(out_of_range)?;
        return Ok(Expr::constant(Float64Array::from(vec![number]), Type::Double, at));
    }
    let precision = DECIMAL128_MAX_PRECISION;
    let number = digits
        .parse()
        .ok()
        .filter(|number: &i128| number.unsigned_abs() < 10u128.pow(precision.into()))
        .ok_or_else(out_of_range)?;
    let ty = Type::Decimal(precision, 0);
    Ok(Expr::constant(Decimal128Array::from(vec![number]).with_data_type(ty.arrow()), ty, at))
}

pub fn interval(interval: &ast::Interval, at: Position) -> Checked<Expr> {
    let invalid = || at.error("invalid interval").with_hint("write it like INTERVAL '5 minutes'");
    let ast::Interval {
        value,
        leading_field,
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    } = interval
    else {
        return Err(invalid());
    };
    let ast::Expr::Value(ast::ValueWithSpan {
        value: ast::Value::SingleQuotedString(amount) | ast::Value::Number(amount, _),
        ..
    }) = &**value
    else {
        return Err(invalid());
    };
    let text = match leading_field {
        Some(unit) => format!("{amount} {unit}"),
        None if amount.trim().parse::<f64>().is_ok() => format!("{amount} seconds"),
        None => amount.clone(),
    };
    let interval = parse_interval_month_day_nano(&text).map_err(|_| invalid())?;
    Ok(Expr::constant(IntervalMonthDayNanoArray::from(vec![interval]), Type::Temporal(INTERVAL), at))
}

/// The type that holds a cast's result, and the Arrow type whose range it must keep to.
pub fn cast_target(name: &ast::DataType, at: Position) -> Checked<(Type, DataType)> {
    use ast::DataType as Sql;
    let unsupported = || at.unsupported(&format!("the type {}", shorten(&name.to_string())));
    let exact = match name {
        Sql::JSON | Sql::JSONB => return Ok((Type::Json, DataType::Utf8)),
        Sql::Array(ArrayElemTypeDef::SquareBracket(element, None) | ArrayElemTypeDef::AngleBracket(element)) => {
            let (ty, exact) = cast_target(element, at)?;
            if ty.depth() > 8 {
                return Err(unsupported());
            }
            return Ok((Type::list(ty), DataType::new_list(exact, true)));
        }
        Sql::Bool | Sql::Boolean => DataType::Boolean,
        Sql::TinyInt(None) => DataType::Int8,
        Sql::SmallInt(None) | Sql::Int2(None) => DataType::Int16,
        Sql::Int(None) | Sql::Integer(None) | Sql::Int4(None) => DataType::Int32,
        Sql::BigInt(None) | Sql::Int8(None) | Sql::Int64 => DataType::Int64,
        Sql::Float(ExactNumberInfo::None) | Sql::Real | Sql::Float4 => DataType::Float32,
        Sql::Double(ExactNumberInfo::None) | Sql::DoublePrecision | Sql::Float8 | Sql::Float64 => DataType::Float64,
        Sql::Decimal(size) | Sql::Numeric(size) => match *size {
            ExactNumberInfo::None => DataType::Decimal128(38, 10),
            ExactNumberInfo::Precision(precision @ 1..=38) => DataType::Decimal128(precision as u8, 0),
            ExactNumberInfo::PrecisionAndScale(precision @ 1..=38, scale)
                if (0..=precision as i64).contains(&scale) =>
            {
                DataType::Decimal128(precision as u8, scale as i8)
            }
            _ => return Err(unsupported()),
        },
        Sql::Varchar(None) | Sql::Char(None) | Sql::Text | Sql::String(None) => DataType::Utf8,
        // Ignoring the length would send what the author meant to cut off.
        Sql::Varchar(_) | Sql::Char(_) | Sql::String(_) => {
            return Err(unsupported().with_hint("use VARCHAR, and left(text, n) to shorten it"));
        }
        Sql::Bytea => DataType::Binary,
        Sql::Timestamp(
            precision,
            TimezoneInfo::None | TimezoneInfo::WithoutTimeZone | TimezoneInfo::WithTimeZone | TimezoneInfo::Tz,
        ) => {
            let unit = match precision {
                Some(0) => TimeUnit::Second,
                Some(3) => TimeUnit::Millisecond,
                Some(6) => TimeUnit::Microsecond,
                Some(9) | None => TimeUnit::Nanosecond,
                Some(_) => return Err(unsupported()),
            };
            DataType::Timestamp(unit, None)
        }
        Sql::Date => DataType::Date32,
        Sql::Time(None, TimezoneInfo::None) => DataType::Time64(TimeUnit::Nanosecond),
        Sql::Interval { fields: None, precision: None } => INTERVAL,
        _ => return Err(unsupported()),
    };
    Ok((Type::of(&exact).ok_or_else(unsupported)?, exact))
}
