//! Regular expressions against the regex crate, and LIKE against its definition.

use fastrand::Rng;
use regex::RegexBuilder;

use super::{Records, for_each_seed, pick, text};
use crate::types::Type;

fn texts(rng: &mut Rng, pieces: &[&str]) -> (Vec<String>, Records) {
    let texts: Vec<_> = (0..203).map(|_| text(rng, pieces, 5)).collect();
    let records = Records::of_texts(Type::Text, &texts);
    (texts, records)
}

#[test]
fn regular_expressions_agree_with_the_regex_crate() {
    let atoms: Vec<_> = r"a b A é \. \d \w \s . [^a] (a|ab) (\d+) (b?) \b \B ^ $ | (?:a.{6})".split(' ').collect();
    let long = "a1".repeat(40);
    for_each_seed(|rng| {
        let (texts, records) = texts(rng, &["a", "a", "b", "A", "1", "23", ".", " ", "\n", "é", "٣", &long]);
        for _ in 0..300 {
            let term = |_| format!("{}{}", pick(rng, &atoms), pick(rng, &["", "", "", "+", "*", "?", "*?", "{2}"]));
            let pattern = (0..3).map(term).collect::<String>() + pick(rng, &["$", "$", ""]);
            let flag = pick(rng, &["", "", "i", "m", "s", "U"]);
            let mut reference = RegexBuilder::new(&pattern);
            reference.case_insensitive(flag == "i").multi_line(flag == "m");
            let Ok(regex) = reference.dot_matches_new_line(flag == "s").swap_greed(flag == "U").build() else {
                assert!(records.compile(&format!("SELECT s ~ '{pattern}' FROM t")).is_err(), "{pattern}");
                continue;
            };
            let check = |expression: String, want: &dyn Fn(&str) -> Option<String>| {
                for (text, got) in texts.iter().zip(records.texts(&expression)) {
                    assert_eq!(got, want(text), "{expression} of {text:?}");
                }
            };
            check(format!("regexp_like(s, '{pattern}', '{flag}')::TEXT"), &|s| Some(regex.is_match(s).to_string()));
            let group = usize::from(regex.captures_len() > 1);
            check(format!("regexp_match(s, '{pattern}', '{flag}')[1]"), &|s| {
                Some(regex.captures(s)?.get(group)?.as_str().to_owned())
            });
            let (with, (global, limit)) = (pick(rng, &["", "#", "<${0}>"]), pick(rng, &[("", 1), ("g", 0)]));
            check(format!("regexp_replace(s, '{pattern}', '{with}', '{flag}{global}')"), &|s| {
                Some(regex.replacen(s, limit, with).into_owned())
            });
        }
    });
}

fn is_like(text: &[char], pattern: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skipped| is_like(&text[skipped..], rest)),
        ['_', rest @ ..] => !text.is_empty() && is_like(&text[1..], rest),
        ['\\', wanted, rest @ ..] | [wanted, rest @ ..] => text.first() == Some(wanted) && is_like(&text[1..], rest),
    }
}

#[test]
fn like_and_equality_follow_their_definitions() {
    const PIECES: [&str; 12] = ["a", "a", "A", "é", "É", "%", "%", "_", "\\", ".", "\n", "fifteen letters"];
    let exact = |text: &str| text.chars().collect::<Vec<_>>();
    for_each_seed(|rng| {
        let (texts, records) = texts(rng, &PIECES);
        for _ in 0..400 {
            let pattern = if rng.bool() { pick(rng, &texts) } else { text(rng, &PIECES, 2) + "%" };
            let [equal, like, ilike] =
                ["=", "LIKE", "ILIKE"].map(|operator| records.texts(&format!("(s {operator} '{pattern}')::TEXT")));
            for (row, text) in texts.iter().enumerate() {
                let want = [
                    *text == pattern,
                    is_like(&exact(text), &exact(&pattern)),
                    is_like(&exact(&text.to_lowercase()), &exact(&pattern.to_lowercase())),
                ];
                let got = [&equal, &like, &ilike].map(|column| column[row].as_deref() == Some("true"));
                assert_eq!(got, want, "{text:?} and {pattern:?}");
            }
        }
    });
}
