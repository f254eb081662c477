//! Arrow IPC, one message at a time. Flight's own encoder splits large batches
//! and drops empty ones, so it cannot give exactly one reply to each batch.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::buffer::Buffer;
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::error::ArrowError;
use arrow::ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions};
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
    arrow::ipc::reader::read_record_batch(
        &Buffer::from(message.data_body.clone()),
        header.header_as_record_batch()?,
        Arc::clone(schema),
        &HashMap::new(),
        None,
        &header.version(),
    )
    .ok()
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
