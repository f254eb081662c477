//! Checks a function's arguments against its parameters, and converts them.

use arrow::datatypes::{DataType, IntervalUnit};

use super::{Builder, Mode};
use crate::diagnostic::Checked;
use crate::eval::Expr;
use crate::proto::{Diagnostic, Position};
use crate::types::Type;

impl Builder {
    /// Returns the converted arguments and their common element type.
    /// `parameters` has a letter for each:
    ///
    /// | | | | |
    /// |---|---|---|---|
    /// | `t` | text, or what prints as text | `x` | a number |
    /// | `k` | a text constant | `n` | an integer |
    /// | `b` | bytes or text | `s` | a timestamp, date, time or interval |
    /// | `j` | JSON, or text holding it | `i` | an interval |
    /// | `p` | a JSON key or index | `v` | anything |
    /// | `L` | an array of the element type | `E` | a value of the element type |
    /// | `T` | an array, as text | `e` | `t` or `T` |
    /// | `d` | text or JSON, or an array of them | | |
    ///
    /// Those after `?` are optional, and `*` repeats the last.
    pub(super) fn prepare_arguments(
        &mut self,
        function: &str,
        parameters: &str,
        args: Vec<Expr>,
        at: Position,
    ) -> Checked<(Vec<Expr>, Type)> {
        let letters: Vec<char> = parameters.chars().filter(char::is_ascii_alphabetic).collect();
        let least = parameters.find('?').unwrap_or(letters.len());
        let most = if parameters.ends_with('*') { usize::MAX } else { letters.len() };
        if !(least..=most).contains(&args.len()) {
            let count = match most {
                usize::MAX => format!("at least {least}"),
                _ if least == most => least.to_string(),
                _ => format!("{least} to {most}"),
            };
            let plural = if least == 1 && (most == 1 || most == usize::MAX) { "" } else { "s" };
            return Err(at.error(format!("{function} takes {count} argument{plural}, not {}", args.len())));
        }

        let letter = |index: usize| letters[index.min(letters.len() - 1)];
        let mut converted = Vec::with_capacity(args.len());
        let mut element = Type::Null;
        for (index, arg) in args.into_iter().enumerate() {
            let arg = self.argument(letter(index), arg, &format!("argument {} of {function}", index + 1))?;
            match (letter(index), &arg.ty) {
                ('L', Type::List(ty)) => element = Self::merged_type(&element, ty, arg.at)?,
                ('E', ty) => element = Self::merged_type(&element, ty, arg.at)?,
                _ => {}
            }
            converted.push(arg);
        }
        let merge = |(index, arg)| match letter(index) {
            'L' => self.convert(arg, &Type::list(element.clone()), Mode::Merge),
            'E' => self.convert(arg, &element, Mode::Merge),
            _ => Ok(arg),
        };
        Ok((converted.into_iter().enumerate().map(merge).collect::<Checked<_>>()?, element))
    }

    /// Converts `arg` for a parameter. `what` names it in a diagnostic.
    pub fn argument(&mut self, parameter: char, arg: Expr, what: &str) -> Checked<Expr> {
        let literal = arg.as_text().is_some();
        let ty = match (parameter, &arg.ty) {
            ('v' | 'E', _) | ('L', Type::List(_)) | ('b', Type::Binary) | ('s', Type::Temporal(_)) => return Ok(arg),
            ('p', Type::Int) | ('j', Type::Json) => return Ok(arg),
            ('k', Type::Text) if literal => return Ok(arg),
            ('x', ty) if ty.is_number() => return Ok(arg),
            ('j', Type::Text | Type::Null) => return self.convert(arg, &Type::Json, Mode::Try),
            ('d', ty) => as_document(ty),
            ('t' | 'b' | 'e', ty) if !ty.is_nested() && *ty != Type::Binary => Type::Text,
            ('p', Type::Text | Type::Json | Type::Null) => Type::Text,
            ('n' | 'x', Type::Int | Type::Timestamp | Type::Null) => Type::Int,
            ('s', Type::Timestamp | Type::Text | Type::Json | Type::Int | Type::Double | Type::Null) => Type::Timestamp,
            ('i', ty) if literal || matches!(ty, Type::Temporal(DataType::Interval(_))) => {
                Type::Temporal(DataType::Interval(IntervalUnit::MonthDayNano))
            }
            ('L', Type::Json) => Type::list(Type::Json),
            ('L', Type::Null) => Type::list(Type::Null),
            ('T', Type::Json | Type::Null) => Type::list(Type::Text),
            ('T' | 'e', ty @ Type::List(_)) => with_text_elements(ty),
            _ => return Err(mismatch(parameter, &arg, what)),
        };
        self.convert(arg, &ty, Mode::Cast)
    }
}

fn with_text_elements(ty: &Type) -> Type {
    match ty {
        Type::List(element) => Type::list(with_text_elements(element)),
        _ => Type::Text,
    }
}

fn as_document(ty: &Type) -> Type {
    match ty {
        Type::List(element) => Type::list(as_document(element)),
        Type::Json | Type::Struct(_) => Type::Json,
        _ => Type::Text,
    }
}

fn mismatch(parameter: char, arg: &Expr, what: &str) -> Diagnostic {
    let wanted = match parameter {
        'k' => return arg.at.error(format!("{what} must be a text constant")),
        't' | 'b' | 'e' => "text",
        'j' => "JSON",
        'p' => "a key or an index",
        'x' => "a number",
        'n' => "an integer",
        's' => "a timestamp",
        'i' => "an interval",
        _ => "an array",
    };
    let error = arg.at.error(format!("{what} must be {wanted}, not {}", arg.ty));
    match (parameter, &arg.ty) {
        ('t', Type::Binary) => error.with_hint("use encode(..., 'hex')"),
        ('t' | 'b', Type::List(_)) => error.with_hint("use array_to_string"),
        ('n', Type::Text | Type::Json | Type::Double | Type::Real | Type::Decimal(..)) => {
            error.with_hint("use CAST(... AS BIGINT)")
        }
        ('x', Type::Text | Type::Json) => error.with_hint("use CAST(... AS BIGINT) or CAST(... AS DOUBLE)"),
        _ => error,
    }
}
