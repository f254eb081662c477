//! The allow-list of functions.

use super::{Builder, Call, json, redact, regexp, stock, time, values};
use crate::diagnostic::Checked;
use crate::eval::Expr;
use crate::proto::{Diagnostic, Position};

pub type Body = fn(&mut Builder, Call) -> Checked<Expr>;

/// Names, their parameters as [`Builder::prepare_arguments`] reads them, and their body.
/// DataFusion's aliases for these names are allowed too.
const CATALOG: &[(&str, &str, Body)] = &[
    // Numbers
    ("abs acos acosh asin asinh atan atanh cbrt cos cosh cot degrees exp", "x", stock::plain),
    ("isnan iszero ln log10 log2 radians signum sin sinh sqrt tan tanh", "x", stock::plain),
    ("atan2 nanvl power", "xx", stock::plain),
    ("log", "x?x", stock::plain),
    ("ceil floor", "x", stock::rounding),
    ("round trunc", "x?n", stock::rounding),
    ("factorial to_hex chr", "n", stock::plain),
    ("gcd lcm", "nn", stock::plain),
    ("pi", "", stock::plain),
    ("random", "", values::random),
    // Conditions
    ("coalesce", "E*", values::coalesce),
    ("nvl", "EE", values::coalesce),
    ("nvl2", "vEE", values::nvl2),
    ("nullif", "vv", values::nullif),
    ("greatest least", "v*", values::extreme),
    // Text
    ("ascii bit_length character_length initcap lower octet_length reverse upper", "t", stock::plain),
    ("btrim ltrim rtrim", "t?t", stock::plain),
    ("concat", "t*", stock::plain),
    ("concat_ws", "tt*", stock::plain),
    ("contains ends_with find_in_set levenshtein starts_with strpos", "tt", stock::plain),
    ("left repeat right", "tn", stock::plain),
    ("lpad rpad", "tn?t", stock::padding),
    ("overlay", "ttn?n", stock::plain),
    ("replace translate", "ttt", stock::plain),
    ("split_part substr_index", "ttn", stock::with_options),
    ("substr", "tn?n", stock::with_options),
    ("uuid", "", values::uuid),
    // Bytes
    ("md5 sha224 sha256 sha384 sha512", "b", stock::plain),
    ("decode digest encode", "bk", stock::with_options),
    // Regular expressions
    ("regexp_count", "tt?nk", stock::with_options),
    ("regexp_instr", "tt?nnkn", stock::with_options),
    ("regexp_like", "tt?t", regexp::like),
    ("regexp_match", "tt?t", regexp::first_match),
    ("regexp_replace", "ttt?t", regexp::replace),
    // Time
    ("now current_timestamp current_date current_time", "", time::now),
    ("date_bin", "is?s", stock::with_options),
    ("date_part", "ks", time::part),
    ("date_trunc", "ks", stock::with_options),
    ("make_date make_time", "nnn", stock::plain),
    ("to_local_time", "s", values::itself),
    ("to_char", "st", time::format),
    ("from_unixtime", "v", time::parse),
    (
        "to_timestamp to_timestamp_seconds to_timestamp_millis to_timestamp_micros to_timestamp_nanos",
        "v?t*",
        time::parse,
    ),
    ("to_date to_unixtime", "v?t*", time::parse),
    // Arrays
    ("make_array", "?E*", stock::giving_array),
    ("array_append array_remove array_remove_all", "LE", stock::giving_array),
    ("array_prepend", "EL", stock::giving_array),
    ("array_concat", "L*", stock::giving_array),
    ("array_distinct array_pop_back array_pop_front array_reverse", "L", stock::giving_array),
    ("array_except array_intersect array_union", "LL", stock::giving_array),
    ("array_remove_n", "LEn", stock::giving_array),
    ("array_repeat", "En", stock::giving_array),
    ("array_replace array_replace_all", "LEE", stock::giving_array),
    ("array_replace_n", "LEEn", stock::giving_array),
    ("array_resize", "Ln?E", stock::giving_array),
    ("array_slice", "Lnn?n", stock::giving_array),
    ("array_sort", "L?kk", stock::giving_array),
    ("array_element", "Ln", stock::giving_element),
    ("array_any_value array_max array_min", "L", stock::giving_element),
    ("array_dims array_ndims cardinality empty", "L", stock::plain),
    ("array_has array_positions", "LE", stock::plain),
    ("array_has_all array_has_any", "LL", stock::plain),
    ("array_length", "L?n", stock::plain),
    ("array_position", "LE?n", stock::plain),
    ("array_to_string", "Tt?t", stock::plain),
    ("flatten", "L", stock::flatten),
    ("generate_series range", "n?nn", stock::plain),
    ("string_to_array", "tt?t", stock::plain),
    // Structs
    ("struct", "v*", values::numbered_struct),
    ("get_field", "vk", values::get_field),
    ("named_struct", "v*", values::named_struct),
    // JSON
    ("json_get json_get_json json_as_text json_contains json_length", "j?p*", json::get),
    ("json_get_str json_get_int json_get_float json_get_bool", "j?p*", json::get),
    ("extract_json extract_json_string", "jk", json::path::extract),
    ("parse_json", "t", redact::json::parse),
    // Redaction
    ("mask_ip", "e?nn", redact::ip::mask),
    ("is_ip", "t", redact::ip::is_address),
    ("ip_in", "tk*", redact::ip::is_within),
    ("pseudonym", "ek", redact::keyed::pseudonym),
    ("sample", "tx", redact::keyed::sample),
    ("url_keep_params", "e?k*", redact::url::keep_params),
    ("url_param", "tt", redact::url::param),
    ("json_keep json_drop", "jk*", redact::json::keep_or_drop),
    ("json_set", "jkv", redact::json::set),
    ("scrub", "d", redact::scrub::scrub),
    // Types
    ("arrow_cast", "vk", values::arrow_cast),
    ("arrow_typeof", "v", values::arrow_typeof),
];

