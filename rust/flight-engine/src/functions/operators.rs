//! Comparison, arithmetic and logic.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::compute::kernels::{boolean, numeric};
use arrow::datatypes::{DataType, Schema, TimeUnit};
use datafusion_expr::Operator;
use datafusion_expr::type_coercion::binary::BinaryTypeCoercer;
use datafusion_physical_expr::expressions::{BinaryExpr, LikeExpr, in_list};

use super::stock::{self, Physical};
use super::{Builder, Call, Mode, always_fails, matching, regexp};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Kernel, Node};
use crate::proto::{FailureClass, Position};
use crate::types::Type;

/// Up to this many items, comparing with each is faster than hashing.
const SHORT_LIST: usize = 3;

fn binary(operator: Operator) -> impl FnOnce(Vec<Physical>, &Schema) -> datafusion_common::Result<Physical> {
    move |operands, _| {
        Ok(Arc::new(BinaryExpr::new(operands[0].clone(), operator, operands[1].clone()).with_fail_on_overflow(true)))
    }
}

impl Builder {
    /// Applies a DataFusion operator to operands that already have the types that it takes.
    fn operate(
        &mut self,
        args: Vec<Expr>,
        class: Option<FailureClass>,
        at: Position,
        operation: impl FnOnce(Vec<Physical>, &Schema) -> datafusion_common::Result<Physical>,
    ) -> Checked<Expr> {
        let types: Vec<_> = args.iter().map(|arg| arg.ty.arrow()).collect();
        let (kernel, ty) =
            stock::compile(&args, &types, class, None, operation).map_err(|fault| always_fails(&fault.detail, at))?;
        if class.is_none() {
            // Whatever is promised not to fail is tried once.
            kernel
                .attempt(&args.iter().map(stock::sample).collect::<Vec<_>>(), 1)
                .map_err(|fault| always_fails(&fault.detail, at))?;
        }
        self.apply(kernel, args, ty, at)
    }

    pub fn compare(&mut self, left: Expr, operator: Operator, right: Expr, at: Position) -> Checked<Expr> {
        let args = self.comparable(left, vec![right], at)?;
        if let (Operator::Eq, Some(text)) = (operator, args[1].as_text()) {
            return self.apply(matching::starts_with(text, true), args, Type::Bool, at);
        }
        self.operate(args, None, at, binary(operator))
    }

    pub fn is_in(&mut self, value: Expr, items: Vec<Expr>, at: Position) -> Checked<Expr> {
        let hashable = |item: &Expr| {
            item.as_constant().is_some() && !item.ty.is_nested() && (item.ty == items[0].ty || item.ty == Type::Null)
        };
        if items.len() > SHORT_LIST && items.iter().all(hashable) {
            let args = self.comparable(value, items, at)?;
            let types: Vec<_> = args.iter().map(|arg| arg.ty.arrow()).collect();
            let (kernel, ty) = stock::compile(&args, &types, None, None, |mut operands, schema| {
                in_list(operands.remove(0), operands, &false, schema)
            })
            .map_err(|fault| always_fails(&fault.detail, at))?;
            // The items are in the kernel's hash table; it needs no more of them.
            return self.apply(kernel, args[..1].to_vec(), ty, at);
        }
        self.share(value, |builder, value| {
            let terms = items
                .into_iter()
                .map(|item| builder.compare(value.clone(), Operator::Eq, item, at))
                .collect::<Checked<_>>()?;
            builder.junction(true, terms, at)
        })
    }

    /// `= ANY`. Unlike `array_has`, it is an OR of comparisons: false if there are none, NULL if a NULL may be equal.
    pub fn equals_any(&mut self, value: Expr, array: Expr, at: Position) -> Checked<Expr> {
        let kernel = Kernel::new(None, |args, rows| {
            let (has, lists) = (args[0].array.as_boolean(), args[1].array.as_list::<i32>());
            let nulls = lists.values().logical_nulls();
            let truth = |row| {
                let (place, list) = (args[0].index(row), args[1].index(row));
                let mut elements = lists.value_offsets()[list] as usize..lists.value_offsets()[list + 1] as usize;
                if lists.is_valid(list) && elements.is_empty() {
                    return Some(false);
                }
                let found = has.is_valid(place).then(|| has.value(place))?;
                (found || !elements.any(|element| nulls.as_ref().is_some_and(|nulls| nulls.is_null(element))))
                    .then_some(found)
            };
            Ok(Arc::new((0..rows).map(truth).collect::<BooleanArray>()))
        });
        let array = self.argument('L', array, "the argument of ANY or ALL")?;
        self.share(array, |builder, array| {
            let has = builder.function("array_has", vec![array.clone(), value], at)?;
            builder.apply(kernel, vec![has, array], Type::Bool, at)
        })
    }

    /// OR if `decided_by` is true, else AND.
    pub fn junction(&mut self, decided_by: bool, terms: Vec<Expr>, at: Position) -> Checked<Expr> {
        let name = if decided_by { "OR" } else { "AND" };
        let terms = terms.into_iter().map(|term| self.condition(term, name)).collect::<Checked<_>>()?;
        Ok(Expr::new(Node::Junction { decided_by, terms }, Type::Bool, at))
    }

