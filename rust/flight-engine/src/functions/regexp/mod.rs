//! Regular expressions. DataFusion's compile their pattern for every batch;
//! these compile a constant one once and keep its search state warm.

mod suffix;

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, OnceLock};

use arrow::array::{AsArray, BooleanBuilder, ListBuilder, StringBuilder};
use regex_automata::meta::{Cache, Regex};
use regex_automata::util::captures::Captures;
use regex_automata::util::iter::Searcher;
use regex_automata::util::pool::Pool;
use regex_automata::util::{interpolate, syntax};
use regex_automata::{Anchored, Input, PatternID};
use regex_syntax::hir::Hir;

use self::suffix::{Found, Suffix};
use super::{Builder, Call};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Fault, Kernel, Padded, TextColumn, Value, size};
use crate::proto::FailureClass;
use crate::types::Type;

const CLASS: Option<FailureClass> = Some(FailureClass::InvalidRegex);

/// Fewer rows would not repay the making of a [`Suffix`].
const MANY_ROWS: usize = 64;

struct Pattern {
    regex: Regex,
    /// Present if a [`Suffix`] suits the pattern.
    suffix: Option<(Hir, OnceLock<Option<Suffix>>)>,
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
        // A syntax error draws the pattern, then says what is wrong.
        let tree = syntax::parse_with(pattern, &syntax)
            .map_err(|error| Fault::new(error.to_string().rsplit("error: ").next().unwrap_or_default()))?;
        let regex = Regex::builder().build_from_hir(&tree).map_err(|_| Fault::new("it is too large"))?;
        Ok(Self { regex, suffix: Suffix::suits(&tree).then(|| (tree, OnceLock::new())), global: has('g') })
    }

    fn bytes(&self) -> usize {
        self.regex.memory_usage() + if self.suffix.is_some() { Suffix::BYTES } else { 0 }
    }

    /// What can be learnt about all the rows at once. It may be nothing.
    fn search_all(&self, texts: &Value) -> Vec<Found> {
        let suffix = self.suffix.as_ref().filter(|_| texts.array.len() >= MANY_ROWS);
        let suffix = suffix.and_then(|(tree, suffix)| suffix.get_or_init(|| Suffix::new(tree)).as_ref());
        suffix.map(|suffix| suffix.search(texts.array.as_string())).unwrap_or_default()
    }
}

/// One row's text and pattern.
struct Search<'a> {
    text: &'a str,
    pattern: &'a Pattern,
    cache: &'a mut Cache,
    known: Found,
}

impl<'a> Search<'a> {
    /// Where a match may still be.
    fn input(&self) -> Option<Input<'a>> {
        let input = Input::new(self.text);
        match self.known {
            Found::Nothing => None,
            Found::Last(bytes) => Some(input.range(self.text.len() - usize::from(bytes)..).anchored(Anchored::Yes)),
            Found::Unknown => Some(input),
        }
    }

    fn matches(self) -> bool {
        match self.known {
            Found::Unknown => {
                self.pattern.regex.search_half_with(self.cache, &Input::new(self.text).earliest(true)).is_some()
            }
            known => known != Found::Nothing,
        }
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
        builder.charge(compiled.bytes(), at)?;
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
        mut visit: impl FnMut(usize, Option<Search>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let texts = args[0].texts();
        if let Some((pattern, caches)) = &self.constant {
            let mut cache = caches.get();
            let cache = cache.get_or_insert_with(|| pattern.regex.create_cache());
            let found = pattern.search_all(&args[0]);
            return (0..rows).try_for_each(|row| {
                let known = found.get(row).copied().unwrap_or(Found::Unknown);
                visit(row, texts.get(row).map(|text| Search { text, pattern, cache, known }))
            });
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
            visit(row, Some(Search { text, pattern, cache, known: Found::Unknown }))?;
        }
        Ok(())
    }
}

