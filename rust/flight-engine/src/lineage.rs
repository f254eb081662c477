//! Traces each output field back to the parts of a record that it depends on.
//!
//! This reads the compiled steps, so it sees what will run. It knows nothing of tags; the host
//! judges those. It may name an origin that has no effect, and must never leave one out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use arrow::util::display::array_value_to_string;

use crate::eval::{Action, Expr, Node, Role, Step};
use crate::functions::bare_path;
use crate::proto;
use crate::types::Type;

const MAX_OPERATIONS: usize = 4;
const MAX_PATH: usize = 32;
const MAX_ARGUMENTS: usize = 16;
const MAX_ARGUMENT_BYTES: usize = 64;
/// Stacked steps can double a value's origins each time. Past this many, only their columns are kept.
const MAX_ORIGINS: usize = 512;

const CONDITION: &str = "a condition";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Operation {
    name: &'static str,
    /// Present if the value was the first argument and all the others were constants.
    arguments: Option<Rc<[String]>>,
}

impl Operation {
    fn named(name: &'static str) -> Self {
        Self { name, arguments: None }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Origin {
    column: usize,
    path: Vec<Rc<str>>,
    operations: Vec<Operation>,
    /// The value is no longer that part alone, so a key of it is not a key of the part.
    sealed: bool,
}

impl Origin {
    fn sealed(self) -> Self {
        Self { sealed: true, ..self }
    }

    fn through(mut self, operation: &Operation) -> Self {
        if self.operations.len() < MAX_OPERATIONS {
            self.operations.push(operation.clone());
        }
        self.sealed()
    }

    fn at_key(mut self, key: &str) -> Self {
        if self.path.len() == MAX_PATH {
            return self.sealed();
        }
        if !self.sealed {
            self.path.push(key.into());
        }
        self
    }
}

/// What a value depends on. An array is traced as if it were any one of its elements.
#[derive(Clone, Default)]
struct Trace {
    /// These hold for a struct's fields too.
    origins: BTreeSet<Origin>,
    fields: BTreeMap<String, Trace>,
}

impl Trace {
    fn and(mut self, other: Self) -> Self {
        self.origins.extend(other.origins);
        if self.origins.len() > MAX_ORIGINS {
            let operations = vec![Operation::named("many fields")];
            let whole =
                |Origin { column, .. }| Origin { column, path: vec![], operations: operations.clone(), sealed: true };
            self.origins = self.origins.into_iter().map(whole).collect();
        }
        for (name, field) in other.fields {
            let merged = self.fields.remove(&name).unwrap_or_default().and(field);
            self.fields.insert(name, merged);
        }
        self
    }

    fn all(traces: impl IntoIterator<Item = Self>) -> Self {
        traces.into_iter().fold(Self::default(), Self::and)
    }

    /// The trace of a struct that has become text or JSON.
    fn flat(self) -> Self {
        let fields = self.fields.into_values().map(|field| field.map(Origin::sealed));
        fields.fold(Self { origins: self.origins, fields: BTreeMap::new() }, Self::and)
    }

    fn map(self, change: impl Fn(Origin) -> Origin) -> Self {
        Self { origins: self.flat().origins.into_iter().map(change).collect(), fields: BTreeMap::new() }
    }

    fn through(self, operation: &Operation) -> Self {
        self.map(|origin| origin.through(operation))
    }

    fn field(&self, name: &str) -> Self {
        let shared = Self { origins: self.origins.clone(), fields: BTreeMap::new() };
        shared.and(self.fields.get(name).cloned().unwrap_or_default())
    }

    fn cast(mut self, to: &Type) -> Self {
        match to {
            Type::List(element) => self.cast(element),
            Type::Struct(fields) => {
                let mut cast = |(name, ty): &(String, Type)| Some((name.clone(), self.fields.remove(name)?.cast(ty)));
                Self { fields: fields.iter().filter_map(&mut cast).collect(), origins: self.origins }
            }
            _ => self.flat(),
        }
    }
}

struct Tracer<'a> {
    /// The table's columns, which are the first slots.
    columns: &'a [String],
    slots: HashMap<usize, Trace>,
}

pub fn trace<'a>(
    columns: &[String],
    steps: impl Iterator<Item = &'a Step>,
    outputs: impl Iterator<Item = (&'a str, &'a Expr)>,
) -> proto::TraceResponse {
    let mut tracer = Tracer { columns, slots: HashMap::new() };
    let mut conditions = Trace::default();
    for step in steps {
        let trace = tracer.trace(&step.expr);
        match step.action {
            Action::Filter => conditions = conditions.and(trace.through(&Operation::named(CONDITION))),
            Action::Compute(slot) => drop(tracer.slots.insert(slot, trace)),
            Action::Unnest(slot) => {
                // The number of rows tells the length of a record's own array, or whatever a function made it tell.
                let mut length = Trace { origins: trace.origins.clone(), fields: BTreeMap::new() };
                length.origins.retain(|origin| !origin.operations.is_empty());
                conditions = conditions.and(length.through(&Operation::named("UNNEST")));
                tracer.slots.insert(slot, trace);
            }
        }
    }
    let mut fields = Vec::new();
    for (name, value) in outputs {
        let trace = tracer.trace(value);
        tracer.list_fields(vec![name.to_owned()], trace, &value.ty, &mut fields);
    }
    proto::TraceResponse { fields, conditions: tracer.origins(conditions), diagnostics: Vec::new() }
}

