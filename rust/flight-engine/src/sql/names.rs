//! What a SELECT can see, and how names find it.

use sqlparser::ast::Ident;

use super::place;
use crate::diagnostic::Checked;
use crate::eval::{Expr, Step};

/// The result of a SELECT, or the table.
#[derive(Clone)]
pub struct Relation {
    /// The work that fills its columns' slots.
    pub steps: Vec<std::sync::Arc<Step>>,
    pub columns: Vec<Column>,
    /// Present while an unbroken chain of `*` carries the record's undeclared keys.
    pub undeclared: Option<Undeclared>,
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    /// A slot, a constant, or a struct of those: a use of it repeats no work.
    pub value: Expr,
    /// The table's column from which `*` brought this one.
    pub starred: Option<usize>,
    /// Whether a `*` of this very SELECT gave it.
    pub from_star: bool,
}

#[derive(Clone)]
pub struct Undeclared {
    /// How many columns come before them.
    pub place: usize,
    pub shadowed: Vec<String>,
}

/// The index of `typed` among `names`. A quoted name must match exactly; any
/// other may differ in case, if only one does.
pub fn find<'a>(typed: &Ident, names: impl Iterator<Item = &'a str> + Clone) -> Checked<Option<usize>> {
    let exact = names.clone().position(|name| name == typed.value);
    if exact.is_some() || typed.quote_style.is_some() {
        return Ok(exact);
    }
    let fold = |name: &'_ str| name.chars().flat_map(char::to_lowercase).collect::<String>();
    let folded = fold(&typed.value);
    let alike = |name: &str| if name.is_ascii() { name.eq_ignore_ascii_case(&folded) } else { fold(name) == folded };
    let mut matches = names.enumerate().filter(|(_, name)| alike(name));
    match (matches.next(), matches.next()) {
        (Some((_, first)), Some((_, second))) if first != second => {
            Err(place::of_name(typed).error(format!("\"{}\" could be \"{first}\" or \"{second}\"", typed.value)))
        }
        (first, _) => Ok(first.map(|(index, _)| index)),
    }
}

/// Like [`find`], but the name must be there. `kind` says what it names.
pub fn resolve<'a>(typed: &Ident, kind: &str, names: impl Iterator<Item = &'a str> + Clone) -> Checked<usize> {
    find(typed, names.clone())?.ok_or_else(|| {
        let error = place::of_name(typed).error(format!("unknown {kind} \"{}\"", super::parse::shorten(&typed.value)));
        let error = error.suggesting(&typed.value, names);
        if error.hint.is_empty() && kind == "field" && typed.quote_style == Some('"') {
            error.with_hint("text goes in single quotes")
        } else {
            error
        }
    })
}

/// The columns of a FROM clause.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// The alias, or else the table's name.
    pub qualifier: Option<&'a str>,
    pub columns: &'a [Column],
}

impl<'a> Scope<'a> {
    pub fn names(self) -> impl Iterator<Item = &'a str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn index(self, typed: &Ident) -> Checked<usize> {
        resolve(typed, "field", self.names())
    }

    /// The column with which a dotted path starts, and the rest of the path.
    pub fn path<'p>(self, path: &'p [&'p Ident]) -> Checked<(&'a Column, &'p [&'p Ident])> {
        let has = |name| find(name, self.names()).map(|found| found.is_some());
        let qualified =
            path.len() > 1 && find(path[0], self.qualifier.into_iter())?.is_some() && (has(path[1])? || !has(path[0])?);
        let path = &path[usize::from(qualified)..];
        let index = self.index(path[0]).map_err(|error| {
            let dotted = path.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".");
            match self.names().find(|name| path.len() > 1 && name.eq_ignore_ascii_case(&dotted)) {
                Some(name) => error.with_hint(format!("put a name that has dots in double quotes: \"{name}\"")),
                None => error,
            }
        })?;
        Ok((&self.columns[index], &path[1..]))
    }
}
