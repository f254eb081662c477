//! Why a query is refused, and what to try.

use sqlparser::tokenizer::Location;

use crate::proto::{Diagnostic, Position};

pub type Checked<T> = Result<T, Diagnostic>;

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), position: Some(self), hint: String::new() }
    }

    pub fn unsupported(self, what: &str) -> Diagnostic {
        self.error(format!("{what} is not supported"))
    }

    /// For constructs whose result would depend on which records share a batch.
    pub fn mixes_records(self, what: &str) -> Diagnostic {
        self.unsupported(what).with_hint("a query sees one record at a time")
    }
}

impl From<Location> for Position {
    /// The parser has no place for a few constructs; those point at the start.
    fn from(location: Location) -> Self {
        Self { line: location.line.max(1) as u32, column: location.column.max(1) as u32 }
    }
}

impl Diagnostic {
    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: hint.into(), ..self }
    }

    /// Adds a "did you mean" if one of `known` is close to `typed`.
    pub fn suggesting<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let typed: String = typed.to_lowercase().chars().take(100).collect();
        let allowed = (typed.chars().count() / 3).max(1);
        let closest = known
            .into_iter()
            .filter_map(|name| {
                let lower = name.to_lowercase();
                let distance = strsim::osa_distance(&typed, &lower);
                (distance <= allowed || typed.len() >= 4 && lower.contains(&typed)).then_some((distance, name))
            })
            .min();
        match closest {
            Some((_, name)) => self.with_hint(format!("did you mean \"{name}\"?")),
            None => self,
        }
    }
}
