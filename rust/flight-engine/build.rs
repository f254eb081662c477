//! Generates the Rust side of the contract. protox stands in for protoc.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folders = ["../../proto", "proto"];
    for folder in folders {
        println!("cargo::rerun-if-changed={folder}");
    }
    let files = ["deliver/engine/v1/engine.proto", "controller.proto"];
    tonic_prost_build::configure().build_client(false).compile_fds(protox::compile(files, folders)?)?;
    Ok(())
}
