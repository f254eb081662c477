//! Turns each SELECT into steps: its WHERE, then its UNNEST, then its list.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sqlparser::ast::{
    self, ExcludeSelectItem, Ident, SelectItem, SelectItemQualifiedWildcardKind, TableAlias, WildcardAdditionalOptions,
};

use super::clauses::{self, Body, SelectClauses, Source};
use super::expr::{Binder, Unnest};
use super::names::{self, Column, Relation, Scope, Undeclared};
use super::{Table, parse, place};
use crate::diagnostic::Checked;
use crate::eval::{Action, Expr, Node, Step};
use crate::functions::{Builder, check_name};
use crate::proto::{Diagnostic, Position};

const MAX_SELECTS: usize = 256;

pub struct Planner<'a> {
    pub builder: Builder,
    table: &'a Table,
    /// The table's filter, which comes before all other steps.
    guard: Option<Arc<Step>>,
    /// Those in reach, the innermost last.
    ctes: Vec<(String, Relation)>,
    selects: usize,
}

impl<'a> Planner<'a> {
    pub fn new(table: &'a Table) -> Checked<Self> {
        let mut builder = Builder::new(table.names.len());
        // A position in the filter would be taken for one in the query.
        let guard = guard(table, &mut builder).map_err(|error| Diagnostic {
            message: format!("filter: {}", error.message),
            position: None,
            ..error
        })?;
        Ok(Self { builder, table, guard, ctes: Vec::new(), selects: 0 })
    }

    pub fn query(&mut self, query: &ast::Query) -> Checked<Relation> {
        let clauses = clauses::of(query)?;
        let outer = self.ctes.len();
        for ast::Cte { alias, query, from, materialized: _, closing_paren_token: _ } in clauses.ctes {
            let (name, at) = (&alias.name.value, place::of_name(&alias.name));
            clauses::refuse_any(at, [(from.is_some(), "this form of WITH")])?;
            if self.ctes[outer..].iter().any(|(other, _)| other.eq_ignore_ascii_case(name)) {
                return Err(at.error(format!("WITH defines \"{name}\" twice")));
            }
            let relation = renamed(self.query(query)?, alias)?;
            self.ctes.push((name.clone(), relation));
        }
        let relation = match clauses.body {
            Body::Parenthesised(inner) => self.query(inner),
            Body::Select(select) => self.select(select),
        };
        self.ctes.truncate(outer);
        relation
    }

    /// A CTE hides the table, even one spelt in another case: reading the raw table instead could leak.
    fn named(&self, name: &Ident) -> Checked<Relation> {
        let ctes = self.ctes.iter().rev();
        if let Some((_, relation)) = ctes.clone().find(|(cte, _)| cte.to_lowercase() == name.value.to_lowercase()) {
            return Ok(relation.clone());
        }
        // The host has looked this name up ignoring case, quoted or not.
        let unquoted = Ident { quote_style: None, ..name.clone() };
        names::resolve(&unquoted, "table", ctes.map(|(cte, _)| cte.as_str()).chain([self.table.name.as_str()]))
            .map_err(|error| {
                if error.hint.is_empty() {
                    error.with_hint(format!("this query reads {}", self.table.name))
                } else {
                    error
                }
            })?;
        let columns = table_columns(self.table, place::of_name(name));
        Ok(Relation {
            steps: self.guard.iter().cloned().collect(),
            undeclared: Some(Undeclared { place: columns.len(), shadowed: Vec::new() }),
            columns,
        })
    }

    fn select(&mut self, select: SelectClauses) -> Checked<Relation> {
        self.selects += 1;
        if self.selects > MAX_SELECTS {
            return Err(select.at.error(format!("the query has over {MAX_SELECTS} SELECTs")));
        }
        let (mut input, mut qualifier) = match select.source {
            Source::Named(name) => (self.named(name)?, Some(name.value.as_str())),
            Source::Subquery(query) => (self.query(query)?, None),
        };
        if let Some(alias) = select.alias {
            (input, qualifier) = (renamed(input, alias)?, Some(alias.name.value.as_str()));
        }
        let Relation { mut steps, columns, undeclared } = input;
        let mut list = SelectList {
            binder: Binder::new(&mut self.builder, Scope { qualifier, columns: &columns }, select.at),
            columns: Vec::new(),
            incoming: undeclared,
            undeclared: None,
            unnest_name: None,
        };
        for item in select.items {
            list.add(item)?;
        }
        let SelectList { mut binder, mut columns, mut undeclared, unnest_name, .. } = list;
        check_unique(&columns)?;
        let unnest = std::mem::replace(&mut binder.unnest, Unnest::Refused);

        if let Some(condition) = select.condition {
            let condition = binder.bind(condition).map_err(|error| hint_at_alias(error, &columns))?;
            let expr = binder.builder.condition(condition, "WHERE")?;
            steps.push(Arc::new(Step { action: Action::Filter, expr, clause: "WHERE".into() }));
        }
        if let (Unnest::Found { array, slot, .. }, Some(name)) = (unnest, unnest_name) {
            steps.push(Arc::new(Step { action: Action::Unnest(slot), expr: array, clause: name.into() }));
        }
        for column in &mut columns {
            column.value = store(&column.value, &column.name.as_str().into(), &mut steps, binder.builder);
        }
        if let Some(undeclared) = &mut undeclared {
            undeclared
                .shadowed
                .extend(columns.iter().filter(|column| column.starred.is_none()).map(|column| column.name.clone()));
            undeclared.shadowed.sort_unstable();
            undeclared.shadowed.dedup();
        }
        Ok(Relation { steps, columns, undeclared })
    }
}

