//! Arrow IPC, one message at a time. Flight's own encoder splits large batches
//! and drops empty ones, so it cannot give exactly one reply to each batch.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::reader::RecordBatchDecoder;
use arrow::ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions};
use arrow_data::UnsafeFlag;
use arrow_flight::{FlightData, IpcMessage, SchemaAsIpc};

pub fn encapsulate(schema: &Schema) -> Result<Vec<u8>, ArrowError> {
    let IpcMessage(bytes) = SchemaAsIpc::new(schema, &IpcWriteOptions::default()).try_into()?;
    Ok(bytes.into())
}

pub fn schema_message(schema: &Schema) -> FlightData {
    SchemaAsIpc::new(schema, &IpcWriteOptions::default()).into()
}

/// The batch shares the message's memory wherever that is aligned.
pub fn read_batch(message: &FlightData, schema: &SchemaRef) -> Option<RecordBatch> {
    let header = arrow::ipc::root_as_message(&message.data_header).ok()?;
    let (body, dictionaries, version) = (Buffer::from(message.data_body.clone()), HashMap::new(), header.version());
    let layout = header.header_as_record_batch()?;
    let decoder = RecordBatchDecoder::try_new(&body, layout, Arc::clone(schema), &dictionaries, &version).ok()?;
    let mut unchecked = UnsafeFlag::new();
    // SAFETY: no value is read before every column has been checked below.
    unsafe { unchecked.set(true) };
    // Arrow still asserts that buffers are long enough.
    let decode = AssertUnwindSafe(|| decoder.with_skip_validation(unchecked).read_record_batch());
    let (schema, columns, rows) = catch_unwind(decode).ok()?.ok()?.into_parts();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    columns.iter().all(is_sound).then(|| RecordBatch::try_new_with_options(schema, columns, &options).ok())?
}

/// Arrow's own check of text takes longer than many queries do, and ASCII needs little of it.
fn is_sound(column: &ArrayRef) -> bool {
    let data = column.to_data();
    let Some(texts) = column.as_string_opt::<i32>().filter(|texts| texts.value_data().is_ascii()) else {
        return data.validate_full().is_ok();
    };
    let offsets = texts.value_offsets();
    data.validate().is_ok()
        && data.validate_nulls().is_ok()
        && offsets.iter().zip(offsets.iter().skip(1)).fold(true, |sorted, (start, end)| sorted & (start <= end))
}

/// A batch message has no names or tags: those are in the stream's schema message.
pub fn batch_message(columns: Vec<ArrayRef>) -> Result<FlightData, ArrowError> {
    let fields: Vec<_> = columns.iter().map(|column| Field::new("", column.data_type().clone(), true)).collect();
    let (_, encoded) = IpcDataGenerator::default().encode(
        &RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?,
        &mut DictionaryTracker::new(false),
        &IpcWriteOptions::default(),
        &mut IpcWriteContext::default(),
    )?;
    Ok(encoded.into())
}
