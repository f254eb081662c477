//! Binds expressions: resolves their names and gives them types. Any form not listed is refused.

use datafusion_expr::Operator;
use sqlparser::ast::{self, BinaryOperator, CastKind, Expr as Sql, Ident, UnaryOperator};

use super::names::Scope;
use super::parse::shorten;
use super::{literals, place};
use crate::diagnostic::Checked;
use crate::eval::Expr;
use crate::functions::{Builder, Mode};
use crate::proto::{Parameter, Position};
use crate::types::Type;

/// A chain of ANDs or of ORs counts once; each link of any other chain counts.
const MAX_DEPTH: usize = 500;

/// The UNNEST of the SELECT being bound.
pub enum Unnest<'a> {
    Refused,
    Allowed,
    Found { syntax: &'a Sql, array: Expr, slot: usize },
}

pub struct Binder<'a> {
    pub builder: &'a mut Builder,
    pub scope: Scope<'a>,
    pub unnest: Unnest<'a>,
    /// The last known position, for syntax that has none.
    pub near: Position,
    /// What `$1` and so on stand for.
    pub parameters: &'a [Parameter],
    depth: usize,
}

impl<'a> Binder<'a> {
    pub fn new(builder: &'a mut Builder, scope: Scope<'a>, near: Position) -> Self {
        Self { builder, scope, unnest: Unnest::Allowed, near, parameters: &[], depth: 0 }
    }

    pub fn bind(&mut self, syntax: &'a Sql) -> Checked<Expr> {
        let at = place::of(syntax, self.near);
        self.near = at;
        self.deeper(1, at, |binder| {
            let expr = binder.bind_form(syntax, at)?;
            binder.builder.admit(&expr.ty, at)?;
            expr.name_kernel(|| super::forms::name(syntax));
            Ok(expr)
        })
    }

    pub fn deeper(
        &mut self,
        levels: usize,
        at: Position,
        bind: impl FnOnce(&mut Self) -> Checked<Expr>,
    ) -> Checked<Expr> {
        if self.depth + levels > MAX_DEPTH {
            return Err(at
                .error(format!("the expression is over {MAX_DEPTH} operations deep"))
                .with_hint("name its parts with WITH"));
        }
        self.depth += levels;
        let expr = bind(self);
        self.depth -= levels;
        expr
    }

    pub fn bind_all(&mut self, syntax: impl IntoIterator<Item = &'a Sql>) -> Checked<Vec<Expr>> {
        syntax.into_iter().map(|syntax| self.bind(syntax)).collect()
    }

