//! From SQL text to a pipeline.
//!
//! The syntax tree is bound here rather than by DataFusion's planner. That way
//! only listed constructs get through, every refusal has a position, JSON stays
//! a type of its own, and no optimiser moves an expression past its guard.

mod calls;
mod clauses;
mod expr;
mod forms;
mod literals;
mod names;
mod naming;
mod outputs;
mod parse;
mod place;
mod select;

use arrow::datatypes::{Field, Schema, SchemaRef};

use crate::diagnostic::Checked;
use crate::eval::Pipeline;
use crate::lineage;
use crate::proto::{KeyUse, Output, Parameter, Position, TraceResponse};
use crate::types::Type;

/// Parsing and dropping a syntax tree recurse as deep as it is, which only the
/// limit on tokens bounds. Pages that are never reached cost nothing.
const PLANNER_STACK_BYTES: usize = 256 << 20;

/// The one table that a query may read. Column `i` is slot `i`.
pub struct Table {
    name: String,
    names: Vec<String>,
    types: Vec<Type>,
    /// A condition that rows must meet before the query sees them, or nothing.
    filter: String,
    parameters: Vec<Parameter>,
}

impl Table {
    pub fn new(name: &str, schema: &Schema) -> Result<Self, String> {
        Self::with_types(name, schema, Type::of_column)
    }

    pub fn with_types(name: &str, schema: &Schema, type_of: fn(&Field) -> Option<Type>) -> Result<Self, String> {
        let types = schema
            .fields()
            .iter()
            .map(|field| type_of(field).ok_or_else(|| format!("{:?} has an unsupported type", field.name())));
        Ok(Self {
            name: name.to_owned(),
            names: schema.fields().iter().map(|field| field.name().clone()).collect(),
            types: types.collect::<Result<_, _>>()?,
            filter: String::new(),
            parameters: Vec::new(),
        })
    }

    pub fn filtered(self, filter: &str, parameters: &[Parameter]) -> Self {
        Self { filter: filter.to_owned(), parameters: parameters.to_vec(), ..self }
    }

    pub fn schema(&self, field: fn(&Type, &str) -> Field) -> Schema {
        Schema::new(self.types.iter().zip(&self.names).map(|(ty, name)| field(ty, name)).collect::<Vec<_>>())
    }
}

/// A compiled query. It has no state, so streams share it.
pub struct Query {
    pub pipeline: Pipeline,
    pub outputs: Vec<Output>,
    pub input_schema: SchemaRef,
    pub reply_schema: Schema,
    pub output_schema: Schema,
    /// The keys that a stream must bring, in the order in which the pipeline takes them.
    pub keys: Vec<KeyUse>,
    /// Roughly how much memory it holds.
    pub bytes: usize,
}

/// The dataset that a query names, and where.
pub fn inspect(sql: &str) -> Checked<(String, Position)> {
    on_deep_stack(|| {
        let query = parse::parse(sql)?;
        let name = clauses::first_table(&query)?;
        Ok((name.value.clone(), place::of_name(name)))
    })
}

pub fn compile(sql: &str, table: &Table) -> Checked<Query> {
    on_deep_stack(|| {
        let mut planner = select::Planner::new(table)?;
        let relation = planner.query(&*parse::parse(sql)?)?;
        outputs::finish(relation, table, planner.builder)
    })
}

/// What each output field depends on.
pub fn trace(sql: &str, table: &Table) -> Checked<TraceResponse> {
    on_deep_stack(|| {
        let relation = select::Planner::new(table)?.query(&*parse::parse(sql)?)?;
        let outputs = relation.columns.iter().map(|column| (column.name.as_str(), &column.value));
        Ok(lineage::trace(&table.names, relation.steps.iter().map(AsRef::as_ref), outputs))
    })
}

fn on_deep_stack<T: Send>(work: impl FnOnce() -> Checked<T> + Send) -> Checked<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(PLANNER_STACK_BYTES).spawn_scoped(scope, work);
        // Having no thread says nothing about the query, so it must not be a diagnostic.
        let outcome = thread.expect("a thread to plan on").join();
        outcome.unwrap_or_else(|_| Err(Position::START.error("the engine could not plan this query")))
    })
}
