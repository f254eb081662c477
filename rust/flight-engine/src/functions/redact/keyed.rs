//! Functions that follow from a value's hash.

use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray};
use arrow::datatypes::Float64Type;
use hmac::{Hmac, KeyInit, Mac};
use sha2::{Digest, Sha256};

use super::{apply_to_each, rewrite};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Fault, Kernel, Node};
use crate::functions::{Builder, Call, Mode};
use crate::proto::KeyUse;
use crate::types::Type;

const MAX_KEY_NAME: usize = 64;

/// The plan holds only the key's name. Its secret comes with each stream, as an argument.
pub fn pseudonym(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    let (name, at) = (call.args[1].as_text().unwrap_or_default().to_ascii_lowercase(), call.args[1].at);
    if !(1..=MAX_KEY_NAME).contains(&name.len()) || !name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_') {
        return Err(at
            .error(format!("a key's name is 1 to {MAX_KEY_NAME} letters, digits and underscores"))
            .with_hint("give the name here, and the key itself in DELIVER_KEY_<NAME>"));
    }
    let index = builder.keys.iter().position(|key| key.name == name).unwrap_or_else(|| {
        builder.keys.push(KeyUse { name, position: Some(at) });
        builder.keys.len() - 1
    });
    call.args.push(Expr::new(Node::Key(index), Type::Binary, at));
    apply_to_each(builder, call, |args, rows| {
        let keyed = Hmac::<Sha256>::new_from_slice(args[2].array.as_binary::<i32>().value(0))
            .map_err(|_| Fault::new("the key is not valid"))?;
        rewrite(&args[0], rows, |_, text, out| {
            let mut digits = [0; 64];
            hex::encode_to_slice(keyed.clone().chain_update(text).finalize().into_bytes(), &mut digits).ok()?;
            out.push_str(str::from_utf8(&digits).ok()?);
            Some(())
        })
    })
}

pub fn sample(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    let rate = builder.convert(call.args.remove(1), &Type::Double, Mode::Cast)?;
    let constant = rate.as_constant().and_then(|rate| rate.as_primitive::<Float64Type>().iter().next()?);
    if constant.is_some_and(|rate| !(0.0..=1.0).contains(&rate)) {
        return Err(rate.at.error("the rate of sample must be from 0 to 1"));
    }
    let kernel = Kernel::new(None, |args, rows| {
        let (keys, rates) = (args[0].texts(), args[1].array.as_primitive::<Float64Type>());
        let kept = |row| {
            let index = args[1].index(row);
            let rate = rates.is_valid(index).then(|| rates.value(index))?;
            Some(fraction(keys.get(row)?) < rate)
        };
        Ok(Arc::new((0..rows).map(kept).collect::<BooleanArray>()))
    });
    builder.apply(kernel, vec![call.args.remove(0), rate], Type::Bool, call.at)
}

/// The first 53 bits of the key's SHA-256, from 0 up to 1.
fn fraction(key: &str) -> f64 {
    let bits = Sha256::digest(key)[..8].iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    (bits >> 11) as f64 / (1u64 << 53) as f64
}