fn table_columns(table: &Table, at: Position) -> Vec<Column> {
    let column = |(slot, (name, ty)): (usize, (&String, _))| Column {
        name: name.clone(),
        value: Expr::new(Node::Slot(slot), ty, at),
        starred: Some(slot),
        from_star: false,
    };
    table.names.iter().zip(table.types.iter().cloned()).enumerate().map(column).collect()
}

fn guard(table: &Table, builder: &mut Builder) -> Checked<Option<Arc<Step>>> {
    if table.filter.is_empty() {
        return Ok(None);
    }
    let (syntax, columns) = (parse::condition(&table.filter)?, table_columns(table, Position::START));
    let mut binder = Binder::new(builder, Scope { qualifier: None, columns: &columns }, Position::START);
    (binder.unnest, binder.parameters) = (Unnest::Refused, &table.parameters);
    let condition = binder.bind(&syntax)?;
    let expr = builder.condition(condition, "it")?;
    Ok(Some(Arc::new(Step { action: Action::Filter, expr, clause: "filter".into() })))
}

/// Adds the steps that compute `value`, and returns what reads the result.
/// A struct stays in pieces, so that those which are the table's need never leave the host.
fn store(value: &Expr, clause: &Arc<str>, steps: &mut Vec<Arc<Step>>, builder: &mut Builder) -> Expr {
    let node = match &*value.node {
        Node::Slot(_) | Node::Constant(_) => return value.clone(),
        Node::Struct(fields) => Node::Struct(fields.iter().map(|field| store(field, clause, steps, builder)).collect()),
        _ => {
            let slot = builder.slot();
            steps.push(Arc::new(Step {
                action: Action::Compute(slot),
                expr: value.clone(),
                clause: Arc::clone(clause),
            }));
            Node::Slot(slot)
        }
    };
    Expr::new(node, value.ty.clone(), value.at)
}

fn check_unique(columns: &[Column]) -> Checked<()> {
    let mut seen = HashMap::new();
    for column in columns {
        if let Some(first) = seen.insert(&column.name, column) {
            let hint = if first.from_star != column.from_star {
                replace_hint(&column.name)
            } else {
                "rename one with AS".to_owned()
            };
            return Err(column.value.at.error(format!("two outputs are named \"{}\"", column.name)).with_hint(hint));
        }
    }
    // `SELECT *, md5(ClientIP) AS clientip` looks like a replacement, and would send the raw field too.
    let starred = columns.iter().filter(|column| column.from_star);
    let starred: HashMap<_, _> = starred.map(|column| (column.name.to_lowercase(), &column.name)).collect();
    for column in columns.iter().filter(|column| !column.from_star) {
        if let Some(name) = starred.get(&column.name.to_lowercase()) {
            let message = format!("\"{}\" differs only by case from \"{name}\", which * still sends", column.name);
            return Err(column.value.at.error(message).with_hint(replace_hint(name)));
        }
    }
    Ok(())
}

fn replace_hint(name: &str) -> String {
    format!("to change a field of *, write * REPLACE (... AS {name})")
}

fn hint_at_alias(error: Diagnostic, outputs: &[Column]) -> Diagnostic {
    if outputs.iter().any(|output| error.message == format!("unknown field \"{}\"", output.name)) {
        return error.with_hint("WHERE cannot see the names of its own SELECT; define this one in a WITH");
    }
    error
}

