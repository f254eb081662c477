//! Functions that redact. Given what they cannot parse they return NULL, never their input.

mod address;
pub mod ip;
pub mod json;
pub mod keyed;
mod patterns;
pub mod scrub;
pub mod url;

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, ListArray};

use super::{Builder, Call};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Fault, Kernel, TextColumn, Value, size};
use crate::proto::FailureClass;
use crate::types::Type;

/// A text column made from `texts`. `write` is given a row and its text, and returns None for NULL.
fn rewrite(
    texts: &Value,
    rows: usize,
    mut write: impl FnMut(usize, &str, &mut String) -> Option<()>,
) -> Result<ArrayRef, Fault> {
    let mut out = TextColumn::new(rows, size::bytes(&texts.array));
    let (texts, mut value) = (texts.texts(), String::new());
    for row in 0..rows {
        value.clear();
        out.end(texts.get(row).and_then(|text| write(row, text, &mut value)).map(|()| value.as_str()));
        if out.bytes() > size::MAX_VALUE {
            return Err(Fault::too_large());
        }
    }
    Ok(out.finish())
}

/// Applies a function of text to the call's first argument, or to each of its elements if it is an array.
fn apply_to_each(
    builder: &mut Builder,
    call: Call,
    function: impl Fn(&[Value], usize) -> Result<ArrayRef, Fault> + Send + Sync + 'static,
) -> Checked<Expr> {
    let ty = call.args[0].ty.clone();
    let varies = |arg: &&Expr| !arg.is_fixed();
    if let (Type::List(_), Some(option)) = (&ty, call.args[1..].iter().find(varies)) {
        return Err(option.at.error(format!("on an array, {} takes constant options", call.name)));
    }
    let kernel = Kernel::new(Some(FailureClass::ValueTooLarge), move |args, rows| each(&function, args, rows));
    builder.apply(kernel, call.args, ty, call.at)
}

fn each(
    function: &impl Fn(&[Value], usize) -> Result<ArrayRef, Fault>,
    args: &[Value],
    rows: usize,
) -> Result<ArrayRef, Fault> {
    if args[0].array.as_list_opt::<i32>().is_none() {
        return function(args, rows);
    }
    let lists = args[0].clone().expand(rows).map_err(|_| Fault::too_large())?;
    let (item, offsets, elements, nulls) = lists.as_list::<i32>().clone().into_parts();
    let count = elements.len();
    let args: Vec<_> = [Value::column(elements)].into_iter().chain(args[1..].iter().cloned()).collect();
    Ok(Arc::new(ListArray::try_new(item, offsets, each(function, &args, count)?, nulls)?))
}

/// The arguments after the first, which are text constants.
fn constants(call: &Call) -> impl Iterator<Item = &str> {
    call.args[1..].iter().filter_map(Expr::as_text)
}
