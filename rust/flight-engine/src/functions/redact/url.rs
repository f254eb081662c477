//! URLs are cut rather than parsed and printed again, so what is kept keeps its spelling.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{apply_to_each, constants, rewrite};
use crate::diagnostic::Checked;
use crate::eval::Expr;
use crate::functions::{Builder, Call};

/// A URL without its userinfo and fragment.
struct Url<'a> {
    /// Up to and with `//`, or empty.
    scheme: &'a str,
    host: &'a str,
    path: &'a str,
    query: &'a str,
}

impl<'a> Url<'a> {
    /// Takes `scheme://host...`, `//host...`, `/path...` and `?query`. In anything
    /// else, such as `a=1&b=2` or `mailto:x`, there is no telling what is a parameter.
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.split_once('#').map_or(text, |(before, _)| before);
        let (before, query) = text.split_once('?').unwrap_or((text, ""));
        if text.is_empty() || before.bytes().any(|byte| byte <= b' ') {
            return None;
        }
        if before.is_empty() || before.starts_with('/') && !before.starts_with("//") {
            return Some(Self { scheme: "", host: "", path: before, query });
        }
        let (scheme, rest) = before.split_at(before.find("//")? + 2);
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let host = authority.rsplit_once('@').map_or(authority, |(_, host)| host);
        ((scheme == "//" || is_scheme(scheme.strip_suffix("://")?)) && is_host(host)).then_some(Self {
            scheme,
            host,
            path,
            query,
        })
    }
}

fn is_scheme(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte))
}

/// A password with a slash in it would make `user:pass` look like a host, but for its port.
fn is_host(host: &str) -> bool {
    let after_brackets = host.rsplit_once(']').map_or(host, |(_, rest)| rest);
    let port = after_brackets.split_once(':').map_or("", |(_, port)| port);
    port.bytes().all(|byte| byte.is_ascii_digit()) && !host.contains(['\\', '=', '&', ';'])
}

fn decoded(pair: &str) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
    form_urlencoded::parse(pair.as_bytes()).next()
}

pub fn keep_params(builder: &mut Builder, call: Call) -> Checked<Expr> {
    let names: HashSet<String> = constants(&call).map(str::to_owned).collect();
    let is_kept = move |pair: &str| {
        let name = pair.split_once('=').map_or(pair, |(name, _)| name);
        decoded(name).is_some_and(|(name, _)| names.contains(&*name))
    };
    apply_to_each(builder, call, move |args, rows| {
        rewrite(&args[0], rows, |_, text, out| {
            let url = Url::parse(text)?;
            out.extend([url.scheme, url.host, url.path]);
            let mut separator = "?";
            for pairs in url.query.split('&') {
                // Some servers end a parameter at a semicolon too; to the others it is part of a value.
                let (mut keeping, mut inner) = (false, None);
                for piece in pairs.split(';') {
                    keeping = is_kept(piece) || keeping && !piece.contains('=');
                    if keeping {
                        out.extend([inner.unwrap_or(separator), piece]);
                        (separator, inner) = ("&", Some(";"));
                    }
                }
            }
            Some(())
        })
    })
}

pub fn param(builder: &mut Builder, call: Call) -> Checked<Expr> {
    apply_to_each(builder, call, |args, rows| {
        rewrite(&args[0], rows, |row, text, out| {
            let wanted = args[1].texts().get(row)?;
            let (_, value) = Url::parse(text)?.query.split('&').filter_map(decoded).find(|(name, _)| name == wanted)?;
            out.push_str(&value);
            Some(())
        })
    })
}
