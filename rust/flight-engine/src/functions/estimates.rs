//! How much a function would allocate for a row, for those whose result can
//! dwarf their arguments. Asking first is what keeps one record from
//! exhausting the engine's memory.

use arrow::array::{Array, AsArray};
use arrow::datatypes::Int64Type;

use crate::eval::{Value, size};

/// What an array spends on an element beside its bytes; see [`size::bytes_in`].
const OVERHEAD: usize = size_of::<i32>();

pub fn of(function: &str) -> Option<fn(&[Value], usize) -> usize> {
    Some(match function {
        "repeat" => |args, row| count(&args[1], row).saturating_mul(args[0].row_bytes(row)),
        "lpad" | "rpad" => |args, row| count(&args[1], row),
        "replace" => replace,
        "concat_ws" => |args, row| args[0].row_bytes(row) * args.len().saturating_sub(2),
        "range" | "generate_series" => series,
        "array_repeat" => |args, row| count(&args[1], row).saturating_mul(OVERHEAD + args[0].row_bytes(row)),
        "array_resize" => |args, row| {
            let fill = args.get(2).map_or(size_of::<i64>(), |fill| fill.row_bytes(row));
            count(&args[1], row).saturating_mul(OVERHEAD + fill)
        },
        "array_replace_all" => |args, row| length(&args[0], row) * args[2].row_bytes(row),
        "array_replace_n" => |args, row| length(&args[0], row).min(count(&args[3], row)) * args[2].row_bytes(row),
        "array_to_string" => {
            |args, row| length(&args[0], row) * args[1..].iter().map(|text| text.row_bytes(row)).sum::<usize>()
        }
        // Time, not memory: it fills a table of this many cells.
        "levenshtein" => |args, row| args[0].row_bytes(row) * args[1].row_bytes(row),
        _ => return None,
    })
}

fn integer(value: &Value, row: usize) -> Option<i64> {
    let (integers, index) = (value.array.as_primitive::<Int64Type>(), value.index(row));
    integers.is_valid(index).then(|| integers.value(index))
}

fn count(value: &Value, row: usize) -> usize {
    integer(value, row).unwrap_or(0).max(0) as usize
}

/// The number of elements in a list, at its deepest level.
fn length(list: &Value, row: usize) -> usize {
    let (mut array, mut rows) = (&list.array, list.index(row)..list.index(row) + 1);
    while let Some(lists) = array.as_list_opt::<i32>() {
        let offsets = lists.value_offsets();
        (array, rows) = (lists.values(), offsets[rows.start] as usize..offsets[rows.end] as usize);
    }
    rows.len()
}

fn replace(args: &[Value], row: usize) -> usize {
    let [Some(text), Some(from), Some(to)] = [0, 1, 2].map(|index| args[index].texts().get(row)) else { return 0 };
    let growth = to.len().saturating_sub(from.len());
    let worst = text.len() + (text.len() + 1) * growth;
    // Counting costs a pass over the text, so it is kept for rows that could be large.
    if worst < size::MAX_VALUE / 1024 { text.len() } else { text.len() + text.matches(from).count() * growth }
}

fn series(args: &[Value], row: usize) -> usize {
    let number = |index: usize| integer(&args[index], row).map(i128::from);
    let (start, stop, step) = match args.len() {
        1 => (Some(0), number(0), Some(1)),
        2 => (number(0), number(1), Some(1)),
        _ => (number(0), number(1), number(2)),
    };
    let steps = (|| (stop? - start?).checked_div(step?))().unwrap_or(0).max(0);
    usize::try_from(steps).unwrap_or(usize::MAX).saturating_mul(OVERHEAD + size_of::<i64>())
}
