//! DataFusion's own functions and operators, as kernels.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, RecordBatchOptions, StringArray, new_null_array};
use arrow::datatypes::{DataType, Decimal128Type, Field, Int64Type, Schema};
use datafusion_common::ScalarValue;
use datafusion_common::config::ConfigOptions;
use datafusion_expr::ScalarUDF;
use datafusion_expr::type_coercion::functions::fields_with_udf;
use datafusion_physical_expr::expressions::{CastExpr, Column, Literal};
use datafusion_physical_expr::{PhysicalExpr, ScalarFunctionExpr};

use super::convert::exact_cast;
use super::{Builder, Call, always_fails, estimates};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Fault, Kernel, Value};
use crate::proto::FailureClass;
use crate::types::Type;

pub type Physical = Arc<dyn PhysicalExpr>;

/// By name and by alias. The catalog says which of them a query may use.
pub static FUNCTIONS: LazyLock<HashMap<String, Arc<ScalarUDF>>> = LazyLock::new(|| {
    let mut by_name = HashMap::new();
    for function in datafusion_functions::all_default_functions()
        .into_iter()
        .chain(datafusion_functions_nested::all_default_nested_functions())
    {
        for name in function.aliases().iter().map(String::as_str).chain([function.name()]) {
            by_name.insert(name.to_owned(), Arc::clone(&function));
        }
    }
    by_name
});

static OPTIONS: LazyLock<Arc<ConfigOptions>> = LazyLock::new(Arc::default);

/// Compiles one DataFusion operation on `args`, which it takes as the `wanted` types.
/// Its result is `result`, if given, or else what DataFusion says.
pub fn compile(
    args: &[Expr],
    wanted: &[DataType],
    class: Option<FailureClass>,
    result: Option<Type>,
    operation: impl FnOnce(Vec<Physical>, &Schema) -> datafusion_common::Result<Physical>,
) -> Result<(Kernel, Type), Fault> {
    let (mut fields, mut operands) = (Vec::new(), Vec::<Physical>::new());
    for (arg, wanted) in args.iter().zip(wanted) {
        if let Some(constant) = arg.as_constant() {
            operands.push(Arc::new(Literal::new(ScalarValue::try_from_array(&exact_cast(constant, wanted)?, 0)?)));
            continue;
        }
        let column: Physical = Arc::new(Column::new("", fields.len()));
        fields.push(arg.ty.untagged_field(""));
        operands.push(if arg.ty.arrow() == *wanted {
            column
        } else {
            Arc::new(CastExpr::new(column, wanted.clone(), None))
        });
    }
    let schema = Arc::new(Schema::new(fields));
    let physical = operation(operands, &schema)?;
    let ty = result
        .or(Type::of(&physical.data_type(&schema)?))
        .ok_or_else(|| Fault::new("the result's type is not supported"))?;

    let arrow = ty.arrow();
    let kernel = Kernel::new(class, move |args, rows| {
        let columns = args.iter().filter(|arg| !arg.constant).map(|arg| Arc::clone(&arg.array)).collect();
        let batch = RecordBatch::try_new_with_options(
            Arc::clone(&schema),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        )?;
        let result = exact_cast(&physical.evaluate(&batch)?.into_array_of_size(rows)?, &arrow)?;
        // Arrow checks decimal arithmetic against 128 bits, not against the digits that the type has.
        if let Some(decimals) = result.as_primitive_opt::<Decimal128Type>() {
            decimals.validate_decimal_precision(decimals.precision())?;
        }
        Ok(result)
    });
    Ok((kernel, ty))
}

/// Calls the DataFusion function of the same name.
pub fn plain(builder: &mut Builder, call: Call) -> Checked<Expr> {
    returning(builder, call, None, false)
}

/// For a function that can fail only through an option, such as a unit or an algorithm.
pub fn with_options(builder: &mut Builder, call: Call) -> Checked<Expr> {
    returning(builder, call, None, true)
}

