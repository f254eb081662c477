//! A batch on its way through a query.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BinaryArray, Int64Array, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use arrow::datatypes::UInt32Type;
use arrow::error::ArrowError;

use super::Stop;
use super::size::{self, MAX_WORKING};
use super::text::gather;
use crate::proto::{BatchContext, FailureClass, Key, KeyUse, Position, RowFailure};

/// The rows of a frame on which an expression is evaluated.
#[derive(Clone)]
pub enum Rows {
    All(usize),
    Some(UInt32Array),
}

impl Rows {
    pub fn len(&self) -> usize {
        match self {
            Self::All(len) => *len,
            Self::Some(rows) => rows.len(),
        }
    }

    pub fn in_frame(&self, place: usize) -> usize {
        match self {
            Self::All(_) => place,
            Self::Some(rows) => rows.value(place) as usize,
        }
    }

    /// `places` must be increasing.
    pub fn pick(&self, places: &[u32]) -> Self {
        if places.len() == self.len() {
            return self.clone();
        }
        Self::Some(UInt32Array::from_iter_values(places.iter().map(|&place| self.in_frame(place as usize) as u32)))
    }
}

/// One stream's secrets, in the order in which its plan numbers them.
#[derive(Default)]
pub struct Keys(Vec<ArrayRef>);

impl Keys {
    /// The error names a key that is wanted and not given.
    pub fn new(wanted: &[KeyUse], given: &[Key]) -> Result<Self, String> {
        let secret = |wanted: &KeyUse| match given.iter().find(|key| key.name == wanted.name && !key.secret.is_empty())
        {
            Some(key) => Ok(Arc::new(BinaryArray::from_iter_values([&key.secret])) as ArrayRef),
            None => Err(format!("the stream has no key named {}", wanted.name)),
        };
        wanted.iter().map(secret).collect::<Result<_, _>>().map(Self)
    }
}

pub struct Frame<'a> {
    pub context: BatchContext,
    /// The record of each row. It never decreases.
    pub sources: UInt32Array,
    /// Each record's first failure.
    pub failures: BTreeMap<u32, RowFailure>,
    /// What is being evaluated, for failures.
    pub clause: &'a str,
    keys: &'a Keys,
    /// Only the slots that are still to be read.
    columns: BTreeMap<usize, ArrayRef>,
    bytes: usize,
}

impl<'a> Frame<'a> {
    pub fn new(records: usize, context: BatchContext, keys: &'a Keys) -> Self {
        let sources = UInt32Array::from_iter_values(0..records as u32);
        Self { context, sources, failures: BTreeMap::new(), clause: "", keys, columns: BTreeMap::new(), bytes: 0 }
    }

    pub fn key(&self, index: usize) -> Result<ArrayRef, ArrowError> {
        self.keys.0.get(index).cloned().ok_or_else(|| ArrowError::InvalidArgumentError("a key is missing".into()))
    }

    pub fn all(&self) -> Rows {
        Rows::All(self.sources.len())
    }

    pub fn read(&self, slot: usize, rows: &Rows) -> Result<ArrayRef, ArrowError> {
        match rows {
            Rows::All(_) => Ok(Arc::clone(&self.columns[&slot])),
            Rows::Some(rows) => gather(&self.columns[&slot], rows),
        }
    }

    /// Fills an empty slot at `rows`, and with NULL elsewhere.
    pub fn write(&mut self, slot: usize, values: ArrayRef, rows: &Rows) -> Result<(), Stop> {
        let column = match rows {
            Rows::All(_) => values,
            Rows::Some(rows) => {
                let mut places = vec![None; self.sources.len()];
                for (place, &row) in rows.values().iter().enumerate() {
                    places[row as usize] = Some(place as u32);
                }
                take(&values, &UInt32Array::from(places), None)?
            }
        };
        self.bytes += size::bytes(&column);
        self.columns.insert(slot, column);
        size::within(self.bytes, MAX_WORKING)
    }

    pub fn release(&mut self, slot: usize) {
        self.bytes -= self.columns.remove(&slot).map_or(0, |column| size::bytes(&column));
    }

    pub fn fail(&mut self, row: usize, class: FailureClass, at: Position) {
        let row = self.sources.value(row);
        let failure = || RowFailure { row, class: class.into(), clause: self.clause.to_owned(), position: Some(at) };
        self.failures.entry(row).or_insert_with(failure);
    }

    pub fn retain(&mut self, keep: BooleanBuffer) -> Result<(), ArrowError> {
        if keep.count_set_bits() == keep.len() {
            return Ok(());
        }
        self.rearrange(set_places(&keep))
    }

    pub fn drop_failed(&mut self) -> Result<(), ArrowError> {
        if self.failures.is_empty() {
            return Ok(());
        }
        self.retain(self.sources.values().iter().map(|source| !self.failures.contains_key(source)).collect())
    }

    /// Repeats each row as often as `counts` says.
    pub fn repeat(&mut self, counts: &[usize]) -> Result<(), Stop> {
        let row_bytes = |row: usize| -> usize {
            let columns = self.columns.values().map(|column| size::bytes_in(column, row..row + 1));
            size_of::<u32>() + columns.sum::<usize>()
        };
        let most = counts.iter().max().unwrap_or(&0) * (self.bytes + size::bytes(&self.sources));
        if most > MAX_WORKING {
            size::within(counts.iter().enumerate().map(|(row, count)| count * row_bytes(row)).sum(), MAX_WORKING)?;
        }
        let mut rows = Vec::with_capacity(counts.iter().sum());
        counts.iter().zip(0..).for_each(|(&count, row)| rows.extend(std::iter::repeat_n(row, count)));
        Ok(self.rearrange(rows)?)
    }

    fn rearrange(&mut self, rows: Vec<u32>) -> Result<(), ArrowError> {
        let rows = UInt32Array::from(rows);
        self.sources = gather(&self.sources, &rows)?.as_primitive::<UInt32Type>().clone();
        self.bytes = 0;
        for column in self.columns.values_mut() {
            *column = gather(column, &rows)?;
            self.bytes += size::bytes(column);
        }
        Ok(())
    }

    pub fn entropy(&self, site: u64, rows: &Rows) -> ArrayRef {
        let sources = self.sources.values();
        Arc::new(Int64Array::from_iter_values((0..rows.len()).map(|place| {
            let row = rows.in_frame(place);
            // UNNEST gives a record several rows.
            let ordinal = row - sources.partition_point(|&source| source < sources[row]);
            // The sum lets the host resend rows k.. with seed + k and get the same values.
            let record = self.context.seed.wrapping_add(sources[row].into());
            mix(mix(record) ^ mix(site << 32 | ordinal as u64).rotate_left(32)) as i64
        })))
    }
}

pub fn set_places(bits: &BooleanBuffer) -> Vec<u32> {
    let mut places = Vec::with_capacity(bits.count_set_bits());
    places.extend(bits.set_indices_u32());
    places
}

/// One step of SplitMix64.
fn mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}
