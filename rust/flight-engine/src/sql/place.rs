//! Where a piece of syntax starts.

use sqlparser::ast::{Expr, Ident, Spanned};

use crate::proto::Position;

pub fn of_name(name: &Ident) -> Position {
    name.span.start.into()
}

/// Visits the whole of `syntax`, so it is only for refusals.
pub fn of_any(syntax: &impl Spanned, otherwise: Position) -> Position {
    let start = syntax.span().start;
    if start.line == 0 { otherwise } else { start.into() }
}

/// The first name or literal in `expr`: the parser keeps no place for most keywords and operators.
pub fn of(mut expr: &Expr, otherwise: Position) -> Position {
    loop {
        expr = match expr {
            Expr::Identifier(name) => return of_name(name),
            Expr::Function(function) => return of_any(&function.name, otherwise),
            Expr::Case { case_token, .. } => return case_token.0.span.start.into(),
            Expr::Array(array) if !array.elem.is_empty() => &array.elem[0],
            Expr::Struct { values, .. } if !values.is_empty() => &values[0],
            Expr::Dictionary(fields) if !fields.is_empty() => &fields[0].value,
            Expr::Interval(interval) => &interval.value,
            Expr::BinaryOp { left: first, .. }
            | Expr::AnyOp { left: first, .. }
            | Expr::CompoundFieldAccess { root: first, .. }
            | Expr::Nested(first)
            | Expr::IsNull(first)
            | Expr::IsNotNull(first)
            | Expr::IsTrue(first)
            | Expr::IsNotTrue(first)
            | Expr::IsFalse(first)
            | Expr::IsNotFalse(first)
            | Expr::IsUnknown(first)
            | Expr::IsNotUnknown(first)
            | Expr::IsDistinctFrom(first, _)
            | Expr::IsNotDistinctFrom(first, _)
            | Expr::UnaryOp { expr: first, .. }
            | Expr::Cast { expr: first, .. }
            | Expr::InList { expr: first, .. }
            | Expr::Between { expr: first, .. }
            | Expr::Like { expr: first, .. }
            | Expr::ILike { expr: first, .. }
            | Expr::Extract { expr: first, .. }
            | Expr::Ceil { expr: first, .. }
            | Expr::Floor { expr: first, .. }
            | Expr::Position { expr: first, .. }
            | Expr::Substring { expr: first, .. }
            | Expr::Trim { expr: first, .. }
            | Expr::Overlay { expr: first, .. }
            | Expr::Named { expr: first, .. } => first,
            other => return of_any(other, otherwise),
        };
    }
}
