//! JSON functions, against serde_json's tree.

use fastrand::Rng;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Records, for_each_seed, mutate, pick, text};
use crate::types::Type;

/// As they are written. Two are spelt in two ways.
const KEYS: [&str; 9] = ["a", r"\u0061", "ab", "b", "", "é", r"\u00e9", r#"q\""#, r"\\"];
const STRING_PIECES: [&str; 14] =
    ["x", "é", "{", "}", "[", "]", ",", ":", " ", r#"\""#, r"\\", r"\n", r"\ud83d\ude42", "a run of plain text"];

fn document(rng: &mut Rng, depth: usize) -> String {
    let child = |rng: &mut Rng, keyed: bool| {
        let [a, b, c] = [(); 3].map(|()| pick(rng, &["", "", "", " ", "\t "]));
        let key = if keyed { format!("{a}\"{}\"{b}:", pick(rng, &KEYS)) } else { String::new() };
        format!("{key}{c}{}{a}", document(rng, depth - 1))
    };
    let children = |rng: &mut Rng, keyed| (0..rng.usize(..6)).map(|_| child(rng, keyed)).collect::<Vec<_>>().join(",");
    match rng.u8(..8) {
        0..4 if depth > 0 => format!("{{{}}}", children(rng, true)),
        4 if depth > 0 => format!("[{}]", children(rng, false)),
        0 | 5 | 6 => format!("\"{}\"", text(rng, &STRING_PIECES, 12)),
        _ => pick(rng, &["null", "true", "false", "0", "-12", "1.5e3", "[ ]", "{ }"]).to_owned(),
    }
}

fn documents(rng: &mut Rng) -> Vec<String> {
    (0..2000).map(|_| document(rng, 3)).collect()
}

fn tree(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_else(|error| panic!("{error}: {json}"))
}

#[test]
fn paths_lead_where_they_do_in_a_tree() {
    for_each_seed(|rng| {
        let documents = documents(rng);
        // A column with no backslash is read in another way.
        let plain = documents.iter().filter(|json| !json.contains('\\')).cloned().collect();
        for documents in [documents, plain] {
            check_paths(rng, &documents);
        }
    });
}

fn check_paths(rng: &mut Rng, documents: &[String]) {
    let trees: Vec<_> = documents.iter().map(|json| tree(json)).collect();
    let records = Records::of_texts(Type::Json, documents);
    let steps: Vec<_> = KEYS.iter().map(|key| tree(&format!("\"{key}\""))).chain([0.into(), 2.into()]).collect();
    let mut present = 0;
    for _ in 0..60 {
        let path: Vec<_> = (0..rng.usize(1..=3)).map(|_| pick(rng, &steps)).collect();
        let spell = |step: &Value| step.as_str().map_or(step.to_string(), |key| format!("'{key}'"));
        let spelt: Vec<_> = path.iter().map(spell).collect();
        let arrows = format!("s->{}", spelt.join("->"));
        let [found, as_text, length] = [
            format!("json_get_json(s, {})", spelt.join(", ")),
            format!("json_as_text({arrows})"),
            format!("json_length({arrows})::TEXT"),
        ]
        .map(|expression| records.texts(&expression));
        for (row, whole) in trees.iter().enumerate() {
            let want = path.iter().try_fold(whole, |node, step| match step {
                Value::String(key) => node.get(key),
                index => node.get(index.as_u64()? as usize),
            });
            assert_eq!(found[row].as_deref().map(tree).as_ref(), want, "{arrows} of {}", documents[row]);
            let want_text = match want {
                Some(Value::String(text)) => Some(text),
                Some(Value::Null) => None,
                _ => found[row].as_ref(),
            };
            assert_eq!(as_text[row].as_ref(), want_text, "{arrows} of {}", documents[row]);
            let size = want.and_then(|node| node.as_object().map(|o| o.len()).or(node.as_array().map(Vec::len)));
            assert_eq!(length[row], size.map(|size| size.to_string()), "{arrows} of {}", documents[row]);
            present += usize::from(want.is_some());
        }
    }
    assert!(present > 20, "{present}");
}

fn drop_key(node: &mut Value, path: &[&str]) {
    match (node, path) {
        (Value::Array(elements), _) => elements.iter_mut().for_each(|element| drop_key(element, path)),
        (Value::Object(members), [last]) => drop(members.remove(*last)),
        (Value::Object(members), [first, rest @ ..]) => {
            members.get_mut(*first).into_iter().for_each(|member| drop_key(member, rest));
        }
        _ => {}
    }
}

#[test]
fn edits_give_valid_json() {
    for_each_seed(|rng| {
        let documents = documents(rng);
        let records = Records::of_texts(Type::Json, &documents);
        for path in ["a", "é", "a.b", "b.a.é"] {
            for (json, dropped) in documents.iter().zip(records.texts(&format!("json_drop(s, '{path}')"))) {
                let mut want = tree(json);
                drop_key(&mut want, &path.split('.').collect::<Vec<_>>());
                let want = Some(want).filter(|want| want.is_object() || want.is_array());
                assert_eq!(dropped.as_deref().map(tree), want, "{path} of {json}");
            }
            for edit in [format!("json_keep(s, '{path}')"), format!("json_set(s, '{path}', s)")] {
                records.texts(&edit).iter().flatten().for_each(|json| drop(tree(json)));
            }
        }
        for (json, scrubbed) in documents.iter().zip(records.texts("scrub(s)")) {
            assert_eq!(scrubbed.as_ref(), Some(json), "nothing here is secret");
        }
    });
}

#[test]
fn damaged_json_is_null_as_text_and_harmless_as_a_column() {
    for_each_seed(|rng| {
        let spare: Vec<_> = "{}[]\",:\\ é0-e\n".chars().collect();
        let damage = |json: String| {
            let mut characters = json.chars().collect();
            mutate(rng, &mut characters, &spare);
            String::from_iter(characters)
        };
        let damaged: Vec<_> = documents(&mut Rng::with_seed(1)).into_iter().map(damage).collect();
        for (text, parsed) in damaged.iter().zip(Records::of_texts(Type::Text, &damaged).texts("parse_json(s)")) {
            assert_eq!(parsed.is_some(), serde_json::from_str::<IgnoredAny>(text).is_ok(), "{text}");
            let Some(parsed) = parsed else { continue };
            assert!(!parsed.contains('\n'), "{text}");
            assert_eq!(serde_json::from_str::<Value>(&parsed).ok(), serde_json::from_str(text).ok(), "{text}");
        }
        // A Flight client may tag any text as JSON.
        let records = Records::of_texts(Type::Json, &damaged);
        for expression in ["s->'a'->>0", "s[2]", "json_drop(s, 'a.b')", "scrub(s)", "extract_json_string(s, '$..a')"] {
            records.texts(expression);
        }
    });
}
