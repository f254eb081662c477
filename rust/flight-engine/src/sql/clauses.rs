//! The allow-list of clauses. Syntax nodes are taken apart field by field, so a
//! clause that a newer parser adds does not compile until it is handled here.

use sqlparser::ast::{
    Cte, Expr, GroupByExpr, Ident, ObjectName, Query, Select, SelectFlavor, SelectItem, SetExpr, TableAlias,
    TableFactor, TableWithJoins,
};

use super::place;
use crate::diagnostic::Checked;
use crate::proto::Position;

/// What a query may have.
pub struct Clauses<'a> {
    pub ctes: &'a [Cte],
    pub body: Body<'a>,
}

pub enum Body<'a> {
    Parenthesised(&'a Query),
    Select(SelectClauses<'a>),
}

pub struct SelectClauses<'a> {
    pub at: Position,
    pub items: &'a [SelectItem],
    pub source: Source<'a>,
    pub alias: Option<&'a TableAlias>,
    pub condition: Option<&'a Expr>,
}

pub enum Source<'a> {
    Named(&'a Ident),
    Subquery(&'a Query),
}

/// The first table in the text. No CTE precedes it, so it is the dataset.
pub fn first_table(query: &Query) -> Checked<&Ident> {
    let clauses = of(query)?;
    match (clauses.ctes.first(), clauses.body) {
        (Some(cte), _) => first_table(&cte.query),
        (_, Body::Parenthesised(inner) | Body::Select(SelectClauses { source: Source::Subquery(inner), .. })) => {
            first_table(inner)
        }
        (_, Body::Select(SelectClauses { source: Source::Named(name), .. })) => Ok(name),
    }
}

pub fn of(query: &Query) -> Checked<Clauses<'_>> {
    let Query { with, body, order_by, limit_clause, fetch, locks, for_clause, settings, format_clause, pipe_operators } =
        query;
    let at = match &**body {
        SetExpr::Select(select) => select.select_token.0.span.start.into(),
        _ => Position::START,
    };
    if let Some(with) = with.as_ref().filter(|with| with.recursive) {
        return Err(Position::from(with.with_token.0.span.start).mixes_records("WITH RECURSIVE"));
    }
    let body = match &**body {
        SetExpr::Select(select) => Body::Select(of_select(select, at)?),
        SetExpr::Query(inner) => Body::Parenthesised(inner),
        SetExpr::SetOperation { op, right, .. } => {
            return Err(place::of_any(&**right, at).mixes_records(&op.to_string()));
        }
        other => return Err(place::of_any(other, at).unsupported("anything but SELECT")),
    };
    if let Some(order_by) = order_by {
        return Err(place::of_any(order_by, at).mixes_records("ORDER BY"));
    }
    if let Some(limit) = limit_clause {
        return Err(place::of_any(limit, at).mixes_records("LIMIT or OFFSET"));
    }
    refuse_any(
        at,
        [
            (fetch.is_some(), "FETCH"),
            (!locks.is_empty() || for_clause.is_some(), "FOR"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "|>"),
        ],
    )?;
    Ok(Clauses { ctes: with.as_ref().map_or(&[], |with| &with.cte_tables), body })
}

pub fn refuse_any<const N: usize>(at: Position, constructs: [(bool, &str); N]) -> Checked<()> {
    constructs.iter().find(|(present, _)| *present).map_or(Ok(()), |(_, name)| Err(at.unsupported(name)))
}

fn of_select(select: &Select, at: Position) -> Checked<SelectClauses<'_>> {
    let Select {
        select_token: _,
        optimizer_hints: _,
        distinct,
        select_modifiers,
        top,
        top_before_distinct: _,
        projection,
        exclude,
        into,
        from,
        lateral_views,
        prewhere,
        selection,
        connect_by,
        group_by,
        cluster_by,
        distribute_by,
        sort_by,
        having,
        named_window,
        qualify,
        window_before_qualify: _,
        value_table_mode,
        flavor,
    } = select;
    if distinct.as_ref().is_some_and(|distinct| *distinct != sqlparser::ast::Distinct::All) {
        return Err(at.mixes_records("DISTINCT"));
    }
    if !matches!(group_by, GroupByExpr::Expressions(keys, modifiers) if keys.is_empty() && modifiers.is_empty()) {
        return Err(place::of_any(group_by, at).mixes_records("GROUP BY"));
    }
    if let Some(having) = having {
        return Err(place::of(having, at).mixes_records("HAVING"));
    }
    refuse_any(
        at,
        [
            (
                select_modifiers.is_some() || value_table_mode.is_some() || *flavor != SelectFlavor::Standard,
                "this form of SELECT",
            ),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE without *"),
            (into.is_some(), "INTO"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (!named_window.is_empty(), "WINDOW"),
            (qualify.is_some(), "QUALIFY"),
        ],
    )?;

    let Some(TableWithJoins { relation, joins }) = from.first() else {
        return Err(at.error("the query has no FROM").with_hint("name a dataset, as in FROM http_requests"));
    };
    if let Some(other) = joins.first().map(|join| &join.relation).or(from.get(1).map(|table| &table.relation)) {
        return Err(place::of_any(other, at).mixes_records("a join"));
    }
    let (source, alias) = of_table(relation, at)?;
    Ok(SelectClauses { at, items: projection, source, alias, condition: selection.as_ref() })
}

fn of_table(table: &TableFactor, at: Position) -> Checked<(Source<'_>, Option<&TableAlias>)> {
    let refused = |what| place::of_any(table, at).unsupported(what);
    match table {
        TableFactor::Derived { lateral: false, subquery, alias, sample: None } => {
            Ok((Source::Subquery(subquery), alias.as_ref()))
        }
        TableFactor::Table {
            name,
            alias,
            args: None,
            with_hints,
            version: None,
            with_ordinality: false,
            partitions,
            json_path: None,
            sample: None,
            index_hints,
        } if with_hints.is_empty() && partitions.is_empty() && index_hints.is_empty() => {
            Ok((Source::Named(simple_name(name, at)?), alias.as_ref()))
        }
        TableFactor::Table { args: Some(_), .. } | TableFactor::Function { .. } | TableFactor::TableFunction { .. } => {
            Err(refused("a table function").with_hint("for a row per element, put UNNEST in the select list"))
        }
        _ => Err(refused("this form of FROM")),
    }
}

/// A name with no schema or other qualifier.
pub fn simple_name(name: &ObjectName, at: Position) -> Checked<&Ident> {
    let only = name.0.first().filter(|_| name.0.len() == 1).and_then(|part| part.as_ident());
    only.ok_or_else(|| {
        place::of_any(name, at).unsupported("a qualified name").with_hint("put a name that has dots in double quotes")
    })
}
