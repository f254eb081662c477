//! Functions that choose between values, build structs, or make values from nothing.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type, TimeUnit};
use datafusion_expr::Operator;

use super::{Builder, Call, Mode, render, stock};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Kernel, Node, Role, masked};
use crate::proto::Position;
use crate::types::Type;

pub const MAX_NAME_BYTES: usize = 255;

pub fn check_name(name: &str, at: Position) -> Checked<()> {
    if name.len() > MAX_NAME_BYTES {
        return Err(at.error(format!("a name may be at most {MAX_NAME_BYTES} bytes")));
    }
    Ok(())
}

impl Builder {
    pub fn case(&mut self, branches: Vec<(Expr, Expr)>, otherwise: Expr, at: Position) -> Checked<Expr> {
        let ty = Self::common_type(branches.iter().map(|(_, then)| then).chain([&otherwise]))?;
        let branch = |(when, then)| Ok((self.condition(when, "WHEN")?, self.convert(then, &ty, Mode::Merge)?));
        let branches = branches.into_iter().map(branch).collect::<Checked<_>>()?;
        let otherwise = self.convert(otherwise, &ty, Mode::Merge)?;
        Ok(Expr::new(Node::Case { branches, otherwise }, ty, at))
    }

    /// Each field is a name, where that was written, and a value.
    pub fn structure(fields: Vec<(String, Position, Expr)>, at: Position) -> Checked<Expr> {
        if fields.is_empty() {
            return Err(at.error("a struct needs at least one field"));
        }
        let mut seen = HashSet::new();
        for (name, at, _) in &fields {
            check_name(name, *at)?;
            if !seen.insert(name) {
                return Err(at.error(format!("the struct has two fields named \"{name}\"")));
            }
        }
        let (types, values): (Vec<_>, _) =
            fields.into_iter().map(|(name, _, value)| ((name, value.ty.clone()), value)).unzip();
        Ok(Expr::new(Node::Struct(values), Type::Struct(types.into()), at))
    }

    /// The struct's field number `index`, which has this name and type.
    pub fn field(&mut self, value: Expr, index: usize, (name, ty): (String, Type)) -> Checked<Expr> {
        let at = value.at;
        if let Node::Struct(fields) = &*value.node {
            return Ok(fields[index].clone().placed(at));
        }
        let kernel = Kernel::new(None, move |args, _| {
            Ok(masked(args[0].array.as_struct().column(index), args[0].array.nulls())?)
        });
        self.apply(kernel.in_role(Role::Field(name)), vec![value], ty, at)
    }

    fn entropy(&mut self, at: Position) -> Expr {
        self.entropy_sites += 1;
        Expr::new(Node::Entropy(self.entropy_sites), Type::Int, at)
    }
}

pub fn coalesce(_: &mut Builder, call: Call) -> Checked<Expr> {
    Ok(Expr::new(Node::Coalesce(call.args), call.element, call.at))
}

pub fn nvl2(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    let absent = builder.is_null(call.args.remove(0))?;
    builder.case(vec![(absent, call.args.remove(1))], call.args.remove(0), call.at)
}

pub fn nullif(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    let (other, at) = (call.args.remove(1), call.at);
    builder.share(call.args.remove(0), |builder, value| {
        let equal = builder.compare(value.clone(), Operator::Eq, other, at)?;
        builder.case(vec![(equal, Expr::null(Type::Null, at))], value, at)
    })
}

/// `greatest` and `least`. Merged as text, 7 would be greater than 12.
pub fn extreme(builder: &mut Builder, call: Call) -> Checked<Expr> {
    if let Some(text) = call.args.iter().find(|arg| matches!(arg.ty, Type::Text | Type::Json))
        && call.args.iter().any(|arg| arg.ty.is_number())
    {
        let error = text.at.error(format!("{} cannot mix {} and numbers", call.name, text.ty));
        return Err(error.with_hint("use CAST(... AS BIGINT) or CAST(... AS DOUBLE)"));
    }
    let (args, element) = builder.prepare_arguments(call.name, "E*", call.args, call.at)?;
    stock::giving_element(builder, Call { args, element, ..call })
}

