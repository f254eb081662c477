//! Runs a compiled query on a batch.
//!
//! One rule shapes this module: a record's fate never depends on its neighbours.
//! A kernel that fails is narrowed down to the rows that make it fail, and an
//! operand that can fail sees only the rows that its guards let through.

mod explain;
mod expr;
mod frame;
mod kernel;
mod pipeline;
mod scrub;
pub mod size;
mod text;

pub use expr::{Expr, Node};
pub use frame::Keys;
pub use kernel::{Fault, Kernel, Role, Value};
pub use pipeline::{Action, Pipeline, Step};
pub use scrub::masked;
pub use text::{Padded, TextColumn};

use arrow::error::ArrowError;

/// Why a batch cannot be finished.
#[derive(Debug)]
pub enum Stop {
    /// It needs too much memory; fewer rows might not.
    TooLarge,
    Internal(ArrowError),
}

impl From<ArrowError> for Stop {
    fn from(error: ArrowError) -> Self {
        Self::Internal(error)
    }
}
