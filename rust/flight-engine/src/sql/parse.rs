//! From text to a syntax tree, in bounded time and depth.

use std::cell::Cell;

use sqlparser::ast::{Expr, Query};
use sqlparser::dialect::Dialect;
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

use crate::diagnostic::Checked;
use crate::proto::{Diagnostic, Position};

const MAX_SQL_BYTES: usize = 256_000;
/// Literals and commas are not counted, since they cannot deepen the tree.
const MAX_TOKENS: usize = 30_000;
const MAX_NESTING: usize = 100;
/// The parser backtracks, and on some nested calls would never finish.
const MAX_ATTEMPTS: usize = 200_000;

#[derive(Debug, Default)]
struct TransformerDialect {
    attempts: Cell<usize>,
}

macro_rules! supports {
    ($($feature:ident)*) => {
        $(fn $feature(&self) -> bool {
            true
        })*
    };
}

impl Dialect for TransformerDialect {
    supports! {
        allow_extract_custom allow_extract_single_quotes supports_array_typedef_with_brackets supports_comma_separated_trim
        supports_dictionary_syntax supports_filter_during_aggregation supports_nested_comments supports_select_wildcard_except
        supports_select_wildcard_exclude supports_select_wildcard_replace supports_struct_literal
        supports_numeric_literal_underscores supports_string_escape_constant
        supports_bitwise_shift_operators
    }

    fn is_identifier_start(&self, character: char) -> bool {
        character.is_alphabetic() || character == '_'
    }

    fn is_identifier_part(&self, character: char) -> bool {
        character.is_alphanumeric() || character == '_'
    }

    /// `j->>'a' || j->>'b'` reads both keys first, and `'a' || 1 + 2` adds first.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match parser.peek_token_ref().token {
            Token::Arrow | Token::LongArrow => Some(Ok(45)),
            Token::StringConcat => Some(Ok(25)),
            _ => None,
        }
    }

    fn parse_prefix(&self, _: &mut Parser) -> Option<Result<Expr, ParserError>> {
        self.attempts.set(self.attempts.get() + 1);
        (self.attempts.get() > MAX_ATTEMPTS).then_some(Err(ParserError::RecursionLimitExceeded))
    }
}

pub fn parse(sql: &str) -> Checked<Box<Query>> {
    let tokens = tokenize(sql)?;
    let Some(first) = tokens.first() else { return Err(Position::START.error("the query is empty")) };
    if first.token != Token::LParen && !matches!(keyword(first), Keyword::SELECT | Keyword::WITH) {
        return Err(start(first).error("a query must start with SELECT or WITH"));
    }
    parse_tokens(&tokens, |parser| parser.parse_query()).map_err(|error| match keyword_used_as_name(&tokens, &error) {
        Some(word) => error.with_hint(format!("{word} is a keyword; to use it as a name, write \"{word}\"")),
        None => error,
    })
}

pub fn condition(sql: &str) -> Checked<Expr> {
    parse_tokens(&tokenize(sql)?, |parser| parser.parse_expr())
}

fn start(token: &TokenWithSpan) -> Position {
    token.span.start.into()
}

fn keyword(token: &TokenWithSpan) -> Keyword {
    match &token.token {
        Token::Word(word) => word.keyword,
        _ => Keyword::NoKeyword,
    }
}

fn tokenize(sql: &str) -> Checked<Vec<TokenWithSpan>> {
    if sql.len() > MAX_SQL_BYTES {
        return Err(Position::START.error("the query is over 250 KB"));
    }
    let mut tokens = Tokenizer::new(&TransformerDialect::default(), sql.trim_start_matches('\u{FEFF}'))
        .tokenize_with_location()
        .map_err(|error| {
            Position::from(error.location).error(format!("syntax error: {}", lower_first(&error.message)))
        })?;
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    for token in &mut tokens {
        match &mut token.token {
            Token::Placeholder(text) if text == "?" => token.token = Token::Question,
            // The parser takes this token only in its own dialects.
            Token::EscapedStringLiteral(text) => token.token = Token::SingleQuotedString(std::mem::take(text)),
            _ => {}
        }
    }
    unreserve_interval(&mut tokens);
    let mut counted = tokens
        .iter()
        .filter(|token| !matches!(token.token, Token::Comma | Token::Number(..) | Token::SingleQuotedString(_)));
    if let Some(token) = counted.nth(MAX_TOKENS) {
        return Err(start(token).error(format!("the query has over {MAX_TOKENS} names and operators")));
    }
    Ok(tokens)
}

