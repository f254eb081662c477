//! Streams from stock Flight clients, which know nothing of plans: the stream's
//! own schema is the table, and replies are whole output rows.

use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StructArray};
use arrow::compute::{CastOptions, cast_with_options, take};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow_flight::FlightData;
use tonic::Status;

use super::ipc;
use super::running::{Activity, Running};
use crate::eval::Keys;
use crate::proto::output::Source;
use crate::proto::{BatchContext, Diagnostic, Output, RowFailure};
use crate::sql::{self, Table};
use crate::types::Type;

const LABEL: &str = "flight client";

pub struct Exchange {
    activity: Arc<Activity>,
    /// The client's columns, in the types that the engine computes with.
    table: SchemaRef,
    /// Where the plan's input columns are in the table.
    inputs: Vec<usize>,
    pub output_schema: Schema,
}

impl Exchange {
    /// The table has whatever name the SQL reads. The cache of plans is left to the host.
    pub fn open(running: &Running, sql: &str, sent: &Schema) -> Result<Self, Status> {
        let (name, _) = sql::inspect(sql).map_err(refusal)?;
        let widened = |field: &Field| Type::of_column(field).or_else(|| Type::of(field.data_type()));
        let table = Table::with_types(&name, sent, widened).map_err(Status::invalid_argument)?;
        let query = sql::compile(sql, &table).map_err(refusal)?;
        Keys::new(&query.keys, &[]).map_err(Status::invalid_argument)?;
        let output_schema = Schema::new(fields(&query.outputs, &table.schema(Type::tagged_field), &query.reply_schema));
        Ok(Self {
            inputs: query.pipeline.inputs().collect(),
            activity: running.join(LABEL, Arc::new(query)),
            table: Arc::new(table.schema(Type::untagged_field)),
            output_schema,
        })
    }

    pub fn answer(&self, sent: &RecordBatch) -> Result<Vec<FlightData>, Status> {
        let exact = CastOptions { safe: false, ..Default::default() };
        let columns = sent.columns().iter().zip(self.table.fields()).map(|(column, field)| {
            cast_with_options(column, field.data_type(), &exact).map_err(|_| {
                Status::invalid_argument(format!("{:?} has a value that is no {}", field.name(), field.data_type()))
            })
        });
        let rows = RecordBatchOptions::new().with_row_count(Some(sent.num_rows()));
        let batch =
            RecordBatch::try_new_with_options(Arc::clone(&self.table), columns.collect::<Result<_, _>>()?, &rows)
                .map_err(internal)?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let mut replies = Vec::new();
        self.evaluate(&batch, 0, now as i64, &mut replies)?;
        Ok(replies)
    }

    /// `batch` starts at row `first` of what the client sent.
    fn evaluate(
        &self,
        batch: &RecordBatch,
        first: usize,
        now: i64,
        replies: &mut Vec<FlightData>,
    ) -> Result<(), Status> {
        let query = &self.activity.query;
        let context = BatchContext { now_unix_nanos: now, seed: (now as u64).wrapping_add(first as u64) };
        let (reply, report) = query
            .pipeline
            .run(&batch.project(&self.inputs).map_err(internal)?, context, &Keys::default())
            .map_err(internal)?;
        self.activity.count(batch.num_rows(), &reply, &report);
        if report.too_large {
            let half = batch.num_rows() / 2;
            self.evaluate(&batch.slice(0, half), first, now, replies)?;
            return self.evaluate(&batch.slice(half, batch.num_rows() - half), first + half, now, replies);
        }
        // A stock client would not look for failures in metadata, and would take such rows as filtered.
        if let Some(failure) = report.failures.first() {
            return Err(row_failure(failure, first));
        }
        replies.push(columns(&query.outputs, batch, &reply).and_then(ipc::batch_message).map_err(internal)?);
        Ok(())
    }
}

fn fields(outputs: &[Output], table: &Schema, reply: &Schema) -> Vec<Field> {
    let field = |output: &Output| {
        let field = match output.source.as_ref()? {
            Source::TableColumn(name) => table.field_with_name(name).ok()?.clone(),
            Source::ReplyColumn(index) => reply.field(*index as usize).clone(),
            Source::Object(object) => {
                Field::new("", DataType::Struct(fields(&object.fields, table, reply).into()), true)
            }
            Source::Undeclared(_) => return None,
        };
        Some(field.with_name(&output.name))
    };
    outputs.iter().filter_map(field).collect()
}

fn columns(outputs: &[Output], table: &RecordBatch, reply: &[ArrayRef]) -> Result<Vec<ArrayRef>, ArrowError> {
    let column = |output: &Output| {
        Some(match output.source.as_ref()? {
            Source::TableColumn(name) => take(table.column_by_name(name)?, &reply[0], None),
            Source::ReplyColumn(index) => Ok(Arc::clone(&reply[*index as usize])),
            Source::Object(object) => columns(&object.fields, table, reply).and_then(|members| {
                let fields = members.iter().map(|member| Field::new("", member.data_type().clone(), true)).collect();
                Ok(Arc::new(StructArray::try_new(fields, members, None)?) as ArrayRef)
            }),
            Source::Undeclared(_) => return None,
        })
    };
    outputs.iter().filter_map(column).collect()
}

fn refusal(Diagnostic { message, position, hint }: Diagnostic) -> Status {
    let at = position.unwrap_or_default();
    let hint = if hint.is_empty() { hint } else { format!(" ({hint})") };
    Status::invalid_argument(format!("line {}, column {}: {message}{hint}", at.line, at.column))
}

fn row_failure(failure: &RowFailure, first: usize) -> Status {
    let class = failure.class().as_str_name().trim_start_matches("FAILURE_CLASS_").replace('_', " ").to_lowercase();
    let (row, at) = (first + failure.row as usize, failure.position.unwrap_or_default());
    Status::invalid_argument(format!("row {row}: {}: {class} (line {}, column {})", failure.clause, at.line, at.column))
}

/// Arrow's errors may quote the batch.
fn internal(_: ArrowError) -> Status {
    Status::internal("evaluation failed")
}
