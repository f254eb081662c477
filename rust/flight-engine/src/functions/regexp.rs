//! Regular expressions. DataFusion's compile their pattern for every batch;
//! these compile a constant one once and keep its search state warm.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use arrow::array::{BooleanBuilder, ListBuilder, StringBuilder};
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::captures::Captures;
use regex_automata::util::iter::Searcher;
use regex_automata::util::pool::Pool;
use regex_automata::util::{interpolate, syntax};
use regex_automata::{Input, PatternID};

use super::{Builder, Call};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Fault, Kernel, Value, size};
use crate::proto::FailureClass;
use crate::types::Type;

const CLASS: Option<FailureClass> = Some(FailureClass::InvalidRegex);

struct Pattern {
    regex: Regex,
    /// The `g` flag.
    global: bool,
}

impl Pattern {
    fn new(pattern: &str, flags: &str, may_be_global: bool) -> Result<Self, Fault> {
        let known = if may_be_global { "imsxRUg" } else { "imsxRU" };
        if let Some(flag) = flags.chars().find(|&flag| !known.contains(flag)) {
            return Err(Fault::new(format!("unknown flag {flag}")));
        }
        let has = |flag| flags.contains(flag);
        let syntax = syntax::Config::new()
            .case_insensitive(has('i'))
            .multi_line(has('m'))
            .dot_matches_new_line(has('s'))
            .ignore_whitespace(has('x'))
            .crlf(has('R'))
            .swap_greed(has('U'));
        let regex = Regex::builder().syntax(syntax).build(pattern).map_err(|error| {
            // A syntax error draws the pattern, then says what is wrong.
            let reason = error
                .syntax_error()
                .map(|error| error.to_string().rsplit("error: ").next().unwrap_or_default().to_owned());
            Fault::new(reason.unwrap_or_else(|| "it is too large".into()))
        })?;
        Ok(Self { regex, global: has('g') })
    }
}

/// Finds each row's pattern: argument 1, with the flags in another.
struct Patterns {
    constant: Option<(Pattern, Pool<Option<Cache>>)>,
    flags: usize,
    may_be_global: bool,
}

impl Patterns {
    fn new(builder: &mut Builder, call: &Call, flags: usize, may_be_global: bool) -> Checked<Self> {
        let mut patterns = Self { constant: None, flags, may_be_global };
        let (pattern, at) = (call.args[1].as_text(), call.args[1].at);
        let flags = call.args.get(flags).map_or(Some(""), Expr::as_text);
        // Whichever of the two is a constant is checked now.
        let compiled = Pattern::new(pattern.unwrap_or_default(), flags.unwrap_or_default(), may_be_global)
            .map_err(|fault| at.error(format!("invalid regular expression: {}", fault.detail)))?;
        builder.charge(compiled.regex.memory_usage(), at)?;
        if pattern.is_some() && flags.is_some() {
            patterns.constant = Some((compiled, Pool::new(|| None)));
        }
        Ok(patterns)
    }

