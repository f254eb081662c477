//! The most recently used plans, so that a prepare and the streams that follow it plan once.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tonic::Status;

use crate::diagnostic::Checked;
use crate::proto;
use crate::sql::{self, Query, Table};

const MAX_PLANS: usize = 32;
/// Counts the constants and regular expressions that plans hold.
const MAX_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Plans {
    /// The most recent is first.
    entries: Mutex<VecDeque<Entry>>,
}

struct Entry {
    sql: String,
    table: proto::Table,
    query: Arc<Query>,
}

pub fn declared(table: &proto::Table) -> Result<Table, Status> {
    arrow::ipc::convert::try_schema_from_ipc_buffer(&table.schema)
        .map_err(|error| error.to_string())
        .and_then(|schema| Table::new(&table.name, &schema))
        .map(|declared| declared.filtered(&table.filter, &table.parameters))
        .map_err(|reason| Status::invalid_argument(format!("the table's schema: {reason}")))
}

impl Plans {
    /// Blocks while it plans. Bad SQL is the inner error, a bad request the outer.
    pub fn get(&self, sql: String, table: Option<proto::Table>) -> Result<Checked<Arc<Query>>, Status> {
        let table = table.ok_or_else(|| Status::invalid_argument("the request has no table"))?;
        if let Some(query) = self.find(&sql, &table) {
            return Ok(Ok(query));
        }
        let query = sql::compile(&sql, &declared(&table)?).map(Arc::new);
        if let Ok(query) = &query {
            self.remember(Entry { sql, table, query: Arc::clone(query) });
        }
        Ok(query)
    }

    fn find(&self, sql: &str, table: &proto::Table) -> Option<Arc<Query>> {
        let mut entries = self.lock();
        let index = entries.iter().position(|entry| entry.sql == sql && entry.table == *table)?;
        let entry = entries.remove(index)?;
        let query = Arc::clone(&entry.query);
        entries.push_front(entry);
        Some(query)
    }

    fn remember(&self, entry: Entry) {
        let mut entries = self.lock();
        entries.push_front(entry);
        entries.truncate(MAX_PLANS);
        while entries.len() > 1 && entries.iter().map(|entry| entry.query.bytes).sum::<usize>() > MAX_BYTES {
            entries.pop_back();
        }
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<Entry>> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::{DataType, Field, Schema};

    use super::*;

    fn get(plans: &Plans, sql: &str, column: DataType) -> Arc<Query> {
        let schema = crate::server::ipc::encapsulate(&Schema::new(vec![Field::new("a", column, true)])).unwrap();
        let table = proto::Table { name: "t".into(), schema, ..Default::default() };
        plans.get(sql.into(), Some(table)).unwrap().unwrap()
    }

    #[test]
    fn keeps_what_is_in_use_and_forgets_the_rest() {
        let plans = Plans::default();
        let busy = get(&plans, "SELECT a FROM t", DataType::Utf8);
        let idle = get(&plans, "SELECT a FROM t", DataType::Int64);
        assert!(!Arc::ptr_eq(&busy, &idle), "the schema is part of the key");
        for n in 0..MAX_PLANS {
            get(&plans, &format!("SELECT {n} FROM t"), DataType::Utf8);
            assert!(Arc::ptr_eq(&busy, &get(&plans, "SELECT a FROM t", DataType::Utf8)));
        }
        assert!(!Arc::ptr_eq(&idle, &get(&plans, "SELECT a FROM t", DataType::Int64)));
    }
}
