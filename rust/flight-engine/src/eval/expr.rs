//! Typed expressions, and how they guard one another.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, StructArray, TimestampNanosecondArray,
    new_empty_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{interleave, is_null};
use arrow::datatypes::{DataType, Int64Type};

use super::Stop;
use super::frame::{Frame, Rows, set_places};
use super::kernel::{Kernel, Value};
use super::size::{self, MAX_REPLY, MAX_WORKING};
use crate::proto::Position;
use crate::types::Type;

#[derive(Clone)]
pub struct Expr {
    pub node: Arc<Node>,
    pub ty: Type,
    pub at: Position,
    can_fail: bool,
}

pub enum Node {
    /// A column of the frame.
    Slot(usize),
    /// An array of one value.
    Constant(ArrayRef),
    Call(Kernel, Vec<Expr>),
    /// AND, which a false term decides, or OR, which a true one does.
    Junction {
        decided_by: bool,
        terms: Vec<Expr>,
    },
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Expr,
    },
    Coalesce(Vec<Expr>),
    /// Evaluates `value` once, however often `body` reads it from `slot`.
    Let {
        slot: usize,
        value: Expr,
        body: Expr,
    },
    /// Never NULL. The names are in the type.
    Struct(Vec<Expr>),
    Now,
    /// 64 bits that depend only on the batch's seed, the row and this number.
    Entropy(u64),
    /// The stream's key of this number.
    Key(usize),
}

impl Node {
    fn operands(&self) -> Vec<&Expr> {
        match self {
            Self::Slot(_) | Self::Constant(_) | Self::Now | Self::Entropy(_) | Self::Key(_) => Vec::new(),
            Self::Call(_, terms) | Self::Junction { terms, .. } | Self::Coalesce(terms) | Self::Struct(terms) => {
                terms.iter().collect()
            }
            Self::Case { branches, otherwise } => {
                branches.iter().flat_map(|(when, then)| [when, then]).chain([otherwise]).collect()
            }
            Self::Let { value, body, .. } => vec![value, body],
        }
    }
}

impl Expr {
    pub fn new(node: Node, ty: Type, at: Position) -> Self {
        let can_fail = matches!(&node, Node::Call(kernel, _) if kernel.can_fail())
            || node.operands().iter().any(|operand| operand.can_fail);
        Self { node: Arc::new(node), ty, at, can_fail }
    }

    pub fn constant(array: impl Array + 'static, ty: Type, at: Position) -> Self {
        Self::new(Node::Constant(Arc::new(array)), ty, at)
    }

    pub fn null(ty: Type, at: Position) -> Self {
        Self::new(Node::Constant(arrow::array::new_null_array(&ty.arrow(), 1)), ty, at)
    }

    pub fn text(text: &str, at: Position) -> Self {
        Self::constant(arrow::array::StringArray::from(vec![text]), Type::Text, at)
    }

    pub fn int(number: i64, at: Position) -> Self {
        Self::constant(arrow::array::Int64Array::from(vec![number]), Type::Int, at)
    }

    pub fn bool(truth: bool, at: Position) -> Self {
        Self::constant(BooleanArray::from(vec![truth]), Type::Bool, at)
    }

    pub fn placed(mut self, at: Position) -> Self {
        self.at = at;
        self
    }

    pub fn as_constant(&self) -> Option<&ArrayRef> {
        match &*self.node {
            Node::Constant(array) => Some(array),
            _ => None,
        }
    }

    /// Whether it is the same for every row of a stream.
    pub fn is_fixed(&self) -> bool {
        matches!(*self.node, Node::Constant(_) | Node::Key(_))
    }

    /// The value of a text constant that is not NULL.
    pub fn as_text(&self) -> Option<&str> {
        self.as_constant()?.as_string_opt::<i32>()?.iter().next()?
    }

