//! A pipeline as text. Every constant prints as `?`, since it may be a key.

use std::collections::HashMap;

use arrow::datatypes::Schema;

use super::{Action, Expr, Node, Pipeline};

/// Past this, an expression is cut short.
const MAX_EXPRESSION_BYTES: usize = 2000;
const MAX_STEPS: usize = 200;

impl Pipeline {
    /// One line for each step. A value that goes to the host is named after its reply column, as in `#1`.
    pub fn explain(&self, input: &Schema) -> String {
        let columns: Vec<_> = input.fields().iter().map(|field| field.name().clone()).collect();
        let mut text = format!("Read {}\n", if columns.is_empty() { "nothing".into() } else { columns.join(", ") });
        let mut names = Names(self.inputs().zip(columns).collect());
        names.0.extend(self.replies.iter().zip(1..).map(|((slot, _), index)| (*slot, format!("#{index}"))));
        for (step, _) in self.steps.iter().take(MAX_STEPS) {
            let expr = names.list([&step.expr], ", ");
            text += &match step.action {
                Action::Filter => format!("Filter {expr}\n"),
                Action::Compute(slot) => format!("Compute {} = {expr}\n", names.slot(slot)),
                Action::Unnest(slot) => format!("Unnest {} = {expr}\n", names.slot(slot)),
            };
        }
        if self.steps.len() > MAX_STEPS {
            text += &format!("... and {} more steps\n", self.steps.len() - MAX_STEPS);
        }
        text
    }
}

struct Names(HashMap<usize, String>);

impl Names {
    fn slot(&self, slot: usize) -> String {
        self.0.get(&slot).cloned().unwrap_or_else(|| format!("${slot}"))
    }

    fn list<'a>(&self, exprs: impl IntoIterator<Item = &'a Expr>, separator: &str) -> String {
        let mut terms = Vec::new();
        exprs.into_iter().for_each(|expr| self.terms(expr, &mut terms));
        let mut text = terms.join(separator);
        if text.len() > MAX_EXPRESSION_BYTES {
            text.truncate(text.floor_char_boundary(MAX_EXPRESSION_BYTES));
            text += "...";
        }
        text
    }

    /// A kernel with no name is one that the planner added, so its operands stand for it.
    fn terms(&self, expr: &Expr, terms: &mut Vec<String>) {
        let one = |expr| self.list([expr], ", ");
        let term = match &*expr.node {
            Node::Slot(slot) => self.slot(*slot),
            Node::Constant(_) => "?".into(),
            Node::Key(_) => "key".into(),
            Node::Now => "now()".into(),
            Node::Entropy(_) => "seed".into(),
            Node::Call(kernel, args) => match kernel.name.get() {
                None => return args.iter().for_each(|arg| self.terms(arg, terms)),
                Some(name) if name.ends_with("CAST") => format!("{name}({} AS {})", self.list(args, ", "), expr.ty),
                Some(name) if args.len() == 2 && !name.starts_with(char::is_lowercase) => {
                    format!("({} {name} {})", one(&args[0]), one(&args[1]))
                }
                Some(name) => format!("{name}({})", self.list(args, ", ")),
            },
            Node::Junction { decided_by, terms } => {
                format!("({})", self.list(terms, if *decided_by { " OR " } else { " AND " }))
            }
            Node::Case { branches, otherwise } => {
                let branches: String =
                    branches.iter().map(|(when, then)| format!(" WHEN {} THEN {}", one(when), one(then))).collect();
                format!("CASE{branches} ELSE {} END", one(otherwise))
            }
            Node::Coalesce(values) => format!("coalesce({})", self.list(values, ", ")),
            Node::Let { slot, value, body } => format!("({} WITH {} = {})", one(body), self.slot(*slot), one(value)),
            Node::Struct(values) => format!("struct({})", self.list(values, ", ")),
        };
        terms.push(term);
    }
}

impl Expr {
    /// Gives the outermost kernel the name by which the SQL called for it, unless it has one.
    pub fn name_kernel(&self, name: impl FnOnce() -> String) {
        match &*self.node {
            Node::Call(kernel, _) => drop(kernel.name.get_or_init(name)),
            Node::Let { body, .. } => body.name_kernel(name),
            _ => {}
        }
    }
}
