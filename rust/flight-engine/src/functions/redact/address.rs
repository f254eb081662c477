//! Addresses from and to text. These agree with the standard library's, at less cost.

use std::fmt::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// An IPv4-mapped address comes back as IPv4.
pub fn parse(text: &str) -> Option<IpAddr> {
    match parse_v4(text.as_bytes()) {
        Some(address) => Some(address.into()),
        None => parse_plain_v6(text.as_bytes()).or_else(|| text.parse().ok()).map(|address| address.to_canonical()),
    }
}

/// An octet's length is unpredictable, so it is computed rather than branched on.
fn parse_v4(text: &[u8]) -> Option<Ipv4Addr> {
    let mut padded = [b'.'; 20];
    padded[..15].get_mut(..text.len())?.copy_from_slice(text);
    let (mut at, mut bits, mut valid) = (0, 0, true);
    for _ in 0..4 {
        let [a, b, c] = [0, 1, 2].map(|place| u32::from(padded[at + place].wrapping_sub(b'0')));
        let (two, three) = (b < 10, (b < 10) & (c < 10));
        let (octet, length) =
            [(a, 1), (a * 10 + b, 2), (a * 100 + b * 10 + c, 3)][usize::from(two) + usize::from(three)];
        valid &= (a < 10) & (octet < 256) & ((a != 0) | !two) & (padded[at + length] == b'.');
        (at, bits) = (at + length + 1, bits << 8 | octet);
    }
    (valid && at == text.len() + 1).then_some(Ipv4Addr::from_bits(bits))
}

const NOT_HEX: u8 = 16;

static HEX_VALUES: [u8; 256] = {
    let (mut values, mut byte) = ([NOT_HEX; 256], 0);
    while byte < 256 {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            values[byte] = digit as u8;
        }
        byte += 1;
    }
    values
};

/// None also for a valid address that starts with `::` or has dots.
fn parse_plain_v6(text: &[u8]) -> Option<Ipv6Addr> {
    let (mut groups, mut count, mut gap, mut at) = ([0; 8], 0, None, 0);
    while at < text.len() {
        let (start, mut group) = (at, 0);
        while let Some(digit) =
            text.get(at).map(|byte| HEX_VALUES[usize::from(*byte)]).filter(|digit| *digit != NOT_HEX)
        {
            (group, at) = (group << 4 | u16::from(digit), at + 1);
        }
        *groups.get_mut(count).filter(|_| (1..=4).contains(&(at - start)))? = group;
        count += 1;
        at += match text[at..] {
            [] => 0,
            [b':', b':', ..] => gap.replace(count).is_none().then_some(2)?,
            [b':', _, ..] => 1,
            _ => return None,
        };
    }
    if let Some(gap) = gap {
        groups[gap..].rotate_right(8 - count);
    }
    (gap.is_some() == (count < 8)).then_some(groups.into())
}

/// Each octet and a dot, padded, and their length.
static OCTETS: [([u8; 4], u8); 256] = {
    let (mut octets, mut value) = ([([0; 4], 0); 256], 0);
    while value < 256 {
        let (a, b, c) = (b'0' + (value / 100) as u8, b'0' + (value / 10 % 10) as u8, b'0' + (value % 10) as u8);
        octets[value] = match value {
            ..10 => ([c, b'.', 0, 0], 2),
            10..100 => ([b, c, b'.', 0], 3),
            _ => ([a, b, c, b'.'], 4),
        };
        value += 1;
    }
    octets
};

pub fn write_v4(address: Ipv4Addr, out: &mut String) -> Option<()> {
    let (mut text, mut end) = ([0; 16], 0);
    for (digits, length) in address.octets().map(|octet| OCTETS[usize::from(octet)]) {
        text[end..end + 4].copy_from_slice(&digits);
        end += usize::from(length);
    }
    out.push_str(&str::from_utf8(&text).ok()?[..end - 1]);
    Some(())
}

pub fn write_v6(address: Ipv6Addr, out: &mut String) -> Option<()> {
    let groups = address.segments();
    let used = 8 - address.to_bits().trailing_zeros() as usize / 16;
    // Otherwise the zeros at the end may not be the longest run, which is the one to leave out.
    if !(1..=4).contains(&used) {
        return write!(out, "{address}").ok();
    }
    for group in &groups[..used] {
        for place in (0..=(group | 1).ilog2() / 4).rev() {
            out.push(char::from_digit(u32::from(group >> (place * 4) & 15), 16)?);
        }
        out.push(':');
    }
    out.push(':');
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_the_standard_library() {
        const V4: [&str; 12] = ["0", "1", "9", "10", "99", "100", "255", "256", "01", "1000", "", "a"];
        const V6: [&str; 12] = ["0", "0", "0", "", "", "1", "Ab", "0db8", "ffff", "12345", "1.2.3.4", "g"];
        let mut rng = fastrand::Rng::with_seed(7);
        let mut draw = |below: usize| rng.usize(..below);
        let mut valid = [0, 0];
        for round in 0..400_000 {
            let (pieces, separator, most) = [(V4, ".", 5), (V6, ":", 10)][round % 2];
            let text = (0..=draw(most)).map(|_| pieces[draw(pieces.len())]).collect::<Vec<_>>().join(separator);
            let want = text.parse::<IpAddr>().ok().map(|address| address.to_canonical());
            assert_eq!(parse(&text), want, "{text}");
            let (Some(address), mut written) = (want, String::new()) else { continue };
            match address {
                IpAddr::V4(address) => write_v4(address, &mut written),
                IpAddr::V6(address) => write_v6(address, &mut written),
            };
            assert_eq!(written, address.to_string());
            valid[round % 2] += 1;
        }
        assert!(valid.iter().all(|count| *count > 2000), "{valid:?}");
    }
}
