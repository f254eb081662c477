//! What `scrub` looks for. Each finder reports all its matches, overlapping or not, in linear time.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// Of matches with the same span, the first kind here names it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Jwt,
    Key,
    Email,
    Card,
    Ip,
    Token,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Jwt => "[jwt]",
            Self::Key => "[key]",
            Self::Email => "[email]",
            Self::Card => "[card]",
            Self::Ip => "[ip]",
            Self::Token => "[token]",
        }
    }
}

pub type Found = Vec<(Range<usize>, Kind)>;

/// Each is an opening, which every match starts with, and the rest. A group is the part to mask; without one, all is.
const SECRETS: [(Kind, &str, &str); 9] = [
    (Kind::Jwt, "eyJ", r"[\w-]{4,}=*(?:\.[\w-]*=*){2,}"),
    (Kind::Token, "[Bb]earer|BEARER", r"[\s+]+([\w.~+/=-]{6,})"),
    // AWS, Google Cloud, Azure Storage, GitHub, Slack
    (Kind::Key, "AKIA|ASIA", "[A-Z0-9]{16,}"),
    (Kind::Key, "ccess_key|ccessKey|CCESS_KEY|ccess-key", r#"["'\s\\]*[=:]["'\s\\]*([A-Za-z0-9+/]{40,}=*)"#),
    (Kind::Key, "AIza", r"[\w-]{35,}"),
    (Kind::Key, r"ya29\.", r"[\w.-]{20,}"),
    (Kind::Key, "AccountKey=", "([A-Za-z0-9+/]{40,}=*)"),
    (Kind::Key, "gh[pousr]_|github_pat_", r"\w{36,}"),
    (Kind::Key, "xox[abprs]-", r"[\w-]{10,}"),
];

const LONGEST_OPENING: usize = "github_pat_".len();

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("a fixed pattern is valid")
}

/// Only literals, so that clean text costs one vectorised search.
static OPENINGS: LazyLock<Regex> = LazyLock::new(|| compile(&SECRETS.map(|(_, opening, _)| opening).join("|")));
static PATTERNS: LazyLock<[(Kind, Regex); SECRETS.len()]> =
    LazyLock::new(|| SECRETS.map(|(kind, opening, rest)| (kind, compile(&format!("(?:{opening}){rest}")))));

/// Their versions have four numbers, and are in nearly every user agent.
const BROWSERS: [&str; 9] =
    ["Chrome/", "Chromium/", "CriOS/", "Edg/", "EdgA/", "EdgiOS/", "OPR/", "Vivaldi/", "YaBrowser/"];

const CARD_DIGITS: Range<usize> = 13..20;

pub fn find(text: &[u8], found: &mut Found) {
    find_secrets(text, found);
    let (mut at, mut colons_end) = (0, 0);
    // Digits, the colon and the at sign are neighbours in ASCII.
    while let Some(skipped) = text[at..].iter().position(|byte| (b'0'..=b'@').contains(byte)) {
        at += skipped;
        let mut report = |span: Option<Range<usize>>, kind| found.extend(span.map(|span| (span, kind)));
        match text[at] {
            b'@' => report(email(text, at), Kind::Email),
            b':' if at >= colons_end => {
                let run = around(text, at, |byte| byte.is_ascii_hexdigit() || matches!(byte, b':' | b'.'));
                colons_end = run.end;
                report(ipv6(text, run), Kind::Ip);
            }
            b'0'..=b'9' => {
                let digits = digits_at(text, at);
                if digits <= 3 {
                    report(ipv4(text, at), Kind::Ip)
                } else {
                    report(card(text, at).filter(|_| !is_in_hex_id(text, at)), Kind::Card)
                }
                at += digits - 1;
            }
            _ => {}
        }
        at += 1;
    }
}

fn find_secrets(text: &[u8], found: &mut Found) {
    if !OPENINGS.is_match(text) {
        return;
    }
    for (kind, pattern) in PATTERNS.iter() {
        let mut from = 0;
        while let Some(groups) = pattern.captures_at(text, from) {
            let whole = groups.get_match();
            found.push((groups.get(1).unwrap_or(whole).range(), *kind));
            // A match can take in the opening of the next, as in `Bearer Bearer x`.
            from = whole.end().saturating_sub(LONGEST_OPENING).max(whole.start() + 1);
        }
    }
}

/// Finds a key that is known only by its name, where the two are apart, as in JSON.
pub fn find_named(name: &str, value: &str, found: &mut Found) {
    if name.ends_with("ey") || name.ends_with("EY") {
        let (mut joined, offset) = (Found::new(), name.len() + 1);
        find_secrets(format!("{name}={value}").as_bytes(), &mut joined);
        let in_value = joined.into_iter().filter(|(span, _)| span.start >= offset);
        found.extend(in_value.map(|(span, kind)| (span.start - offset..span.end - offset, kind)));
    }
}