pub fn itself(_: &mut Builder, mut call: Call) -> Checked<Expr> {
    Ok(call.args.remove(0))
}

pub fn get_field(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    let Type::Struct(fields) = call.args[0].ty.clone() else { return builder.function("json_get", call.args, call.at) };
    let name = call.args.remove(1);
    let index = fields.iter().position(|field| Some(field.0.as_str()) == name.as_text());
    let index = index.ok_or_else(|| name.at.error(format!("{} has no such field", call.args[0].ty)))?;
    builder.field(call.args.remove(0), index, fields[index].clone())
}

pub fn numbered_struct(_: &mut Builder, call: Call) -> Checked<Expr> {
    Builder::structure(
        call.args.into_iter().enumerate().map(|(index, value)| (format!("c{index}"), value.at, value)).collect(),
        call.at,
    )
}

pub fn named_struct(_: &mut Builder, call: Call) -> Checked<Expr> {
    let field = |pair: &[Expr]| match (pair[0].as_text(), pair.get(1)) {
        (Some(name), Some(value)) => Ok((name.to_owned(), pair[0].at, value.clone())),
        _ => Err(pair[0].at.error("named_struct takes pairs of a name in single quotes and a value")),
    };
    Builder::structure(call.args.chunks(2).map(field).collect::<Checked<_>>()?, call.at)
}

pub fn random(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let kernel = Kernel::new(None, |args, _| {
        let fraction = |bits: i64| (bits as u64 >> 11) as f64 / (1u64 << 53) as f64;
        Ok(Arc::new(args[0].array.as_primitive::<Int64Type>().unary::<_, Float64Type>(fraction)))
    });
    let bits = builder.entropy(call.at);
    builder.apply(kernel, vec![bits], Type::Double, call.at)
}

/// Version 4.
pub fn uuid(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let kernel = Kernel::new(None, |args, _| {
        let [high, low] = [0, 1].map(|index| args[index].array.as_primitive::<Int64Type>().values().iter());
        render::column(high.zip(low).map(Some), |out, (&high, &low)| {
            let (high, low) = (high as u64, low as u64);
            write!(out, "{:08x}-{:04x}-4{:03x}-", high >> 32, high >> 16 & 0xffff, high & 0xfff)?;
            write!(out, "{:04x}-{:012x}", low >> 50 | 0x8000, low & 0xffff_ffff_ffff)
        })
    });
    let bits = vec![builder.entropy(call.at), builder.entropy(call.at)];
    builder.apply(kernel, bits, Type::Text, call.at)
}

pub fn arrow_cast(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    let name = call.args.remove(1);
    let exact =
        name.as_text().filter(|name| name.len() <= MAX_NAME_BYTES).and_then(|name| name.parse::<DataType>().ok());
    let Some((ty, exact)) = exact.as_ref().and_then(Type::of).zip(exact) else {
        return Err(name.at.error("this is not an Arrow type that a record can hold"));
    };
    if let (Type::Int, DataType::Timestamp(unit, _)) = (&call.args[0].ty, &exact) {
        // Here the type names the number's unit; a plain cast would guess it.
        let function = match unit {
            TimeUnit::Second => "to_timestamp_seconds",
            TimeUnit::Millisecond => "to_timestamp_millis",
            TimeUnit::Microsecond => "to_timestamp_micros",
            TimeUnit::Nanosecond => "to_timestamp_nanos",
        };
        return builder.function(function, call.args, call.at);
    }
    builder.cast(call.args.remove(0).placed(call.at), &ty, exact, Mode::Cast)
}

pub fn arrow_typeof(_: &mut Builder, call: Call) -> Checked<Expr> {
    Ok(Expr::text(&call.args[0].ty.arrow().to_string(), call.at))
}
