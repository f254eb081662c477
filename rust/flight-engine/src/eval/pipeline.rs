//! A query as a list of steps, run in the order in which the SQL gives them.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, RecordBatch, new_empty_array};
use arrow::datatypes::DataType;
use arrow::error::ArrowError;

use super::Stop;
use super::expr::{Expr, rows_where};
use super::frame::{Frame, Keys};
use super::scrub::{flatten, scrub};
use super::size::{self, MAX_REPLY};
use crate::proto::{BatchContext, BatchReport, FailureClass, Position, RowFailure};
use crate::types::Type;

#[derive(Clone, Copy)]
pub enum Action {
    /// Keeps the rows in which the expression is true.
    Filter,
    /// Stores the expression in a slot.
    Compute(usize),
    /// Gives a row for each element of the expression, with the element in a slot.
    Unnest(usize),
}

#[derive(Clone)]
pub struct Step {
    pub action: Action,
    pub expr: Expr,
    /// The name under which failures are reported.
    pub clause: Arc<str>,
}

pub struct Pipeline {
    /// The slots that a batch's columns fill. The first slots are the table's columns.
    inputs: Vec<(usize, Type)>,
    /// Each with the slots that it is the last to read.
    pub(super) steps: Vec<(Step, Vec<usize>)>,
    pub(super) replies: Vec<(usize, Type)>,
}

impl Pipeline {
    /// Drops the steps and table columns that neither `replies` nor any row's presence depends on.
    pub fn new(steps: Vec<Step>, replies: Vec<(usize, Type)>, table: &[Type], slots: usize) -> Self {
        let mut needed = vec![false; slots];
        for (slot, _) in &replies {
            needed[*slot] = true;
        }
        let mut kept = Vec::new();
        for step in steps.into_iter().rev() {
            if matches!(step.action, Action::Compute(slot) if !needed[slot]) {
                continue;
            }
            let mut last_reads = Vec::new();
            step.expr.for_each_slot(&mut |slot| {
                if !std::mem::replace(&mut needed[slot], true) {
                    last_reads.push(slot);
                }
            });
            kept.push((step, last_reads));
        }
        kept.reverse();
        let inputs = table.iter().cloned().enumerate().filter(|(slot, _)| needed[*slot]).collect();
        Self { inputs, steps: kept, replies }
    }

    /// The table's columns that a batch must bring, by index.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.inputs.iter().map(|(slot, _)| *slot)
    }

    /// Returns the reply's columns. An error is a bug, and may quote the batch.
    pub fn run(
        &self,
        batch: &RecordBatch,
        context: BatchContext,
        keys: &Keys,
    ) -> Result<(Vec<ArrayRef>, BatchReport), ArrowError> {
        let mut frame = Frame::new(batch.num_rows(), context, keys);
        let mut at = Position::START;
        let report = match self.evaluate(batch, &mut frame, &mut at) {
            Ok(reply) => return Ok(reply),
            Err(Stop::Internal(error)) => return Err(error),
            Err(Stop::TooLarge) if batch.num_rows() > 1 => BatchReport { too_large: true, ..Default::default() },
            // Fewer rows cannot help a record that is alone.
            Err(Stop::TooLarge) => {
                let class = FailureClass::ValueTooLarge.into();
                let too_large = RowFailure { row: 0, class, clause: frame.clause.to_owned(), position: Some(at) };
                BatchReport { failures: vec![frame.failures.remove(&0).unwrap_or(too_large)], ..Default::default() }
            }
        };
        let types = [DataType::UInt32].into_iter().chain(self.replies.iter().map(|(_, ty)| ty.arrow()));
        Ok((types.map(|ty| new_empty_array(&ty)).collect(), report))
    }

    fn evaluate<'a>(
        &'a self,
        batch: &RecordBatch,
        frame: &mut Frame<'a>,
        at: &mut Position,
    ) -> Result<(Vec<ArrayRef>, BatchReport), Stop> {
        for ((slot, ty), column) in self.inputs.iter().zip(batch.columns()) {
            frame.write(*slot, untagged(column, ty)?, &frame.all())?;
        }
        let mut met_null = Vec::new();
        for (step, last_reads) in &self.steps {
            (frame.clause, *at) = (&step.clause, step.expr.at);
            let values = step.expr.column(frame, &frame.all())?;
            for &slot in last_reads {
                frame.release(slot);
            }
            match step.action {
                Action::Compute(slot) => frame.write(slot, values, &frame.all())?,
                Action::Filter => {
                    if let Some(nulls) = values.nulls() {
                        met_null.extend((!nulls.inner()).set_indices().map(|row| frame.sources.value(row)));
                    }
                    frame.retain(rows_where(values.as_boolean(), true))?;
                }
                Action::Unnest(slot) => {
                    let (counts, elements) = flatten(values.as_list())?;
                    frame.repeat(&counts)?;
                    frame.write(slot, elements, &frame.all())?;
                }
            }
        }
        frame.drop_failed()?;

        let mut columns: Vec<ArrayRef> = vec![Arc::new(frame.sources.clone())];
        for (slot, _) in &self.replies {
            columns.push(scrub(&frame.read(*slot, &frame.all())?)?);
        }
        let offsets = columns.len() * frame.sources.len() * size_of::<i32>();
        size::within(offsets + columns.iter().map(|column| size::bytes(column)).sum::<usize>(), MAX_REPLY)?;

        met_null.sort_unstable();
        met_null.dedup();
        met_null.retain(|record| {
            !frame.failures.contains_key(record) && frame.sources.values().binary_search(record).is_err()
        });
        let failures = std::mem::take(&mut frame.failures).into_values().collect();
        Ok((columns, BatchReport { failures, filtered_by_null: met_null.len() as u32, too_large: false }))
    }
}

/// A list's item field is part of its Arrow type, and with it the JSON tag.
fn untagged(column: &ArrayRef, ty: &Type) -> Result<ArrayRef, ArrowError> {
    let Type::List(element) = ty else { return Ok(Arc::clone(column)) };
    let (_, offsets, values, nulls) = column.as_list::<i32>().clone().into_parts();
    Ok(Arc::new(ListArray::try_new(element.item(), offsets, untagged(&values, element)?, nulls)?))
}