    /// The value of an integer constant that is not NULL.
    pub fn as_int(&self) -> Option<i64> {
        self.as_constant()?.as_primitive_opt::<Int64Type>()?.iter().next()?
    }

    pub(super) fn for_each_slot(&self, visit: &mut dyn FnMut(usize)) {
        match &*self.node {
            Node::Slot(slot) => visit(*slot),
            node => node.operands().into_iter().for_each(|operand| operand.for_each_slot(visit)),
        }
    }

    pub(super) fn column(&self, frame: &mut Frame, rows: &Rows) -> Result<ArrayRef, Stop> {
        self.evaluate(frame, rows)?.expand(rows.len())
    }

    fn evaluate(&self, frame: &mut Frame, rows: &Rows) -> Result<Value, Stop> {
        Ok(Value::column(match &*self.node {
            Node::Constant(array) => return Ok(Value::constant(Arc::clone(array))),
            Node::Key(index) => return Ok(Value::constant(frame.key(*index)?)),
            _ if rows.len() == 0 => new_empty_array(&self.ty.arrow()),
            Node::Slot(slot) => frame.read(*slot, rows)?,
            Node::Call(kernel, args) => {
                let args = evaluate_all(args, frame, rows, false)?;
                let mut fail = |row, class| frame.fail(rows.in_frame(row), class, self.at);
                kernel.run(&args, rows.len(), &self.ty.arrow(), &mut fail)?
            }
            Node::Junction { decided_by, terms } => junction(*decided_by, terms, frame, rows)?,
            Node::Case { branches, otherwise } => case(branches, otherwise, frame, rows)?,
            Node::Coalesce(terms) => coalesce(terms, frame, rows)?,
            Node::Let { slot, value, body } => {
                let value = value.column(frame, rows)?;
                frame.write(*slot, value, rows)?;
                let result = body.column(frame, rows)?;
                frame.release(*slot);
                result
            }
            Node::Struct(fields) => {
                let DataType::Struct(names) = self.ty.arrow() else { unreachable!("a struct has a struct's type") };
                let fields = evaluate_all(fields, frame, rows, true)?.into_iter().map(|field| field.array);
                Arc::new(StructArray::try_new(names, fields.collect(), None)?)
            }
            Node::Now => Arc::new(TimestampNanosecondArray::from_value(frame.context.now_unix_nanos, rows.len())),
            Node::Entropy(site) => frame.entropy(*site, rows),
        }))
    }
}

fn evaluate_all(exprs: &[Expr], frame: &mut Frame, rows: &Rows, expand: bool) -> Result<Vec<Value>, Stop> {
    let mut bytes = 0;
    let evaluate = |expr: &Expr| {
        let value = if expand { Value::column(expr.column(frame, rows)?) } else { expr.evaluate(frame, rows)? };
        bytes += size::bytes(&value.array);
        size::within(bytes, MAX_WORKING).map(|()| value)
    };
    exprs.iter().map(evaluate).collect()
}

/// The rows in which a condition has the value `wanted`, which NULL never has.
pub(super) fn rows_where(condition: &BooleanArray, wanted: bool) -> BooleanBuffer {
    let matches = if wanted { condition.values().clone() } else { !condition.values() };
    match condition.nulls() {
        Some(nulls) => &matches & nulls.inner(),
        None => matches,
    }
}

fn junction(decided_by: bool, terms: &[Expr], frame: &mut Frame, rows: &Rows) -> Result<ArrayRef, Stop> {
    let mut decided = BooleanBuffer::new_unset(rows.len());
    let mut known = BooleanBuffer::new_set(rows.len());
    for term in terms {
        let Some(truth) = test(term, &!&decided, frame, rows)? else { break };
        decided = &decided | &rows_where(&truth, decided_by);
        if let Some(nulls) = truth.nulls() {
            known = &known & nulls.inner();
        }
    }
    let nulls = Some(NullBuffer::new(&known | &decided)).filter(|nulls| nulls.null_count() > 0);
    Ok(Arc::new(BooleanArray::new(if decided_by { decided } else { !&decided }, nulls)))
}