/// INTERVAL is a keyword before a literal or as a type. Elsewhere it is a likely name for a field.
fn unreserve_interval(tokens: &mut [TokenWithSpan]) {
    for index in 1..tokens.len() {
        let is_type = tokens[index - 1].token == Token::DoubleColon || keyword(&tokens[index - 1]) == Keyword::AS;
        let next = tokens.get(index + 1).map(|next| &next.token);
        let is_literal = matches!(next, Some(Token::SingleQuotedString(_) | Token::Number(..)));
        if let Token::Word(word) = &mut tokens[index].token
            && word.keyword == Keyword::INTERVAL
            && !(is_type || is_literal)
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
}

fn parse_tokens<T>(tokens: &[TokenWithSpan], rule: fn(&mut Parser) -> Result<T, ParserError>) -> Checked<T> {
    let dialect = TransformerDialect::default();
    let mut parser =
        Parser::new(&dialect).with_recursion_limit(MAX_NESTING).with_tokens_with_locations(tokens.to_vec());
    let end = tokens.last().map_or(Position::START, |token| token.span.end.into());
    let syntax = rule(&mut parser).map_err(|error| {
        let reached = tokens.get(parser.index()).map_or(end, start);
        syntax_error(error, reached, end)
    })?;

    let mut ended = false;
    while parser.consume_token(&Token::SemiColon) {
        ended = true;
    }
    match parser.peek_token_ref() {
        next if next.token == Token::EOF => Ok(syntax),
        next if ended => Err(start(next).unsupported("more than one statement")),
        next => Err(start(next).error(format!("syntax error: unexpected {}", shorten(&next.to_string())))),
    }
}

fn syntax_error(error: ParserError, reached: Position, end: Position) -> Diagnostic {
    let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
        return reached.error("the query is nested too deeply").with_hint("name its parts with WITH");
    };
    // The parser gives a position only as the end of its message.
    let placed = text.rsplit_once(" at Line: ").and_then(|(message, place)| {
        let (line, column) = place.split_once(", Column: ")?;
        Some((message, Position { line: line.parse().ok()?, column: column.parse().ok()? }))
    });
    let (message, at) = placed.unwrap_or((&text, if text.ends_with("EOF") { end } else { reached }));
    let message = message
        .replacen("Expected:", "expected", 1)
        .replacen("found: EOF", "found the end", 1)
        .replacen("found:", "found", 1);
    at.error(format!("syntax error: {}", shorten(&lower_first(&message))))
}

fn lower_first(message: &str) -> String {
    let mut characters = message.chars();
    characters.next().into_iter().flat_map(char::to_lowercase).chain(characters).collect()
}

pub fn shorten(text: &str) -> String {
    text.chars().take(200).collect()
}

/// A keyword near the error, spelt like a field, whose quoting gets the parser further.
fn keyword_used_as_name(tokens: &[TokenWithSpan], error: &Diagnostic) -> Option<String> {
    let order = |error: &Diagnostic| error.position.map(|at| (at.line, at.column));
    let before = tokens.partition_point(|token| Some((start(token).line, start(token).column)) <= order(error));
    (before.saturating_sub(4)..before).rev().find_map(|index| {
        let word = tokens[index].to_string();
        if keyword(&tokens[index]) == Keyword::NoKeyword || word == word.to_uppercase() {
            return None;
        }
        let mut quoted = tokens.to_vec();
        quoted[index].token = Token::make_word(&word, Some('"'));
        let capitalised = word != word.to_lowercase();
        parse_tokens(&quoted, |parser| parser.parse_query())
            .map_or_else(|later| capitalised && order(&later) > order(error), |_| true)
            .then_some(word)
    })
}
