//! Operators and functions: each checks its arguments' types and builds an [`Expr`].

mod arguments;
pub mod catalog;
mod coerce;
mod convert;
mod estimates;
mod json;
mod matching;
mod operators;
mod redact;
mod regexp;
mod render;
mod stock;
mod time;
mod values;

pub use convert::Mode;
pub use redact::json::bare_path;
pub use values::{MAX_NAME_BYTES, check_name};

use crate::diagnostic::Checked;
use crate::eval::{Expr, Kernel, Node, Role, Value, size};
use crate::proto::{KeyUse, Position};
use crate::types::Type;

/// Bounds the constants that a plan holds or reads while folding, and its regular expressions.
const MAX_PLAN_BYTES: usize = 64 << 20;
/// Bounds the sum of [`Type::parts`] over all expressions, which stacked CTEs can double at each step.
const MAX_PLAN_PARTS: usize = 500_000;
const MAX_TYPE_PARTS: usize = 4096;
const MAX_TYPE_DEPTH: usize = 32;

/// A use of a function, its arguments already converted to the types that it takes.
pub struct Call {
    name: &'static str,
    args: Vec<Expr>,
    at: Position,
    /// The type common to its array arguments' elements and its element arguments.
    element: Type,
}

/// What one query's expressions share: slots, and a budget.
pub struct Builder {
    pub slots: usize,
    pub bytes: usize,
    pub keys: Vec<KeyUse>,
    /// The function whose body is being built.
    function: Option<&'static str>,
    parts: usize,
    entropy_sites: u64,
}

impl Builder {
    pub fn new(table_columns: usize) -> Self {
        Self { slots: table_columns, bytes: 0, keys: Vec::new(), function: None, parts: 0, entropy_sites: 0 }
    }

    pub fn slot(&mut self) -> usize {
        self.slots += 1;
        self.slots - 1
    }

    /// Counts a value of type `ty` against the limits on a plan's size.
    pub fn admit(&mut self, ty: &Type, at: Position) -> Checked<()> {
        let parts = ty.parts();
        if parts > MAX_TYPE_PARTS || ty.depth() > MAX_TYPE_DEPTH {
            return Err(at.error(format!(
                "a value must have fewer than {MAX_TYPE_PARTS} fields, nested at most {MAX_TYPE_DEPTH} deep"
            )));
        }
        self.parts += parts;
        if self.parts > MAX_PLAN_PARTS {
            return Err(
                at.error(format!("the query has over {MAX_PLAN_PARTS} values once every * and struct is expanded"))
            );
        }
        Ok(())
    }

    fn charge(&mut self, bytes: usize, at: Position) -> Checked<()> {
        self.bytes += bytes;
        if self.bytes > MAX_PLAN_BYTES {
            return Err(at.error("the query's constants and regular expressions need over 64 MiB"));
        }
        Ok(())
    }

    /// Applies a kernel: now, if its arguments are all constants.
    fn apply(&mut self, mut kernel: Kernel, args: Vec<Expr>, ty: Type, at: Position) -> Checked<Expr> {
        if let (Role::Operator, Some(name)) = (&kernel.role, self.function) {
            kernel.role = Role::Function(name);
        }
        let constants: Vec<_> = args.iter().filter_map(Expr::as_constant).cloned().map(Value::constant).collect();
        self.charge(constants.iter().map(|constant| constant.row_bytes(0)).sum(), at)?;
        if constants.len() < args.len() {
            return Ok(Expr::new(Node::Call(kernel, args), ty, at));
        }
        let value = kernel.attempt(&constants, 1).map_err(|fault| always_fails(&fault.detail, at))?;
        self.charge(size::bytes(&value), at)?;
        Ok(Expr::new(Node::Constant(value), ty, at))
    }

    /// Lets `body` use `value` many times for the price of one.
    pub fn share(&mut self, value: Expr, body: impl FnOnce(&mut Self, Expr) -> Checked<Expr>) -> Checked<Expr> {
        if matches!(*value.node, Node::Slot(_) | Node::Constant(_)) {
            return body(self, value);
        }
        let slot = self.slot();
        let body = body(self, Expr::new(Node::Slot(slot), value.ty.clone(), value.at))?;
        let (ty, at) = (body.ty.clone(), body.at);
        Ok(Expr::new(Node::Let { slot, value, body }, ty, at))
    }
}

fn always_fails(detail: &str, at: Position) -> crate::proto::Diagnostic {
    let detail: String = detail.lines().next().unwrap_or_default().chars().take(200).collect();
    at.error(format!("this always fails: {detail}"))
}