pub fn like(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let patterns = Patterns::new(builder, &call, 2, false)?;
    let kernel = Kernel::new(CLASS.filter(|_| patterns.constant.is_none()), move |args, rows| {
        let mut out = BooleanBuilder::with_capacity(rows);
        patterns.for_each(args, rows, |_, row| {
            out.append_option(row.map(Search::matches));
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
            let Some((Some(input), Search { text, pattern, cache, .. })) = row.map(|row| (row.input(), row)) else {
                out.append_null();
                return Ok(());
            };
            let mut groups = pattern.regex.create_captures();
            pattern.regex.search_captures_with(cache, &input, &mut groups);
            for group in groups.iter().skip(usize::from(groups.group_len() > 1)) {
                out.values().append_option(group.map(|span| &text[span]));
                check_size(out.values().values_slice().len())?;
            }
            out.append(groups.is_match());
            Ok(())
        })?;
        Ok(Arc::new(out.finish()))
    });
    builder.apply(kernel, call.args, Type::list(Type::Text), call.at)
}

fn check_size(bytes: usize) -> Result<(), Fault> {
    if bytes > size::MAX_VALUE { Err(Fault::too_large()) } else { Ok(()) }
}

/// A replacement: pairs of literal text and the group that follows it, then more text.
struct Template {
    groups: Vec<(String, usize)>,
    tail: Padded,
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
        (Self { groups, tail: Padded::new(&tail) }, complete)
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
        let mut out = TextColumn::new(rows, size::bytes(&args[0].array) / 2 * 3).reading(args[0].array.as_string());
        let replacements = args[2].texts();
        let mut groups = patterns.constant.as_ref().map(|(pattern, _)| pattern.regex.create_captures());
        patterns.for_each(args, rows, |index, row| match (row, &constant, &mut groups) {
            (Some(search), Some(template), Some(groups)) => substitute(search, template, groups, &mut out),
            (Some(search), ..) if let Some(replacement) = replacements.get(index) => {
                let regex = &search.pattern.regex;
                substitute(search, &Template::new(replacement, regex).0, &mut regex.create_captures(), &mut out)
            }
            _ => {
                out.end(None);
                Ok(())
            }
        })?;
        Ok(out.finish())
    });
    builder.apply(kernel, call.args, Type::Text, call.at)
}

/// Appends one row to `out`.
#[inline(always)]
fn substitute(search: Search, template: &Template, groups: &mut Captures, out: &mut TextColumn) -> Result<(), Fault> {
    match search.known {
        Found::Last(bytes) if template.groups.is_empty() => {
            out.push(&search.text[..search.text.len() - usize::from(bytes)]);
            out.push_padded(&template.tail);
            out.end(Some(""));
        }
        _ => {
            let rest = substitute_matches(search, template, groups, out)?;
            out.end(Some(rest));
        }
    }
    check_size(out.bytes())
}

/// Returns the text after the last match that it replaced.
fn substitute_matches<'a>(
    search: Search<'a>,
    template: &Template,
    groups: &mut Captures,
    out: &mut TextColumn,
) -> Result<&'a str, Fault> {
    let Some(mut searcher) = search.input().map(Searcher::new) else { return Ok(search.text) };
    let Search { text, pattern, cache, .. } = search;
    let mut copied = 0;
    // Finding groups costs several times as much as finding the match.
    while let Some(found) = searcher.advance(|input| {
        if template.groups.is_empty() {
            return Ok(pattern.regex.search_with(cache, input));
        }
        pattern.regex.search_captures_with(cache, input, groups);
        Ok(groups.get_match())
    }) {
        out.push(&text[copied..found.start()]);
        for (before, group) in &template.groups {
            out.push(before);
            out.push(groups.get_group(*group).map_or("", |span| &text[span]));
            check_size(out.bytes())?;
        }
        out.push_padded(&template.tail);
        check_size(out.bytes())?;
        copied = found.end();
        if !pattern.global {
            break;
        }
    }
    Ok(&text[copied..])
}
