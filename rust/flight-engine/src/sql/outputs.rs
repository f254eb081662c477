//! Divides the final SELECT between the engine and the host.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};

use super::names::Relation;
use super::{Query, Table};
use crate::diagnostic::Checked;
use crate::eval::{Action, Expr, Node, Pipeline, Step};
use crate::functions::{Builder, Mode};
use crate::proto::output::Source;
use crate::proto::{Object, Output, Position, Undeclared};
use crate::types::Type;

const MAX_OUTPUT_KEYS: usize = 20_000;

pub fn finish(relation: Relation, table: &Table, builder: Builder) -> Checked<Query> {
    let Relation { steps, columns, undeclared } = relation;
    if columns.iter().map(|column| column.value.ty.parts()).sum::<usize>() > MAX_OUTPUT_KEYS {
        return Err(Position::START.error(format!("the output has over {MAX_OUTPUT_KEYS} keys")));
    }
    let mut reply =
        Reply { table, builder, steps: steps.into_iter().map(Arc::unwrap_or_clone).collect(), columns: Vec::new() };
    let mut outputs = Vec::new();
    for column in &columns {
        let omit_if_absent = column.starred.map(|slot| table.names[slot].clone()).unwrap_or_default();
        outputs.push(Output {
            omit_if_absent,
            ..reply.output(&column.name, &column.value, &column.name.as_str().into())?
        });
    }
    if let Some(undeclared) = undeclared {
        let source = Source::Undeclared(Undeclared { shadowed: undeclared.shadowed });
        outputs.insert(undeclared.place, Output { source: Some(source), ..Default::default() });
    }

    let computed = reply.columns.iter().enumerate().map(|(index, (_, ty))| ty.tagged_field(&format!("c{}", index + 1)));
    let reply_schema =
        Schema::new([Field::new("row", DataType::UInt32, false)].into_iter().chain(computed).collect::<Vec<_>>());
    let output_schema = Schema::new(
        columns.iter().map(|column| column.value.ty.printed().tagged_field(&column.name)).collect::<Vec<_>>(),
    );
    let pipeline = Pipeline::new(reply.steps, reply.columns, &table.types, reply.builder.slots);
    let input_schema = Schema::new(
        pipeline.inputs().map(|slot| table.types[slot].tagged_field(&table.names[slot])).collect::<Vec<_>>(),
    );
    Ok(Query {
        pipeline,
        outputs,
        input_schema: Arc::new(input_schema),
        reply_schema,
        output_schema,
        keys: reply.builder.keys,
        bytes: reply.builder.bytes,
    })
}

struct Reply<'a> {
    table: &'a Table,
    builder: Builder,
    steps: Vec<Step>,
    /// The slot and type of each column after the input index.
    columns: Vec<(usize, Type)>,
}

impl Reply<'_> {
    fn output(&mut self, name: &str, value: &Expr, clause: &Arc<str>) -> Checked<Output> {
        let source = match (&*value.node, &value.ty) {
            (Node::Slot(slot), _) if *slot < self.table.names.len() => {
                Source::TableColumn(self.table.names[*slot].clone())
            }
            (Node::Struct(values), Type::Struct(fields)) => {
                let fields = fields.iter().zip(values).map(|((name, _), value)| self.output(name, value, clause));
                Source::Object(Object { fields: fields.collect::<Checked<_>>()? })
            }
            _ => {
                let (ty, slot) = (value.ty.printed(), self.builder.slot());
                let expr = self.builder.convert(value.clone(), &ty, Mode::Merge)?;
                self.steps.push(Step { action: Action::Compute(slot), expr, clause: Arc::clone(clause) });
                self.columns.push((slot, ty));
                Source::ReplyColumn(self.columns.len() as u32)
            }
        };
        Ok(Output { name: name.to_owned(), source: Some(source), omit_if_absent: String::new() })
    }
}