    pub fn not(&mut self, value: Expr) -> Checked<Expr> {
        let (at, value) = (value.at, self.condition(value, "NOT")?);
        let kernel = Kernel::new(None, |args, _| Ok(Arc::new(boolean::not(args[0].array.as_boolean())?)));
        self.apply(kernel, vec![value], Type::Bool, at)
    }

    pub fn is_null(&mut self, value: Expr) -> Checked<Expr> {
        let at = value.at;
        self.apply(
            Kernel::new(None, |args, _| Ok(Arc::new(boolean::is_null(&args[0].array)?))),
            vec![value],
            Type::Bool,
            at,
        )
    }

    pub fn like(&mut self, text: Expr, pattern: Expr, ignore_case: bool, at: Position) -> Checked<Expr> {
        let args =
            vec![self.argument('t', text, "the left side of LIKE")?, self.argument('t', pattern, "a LIKE pattern")?];
        if let Some(pattern) = args[1].as_text() {
            if let Some(prefix) = matching::like_prefix(pattern).filter(|_| !ignore_case) {
                return self.apply(matching::starts_with(prefix, false), args, Type::Bool, at);
            }
            // For these Arrow would compile a regular expression anew on each batch.
            if ignore_case || pattern.contains(['_', '\\']) {
                let regex = Expr::text(&matching::like_as_regex(pattern), args[1].at);
                let args = vec![args[0].clone(), regex, Expr::text(if ignore_case { "si" } else { "s" }, at)];
                return regexp::like(self, Call { name: "regexp_like", args, at, element: Type::Null });
            }
        }
        let class = args[1].as_constant().is_none().then_some(FailureClass::InvalidArgument);
        self.operate(args, class, at, |operands, _| {
            Ok(Arc::new(LikeExpr::new(false, ignore_case, operands[0].clone(), operands[1].clone())))
        })
    }

    /// `||`, on text or on arrays.
    pub fn concatenate(&mut self, left: Expr, right: Expr, at: Position) -> Checked<Expr> {
        let function = match (&left.ty, &right.ty) {
            (Type::List(_), Type::List(_)) => "array_concat",
            (Type::List(_), _) => "array_append",
            (_, Type::List(_)) => "array_prepend",
            _ => {
                let args =
                    vec![self.argument('t', left, "each side of ||")?, self.argument('t', right, "each side of ||")?];
                return self.operate(args, Some(FailureClass::InvalidArgument), at, binary(Operator::StringConcat));
            }
        };
        self.function(function, vec![left, right], at)
    }

    pub fn negate(&mut self, value: Expr, at: Position) -> Checked<Expr> {
        let value =
            if is_interval(&value.ty) { value } else { self.argument('x', value, "what follows a minus sign")? };
        let ty = value.ty.clone();
        self.apply(
            Kernel::new(Some(FailureClass::Overflow), |args, _| Ok(numeric::neg(&args[0].array)?)),
            vec![value],
            ty,
            at,
        )
    }

    pub fn bitwise(&mut self, left: Expr, operator: Operator, right: Expr, at: Position) -> Checked<Expr> {
        let what = "each side of a bitwise operator";
        let args = vec![self.argument('n', left, what)?, self.argument('n', right, what)?];
        self.operate(args, None, at, binary(operator))
    }

    pub fn arithmetic(&mut self, left: Expr, operator: Operator, right: Expr, at: Position) -> Checked<Expr> {
        let mismatch = at.error(format!("cannot compute {} {operator} {}", left.ty, right.ty));
        let (left_type, right_type) = (left.ty.clone(), right.ty.clone());
        let args = [
            self.arithmetic_operand(left, &right_type, operator)?,
            self.arithmetic_operand(right, &left_type, operator)?,
        ];

        let types = [args[0].ty.arrow(), args[1].ty.arrow()];
        let is_float = |arg: &Expr| matches!(arg.ty, Type::Real | Type::Double);
        let wanted = if args[0].ty != args[1].ty
            && args.iter().any(is_float)
            && args.iter().all(|arg| arg.ty.is_number())
        {
            (DataType::Float64, DataType::Float64)
        } else {
            BinaryTypeCoercer::new(&types[0], &operator, &types[1]).get_input_types().map_err(|_| mismatch.clone())?
        };
        let (kernel, ty) =
            stock::compile(&args, &[wanted.0, wanted.1], Some(FailureClass::Overflow), None, binary(operator))
                .map_err(|_| mismatch)?;
        self.apply(kernel, args.into(), ty, at)
    }

    fn arithmetic_operand(&mut self, value: Expr, other: &Type, operator: Operator) -> Checked<Expr> {
        match (&value.ty, other) {
            // Beside a number, a timestamp or the difference of two is nanoseconds.
            (Type::Timestamp | Type::Temporal(DataType::Duration(TimeUnit::Nanosecond)), _)
                if other.is_number() || *other == Type::Null =>
            {
                self.convert(value, &Type::Int, Mode::Cast)
            }
            (Type::Timestamp | Type::Temporal(_), _) => Ok(value),
            _ => self.argument('x', value, &format!("each side of {operator}")),
        }
    }
}

fn is_interval(ty: &Type) -> bool {
    matches!(ty, Type::Temporal(DataType::Interval(_) | DataType::Duration(_)))
}