const AGGREGATES: &str = "approx_distinct approx_median approx_percentile_cont array_agg avg bool_and bool_or count first_value \
    last_value max median min stddev string_agg sum variance";

pub fn entries() -> impl Iterator<Item = (&'static str, &'static str, Body)> {
    CATALOG.iter().flat_map(|&(names, parameters, body)| names.split(' ').map(move |name| (name, parameters, body)))
}

fn find(name: &str) -> Option<(&'static str, &'static str, Body)> {
    let named = |name: &str| entries().find(|entry| entry.0 == name);
    named(name).or_else(|| named(stock::FUNCTIONS.get(name)?.name()))
}

fn unknown(name: &str, at: Position) -> Diagnostic {
    if AGGREGATES.split_whitespace().any(|aggregate| aggregate == name) {
        return at.mixes_records(&format!("the aggregate function {name}"));
    }
    let aliases = stock::FUNCTIONS.keys().map(String::as_str).filter(|alias| find(alias).is_some());
    at.error(format!("unknown function \"{name}\""))
        .suggesting(name, entries().map(|entry| entry.0).chain(["unnest"]).chain(aliases))
}

impl Builder {
    /// Refuses a name that is not allowed, whatever its arguments are.
    pub fn check_function(name: &str, at: Position) -> Checked<()> {
        find(name).map(drop).ok_or_else(|| unknown(name, at))
    }

    /// `typed` is the function's name in lower case.
    pub fn function(&mut self, typed: &str, args: Vec<Expr>, at: Position) -> Checked<Expr> {
        let (name, parameters, body) = find(typed).ok_or_else(|| unknown(typed, at))?;
        let (args, element) = self.prepare_arguments(typed, parameters, args, at)?;
        let outer = self.function.replace(name);
        let expr = body(self, Call { name, args, at, element });
        self.function = outer;
        expr
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_manual_lists_every_function() {
        let manual = std::fs::read_to_string("../../docs/sql.md").unwrap();
        let listed = |name: &&str| manual.contains(&format!("`{name}`")) || manual.contains(&format!("`{name}("));
        let missing: Vec<_> = super::entries().map(|entry| entry.0).filter(|name| !listed(name)).collect();
        assert_eq!(missing, [""; 0]);
    }
}
