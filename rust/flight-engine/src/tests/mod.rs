//! Tests of whole queries, for what the SQL text files in internal/transform cannot show.

mod limits;
mod neighbours;
mod random;
mod replies;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::Schema;

use crate::diagnostic::Checked;
use crate::eval::Keys;
use crate::proto::{BatchContext, BatchReport, Key};
use crate::sql::{self, Query, Table};
use crate::types::Type;

/// The table `t`, with rows.
struct Records(Vec<(&'static str, Type, ArrayRef)>);

impl Records {
    fn of(name: &'static str, ty: Type, values: impl Array + 'static) -> Self {
        Self(Vec::new()).and(name, ty, values)
    }

    fn and(mut self, name: &'static str, ty: Type, values: impl Array + 'static) -> Self {
        self.0.push((name, ty, Arc::new(values)));
        self
    }

    fn len(&self) -> usize {
        self.0[0].2.len()
    }

    fn only(&self, row: usize) -> Self {
        let row = arrow::array::UInt32Array::from(vec![row as u32]);
        let copy = |values| arrow::compute::take(values, &row, None).unwrap();
        Self(self.0.iter().map(|(name, ty, values)| (*name, ty.clone(), copy(values))).collect())
    }

    fn table(&self) -> Table {
        let schema = Schema::new(self.0.iter().map(|(name, ty, _)| ty.tagged_field(name)).collect::<Vec<_>>());
        Table::new("t", &schema).unwrap()
    }

    fn compile(&self, sql: &str) -> Checked<Query> {
        sql::compile(sql, &self.table())
    }

    fn run(&self, query: &Query, seed: u64) -> (Vec<ArrayRef>, BatchReport) {
        let column = |name: &String| self.0.iter().find(|column| column.0 == name).unwrap().2.clone();
        let columns = query.input_schema.fields().iter().map(|field| column(field.name())).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(self.len()));
        let batch = RecordBatch::try_new_with_options(query.input_schema.clone(), columns, &options).unwrap();
        let keys: Vec<_> = query.keys.iter().map(|key| Key { name: key.name.clone(), secret: vec![1] }).collect();
        query
            .pipeline
            .run(&batch, BatchContext { now_unix_nanos: 0, seed }, &Keys::new(&query.keys, &keys).unwrap())
            .unwrap()
    }

    fn query(&self, sql: &str) -> (Vec<ArrayRef>, BatchReport) {
        self.run(&self.compile(sql).unwrap(), 0)
    }
}
