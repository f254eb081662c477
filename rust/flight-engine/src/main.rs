//! The SQL sidecar of deliver. docs/engine.md describes what it promises its host.

mod diagnostic;
mod eval;
mod functions;
mod lineage;
mod memory;
mod proto;
mod sandbox;
mod server;
mod sql;
#[cfg(test)]
mod tests;
mod types;

use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering};

const USAGE: &str = "usage: flight-engine [--memory-limit BYTES] [--lifeline-fd N] [--version]";

fn main() -> ExitCode {
    std::panic::set_hook(Box::new(report_panic));
    if std::env::args().any(|argument| argument == "--version") {
        println!("flight-engine {}", env!("CARGO_PKG_VERSION"));
        return ExitCode::SUCCESS;
    }
    let config = match configure() {
        Ok(config) => config,
        Err(message) => {
            eprintln!("flight-engine: {message}");
            return ExitCode::from(2);
        }
    };
    match server::run(config) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("[ERROR] flight-engine: {error}");
            ExitCode::FAILURE
        }
    }
}

fn configure() -> Result<server::Config, String> {
    let variable = |name| std::env::var(name).unwrap_or_default();
    if variable("DELIVER_ENGINE_COOKIE") != "flight-engine" {
        return Err(
            "this is deliver's SQL engine, which deliver starts by itself; try `deliver transform --help`".into()
        );
    }
    let versions = variable("PLUGIN_PROTOCOL_VERSIONS");
    if !versions.split(',').any(|v| v == server::PROTOCOL_VERSION) {
        return Err(format!(
            "this engine speaks protocol {} and its host asks for {versions:?}; install both from one release",
            server::PROTOCOL_VERSION
        ));
    }
    let folder = std::env::var_os("PLUGIN_UNIX_SOCKET_DIR").ok_or("PLUGIN_UNIX_SOCKET_DIR is not set")?;

    let mut lifeline: Option<RawFd> = None;
    let mut arguments = std::env::args().skip(1);
    while let Some(flag) = arguments.next() {
        let value = arguments.next().ok_or(USAGE)?;
        match flag.as_str() {
            "--memory-limit" => memory::set_limit(value.parse().map_err(|_| USAGE)?),
            "--lifeline-fd" => lifeline = Some(value.parse().map_err(|_| USAGE)?),
            _ => return Err(USAGE.into()),
        }
    }
    Ok(server::Config { folder: PathBuf::from(folder), lifeline })
}

/// A panic's message may quote a record, so only its place is shown. One bad
/// expression can panic on every row, so only the first few are.
fn report_panic(info: &std::panic::PanicHookInfo) {
    static REPORTED: AtomicUsize = AtomicUsize::new(0);
    if let Some(place) = info.location()
        && REPORTED.fetch_add(1, Ordering::Relaxed) < 10
    {
        eprintln!("[WARN] flight-engine: panic at {place}");
    }
}