/// The bytes on both sides of `at` that belong with it.
fn around(text: &[u8], at: usize, belongs: impl Fn(u8) -> bool) -> Range<usize> {
    let before = text[..at].iter().rev().take_while(|byte| belongs(**byte)).count();
    at - before..at + 1 + text[at + 1..].iter().take_while(|byte| belongs(**byte)).count()
}

fn digits_at(text: &[u8], at: usize) -> usize {
    text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count()
}

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || !byte.is_ascii()
}

fn email(text: &[u8], at: usize) -> Option<Range<usize>> {
    let Range { mut start, mut end } =
        around(text, at, |byte| is_letter(byte) || byte.is_ascii_digit() || b"._+'-".contains(&byte));
    start += text[start..at].iter().take_while(|byte| b".'".contains(byte)).count();
    end = text[at..end].iter().position(|byte| b"+'".contains(byte)).map_or(end, |stop| at + stop);
    end -= text[at..end].iter().rev().take_while(|byte| byte.is_ascii_punctuation()).count();
    let has_domain = text[at..end].windows(3).any(|three| three[0] == b'.' && is_letter(three[1]));
    (start < at && has_domain).then_some(start..end)
}

fn ipv4(text: &[u8], start: usize) -> Option<Range<usize>> {
    let mut end = start;
    for octet in 0..4 {
        if octet > 0 {
            end += (text.get(end) == Some(&b'.')).then_some(1)?;
        }
        let digits = &text[end..end + digits_at(text, end)];
        if digits.is_empty() || digits.len() > 3 || digits.len() == 3 && digits > b"255".as_slice() {
            return None;
        }
        end += digits.len();
    }
    (!BROWSERS.iter().any(|name| text[..start].ends_with(name.as_bytes()))).then_some(start..end)
}

/// Masks all of a run that has an address's shape, so a port or a stray group cannot hide one.
fn ipv6(text: &[u8], run: Range<usize>) -> Option<Range<usize>> {
    let Range { mut start, mut end } = run;
    // The `ce` of `source:` is the end of a word, not a group.
    let letters = |bytes: &mut dyn Iterator<Item = &u8>| bytes.take_while(|byte| byte.is_ascii_alphabetic()).count();
    if start > 0 && is_letter(text[start - 1]) {
        let count = letters(&mut text[start..end].iter());
        start += if text[start + count] == b':' { count } else { 0 };
    }
    if end < text.len() && is_letter(text[end]) {
        end -= letters(&mut text[start..end].iter().rev());
    }
    let is_edge = |byte: u8, inner: u8| byte == b'.' || byte == b':' && inner != b':';
    while end - start > 2 && is_edge(text[start], text[start + 1]) {
        start += 1;
    }
    while end - start > 2 && is_edge(text[end - 1], text[end - 2]) {
        end -= 1;
    }
    let run = &text[start..end];
    let groups = run.split(|byte| *byte == b':').filter(|group| !group.is_empty()).count();
    let is_short = run.windows(2).any(|two| two == b"::") && (groups >= 2 || run.iter().any(u8::is_ascii_digit));
    (is_short || groups + usize::from(run.contains(&b'.')) >= 8).then_some(start..end)
}

/// The longest run of groups from `start` that is a card number. A time since 1970 starts with 1, and no card does.
fn card(text: &[u8], start: usize) -> Option<Range<usize>> {
    if !(b'2'..=b'6').contains(&text[start]) {
        return None;
    }
    let (mut digits, mut count, mut at, mut longest) = ([0; CARD_DIGITS.end - 1], 0, start, None);
    loop {
        let group = &text[at..at + digits_at(text, at)];
        if group.is_empty() || count + group.len() > digits.len() {
            return longest;
        }
        digits[count..count + group.len()].copy_from_slice(group);
        (count, at) = (count + group.len(), at + group.len());
        if CARD_DIGITS.contains(&count) && passes_luhn(&digits[..count]) {
            longest = Some(start..at);
        }
        if !matches!(text.get(at), Some(b' ' | b'-' | b'+')) {
            return longest;
        }
        at += 1;
    }
}

/// Ids and digests are 16, 24, 32 or more hex digits, and now and then enough of those are decimal.
fn is_in_hex_id(text: &[u8], at: usize) -> bool {
    const LONGEST: usize = 128;
    let near = at.saturating_sub(LONGEST)..text.len().min(at + LONGEST);
    let word = around(&text[near.clone()], at - near.start, |byte| byte.is_ascii_alphanumeric());
    let word = &text[near][word];
    (16..LONGEST).contains(&word.len())
        && word.len().is_multiple_of(8)
        && word.iter().all(u8::is_ascii_hexdigit)
        && !word.iter().all(u8::is_ascii_digit)
}

fn passes_luhn(digits: &[u8]) -> bool {
    let weighted = digits.iter().rev().enumerate().map(|(place, digit)| u32::from(digit - b'0') << (place % 2));
    weighted.map(|value| value / 10 + value % 10).sum::<u32>() % 10 == 0
}
