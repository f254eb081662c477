//! Patterns that end in `$`, run backwards over several rows at once.
//!
//! On short text, most of a search's time goes to starting it and to guessing
//! wrongly where it stops. Rows that move in step share both costs.

use std::hint::select_unpredictable;

use arrow::array::{Array, StringArray};
use regex_automata::hybrid::dfa::DFA;
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::{Anchored, Input, MatchKind};
use regex_syntax::hir::{Hir, Look};

const LANES: usize = 8;
/// A long match would keep its neighbours waiting.
const MAX_STEPS: usize = 64;
const STATES: usize = 64;

const DEAD: u8 = 0;
const GAVE_UP: u8 = 1;
const START: u8 = 2;
/// Set on a move if a match starts just after the byte that caused it.
const MATCHED: u8 = STATES as u8;
/// Stands for the byte before the text. UTF-8 has no use for it.
const EDGE: u8 = 0xFF;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Nothing,
    /// The match is this many bytes at the text's end.
    Last(u8),
    /// The search met a long match, or text that is not ASCII.
    Unknown,
}

/// For each state and byte, the next state.
pub struct Suffix(Box<[[u8; 256]; STATES]>);

impl Suffix {
    pub const BYTES: usize = 256 * STATES;

    pub fn suits(pattern: &Hir) -> bool {
        let properties = pattern.properties();
        // One that starts with `^` too is likelier to fail early going forwards.
        properties.look_set_suffix().contains(Look::End) && !properties.look_set_prefix().contains(Look::Start)
    }

    /// None if the pattern needs too many states.
    pub fn new(pattern: &Hir) -> Option<Self> {
        let backwards = thompson::Config::new().reverse(true).which_captures(WhichCaptures::None);
        let nfa = thompson::Compiler::new().configure(backwards).build_from_hir(pattern).ok()?;
        let config = DFA::config().match_kind(MatchKind::All).unicode_word_boundary(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa).ok()?;
        let mut cache = dfa.create_cache();

        let mut moves = Box::new([[GAVE_UP; 256]; STATES]);
        moves[usize::from(DEAD)].fill(DEAD);
        let mut states = vec![dfa.start_state_reverse(&mut cache, &Input::new("").anchored(Anchored::Yes)).ok()?];
        let mut done = 0;
        while let Some(&state) = states.get(done) {
            let row = moves.get_mut(usize::from(START) + done)?;
            for byte in (0..0x80).chain([EDGE]) {
                let next = match byte {
                    EDGE => dfa.next_eoi_state(&mut cache, state).ok()?,
                    _ => dfa.next_state(&mut cache, state, byte).ok()?,
                };
                // Clearing the cache renumbers its states.
                if cache.clear_count() > 0 {
                    return None;
                }
                let number = match states.iter().position(|known| *known == next) {
                    _ if byte == EDGE || next.is_dead() => DEAD,
                    Some(index) => START + index as u8,
                    None => {
                        states.push(next);
                        START + (states.len() - 1) as u8
                    }
                };
                row[usize::from(byte)] = number | if next.is_match() { MATCHED } else { 0 };
                if usize::from(START) + states.len() > STATES {
                    return None;
                }
            }
            done += 1;
        }
        Some(Self(moves))
    }

    pub fn search(&self, texts: &StringArray) -> Vec<Found> {
        let offsets = texts.value_offsets();
        let mut found = Vec::with_capacity(texts.len() + LANES);
        for first in (0..texts.len()).step_by(LANES) {
            let bounds = std::array::from_fn(|lane| offsets[texts.len().min(first + lane)] as usize);
            found.extend(self.search_lanes(texts.value_data(), bounds));
        }
        found.truncate(texts.len());
        found
    }

    #[inline]
    fn search_lanes(&self, bytes: &[u8], bounds: [usize; LANES + 1]) -> [Found; LANES] {
        const NONE: u8 = u8::MAX;
        let (mut states, mut lengths) = ([START; LANES], [NONE; LANES]);
        for step in 0..MAX_STEPS {
            let mut all = 0;
            for lane in 0..LANES {
                let byte = bytes.get(bounds[lane + 1].wrapping_sub(step + 1)).copied().unwrap_or(EDGE);
                let byte = select_unpredictable(bounds[lane] + step < bounds[lane + 1], byte, EDGE);
                let next = self.0[usize::from(states[lane]) % STATES][usize::from(byte)];
                lengths[lane] = select_unpredictable(next & MATCHED != 0, step as u8, lengths[lane]);
                states[lane] = next;
                all |= next;
            }
            if all & !MATCHED < START {
                break;
            }
        }
        std::array::from_fn(|lane| match (states[lane] & !MATCHED, lengths[lane]) {
            (DEAD, NONE) => Found::Nothing,
            (DEAD, length) => Found::Last(length),
            _ => Found::Unknown,
        })
    }
}