impl Tracer<'_> {
    fn trace(&mut self, expr: &Expr) -> Trace {
        match &*expr.node {
            Node::Slot(column) if *column < self.columns.len() => {
                let whole = Origin { column: *column, path: Vec::new(), operations: Vec::new(), sealed: false };
                Trace { origins: [whole].into(), fields: BTreeMap::new() }
            }
            Node::Slot(slot) => self.slots[slot].clone(),
            Node::Constant(_) | Node::Now | Node::Entropy(_) | Node::Key(_) => Trace::default(),
            Node::Junction { terms, .. } => self.through(CONDITION, terms),
            Node::Case { branches, otherwise } => {
                let conditions = self.through(CONDITION, branches.iter().map(|(when, _)| when));
                self.copied(branches.iter().map(|(_, then)| then).chain([otherwise])).and(conditions)
            }
            Node::Coalesce(terms) => self.copied(terms),
            Node::Let { slot, value, body } => {
                let value = self.trace(value);
                self.slots.insert(*slot, value);
                self.trace(body)
            }
            Node::Struct(values) => {
                let Type::Struct(names) = &expr.ty else { unreachable!("a struct has a struct's type") };
                let fields = names.iter().zip(values).map(|((name, _), value)| (name.clone(), self.trace(value)));
                Trace { origins: BTreeSet::new(), fields: fields.collect() }
            }
            Node::Call(kernel, args) => match &kernel.role {
                Role::Cast => self.trace(&args[0]).cast(&expr.ty),
                Role::Field(name) => self.trace(&args[0]).field(name),
                Role::Function(name) => self.function(name, args),
                Role::Operator => self.through("an operator", args),
            },
        }
    }

    fn copied<'e>(&mut self, values: impl IntoIterator<Item = &'e Expr>) -> Trace {
        Trace::all(values.into_iter().map(|value| self.trace(value)))
    }

    fn through<'e>(&mut self, name: &'static str, values: impl IntoIterator<Item = &'e Expr>) -> Trace {
        self.copied(values).through(&Operation::named(name))
    }

    fn function(&mut self, name: &'static str, args: &[Expr]) -> Trace {
        let Some((first, rest)) = args.split_first() else { return Trace::default() };
        let arguments = constants(rest);
        let keys = || rest.iter().filter_map(Expr::as_text);
        let narrowed = |trace: Trace| trace.map(|origin| keys().fold(origin, Origin::at_key));
        match name {
            "make_array" | "array_append" | "array_prepend" | "array_concat" | "array_reverse" | "flatten" => {
                self.copied(args)
            }
            "array_element" | "array_slice" => self.trace(first).and(self.through(name, rest)),
            "json_get" | "json_get_json" | "json_as_text" | "json_get_str" | "json_get_int" | "json_get_float"
            | "json_get_bool"
                if arguments.is_some() =>
            {
                narrowed(self.trace(first))
            }
            "json_contains" | "json_length" if arguments.is_some() => {
                narrowed(self.trace(first)).through(&Operation::named(name))
            }
            "json_keep" => {
                let whole = self.trace(first);
                Trace::all(keys().map(|path| whole.clone().map(|origin| origin.at_key(bare_path(path)).sealed())))
            }
            // It puts the value in a container, and takes from the object only what it is told to.
            "json_set" => {
                let edit = |origin: Origin| match origin.sealed {
                    true => origin,
                    false => origin.through(&Operation::named(name)),
                };
                self.trace(first).map(edit).and(self.copied(rest).map(Origin::sealed))
            }
            _ => self.trace(first).through(&Operation { name, arguments }).and(self.through(name, rest)),
        }
    }

    fn list_fields(&self, name: Vec<String>, trace: Trace, ty: &Type, out: &mut Vec<proto::Lineage>) {
        match ty {
            Type::List(element) => self.list_fields(name, trace, element, out),
            Type::Struct(fields) => {
                for (field, ty) in fields.iter() {
                    self.list_fields([&name[..], std::slice::from_ref(field)].concat(), trace.field(field), ty, out);
                }
            }
            _ => out.push(proto::Lineage { name, origins: self.origins(trace) }),
        }
    }

    fn origins(&self, trace: Trace) -> Vec<proto::Origin> {
        let operation = |Operation { name, arguments }| proto::Operation {
            name: String::from(name),
            constant_arguments: arguments.is_some(),
            arguments: arguments.map(|arguments| arguments.to_vec()).unwrap_or_default(),
        };
        let origin = |Origin { column, path, operations, .. }| proto::Origin {
            column: self.columns[column].clone(),
            path: path.iter().map(|key| key.to_string()).collect(),
            operations: operations.into_iter().map(operation).collect(),
        };
        trace.map(Origin::sealed).origins.into_iter().map(origin).collect()
    }
}

/// The arguments as text, if all are constants and none is NULL. A key has no text.
fn constants(args: &[Expr]) -> Option<Rc<[String]>> {
    let text = |arg: &Expr| {
        let text = array_value_to_string(arg.as_constant().filter(|value| value.logical_null_count() == 0)?, 0).ok()?;
        Some(text[..text.floor_char_boundary(MAX_ARGUMENT_BYTES)].to_owned())
    };
    let texts: Vec<_> =
        args.iter().filter(|arg| !matches!(*arg.node, Node::Key(_))).map(text).collect::<Option<_>>()?;
    Some(texts.into_iter().take(MAX_ARGUMENTS).collect())
}
