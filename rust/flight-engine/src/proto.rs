//! Generated messages.

tonic::include_proto!("deliver.engine.v1");

pub mod controller {
    tonic::include_proto!("plugin");
}