    fn bind_form(&mut self, syntax: &'a Sql, at: Position) -> Checked<Expr> {
        match syntax {
            Sql::Nested(inner) => self.bind(inner),
            Sql::Identifier(name) => self.name(name, at),
            Sql::CompoundIdentifier(path) => self.path(&path.iter().collect::<Vec<_>>(), at),
            Sql::CompoundFieldAccess { root, access_chain } => {
                self.deeper(access_chain.len(), at, |binder| binder.access(root, access_chain, at))
            }
            Sql::Value(ast::ValueWithSpan { value: ast::Value::Placeholder(name), .. }) => {
                literals::parameter(name, self.parameters, at)
            }
            Sql::Value(value) => literals::value(&value.value, at),
            Sql::Interval(interval) => literals::interval(interval, at),
            Sql::TypedString(typed) => {
                let (ty, exact) = literals::cast_target(&typed.data_type, at)?;
                self.builder.cast(literals::value(&typed.value.value, at)?, &ty, exact, Mode::Cast)
            }
            Sql::Cast { kind, expr, data_type, format: None } => {
                let mode = if matches!(kind, CastKind::TryCast | CastKind::SafeCast) { Mode::Try } else { Mode::Cast };
                let (value, (ty, exact)) = (self.bind(expr)?, literals::cast_target(data_type, at)?);
                self.builder.cast(value, &ty, exact, mode)
            }
            Sql::UnaryOp { op, expr } => self.unary(op, expr, at),
            Sql::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let terms = self.bind_all(chain(syntax, op))?;
                self.builder.junction(*op == BinaryOperator::Or, terms, at)
            }
            Sql::BinaryOp { left, op, right } => {
                let (left, right) = (self.bind(left)?, self.bind(right)?);
                self.binary(left, op, right, at)
            }
            Sql::Case { operand, conditions, else_result, .. } => {
                self.case(operand.as_deref(), conditions, else_result.as_deref(), at)
            }
            Sql::Subquery(_) | Sql::InSubquery { .. } | Sql::Exists { .. } => {
                Err(at.mixes_records("a subquery in an expression"))
            }
            _ => match self.test(syntax, at)? {
                Some((test, true)) => self.builder.not(test),
                Some((test, false)) => Ok(test),
                None => self.call(syntax, at),
            },
        }
    }

    fn name(&mut self, name: &Ident, at: Position) -> Checked<Expr> {
        let is_clock = |word: &&str| name.quote_style.is_none() && name.value.eq_ignore_ascii_case(word);
        match (self.path(&[name], at), ["current_date", "current_time", "current_timestamp"].into_iter().find(is_clock))
        {
            (Err(_), Some(function)) => self.builder.function(function, Vec::new(), at),
            (column, _) => column,
        }
    }

    pub fn path(&mut self, path: &[&Ident], at: Position) -> Checked<Expr> {
        let (column, rest) = self.scope.path(path)?;
        self.deeper(rest.len(), at, |binder| {
            rest.iter().try_fold(column.value.clone().placed(at), |value, name| binder.member(value, name))
        })
    }

    fn unary(&mut self, operator: &UnaryOperator, operand: &'a Sql, at: Position) -> Checked<Expr> {
        // The smallest integer has no positive twin.
        if let (UnaryOperator::Minus, Sql::Value(ast::ValueWithSpan { value: ast::Value::Number(digits, _), .. })) =
            (operator, operand)
        {
            return literals::number(&format!("-{digits}"), at);
        }
        let value = self.bind(operand)?;
        match operator {
            UnaryOperator::Not => self.builder.not(value),
            UnaryOperator::Minus => self.builder.negate(value, at),
            UnaryOperator::Plus => self.builder.argument('x', value, "what follows a plus sign"),
            _ => Err(at.unsupported(&format!("the operator {operator}"))),
        }
    }

    fn binary(&mut self, left: Expr, operator: &BinaryOperator, right: Expr, at: Position) -> Checked<Expr> {
        use BinaryOperator as B;
        let builder = &mut *self.builder;
        match operator {
            B::Eq => builder.compare(left, Operator::Eq, right, at),
            B::NotEq => builder.compare(left, Operator::NotEq, right, at),
            B::Lt => builder.compare(left, Operator::Lt, right, at),
            B::LtEq => builder.compare(left, Operator::LtEq, right, at),
            B::Gt => builder.compare(left, Operator::Gt, right, at),
            B::GtEq => builder.compare(left, Operator::GtEq, right, at),
            B::Spaceship => builder.compare(left, Operator::IsNotDistinctFrom, right, at),
            B::AtArrow => builder.function("array_has_all", vec![left, right], at),
            B::ArrowAt => builder.function("array_has_all", vec![right, left], at),
            B::Plus => builder.arithmetic(left, Operator::Plus, right, at),
            B::Minus => builder.arithmetic(left, Operator::Minus, right, at),
            B::Multiply => builder.arithmetic(left, Operator::Multiply, right, at),
            B::Divide => builder.arithmetic(left, Operator::Divide, right, at),
            B::Modulo => builder.arithmetic(left, Operator::Modulo, right, at),
            B::BitwiseAnd => builder.bitwise(left, Operator::BitwiseAnd, right, at),
            B::BitwiseOr => builder.bitwise(left, Operator::BitwiseOr, right, at),
            B::BitwiseXor => builder.bitwise(left, Operator::BitwiseXor, right, at),
            B::StringConcat => builder.concatenate(left, right, at),
            B::Arrow | B::LongArrow | B::Question => {
                let json = builder.argument('j', left, &format!("the left side of {operator}"))?;
                let key = builder.argument('p', right, &format!("the right side of {operator}"))?;
                let function = match operator {
                    B::Arrow => "json_get",
                    B::LongArrow => "json_as_text",
                    _ => "json_contains",
                };
                builder.function(function, vec![json, key], at)
            }
            B::PGRegexMatch | B::PGRegexIMatch | B::PGRegexNotMatch | B::PGRegexNotIMatch => {
                let flags = if matches!(operator, B::PGRegexIMatch | B::PGRegexNotIMatch) { "i" } else { "" };
                let matched = builder.function("regexp_like", vec![left, right, Expr::text(flags, at)], at)?;
                if matches!(operator, B::PGRegexMatch | B::PGRegexIMatch) { Ok(matched) } else { builder.not(matched) }
            }
            _ => Err(at.unsupported(&format!("the operator {}", shorten(&operator.to_string())))),
        }
    }

    /// Binds a form that has a NOT variant. Returns the plain test, and whether to negate it.
    fn test(&mut self, syntax: &'a Sql, at: Position) -> Checked<Option<(Expr, bool)>> {
        Ok(Some(match syntax {
            Sql::IsNull(value) | Sql::IsNotNull(value) | Sql::IsUnknown(value) | Sql::IsNotUnknown(value) => {
                let value = self.bind(value)?;
                (self.builder.is_null(value)?, matches!(syntax, Sql::IsNotNull(_) | Sql::IsNotUnknown(_)))
            }
            Sql::IsTrue(value) | Sql::IsNotTrue(value) | Sql::IsFalse(value) | Sql::IsNotFalse(value) => {
                let value = self.bind(value)?;
                let value = self.builder.condition(value, "IS TRUE or IS FALSE")?;
                let wanted = Expr::bool(matches!(syntax, Sql::IsTrue(_) | Sql::IsNotTrue(_)), at);
                (
                    self.builder.compare(value, Operator::IsNotDistinctFrom, wanted, at)?,
                    matches!(syntax, Sql::IsNotTrue(_) | Sql::IsNotFalse(_)),
                )
            }
            Sql::IsNotDistinctFrom(left, right) | Sql::IsDistinctFrom(left, right) => {
                let (left, right) = (self.bind(left)?, self.bind(right)?);
                (
                    self.builder.compare(left, Operator::IsNotDistinctFrom, right, at)?,
                    matches!(syntax, Sql::IsDistinctFrom(..)),
                )
            }
            Sql::InList { expr, list, negated } => {
                let (value, items) = (self.bind(expr)?, self.bind_all(list)?);
                (self.builder.is_in(value, items, at)?, *negated)
            }
            Sql::AllOp { left, compare_op: BinaryOperator::NotEq, right } => {
                let (value, array) = (self.bind(left)?, self.bind(right)?);
                (self.builder.equals_any(value, array, at)?, true)
            }
            Sql::Between { expr, negated, low, high } => {
                let (value, low, high) = (self.bind(expr)?, self.bind(low)?, self.bind(high)?);
                let within = self.builder.share(value, |builder, value| {
                    let bounds = vec![
                        builder.compare(value.clone(), Operator::GtEq, low, at)?,
                        builder.compare(value, Operator::LtEq, high, at)?,
                    ];
                    builder.junction(false, bounds, at)
                })?;
                (within, *negated)
            }
            Sql::Like { negated, any: false, expr, pattern, escape_char }
            | Sql::ILike { negated, any: false, expr, pattern, escape_char } => {
                let (text, mut pattern) = (self.bind(expr)?, self.bind(pattern)?);
                if let Some(escape) = escape_char {
                    pattern = with_backslash_escapes(&pattern, &self.bind(escape)?)?;
                }
                (self.builder.like(text, pattern, matches!(syntax, Sql::ILike { .. }), at)?, *negated)
            }
            _ => return Ok(None),
        }))
    }

    fn case(
        &mut self,
        operand: Option<&'a Sql>,
        whens: &'a [ast::CaseWhen],
        otherwise: Option<&'a Sql>,
        at: Position,
    ) -> Checked<Expr> {
        let operand = operand.map(|operand| self.bind(operand)).transpose()?;
        let branches = whens
            .iter()
            .map(|when| Ok((self.bind(&when.condition)?, self.bind(&when.result)?)))
            .collect::<Checked<Vec<_>>>()?;
        let otherwise = otherwise.map_or(Ok(Expr::null(Type::Null, at)), |otherwise| self.bind(otherwise))?;
        let Some(operand) = operand else { return self.builder.case(branches, otherwise, at) };
        self.builder.share(operand, |builder, operand| {
            let branch = |(when, then): (Expr, Expr)| {
                Ok((builder.compare(operand.clone(), Operator::Eq, when.clone(), when.at)?, then))
            };
            let branches = branches.into_iter().map(branch).collect::<Checked<_>>()?;
            builder.case(branches, otherwise, at)
        })
    }
}

/// The terms of `a OR b OR c`, left to right, found without recursion.
fn chain<'a>(mut syntax: &'a Sql, operator: &BinaryOperator) -> Vec<&'a Sql> {
    let mut terms = Vec::new();
    while let Sql::BinaryOp { left, op, right } = syntax
        && op == operator
    {
        terms.push(&**right);
        syntax = left;
    }
    terms.push(syntax);
    terms.reverse();
    terms
}

/// Rewrites a LIKE pattern for the one escape character that Arrow knows.
fn with_backslash_escapes(pattern: &Expr, escape: &Expr) -> Checked<Expr> {
    let (Some(text), Some(Ok(escape))) = (pattern.as_text(), escape.as_text().map(str::parse::<char>)) else {
        return Err(escape.at.error("ESCAPE takes one character and a constant pattern"));
    };
    let (mut rewritten, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            _ if character == escape => rewritten.extend(['\\', characters.next().unwrap_or(escape)]),
            '\\' => rewritten.push_str(r"\\"),
            _ => rewritten.push(character),
        }
    }
    Ok(Expr::text(&rewritten, pattern.at))
}