/// A condition's value in the `open` places among `rows`, if there are any. Elsewhere it means nothing.
fn test(condition: &Expr, open: &BooleanBuffer, frame: &mut Frame, rows: &Rows) -> Result<Option<BooleanArray>, Stop> {
    let count = open.count_set_bits();
    if count == 0 {
        return Ok(None);
    }
    // Picking rows out costs a copy. That is worth it to guard, or to skip most of them.
    Ok(Some(if count == rows.len() || !condition.can_fail && count > rows.len() / 4 {
        condition.column(frame, rows)?.as_boolean().clone()
    } else {
        let picked = set_places(open);
        spread(condition.column(frame, &rows.pick(&picked))?.as_boolean(), &picked, rows.len())
    }))
}

/// Puts `values` at `places` among `len` NULLs.
fn spread(values: &BooleanArray, places: &[u32], len: usize) -> BooleanArray {
    let [mut truth, mut valid] = [(); 2].map(|()| BooleanBufferBuilder::new(len));
    truth.append_n(len, false);
    valid.append_n(len, false);
    for (value, &place) in values.iter().zip(places) {
        truth.set_bit(place as usize, value == Some(true));
        valid.set_bit(place as usize, value.is_some());
    }
    BooleanArray::new(truth.finish(), Some(valid.finish().into()))
}

/// A column that is put together from several, each giving some of its rows.
struct Patchwork {
    patches: Vec<ArrayRef>,
    /// For each row, a patch and a place in it.
    origins: Vec<(usize, usize)>,
    bytes: usize,
}

impl Patchwork {
    fn new(len: usize) -> Self {
        Self { patches: Vec::new(), origins: vec![(0, 0); len], bytes: 0 }
    }

    /// Gives `value` to the rows at `places`, over any that they had.
    fn add(&mut self, value: Value, places: &[u32]) -> Result<(), Stop> {
        self.bytes += value.expanded_bytes(places.len());
        size::within(self.bytes, MAX_REPLY)?;
        for (index, &place) in places.iter().enumerate() {
            self.origins[place as usize] = (self.patches.len(), value.index(index));
        }
        self.patches.push(value.array);
        Ok(())
    }

    fn finish(self) -> Result<ArrayRef, Stop> {
        Ok(interleave(&self.patches.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &self.origins)?)
    }
}

fn case(branches: &[(Expr, Expr)], otherwise: &Expr, frame: &mut Frame, rows: &Rows) -> Result<ArrayRef, Stop> {
    let mut result = Patchwork::new(rows.len());
    let mut give = |value: &Expr, taken: &BooleanBuffer, frame: &mut Frame| {
        let places = set_places(taken);
        result.add(value.evaluate(frame, &rows.pick(&places))?, &places)
    };
    let mut open = BooleanBuffer::new_set(rows.len());
    for (when, then) in branches {
        let Some(truth) = test(when, &open, frame, rows)? else { break };
        let taken = &open & &rows_where(&truth, true);
        give(then, &taken, frame)?;
        open = &open ^ &taken;
    }
    give(otherwise, &open, frame)?;
    result.finish()
}

fn coalesce(terms: &[Expr], frame: &mut Frame, rows: &Rows) -> Result<ArrayRef, Stop> {
    let mut result = Patchwork::new(rows.len());
    let mut open: Vec<u32> = (0..rows.len() as u32).collect();
    for term in terms {
        let value = term.column(frame, &rows.pick(&open))?;
        if open.len() == rows.len() && value.logical_null_count() == 0 {
            return Ok(value);
        }
        let absent = is_null(&value)?;
        result.add(Value::column(value), &open)?;
        open = absent.values().set_indices().map(|place| open[place]).collect();
    }
    result.finish()
}
