//! Which type two values meet in.

use datafusion_expr::type_coercion::binary::comparison_coercion;

use super::{Builder, Mode};
use crate::diagnostic::Checked;
use crate::eval::Expr;
use crate::proto::Position;
use crate::types::Type;

/// Holds every 64-bit integer, and fractions too.
const WIDE_DECIMAL: Type = Type::Decimal(38, 18);

/// The type of a result that may come from either.
fn merged(a: &Type, b: &Type) -> Option<Type> {
    use Type::*;
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, other) | (other, Null) => other.clone(),
        (Json, _) | (_, Json) => Json,
        (List(a), List(b)) => Type::list(merged(a, b)?),
        (Struct(a), Struct(b)) if a.len() == b.len() => {
            let field = |(name, ty): &(String, Type)| {
                Some((name.clone(), merged(ty, &b.iter().find(|other| other.0 == *name)?.1)?))
            };
            Struct(a.iter().map(field).collect::<Option<_>>()?)
        }
        _ if a.is_nested() || b.is_nested() || *a == Binary || *b == Binary => return None,
        (Timestamp, number) | (number, Timestamp) if number.is_number() => merged(&Int, number)?,
        (Text, moment @ (Timestamp | Temporal(_))) | (moment @ (Timestamp | Temporal(_)), Text) => moment.clone(),
        (Text, _) | (_, Text) => Text,
        (Real | Double, number) | (number, Real | Double) if number.is_number() => Double,
        _ => Type::of(&comparison_coercion(&a.arrow(), &b.arrow())?)?,
    })
}

/// The type in which `value` is compared with `others`, which have the type `other`.
fn compared(value: &Expr, others: &[Expr], other: &Type) -> Option<Type> {
    let textual = |ty: &Type| matches!(ty, Type::Text | Type::Json);
    let (texts, typed, ty) = match (textual(&value.ty), textual(other)) {
        (true, true) => return Some(Type::Text),
        (false, false) => return merged(&value.ty, other),
        (true, false) => (std::slice::from_ref(value), others, other),
        (false, true) => (others, std::slice::from_ref(value), &value.ty),
    };
    let is_fraction = |text: &str| text.parse::<i64>().is_err() && text.parse::<f64>().is_ok();
    let may_be_fraction = |text: &Expr| text.as_constant().is_none() || text.as_text().is_some_and(is_fraction);
    let exact_as_double = |number: &Expr| number.as_int().is_some_and(|n| n.unsigned_abs() < 1 << f64::MANTISSA_DIGITS);
    Some(match ty {
        Type::Null => Type::Text,
        Type::Int if !texts.iter().any(may_be_fraction) => Type::Int,
        Type::Int if typed.iter().all(exact_as_double) => Type::Double,
        Type::Int => WIDE_DECIMAL,
        _ if ty.is_nested() || *ty == Type::Binary => return None,
        _ => ty.clone(),
    })
}

impl Builder {
    pub(super) fn merged_type(a: &Type, b: &Type, at: Position) -> Checked<Type> {
        merged(a, b).ok_or_else(|| at.error(format!("cannot mix {a} and {b}")))
    }

    pub(super) fn common_type<'a>(values: impl IntoIterator<Item = &'a Expr>) -> Checked<Type> {
        values.into_iter().try_fold(Type::Null, |ty, value| Self::merged_type(&ty, &value.ty, value.at))
    }

    /// Converts `value` and `others` so that they can be compared. `value` comes first in the result.
    pub(super) fn comparable(&mut self, value: Expr, others: Vec<Expr>, at: Position) -> Checked<Vec<Expr>> {
        let other = Self::common_type(&others)?;
        let ty = compared(&value, &others, &other)
            .ok_or_else(|| at.error(format!("cannot compare {} with {other}", value.ty)));
        let ty = match ty? {
            Type::Null => Type::Bool,
            ty => ty,
        };
        let mode = if ty.is_nested() { Mode::Merge } else { Mode::Cast };
        [value].into_iter().chain(others).map(|value| self.convert(value, &ty, mode)).collect()
    }

    pub fn condition(&mut self, value: Expr, what: &str) -> Checked<Expr> {
        match value.ty {
            Type::Bool | Type::Null | Type::Json => self.convert(value, &Type::Bool, Mode::Cast),
            _ => Err(value.at.error(format!("{what} needs a condition, not {}", value.ty))),
        }
    }
}
