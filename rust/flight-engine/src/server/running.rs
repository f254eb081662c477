//! The plans that have open streams, for ListFlights. It shows counts and shapes:
//! never a record, and never the SQL or its constants, which may be keys.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use arrow::array::ArrayRef;
use arrow_flight::{FlightDescriptor, FlightInfo};
use serde_json::json;

use super::ipc;
use crate::proto::output::Source;
use crate::proto::{BatchReport, Output};
use crate::sql::Query;

const MAX_LABEL_CHARS: usize = 200;

#[derive(Default)]
pub struct Running {
    plans: Mutex<Vec<Weak<Activity>>>,
}

/// A plan at work under one label. Each of its streams holds it once.
pub struct Activity {
    pub query: Arc<Query>,
    label: String,
    batches: AtomicU64,
    rows_in: AtomicU64,
    rows_out: AtomicU64,
    rows_failed: AtomicU64,
}

impl Running {
    pub fn join(&self, label: &str, query: Arc<Query>) -> Arc<Activity> {
        let label: String = label.chars().take(MAX_LABEL_CHARS).collect();
        let mut plans = self.lock();
        plans.retain(|plan| plan.strong_count() > 0);
        let same = |plan: &Arc<Activity>| plan.label == label && Arc::ptr_eq(&plan.query, &query);
        if let Some(plan) = plans.iter().filter_map(Weak::upgrade).find(same) {
            return plan;
        }
        let [batches, rows_in, rows_out, rows_failed] = Default::default();
        let plan = Arc::new(Activity { query, label, batches, rows_in, rows_out, rows_failed });
        plans.push(Arc::downgrade(&plan));
        plan
    }

    pub fn list(&self) -> Vec<FlightInfo> {
        let plans: Vec<_> =
            self.lock().iter().filter_map(|plan| Some((plan.strong_count(), plan.upgrade()?))).collect();
        plans.iter().map(|(streams, plan)| plan.describe(*streams)).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Weak<Activity>>> {
        self.plans.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Activity {
    /// Counts a reply. Rows that are too large together will come again.
    pub fn count(&self, rows_in: usize, reply: &[ArrayRef], report: &BatchReport) {
        if !report.too_large {
            self.batches.fetch_add(1, Relaxed);
            self.rows_in.fetch_add(rows_in as u64, Relaxed);
            self.rows_out.fetch_add(reply[0].len() as u64, Relaxed);
            self.rows_failed.fetch_add(report.failures.len() as u64, Relaxed);
        }
    }

    fn describe(&self, streams: usize) -> FlightInfo {
        let query = &self.query;
        let explain = format!("{}Output {}", query.pipeline.explain(&query.input_schema), outputs(&query.outputs));
        let details = json!({
            "label": self.label,
            "streams": streams,
            "batches": self.batches.load(Relaxed),
            "rows_in": self.rows_in.load(Relaxed),
            "rows_out": self.rows_out.load(Relaxed),
            "rows_failed": self.rows_failed.load(Relaxed),
            "explain": explain,
        });
        // With no endpoint, there is nothing to fetch.
        FlightInfo { schema: ipc::encapsulate(&query.output_schema).unwrap_or_default().into(), ..FlightInfo::new() }
            .with_descriptor(FlightDescriptor::new_path(vec![self.label.clone()]))
            .with_app_metadata(details.to_string())
    }
}

fn outputs(list: &[Output]) -> String {
    let output = |Output { name, source, .. }: &Output| match source {
        Some(Source::TableColumn(column)) if column == name => name.clone(),
        Some(Source::TableColumn(column)) => format!("{name}: {column}"),
        Some(Source::ReplyColumn(index)) => format!("{name}: #{index}"),
        Some(Source::Object(object)) => format!("{name}: {{{}}}", outputs(&object.fields)),
        Some(Source::Undeclared(_)) | None => "undeclared keys".to_owned(),
    };
    list.iter().map(output).collect::<Vec<_>>().join(", ")
}
