//! Seeded random input for everything that parses. `DELIVER_FUZZ_SEEDS=100` tries a hundred times as much.

mod json;
mod messages;
mod patterns;
mod queries;
mod redaction;

use arrow::array::{AsArray, StringArray};
use fastrand::Rng;

use super::Records;
use crate::types::Type;

fn for_each_seed(mut test: impl FnMut(&mut Rng)) {
    let seeds = std::env::var("DELIVER_FUZZ_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    (0..seeds).for_each(|seed| test(&mut Rng::with_seed(seed)));
}

fn pick<T: Clone>(rng: &mut Rng, values: &[T]) -> T {
    rng.choice(values).unwrap().clone()
}

/// Up to `most` of `pieces`, joined.
fn text(rng: &mut Rng, pieces: &[&str], most: usize) -> String {
    (0..rng.usize(..=most)).map(|_| pick(rng, pieces)).collect()
}

/// Removes, replaces, copies or swaps a few items.
fn mutate<T: Clone>(rng: &mut Rng, items: &mut Vec<T>, spare: &[T]) {
    for _ in 0..rng.usize(1..=2) {
        if items.is_empty() {
            return;
        }
        let (here, there) = (rng.usize(..items.len()), rng.usize(..items.len()));
        match rng.u8(..6) {
            0 => drop(items.remove(here)),
            1 => items.insert(here, pick(rng, spare)),
            2 => items.swap(here, there),
            3 => items[here] = items[there].clone(),
            _ => items[here] = pick(rng, spare),
        }
    }
}

impl Records {
    /// The column `s`.
    fn of_texts(ty: Type, texts: &[String]) -> Self {
        Self::of("s", ty, StringArray::from_iter_values(texts))
    }

    /// An expression's text in each row. No row may fail, which is also how a kernel's panic shows.
    fn texts(&self, expression: &str) -> Vec<Option<String>> {
        let (columns, report) = self.query(&format!("SELECT {expression} AS x FROM t"));
        assert_eq!(report.failures, [], "{expression}");
        columns[1].as_string::<i32>().iter().map(|text| text.map(str::to_owned)).collect()
    }
}