    /// Calls `visit` for each row, with None if its text, pattern or flags are NULL.
    fn for_each(
        &self,
        args: &[Value],
        rows: usize,
        mut visit: impl FnMut(usize, Option<(&str, &Pattern, &mut Cache)>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let texts = args[0].texts();
        if let Some((pattern, caches)) = &self.constant {
            let mut cache = caches.get();
            let cache = cache.get_or_insert_with(|| pattern.regex.create_cache());
            return (0..rows).try_for_each(|row| visit(row, texts.get(row).map(|text| (text, pattern, &mut *cache))));
        }
        let mut last: Option<((&str, &str), Pattern, Cache)> = None;
        for row in 0..rows {
            let flags = args.get(self.flags).map_or(Some(""), |flags| flags.texts().get(row));
            let (Some(text), Some(source)) = (texts.get(row), args[1].texts().get(row).zip(flags)) else {
                visit(row, None)?;
                continue;
            };
            let (_, pattern, cache) = match &mut last {
                Some(last) if last.0 == source => last,
                stale => {
                    let pattern = Pattern::new(source.0, source.1, self.may_be_global)?;
                    let cache = pattern.regex.create_cache();
                    stale.insert((source, pattern, cache))
                }
            };
            visit(row, Some((text, pattern, cache)))?;
        }
        Ok(())
    }
}

pub fn like(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let patterns = Patterns::new(builder, &call, 2, false)?;
    let kernel = Kernel::new(CLASS, move |args, rows| {
        let mut out = BooleanBuilder::with_capacity(rows);
        patterns.for_each(args, rows, |_, row| {
            out.append_option(row.map(|(text, pattern, cache)| {
                pattern.regex.search_half_with(cache, &Input::new(text).earliest(true)).is_some()
            }));
            Ok(())
        })?;
        Ok(Arc::new(out.finish()))
    });
    builder.apply(kernel, call.args, Type::Bool, call.at)
}

/// The groups of the first match, or the whole of it if the pattern has none.
pub fn first_match(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let patterns = Patterns::new(builder, &call, 2, false)?;
    let kernel = Kernel::new(CLASS, move |args, rows| {
        let mut out = ListBuilder::new(StringBuilder::new());
        patterns.for_each(args, rows, |_, row| {
            let Some((text, pattern, cache)) = row else {
                out.append_null();
                return Ok(());
            };
            let mut groups = pattern.regex.create_captures();
            pattern.regex.search_captures_with(cache, &Input::new(text), &mut groups);
            for group in groups.iter().skip(usize::from(groups.group_len() > 1)) {
                out.values().append_option(group.map(|span| &text[span]));
                check_size(out.values())?;
            }
            out.append(groups.is_match());
            Ok(())
        })?;
        Ok(Arc::new(out.finish()))
    });
    builder.apply(kernel, call.args, Type::list(Type::Text), call.at)
}

fn check_size(out: &StringBuilder) -> Result<(), Fault> {
    if out.values_slice().len() > size::MAX_VALUE { Err(Fault::too_large()) } else { Ok(()) }
}

/// A replacement: pairs of literal text and the group that follows it, then more text.
#[derive(Clone)]
struct Template {
    groups: Vec<(String, usize)>,
    tail: String,
}

impl Template {
    /// Groups are `\1`, `$1`, `${1}` or `${name}`. Also returns whether the pattern has all that are named.
    fn new(replacement: &str, regex: &Regex) -> (Self, bool) {
        static BACKSLASHED: LazyLock<regex::Regex> =
            LazyLock::new(|| regex::Regex::new(r"\\{1,2}([0-9]+)").expect("a valid pattern"));
        let replacement = if replacement.contains('\\') {
            BACKSLASHED.replace_all(replacement, "$${$1}")
        } else {
            Cow::Borrowed(replacement)
        };
        let (mut groups, mut tail) = (Vec::new(), String::new());
        interpolate::string(
            &replacement,
            |group, before| groups.push((std::mem::take(before), group)),
            |name| Some(regex.group_info().to_index(PatternID::ZERO, name).unwrap_or(usize::MAX)),
            &mut tail,
        );
        let complete = groups.iter().all(|(_, group)| *group < regex.captures_len());
        (Self { groups, tail }, complete)
    }
}

pub fn replace(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let patterns = Patterns::new(builder, &call, 3, true)?;
    let mut constant = None;
    if let (Some((pattern, _)), Some(replacement)) = (&patterns.constant, call.args[2].as_text()) {
        let (template, complete) = Template::new(replacement, &pattern.regex);
        if !complete {
            let error = call.args[2].at.error("the replacement names a group that the pattern does not have");
            return Err(error.with_hint("write ${1}x for group 1 before a letter, and $$ for a dollar sign"));
        }
        constant = Some(template);
    }
    let kernel = Kernel::new(CLASS, move |args, rows| {
        let mut out = StringBuilder::with_capacity(rows, size::bytes(&args[0].array) / 4 * 5);
        let replacements = args[2].texts();
        let mut groups = patterns.constant.as_ref().map(|(pattern, _)| pattern.regex.create_captures());
        patterns.for_each(args, rows, |index, row| match (row, &constant, &mut groups) {
            (Some((text, pattern, cache)), Some(template), Some(groups)) => {
                substitute(text, pattern, cache, template, groups, &mut out)
            }
            (Some((text, pattern, cache)), ..) if let Some(replacement) = replacements.get(index) => {
                let (template, _) = Template::new(replacement, &pattern.regex);
                substitute(text, pattern, cache, &template, &mut pattern.regex.create_captures(), &mut out)
            }
            _ => {
                out.append_null();
                Ok(())
            }
        })?;
        Ok(Arc::new(out.finish()))
    });
    builder.apply(kernel, call.args, Type::Text, call.at)
}

/// Appends one row to `out`.
#[inline]
fn substitute(
    text: &str,
    pattern: &Pattern,
    cache: &mut Cache,
    template: &Template,
    groups: &mut Captures,
    out: &mut StringBuilder,
) -> Result<(), Fault> {
    let mut searcher = Searcher::new(Input::new(text));
    let mut copied = 0;
    // Finding groups costs several times as much as finding the match.
    while let Some(found) = searcher.advance(|input| {
        if template.groups.is_empty() {
            return Ok(pattern.regex.search_with(cache, input));
        }
        pattern.regex.search_captures_with(cache, input, groups);
        Ok(groups.get_match())
    }) {
        push(out, &text[copied..found.start()])?;
        for (before, group) in &template.groups {
            push(out, before)?;
            push(out, groups.get_group(*group).map_or("", |span| &text[span]))?;
        }
        push(out, &template.tail)?;
        copied = found.end();
        if !pattern.global {
            break;
        }
    }
    out.append_value(&text[copied..]);
    Ok(())
}

#[inline]
fn push(out: &mut StringBuilder, text: &str) -> Result<(), Fault> {
    out.write_str(text).map_err(|_| Fault::too_large())?;
    check_size(out)
}