/// Applies the column list of `name (a, b)`.
fn renamed(mut relation: Relation, alias: &TableAlias) -> Checked<Relation> {
    let TableAlias { explicit: _, name, columns, at: index_alias } = alias;
    let at = place::of_name(name);
    clauses::refuse_any(
        at,
        [(index_alias.is_some() || columns.iter().any(|column| column.data_type.is_some()), "this form of alias")],
    )?;
    if columns.is_empty() {
        return Ok(relation);
    }
    if columns.len() != relation.columns.len() {
        return Err(at.error(format!(
            "\"{}\" has {} columns but names {}",
            name.value,
            relation.columns.len(),
            columns.len()
        )));
    }
    for (column, new) in relation.columns.iter_mut().zip(columns) {
        let at = place::of_name(&new.name);
        check_name(&new.name.value, at)?;
        *column = Column {
            name: new.name.value.clone(),
            value: column.value.clone().placed(at),
            starred: None,
            from_star: false,
        };
    }
    check_unique(&relation.columns)?;
    Ok(Relation { undeclared: None, ..relation })
}

struct SelectList<'a> {
    binder: Binder<'a>,
    columns: Vec<Column>,
    /// The undeclared keys of FROM, until a `*` takes them.
    incoming: Option<Undeclared>,
    undeclared: Option<Undeclared>,
    /// The first output that uses UNNEST.
    unnest_name: Option<String>,
}

impl<'a> SelectList<'a> {
    fn add(&mut self, item: &'a SelectItem) -> Checked<()> {
        match item {
            SelectItem::UnnamedExpr(expr) => {
                let value = self.binder.bind(expr)?;
                self.push(Column { name: self.binder.default_name(expr)?, value, starred: None, from_star: false })
            }
            SelectItem::ExprWithAlias { expr, alias } => {
                check_name(&alias.value, place::of_name(alias))?;
                let value = self.binder.bind(expr)?;
                self.push(Column { name: alias.value.clone(), value, starred: None, from_star: false })
            }
            SelectItem::Wildcard(options) => self.star(options),
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                names::resolve(
                    clauses::simple_name(name, self.binder.near)?,
                    "table",
                    self.binder.scope.qualifier.into_iter(),
                )?;
                self.star(options)
            }
            _ => Err(place::of_any(item, self.binder.near).unsupported("this form of output")),
        }
    }

    fn push(&mut self, column: Column) -> Checked<()> {
        if self.unnest_name.is_none() && matches!(self.binder.unnest, Unnest::Found { .. }) {
            self.unnest_name = Some(column.name.clone());
        }
        self.binder.builder.admit(&column.value.ty, column.value.at)?;
        self.columns.push(column);
        Ok(())
    }

    fn star(&mut self, options: &'a WildcardAdditionalOptions) -> Checked<()> {
        let WildcardAdditionalOptions {
            wildcard_token,
            opt_ilike,
            opt_exclude,
            opt_except,
            opt_replace,
            opt_rename,
            opt_alias,
        } = options;
        let (at, scope): (Position, _) = (wildcard_token.0.span.start.into(), self.binder.scope);
        clauses::refuse_any(
            at,
            [(opt_ilike.is_some() || opt_rename.is_some() || opt_alias.is_some(), "this form of *")],
        )?;

        let mut excepted: Vec<&Ident> = opt_except
            .iter()
            .flat_map(|list| [&list.first_element].into_iter().chain(&list.additional_elements))
            .collect();
        match opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => excepted.push(clauses::simple_name(name, at)?),
            Some(ExcludeSelectItem::Multiple(names)) => {
                excepted.extend(names.iter().map(|name| clauses::simple_name(name, at)).collect::<Checked<Vec<_>>>()?)
            }
            None => {}
        }
        let excepted = excepted.into_iter().map(|name| scope.index(name)).collect::<Checked<HashSet<_>>>()?;
        let mut replaced = HashMap::new();
        for item in opt_replace.iter().flat_map(|list| &list.items) {
            let index = scope.index(&item.column_name)?;
            if excepted.contains(&index) || replaced.insert(index, &item.expr).is_some() {
                let name = &scope.columns[index].name;
                return Err(
                    place::of_name(&item.column_name).error(format!("\"{name}\" is already replaced or left out"))
                );
            }
        }

        for (index, column) in scope.columns.iter().enumerate().filter(|(index, _)| !excepted.contains(index)) {
            let value = match replaced.get(&index) {
                Some(expr) => self.binder.bind(expr)?,
                None => column.value.clone().placed(at),
            };
            self.take_undeclared(index);
            self.push(Column { value, from_star: true, ..column.clone() })?;
        }
        self.take_undeclared(scope.columns.len());
        Ok(())
    }

    /// Places FROM's undeclared keys here if they come before its column `index`.
    fn take_undeclared(&mut self, index: usize) {
        if let Some(incoming) = self.incoming.take_if(|incoming| incoming.place <= index) {
            self.undeclared = Some(Undeclared { place: self.columns.len(), ..incoming });
        }
    }
}
