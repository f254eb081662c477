//! What EXPLAIN text calls each form of expression.

use sqlparser::ast::{CastKind, Expr as Sql};

/// Functions are in lower case and operators in upper. No name has any of the expression's operands in it.
pub fn name(syntax: &Sql) -> String {
    let negatable = |negated: &bool, name| format!("{}{name}", if *negated { "NOT " } else { "" });
    String::from(match syntax {
        Sql::Function(function) => return function.name.to_string().to_lowercase(),
        Sql::BinaryOp { op, .. } => return op.to_string(),
        Sql::UnaryOp { op, .. } => return op.to_string(),
        Sql::InList { negated, .. } => return negatable(negated, "IN"),
        Sql::Like { negated, .. } => return negatable(negated, "LIKE"),
        Sql::ILike { negated, .. } => return negatable(negated, "ILIKE"),
        Sql::Between { .. } => "NOT",
        Sql::Cast { kind: CastKind::TryCast | CastKind::SafeCast, .. } => "TRY_CAST",
        Sql::Cast { .. } => "CAST",
        Sql::IsNull(_) | Sql::IsUnknown(_) => "is_null",
        Sql::IsNotNull(_) | Sql::IsNotUnknown(_) => "is_not_null",
        Sql::IsTrue(_) | Sql::IsFalse(_) | Sql::IsNotDistinctFrom(..) => "IS",
        Sql::IsNotTrue(_) | Sql::IsNotFalse(_) | Sql::IsDistinctFrom(..) => "IS NOT",
        Sql::CompoundIdentifier(_) | Sql::CompoundFieldAccess { .. } => "member",
        Sql::Extract { .. } => "date_part",
        Sql::Substring { .. } => "substr",
        Sql::Array(_) => "make_array",
        Sql::AnyOp { .. } => "equals_any",
        Sql::Ceil { .. } => "ceil",
        Sql::Floor { .. } => "floor",
        Sql::Position { .. } => "strpos",
        Sql::Overlay { .. } => "overlay",
        Sql::Trim { .. } => "trim",
        _ => "expression",
    })
}
