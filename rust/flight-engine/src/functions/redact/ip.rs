//! IP addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use arrow::array::{Array, AsArray, BooleanArray, Int64Array};
use arrow::datatypes::Int64Type;

use super::address::{parse, write_v4, write_v6};
use super::{apply_to_each, rewrite};
use crate::diagnostic::Checked;
use crate::eval::{Expr, Kernel};
use crate::functions::{Builder, Call};
use crate::types::Type;

/// For IPv4 and IPv6: the bits kept by default, and all there are.
const PREFIXES: [(i64, i64); 2] = [(24, 32), (48, 128)];
/// A 6to4 address (RFC 3056) is these 16 bits, then a whole IPv4 address.
const SIX_TO_FOUR: u16 = 0x2002;

/// The first `bits` of 128.
fn prefix(address: u128, bits: u32) -> u128 {
    address & !u128::MAX.checked_shr(bits).unwrap_or(0)
}

pub fn mask(builder: &mut Builder, mut call: Call) -> Checked<Expr> {
    for (index, (usual, most)) in PREFIXES.into_iter().enumerate() {
        match call.args.get(index + 1) {
            None => call.args.push(Expr::int(usual, call.at)),
            Some(bits) if bits.as_int().is_some_and(|bits| !(0..=most).contains(&bits)) => {
                return Err(bits.at.error(format!("argument {} of mask_ip must be from 0 to {most}", index + 2)));
            }
            Some(_) => {}
        }
    }
    apply_to_each(builder, call, |args, rows| {
        let lengths = [1, 2].map(|index| args[index].array.as_primitive::<Int64Type>());
        rewrite(&args[0], rows, |row, text, out| {
            let bits = |version: usize| bits_at(lengths[version], args[version + 1].index(row), PREFIXES[version].1);
            match parse(text)? {
                IpAddr::V4(address) => {
                    let masked = prefix(u128::from(address.to_bits()) << 96, bits(0)?) >> 96;
                    write_v4(Ipv4Addr::from_bits(masked as u32), out)
                }
                IpAddr::V6(address) => {
                    let most = if address.segments()[0] == SIX_TO_FOUR { 16 + bits(0)? } else { 128 };
                    write_v6(Ipv6Addr::from_bits(prefix(address.to_bits(), bits(1)?.min(most))), out)
                }
            }
        })
    })
}

fn bits_at(array: &Int64Array, index: usize, most: i64) -> Option<u32> {
    (array.is_valid(index) && (0..=most).contains(&array.value(index))).then(|| array.value(index) as u32)
}

pub fn is_address(builder: &mut Builder, call: Call) -> Checked<Expr> {
    test(builder, call, |text| Some(parse(text).is_some()))
}

pub fn is_within(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let range = |arg: &Expr| {
        arg.as_text().and_then(Range::parse).ok_or_else(|| {
            arg.at.error("this is not a range of addresses").with_hint("write it like '10.0.0.0/8' or '2001:db8::/32'")
        })
    };
    let ranges = call.args[1..].iter().map(range).collect::<Checked<Vec<_>>>()?;
    test(builder, call, move |text| {
        let address = parse(text)?;
        Some(ranges.iter().any(|range| range.contains(address)))
    })
}

fn test(
    builder: &mut Builder,
    call: Call,
    test: impl Fn(&str) -> Option<bool> + Send + Sync + 'static,
) -> Checked<Expr> {
    let kernel = Kernel::new(None, move |args, rows| {
        let texts = args[0].texts();
        Ok(Arc::new((0..rows).map(|row| test(texts.get(row)?)).collect::<BooleanArray>()))
    });
    builder.apply(kernel, call.args, Type::Bool, call.at)
}

/// A CIDR range. IPv4 is held in its mapped form.
struct Range {
    network: u128,
    bits: u32,
    is_v4: bool,
}

impl Range {
    /// An address alone is a range of one.
    fn parse(text: &str) -> Option<Self> {
        let (written, length) = text.split_once('/').map_or((text, None), |(address, length)| (address, Some(length)));
        let address = written.parse::<IpAddr>().ok()?;
        let most = if address.is_ipv4() { 32 } else { 128 };
        let bits = 128 - most + length.map_or(Ok(most), str::parse::<u32>).ok().filter(|bits| *bits <= most)?;
        Some(Self { network: prefix(wide(address), bits), bits, is_v4: address.to_canonical().is_ipv4() && bits >= 96 })
    }

    fn contains(&self, address: IpAddr) -> bool {
        address.is_ipv4() == self.is_v4 && prefix(wide(address), self.bits) == self.network
    }
}

fn wide(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_ipv6_mapped().to_bits(),
        IpAddr::V6(address) => address.to_bits(),
    }
}
