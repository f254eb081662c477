//! Binds function calls, the syntax that stands for them, and access to members.

use sqlparser::ast::{
    self, AccessExpr, BinaryOperator, CeilFloorKind, DateTimeField, Expr as Sql, FunctionArg, FunctionArgExpr,
    FunctionArguments, Ident, Subscript, TrimWhereField,
};

use super::expr::{Binder, Unnest};
use super::parse::shorten;
use super::{clauses, names, naming, place};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Node};
use crate::functions::{Builder, MAX_NAME_BYTES};
use crate::proto::Position;
use crate::types::Type;

impl<'a> Binder<'a> {
    pub fn call(&mut self, syntax: &'a Sql, at: Position) -> Checked<Expr> {
        let (function, args): (_, Vec<&Sql>) = match syntax {
            Sql::Function(function) => return self.function(function, at),
            Sql::Struct { values, fields } if fields.is_empty() => return self.structure(values, at),
            Sql::Dictionary(fields) => {
                let fields = fields
                    .iter()
                    .map(|field| Ok((field.key.value.clone(), place::of(&field.value, at), self.bind(&field.value)?)));
                return Builder::structure(fields.collect::<Checked<_>>()?, at);
            }
            Sql::Extract { field, expr, .. } => {
                let unit = match field {
                    DateTimeField::Custom(unit) => unit.value.clone(),
                    unit => unit.to_string(),
                };
                let args = vec![Expr::text(&unit, at), self.bind(expr)?];
                return self.builder.function("date_part", args, at);
            }
            Sql::Substring { expr, substring_from, substring_for, .. } => {
                let mut args = vec![self.bind(expr)?];
                args.push(substring_from.as_deref().map_or(Ok(Expr::int(1, at)), |from| self.bind(from))?);
                args.extend(self.bind_all(substring_for.as_deref())?);
                return self.builder.function("substr", args, at);
            }
            Sql::Array(array) => ("make_array", array.elem.iter().collect()),
            Sql::AnyOp { left, compare_op: BinaryOperator::Eq, right, .. } => {
                let (value, array) = (self.bind(left)?, self.bind(right)?);
                return self.builder.equals_any(value, array, at);
            }
            Sql::Ceil { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => ("ceil", vec![expr]),
            Sql::Floor { expr, field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime) } => {
                ("floor", vec![expr])
            }
            Sql::Position { expr, r#in } => ("strpos", vec![r#in, expr]),
            Sql::Overlay { expr, overlay_what, overlay_from, overlay_for } => (
                "overlay",
                [expr, overlay_what, overlay_from].into_iter().chain(overlay_for).map(|arg| &**arg).collect(),
            ),
            Sql::Trim { trim_where, trim_what, expr, trim_characters } => {
                let function = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    Some(TrimWhereField::Both) | None => "btrim",
                };
                (
                    function,
                    [&**expr].into_iter().chain(trim_what.as_deref()).chain(trim_characters.iter().flatten()).collect(),
                )
            }
            Sql::AtTimeZone { timestamp, time_zone } => {
                if !self.bind(time_zone)?.as_text().is_some_and(|zone| zone.eq_ignore_ascii_case("UTC")) {
                    return Err(at.unsupported("AT TIME ZONE").with_hint("every timestamp is in UTC"));
                }
                ("to_local_time", vec![timestamp])
            }
            Sql::SimilarTo { .. } | Sql::RLike { .. } => {
                return Err(at.unsupported("this form of matching").with_hint("use regexp_like"));
            }
            _ => return Err(at.unsupported(&format!("the expression {}", shorten(&syntax.to_string())))),
        };
        let args = self.bind_all(args)?;
        self.builder.function(function, args, at)
    }

    fn function(&mut self, function: &'a ast::Function, at: Position) -> Checked<Expr> {
        let ast::Function { name, uses_odbc_syntax: _, parameters, args, within_group, filter, null_treatment, over } =
            function;
        let name = clauses::simple_name(name, at)?.value.to_lowercase();
        if over.is_some() {
            return Err(at.mixes_records("a window function"));
        }
        if name != "unnest" {
            Builder::check_function(&shorten(&name), at)?;
        }
        let refused = || at.unsupported(&format!("this form of call to {name}"));
        let args = match args {
            _ if *parameters != FunctionArguments::None
                || !within_group.is_empty()
                || filter.is_some()
                || null_treatment.is_some() =>
            {
                return Err(refused());
            }
            FunctionArguments::None => &[][..],
            FunctionArguments::List(ast::FunctionArgumentList { duplicate_treatment: None, args, clauses })
                if clauses.is_empty() =>
            {
                args
            }
            _ => return Err(refused()),
        };
        let args = args.iter().map(|arg| match arg {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => Ok(arg),
            _ => Err(refused()),
        });
        match (name.as_str(), &args.collect::<Checked<Vec<_>>>()?[..]) {
            ("unnest", [array]) => self.unnest(array, at),
            ("unnest", _) => Err(at.error("UNNEST takes one array")),
            (_, args) => {
                let args = self.bind_all(args.iter().copied())?;
                self.builder.function(&name, args, at)
            }
        }
    }

