//! The redaction scanners, on noise made of the characters that they look for.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use arrow::array::StringArray;

use super::{Records, for_each_seed, pick, text};
use crate::types::Type;

fn noise() -> Vec<&'static str> {
    r#"1 25 256 4111 0 . . : :: @ - + _ ' " \ % %4 %40 %25 %C3 %A9 \u00 \u0040 é 日 a f com = / eyJ AKIA Bearer Chrome/"#
        .split(' ')
        .chain([" "])
        .collect()
}

#[test]
fn scrub_finds_a_secret_whatever_is_around_it() {
    const SECRETS: [(&str, &str); 6] = [
        ("zoe@mail.example", "zoe"),
        ("zoe%40mail.example", "zoe"),
        ("203.0.113.77", "113"),
        ("2001:db8::77e", "db8"),
        ("5555 5555 5555 4444", "5555"),
        ("Bearer qqqqqqqq", "qqq"),
    ];
    for_each_seed(|rng| {
        let noise = noise();
        let planted: Vec<_> = (0..20_000).map(|_| pick(rng, &SECRETS)).collect();
        let hide = |(secret, _): &(&str, &str)| format!("{} {secret} {}", text(rng, &noise, 9), text(rng, &noise, 9));
        let texts: Vec<_> = planted.iter().map(hide).collect();
        let quoted: Vec<_> = texts.iter().map(|text| serde_json::json!({ "k": [text] }).to_string()).collect();
        let plain = Records::of_texts(Type::Text, &texts).texts("scrub(s)");
        let in_json = Records::of_texts(Type::Json, &quoted).texts("scrub(s)");
        for (row, (_, telling)) in planted.iter().enumerate() {
            let (plain, in_json) = (plain[row].as_ref().unwrap(), in_json[row].as_ref().unwrap());
            assert!(!plain.contains(telling), "{:?} became {plain:?}", texts[row]);
            assert_eq!(*in_json, serde_json::json!({ "k": [plain] }).to_string(), "{:?}", texts[row]);
        }
    });
}

#[test]
fn a_url_keeps_only_the_parameters_named() {
    let starts = ["", "/", "/p", "//h", "https://h/", "https://u:SECRET@h", "https://[::1]:80/é"];
    let pieces = ["&", "&", ";", "?", "#", "=", "%", "+", "é", "&keep=1", "&k%65ep=%C3%A9+", "&drop=SECRET", "keep"];
    for_each_seed(|rng| {
        let urls: Vec<_> = (0..20_000).map(|_| format!("{}?{}", pick(rng, &starts), text(rng, &pieces, 7))).collect();
        let records = Records::of_texts(Type::Text, &urls);
        let (kept, values) = (records.texts("url_keep_params(s, 'keep')"), records.texts("url_param(s, 'keep')"));
        let pairs = |url: &str| -> Vec<(String, String)> {
            let query = url.split('#').next().unwrap().split_once('?').map_or("", |(_, query)| query);
            form_urlencoded::parse(query.as_bytes()).into_owned().collect()
        };
        for ((url, kept), value) in urls.iter().zip(kept).zip(values) {
            let kept = kept.unwrap();
            assert!(!kept.contains("SECRET") && !kept.contains('#'), "{url} became {kept}");
            let is_named = |(name, _): &(String, String)| name.split(';').next() == Some("keep");
            assert!(pairs(&kept).iter().all(is_named), "{url} became {kept}");
            assert_eq!(value, pairs(url).into_iter().find(|(name, _)| name == "keep").map(|pair| pair.1), "{url}");
        }
        let noise: Vec<_> = (0..20_000).map(|_| text(rng, &[&noise()[..], &starts, &pieces].concat(), 8)).collect();
        Records::of_texts(Type::Text, &noise).texts("concat(url_keep_params(s, 'a'), url_param(s, 'a'), mask_ip(s))");
    });
}

#[test]
fn an_address_is_masked_to_the_range_that_holds_it() {
    for_each_seed(|rng| {
        for _ in 0..100 {
            let (v4_bits, v6_bits) = (rng.u32(..=32), rng.u32(..=128));
            // The first bit keeps IPv6 addresses clear of those that hold an IPv4 address.
            let (v4, v6) = (rng.u32(..), rng.u128(..) | 1 << 127);
            let network = |address: IpAddr| -> IpAddr {
                match address {
                    IpAddr::V4(a) => (a & !Ipv4Addr::from_bits(u32::MAX.unbounded_shr(v4_bits))).into(),
                    IpAddr::V6(a) => (a & !Ipv6Addr::from_bits(u128::MAX.unbounded_shr(v6_bits))).into(),
                }
            };
            let centres: [IpAddr; 2] = [Ipv4Addr::from_bits(v4).into(), Ipv6Addr::from_bits(v6).into()];
            let near_v4 = (0..32).map(|bit| IpAddr::from(Ipv4Addr::from_bits(v4 ^ 1 << bit)));
            let near: Vec<_> = near_v4.chain((0..127).map(|bit| Ipv6Addr::from_bits(v6 ^ 1 << bit).into())).collect();
            let records =
                Records::of("s", Type::Text, StringArray::from_iter_values(near.iter().map(IpAddr::to_string)));
            let masked = records.texts(&format!("mask_ip(s, {v4_bits}, {v6_bits})"));
            let within =
                records.texts(&format!("ip_in(s, '{}/{v4_bits}', '{}/{v6_bits}')::TEXT", centres[0], centres[1]));
            for (row, &address) in near.iter().enumerate() {
                assert_eq!(masked[row], Some(network(address).to_string()), "{address}");
                assert_eq!(
                    within[row],
                    Some(centres.map(network).contains(&network(address)).to_string()),
                    "{address}"
                );
            }
        }
    });
}
