//! A vectorised function, and the search for the rows on which it fails.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use arrow::array::{
    Array, ArrayRef, AsArray, Datum, PrimitiveArray, StringArray, UInt32Array, new_empty_array, new_null_array,
};
use arrow::compute::{concat, take};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float32Type, Float64Type};
use arrow::error::ArrowError;
use datafusion_common::DataFusionError;

use super::Stop;
use super::size::{self, MAX_REPLY, MAX_VALUE};
use crate::proto::FailureClass;

/// Into how many parts a failing run of rows is cut. With 8, a batch in which
/// every row fails costs 1.14 calls a row.
const PARTS: usize = 8;

/// A value for each row, or one for all.
#[derive(Clone)]
pub struct Value {
    pub array: ArrayRef,
    pub constant: bool,
}

impl Value {
    pub fn column(array: ArrayRef) -> Self {
        Self { array, constant: false }
    }

    pub fn constant(array: ArrayRef) -> Self {
        Self { array, constant: true }
    }

    /// Where `row` is in the array.
    pub fn index(&self, row: usize) -> usize {
        if self.constant { 0 } else { row }
    }

    pub fn texts(&self) -> Texts<'_> {
        Texts { array: self.array.as_string(), constant: self.constant }
    }

    pub fn row_bytes(&self, row: usize) -> usize {
        size::bytes_in(&self.array, self.index(row)..self.index(row) + 1)
    }

    pub(super) fn expanded_bytes(&self, rows: usize) -> usize {
        size::bytes(&self.array) * if self.constant { rows } else { 1 }
    }

    pub fn expand(self, rows: usize) -> Result<ArrayRef, Stop> {
        if !self.constant {
            return Ok(self.array);
        }
        size::within(self.expanded_bytes(rows), MAX_REPLY)?;
        if let Some(text) = self.array.as_string_opt::<i32>().filter(|text| text.is_valid(0)) {
            return Ok(Arc::new(StringArray::new_repeated(text.value(0), rows)));
        }
        Ok(take(&self.array, &UInt32Array::from_value(0, rows), None)?)
    }

    /// A copy, since a slice of a list still holds its neighbours' elements and kernels may read them.
    fn copy(&self, rows: &UInt32Array) -> Result<Self, ArrowError> {
        Ok(if self.constant { self.clone() } else { Self::column(take(&self.array, rows, None)?) })
    }
}

impl Datum for Value {
    fn get(&self) -> (&dyn Array, bool) {
        (&self.array, self.constant)
    }
}

#[derive(Clone, Copy)]
pub struct Texts<'a> {
    array: &'a StringArray,
    constant: bool,
}

impl<'a> Texts<'a> {
    #[inline]
    pub fn get(&self, row: usize) -> Option<&'a str> {
        let index = if self.constant { 0 } else { row };
        self.array.is_valid(index).then(|| self.array.value(index))
    }
}

/// A kernel's failure on at least one of its rows.
#[derive(Debug)]
pub struct Fault {
    /// If absent, the kernel's usual class.
    pub class: Option<FailureClass>,
    /// May quote the arguments, so it is shown only while planning, when they come from the SQL.
    pub detail: String,
    /// The fault lies in the arguments' types, so no row could succeed.
    pub unsupported: bool,
}

impl Fault {
    pub fn new(detail: impl Into<String>) -> Self {
        Self { class: None, detail: detail.into(), unsupported: false }
    }

    pub fn of(class: FailureClass, detail: impl Into<String>) -> Self {
        Self { class: Some(class), ..Self::new(detail) }
    }

    pub fn too_large() -> Self {
        Self::of(FailureClass::ValueTooLarge, "the value would be over 16 MiB")
    }

    fn from_arrow(error: &ArrowError) -> Self {
        match error {
            ArrowError::DivideByZero => Self::of(FailureClass::DivisionByZero, "division by zero"),
            ArrowError::ArithmeticOverflow(_) => Self::of(FailureClass::Overflow, "the result is out of range"),
            ArrowError::CastError(detail)
            | ArrowError::ParseError(detail)
            | ArrowError::ComputeError(detail)
            | ArrowError::InvalidArgumentError(detail) => Self::new(detail),
            other => Self::new(other.to_string()),
        }
    }
}

impl From<ArrowError> for Fault {
    fn from(error: ArrowError) -> Self {
        Self::from_arrow(&error)
    }
}

impl From<DataFusionError> for Fault {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            DataFusionError::ArrowError(error, _) => Self::from_arrow(error),
            DataFusionError::NotImplemented(detail) | DataFusionError::Internal(detail) => {
                Self { unsupported: true, ..Self::new(detail) }
            }
            other => Self::new(other.message()),
        }
    }
}

type Function = dyn Fn(&[Value], usize) -> Result<ArrayRef, Fault> + Send + Sync;

/// What a kernel does with its arguments, as far as lineage must know.
pub enum Role {
    /// Anything at all.
    Operator,
    /// A function of the catalog, or a step in one.
    Function(&'static str),
    Cast,
    /// Takes the struct field of this name.
    Field(String),
}

/// A function from arguments and a row count to one value a row. It is given
/// only constants, and one row, when it is folded while planning.
pub struct Kernel {
    function: Box<Function>,
    /// How it usually fails. None promises that it cannot, so that it needs no guard.
    class: Option<FailureClass>,
    pub role: Role,
    /// What the SQL calls it, for EXPLAIN text.
    pub(super) name: OnceLock<String>,
}

impl Kernel {
    pub fn new(
        class: Option<FailureClass>,
        function: impl Fn(&[Value], usize) -> Result<ArrayRef, Fault> + Send + Sync + 'static,
    ) -> Self {
        Self { function: Box::new(function), class, role: Role::Operator, name: OnceLock::new() }
    }