pub fn giving_element(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let ty = call.element.clone();
    if ty == Type::Null {
        return Ok(Expr::null(ty, call.at));
    }
    returning(builder, call, Some(ty), false)
}

pub fn giving_array(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let ty = Type::list(call.element.clone());
    let has_options = call.name == "array_sort";
    returning(builder, call, Some(ty), has_options)
}

pub fn flatten(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    match call.element.clone() {
        inner @ Type::List(_) => returning(builder, call, Some(inner), false),
        _ => Ok(call.args.remove(0)),
    }
}

/// DataFusion would round an integer by way of a float, and lose digits.
pub fn rounding(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    let keeps_units = |places: &Expr| places.as_int().is_some_and(|places| places >= 0);
    if call.args[0].ty == Type::Int && call.args.get(1).is_none_or(keeps_units) {
        return Ok(call.args.remove(0));
    }
    plain(builder, call)
}

/// DataFusion panics on a column with a negative length, where a constant one gives empty text.
pub fn padding(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    let clamp = Kernel::new(None, |args, _| {
        Ok(Arc::new(args[0].array.as_primitive::<Int64Type>().unary::<_, Int64Type>(|length| length.max(0))))
    });
    call.args[1] = builder.apply(clamp, vec![call.args[1].clone()], Type::Int, call.at)?;
    plain(builder, call)
}

fn returning(builder: &mut Builder, call: Call, result: Option<Type>, has_options: bool) -> Checked<Expr> {
    let Call { name, args, at, .. } = call;
    let mismatch = || {
        let types: Vec<_> = args.iter().map(|arg| arg.ty.to_string()).collect();
        at.error(format!("{name} cannot take ({})", types.join(", ")))
    };
    let function = &FUNCTIONS[name];
    let fields: Vec<_> = args.iter().map(|arg| Arc::new(Field::new("", arg.ty.arrow(), true))).collect();
    let wanted: Vec<_> = fields_with_udf(&fields, function.as_ref())
        .map_err(|_| mismatch())?
        .iter()
        .map(|field| field.data_type().clone())
        .collect();
    let (mut kernel, ty) = compile(&args, &wanted, Some(usual_failure(name)), result, |operands, schema| {
        Ok(Arc::new(ScalarFunctionExpr::try_new(Arc::clone(function), operands, schema, Arc::clone(&OPTIONS))?))
    })
    .map_err(|fault| always_fails(&fault.detail, at))?;
    if let Some(estimate) = estimates::of(name) {
        kernel = kernel.limited_by(estimate);
    }

    // Many functions check their types and options only when they run.
    if has_options && let Err(fault) = kernel.attempt(&args.iter().map(sample).collect::<Vec<_>>(), 1) {
        return Err(if fault.unsupported { mismatch() } else { always_fails(&fault.detail, at) });
    }
    builder.apply(kernel, args, ty, at)
}

fn usual_failure(name: &str) -> FailureClass {
    match name {
        "abs" | "factorial" | "gcd" | "lcm" => FailureClass::Overflow,
        _ if ["to_timestamp", "to_date", "to_unixtime", "make_date", "date_"]
            .iter()
            .any(|prefix| name.starts_with(prefix)) =>
        {
            FailureClass::InvalidTimestamp
        }
        _ => FailureClass::InvalidArgument,
    }
}

/// A value of the argument that no function with options refuses.
pub fn sample(arg: &Expr) -> Value {
    if let Some(constant) = arg.as_constant() {
        return Value::constant(Arc::clone(constant));
    }
    let seed: ArrayRef = match arg.ty {
        Type::Text | Type::Binary => Arc::new(StringArray::from(vec![""])),
        _ => Arc::new(Int64Array::from(vec![1])),
    };
    let arrow = arg.ty.arrow();
    Value::column(exact_cast(&seed, &arrow).unwrap_or_else(|_| new_null_array(&arrow, 1)))
}