    fn unnest(&mut self, syntax: &'a Sql, at: Position) -> Checked<Expr> {
        if matches!(self.unnest, Unnest::Allowed) {
            self.unnest = Unnest::Refused;
            let array = self.bind(syntax)?;
            let array = self.builder.argument('L', array, "the argument of UNNEST")?;
            self.unnest = Unnest::Found { syntax, array, slot: self.builder.slot() };
        }
        match &self.unnest {
            Unnest::Found { syntax: first, array: Expr { ty: Type::List(element), .. }, slot } if *first == syntax => {
                Ok(Expr::new(Node::Slot(*slot), (**element).clone(), at))
            }
            Unnest::Found { .. } => {
                Err(at.error("a SELECT may unnest only one array").with_hint("unnest the other in a WITH"))
            }
            _ => Err(at
                .error("UNNEST belongs in the select list, and not inside another")
                .with_hint("unnest in a WITH, then use its column")),
        }
    }

    /// `struct(a, b AS name)`.
    fn structure(&mut self, values: &'a [Sql], at: Position) -> Checked<Expr> {
        let field = |(index, syntax): (usize, &'a Sql)| match syntax {
            Sql::Named { expr, name } => Ok((name.value.clone(), place::of_name(name), self.bind(expr)?)),
            _ => Ok((format!("c{index}"), at, self.bind(syntax)?)),
        };
        Builder::structure(values.iter().enumerate().map(field).collect::<Checked<_>>()?, at)
    }

    /// `root.name[index]`, in any order and number.
    pub fn access(&mut self, root: &'a Sql, chain: &'a [AccessExpr], at: Position) -> Checked<Expr> {
        let dotted = |step: &'a AccessExpr| match step {
            AccessExpr::Dot(Sql::Identifier(name)) => Some(name),
            _ => None,
        };
        let (mut value, rest) = match root {
            Sql::Identifier(first) => {
                let path: Vec<_> = [first].into_iter().chain(chain.iter().map_while(dotted)).collect();
                (self.path(&path, at)?, &chain[path.len() - 1..])
            }
            _ => (self.bind(root)?, chain),
        };
        for step in rest {
            value = match step {
                AccessExpr::Dot(Sql::Identifier(name)) => self.member(value, name)?,
                AccessExpr::Dot(other) => return Err(place::of(other, at).error("a name must follow the dot")),
                AccessExpr::Subscript(Subscript::Index { index }) => {
                    let index = self.bind(index)?;
                    self.subscript(value, index, at)?
                }
                AccessExpr::Subscript(Subscript::Slice { lower_bound, upper_bound, stride }) => {
                    let mut args = vec![value];
                    for (bound, default) in [(lower_bound, 1), (upper_bound, -1)] {
                        args.push(bound.as_ref().map_or(Ok(Expr::int(default, at)), |bound| self.bind(bound))?);
                    }
                    args.extend(self.bind_all(stride)?);
                    self.builder.function("array_slice", args, at)?
                }
            };
        }
        Ok(value)
    }

    fn subscript(&mut self, value: Expr, index: Expr, at: Position) -> Checked<Expr> {
        match (&value.ty, index.as_text()) {
            (Type::Struct(_), Some(name)) => {
                let place = sqlparser::tokenizer::Location::new(index.at.line.into(), index.at.column.into());
                self.member(value, &Ident::with_quote_and_span('\'', place.span_to(place), name))
            }
            (Type::Json, _) if index.ty != Type::Int => self.builder.function("json_get", vec![value, index], at),
            (Type::List(_) | Type::Json, _) => self.builder.function("array_element", vec![value, index], at),
            (ty, _) => Err(at.error(format!("{ty} cannot take this subscript"))),
        }
    }

    pub fn member(&mut self, value: Expr, name: &Ident) -> Checked<Expr> {
        let at = value.at;
        match value.ty.clone() {
            Type::Struct(fields) => {
                let index = names::resolve(name, "field", fields.iter().map(|(name, _)| name.as_str()))?;
                self.builder.field(value, index, fields[index].clone())
            }
            Type::Json => self.builder.function("json_get", vec![value, Expr::text(&name.value, at)], at),
            ty => Err(place::of_name(name).error(format!("{ty} has no field \"{}\"", shorten(&name.value)))),
        }
    }

    /// The name of an output without AS: a field's own, or else the expression's text.
    pub fn default_name(&self, syntax: &Sql) -> Checked<String> {
        let path: Vec<_> = match syntax {
            Sql::Nested(inner) => return self.default_name(inner),
            Sql::Identifier(name) => vec![name],
            Sql::CompoundIdentifier(path) => path.iter().collect(),
            _ => Vec::new(),
        };
        let name = match (!path.is_empty()).then(|| self.scope.path(&path)) {
            Some(Ok((column, []))) => return Ok(column.name.clone()),
            Some(Ok((_, [.., last]))) => last.value.clone(),
            _ => naming::without_literals(syntax),
        };
        Ok(name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned())
    }
}