    pub fn in_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub fn can_fail(&self) -> bool {
        self.class.is_some()
    }

    /// Makes the kernel fail, before it allocates, when the sum of `estimate` over its rows is too large.
    pub fn limited_by(self, estimate: fn(&[Value], usize) -> usize) -> Self {
        Self::new(self.class, move |args, rows| {
            if (0..rows).map(|row| estimate(args, row)).fold(0, usize::saturating_add) > MAX_VALUE {
                return Err(Fault::too_large());
            }
            (self.function)(args, rows)
        })
    }

    /// All the rows or none.
    pub fn attempt(&self, args: &[Value], rows: usize) -> Result<ArrayRef, Fault> {
        // Many functions copy a constant once for each row.
        if self.can_fail() && rows > 1 && args.iter().map(|arg| arg.expanded_bytes(rows)).sum::<usize>() > MAX_VALUE {
            return Err(Fault::too_large());
        }
        let result = catch_unwind(AssertUnwindSafe(|| (self.function)(args, rows)))
            .unwrap_or_else(|_| Err(Fault::new("the arguments are not valid")))?;
        if self.can_fail() && size::bytes(&result) > MAX_VALUE {
            return Err(Fault::too_large());
        }
        Ok(match result.data_type() {
            DataType::Float32 => with_one_nan(result.as_primitive::<Float32Type>(), f32::NAN),
            DataType::Float64 => with_one_nan(result.as_primitive::<Float64Type>(), f64::NAN),
            _ => result,
        })
    }

    /// Gives NULL for the rows that fail, and passes them to `fail` in order.
    pub(super) fn run(
        &self,
        args: &[Value],
        rows: usize,
        result: &DataType,
        fail: &mut dyn FnMut(usize, FailureClass),
    ) -> Result<ArrayRef, Stop> {
        if rows == 0 {
            return Ok(new_empty_array(result));
        }
        match self.attempt(args, rows) {
            Ok(array) => Ok(array),
            Err(_) => self.run_in_parts(args, 0..rows, &new_null_array(result, 1), fail),
        }
    }

    fn run_in_parts(
        &self,
        args: &[Value],
        rows: Range<usize>,
        null: &ArrayRef,
        fail: &mut dyn FnMut(usize, FailureClass),
    ) -> Result<ArrayRef, Stop> {
        let step = rows.len().div_ceil(PARTS);
        let (mut results, mut bytes) = (Vec::with_capacity(PARTS), 0);
        for start in rows.clone().step_by(step) {
            let part = start..rows.end.min(start + step);
            let indices = UInt32Array::from_iter_values(part.start as u32..part.end as u32);
            let copies = args.iter().map(|arg| arg.copy(&indices)).collect::<Result<Vec<_>, _>>()?;
            let result = match self.attempt(&copies, part.len()) {
                Ok(array) => array,
                Err(fault) if part.len() == 1 => {
                    fail(start, fault.class.or(self.class).unwrap_or(FailureClass::InvalidArgument));
                    null.clone()
                }
                Err(_) => self.run_in_parts(args, part, null, fail)?,
            };
            bytes += size::bytes(&result);
            size::within(bytes, MAX_REPLY)?;
            results.push(result);
        }
        Ok(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }
}

/// Arrow orders a NaN by its sign, which would be up to the processor and the C library.
fn with_one_nan<T: ArrowPrimitiveType>(floats: &PrimitiveArray<T>, nan: T::Native) -> ArrayRef {
    Arc::new(floats.unary::<_, T>(|float| if float.partial_cmp(&float).is_none() { nan } else { float }))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use arrow::array::Int64Array;
    use arrow::datatypes::Int64Type;

    use super::*;

    fn failures(kernel: &Kernel, rows: usize) -> (ArrayRef, Vec<usize>) {
        let args = [Value::column(Arc::new(Int64Array::from_iter_values(0..rows as i64)))];
        let mut failed = Vec::new();
        let result = kernel.run(&args, rows, &DataType::Int64, &mut |row, _| failed.push(row)).unwrap();
        (result, failed)
    }

    #[test]
    fn a_panic_fails_only_its_row() {
        let kernel = Kernel::new(Some(FailureClass::InvalidArgument), |args, _| {
            assert!(!args[0].array.as_primitive::<Int64Type>().values().contains(&37));
            Ok(args[0].array.clone())
        });
        let (result, failed) = failures(&kernel, 100);
        assert_eq!(failed, [37]);
        let want: Int64Array = (0..100).map(|n| (n != 37).then_some(n)).collect();
        assert_eq!(result.as_primitive::<Int64Type>(), &want);
    }

    #[test]
    fn work_is_near_linear_when_every_row_fails() {
        static SEEN: AtomicUsize = AtomicUsize::new(0);
        let kernel = Kernel::new(Some(FailureClass::InvalidArgument), |_, rows| {
            SEEN.fetch_add(rows, Ordering::Relaxed);
            Err(Fault::new("always"))
        });
        assert_eq!(failures(&kernel, 4096).1, (0..4096).collect::<Vec<_>>());
        assert_eq!(SEEN.load(Ordering::Relaxed), 5 * 4096);
    }
}
