//! The text by which an output without AS is known. It reaches the destination
//! as a key, so it must not repeat a salt or a secret that was typed as a literal.

use std::convert::Infallible;
use std::ops::ControlFlow;

use sqlparser::ast::{
    AccessExpr, BinaryOperator, Expr as Sql, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Subscript, Value,
    ValueWithSpan, VisitMut, VisitorMut,
};

/// A number this short is a length or a count, and would be no use as a secret.
const MAX_SHOWN_DIGITS: usize = 4;

/// The functions whose arguments, after the first, only say which key to read.
const READERS: [&str; 6] = ["json_get", "json_as_text", "json_contains", "json_length", "extract_json", "get_field"];

/// The expression as SQL, with `?` for each literal but the keys that it reads.
pub fn without_literals(syntax: &Sql) -> String {
    let mut syntax = syntax.clone();
    let ControlFlow::Continue(()) = syntax.visit(&mut Hider);
    syntax.to_string()
}

struct Hider;

impl VisitorMut for Hider {
    type Break = Infallible;

    fn pre_visit_expr(&mut self, syntax: &mut Sql) -> ControlFlow<Infallible> {
        use BinaryOperator::{Arrow, LongArrow, Question};
        match syntax {
            Sql::BinaryOp { op: Arrow | LongArrow | Question, right, .. } => keep(right),
            Sql::CompoundFieldAccess { access_chain, .. } => {
                for step in access_chain {
                    if let AccessExpr::Subscript(Subscript::Index { index }) = step {
                        keep(index);
                    }
                }
            }
            Sql::Function(function) => {
                let name = function.name.to_string().to_lowercase();
                if let FunctionArguments::List(list) = &mut function.args
                    && READERS.iter().any(|reader| name.starts_with(reader))
                {
                    for arg in list.args.iter_mut().skip(1) {
                        if let FunctionArg::Unnamed(FunctionArgExpr::Expr(key)) = arg {
                            keep(key);
                        }
                    }
                }
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_value(&mut self, literal: &mut ValueWithSpan) -> ControlFlow<Infallible> {
        match &literal.value {
            Value::Null | Value::Boolean(_) => {}
            Value::Number(digits, _) if digits.len() <= MAX_SHOWN_DIGITS => {}
            _ => literal.value = Value::Placeholder("?".into()),
        }
        ControlFlow::Continue(())
    }
}

/// Turns a text literal into a name that prints the same.
fn keep(key: &mut Sql) {
    if let Sql::Value(ValueWithSpan { value: Value::SingleQuotedString(text), .. }) = key {
        *key = Sql::Identifier(Ident::with_quote('\'', std::mem::take(text)));
    }
}
