//! The process as go-plugin sees it: handshake, health, shutdown and lifeline.

mod connection;
mod flight;
pub mod ipc;
mod plans;
mod running;
mod whole;

use std::error::Error;
use std::ffi::CString;
use std::fs::File;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use futures::TryStreamExt;
use tokio::net::UnixListener;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::{Request, Response, Status};
use tonic_health::ServingStatus;

use crate::proto::controller::Empty;
use crate::proto::controller::grpc_controller_server::{GrpcController, GrpcControllerServer};

pub const PROTOCOL_VERSION: &str = "1";

const MAX_MESSAGE_BYTES: usize = 256 << 20;
const STREAM_WINDOW: u32 = 4 << 20;
/// Far above a stream's, so that stalled streams do not block the others.
const CONNECTION_WINDOW: u32 = 1 << 30;
/// Evaluation recurses as deep as the deepest expression allowed.
const WORKER_STACK_BYTES: usize = 16 << 20;

pub struct Config {
    /// The private folder in which to listen.
    pub folder: PathBuf,
    /// A pipe that only the host can write to.
    pub lifeline: Option<RawFd>,
}

pub fn run(config: Config) -> Result<(), Box<dyn Error>> {
    // SAFETY: neither call takes a pointer.
    unsafe {
        // Ctrl-C reaches the whole process group, and the host still has to drain.
        libc::signal(libc::SIGINT, libc::SIG_IGN);
        // Huge pages would round each thread's heap up by megabytes.
        libc::prctl(libc::PR_SET_THP_DISABLE, 1, 0, 0, 0);
    }

    // This thread only moves bytes; planning and evaluation go to the blocking
    // pool. The pool starts its threads on demand, so all are born in the sandbox.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().thread_stack_size(WORKER_STACK_BYTES).build()?;
    let _context = runtime.enter();
    let socket = config.folder.join("engine.sock");
    let listener = UnixListener::bind(&socket).map_err(|error| format!("listen on {}: {error}", socket.display()))?;
    let exit = Arc::new(Exit::new(&socket, &config.folder)?);
    crate::sandbox::enter(&config.folder).map_err(|error| format!("enter the sandbox: {error}"))?;

    if let Some(descriptor) = config.lifeline {
        let exit = Arc::clone(&exit);
        // SAFETY: the host opened this descriptor for us, and nothing else here uses it.
        let mut pipe = unsafe { File::from_raw_fd(descriptor) };
        std::thread::Builder::new().spawn(move || {
            // An error also means that the host can no longer be watched.
            let _ = std::io::copy(&mut pipe, &mut std::io::sink());
            exit.now()
        })?;
    }
    println!("1|{PROTOCOL_VERSION}|unix|{}|grpc", socket.display());
    Ok(runtime.block_on(serve(listener, exit))?)
}

async fn serve(listener: UnixListener, exit: Arc<Exit>) -> Result<(), tonic::transport::Error> {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_service_status("plugin", ServingStatus::Serving).await;
    tonic::transport::Server::builder()
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .add_service(health)
        .add_service(GrpcControllerServer::new(Controller { exit }))
        .add_service(FlightServiceServer::new(flight::Service::default()).max_decoding_message_size(MAX_MESSAGE_BYTES))
        .serve_with_incoming(UnixListenerStream::new(listener).map_ok(connection::Connection::new))
        .await
}

/// Ends the process without waiting for, or sharing a lock with, any other thread.
struct Exit {
    socket: CString,
    folder: CString,
}

impl Exit {
    fn new(socket: &Path, folder: &Path) -> Result<Self, std::ffi::NulError> {
        Ok(Self {
            socket: CString::new(socket.as_os_str().as_bytes())?,
            folder: CString::new(folder.as_os_str().as_bytes())?,
        })
    }

    fn now(&self) -> ! {
        // SAFETY: both paths are live C strings.
        unsafe {
            libc::unlinkat(libc::AT_FDCWD, self.socket.as_ptr(), 0);
            libc::unlinkat(libc::AT_FDCWD, self.folder.as_ptr(), libc::AT_REMOVEDIR);
            libc::_exit(0)
        }
    }
}

struct Controller {
    exit: Arc<Exit>,
}

#[tonic::async_trait]
impl GrpcController for Controller {
    async fn shutdown(&self, _: Request<Empty>) -> Result<Response<Empty>, Status> {
        let exit = Arc::clone(&self.exit);
        tokio::spawn(async move {
            // Long enough for this thread to write the reply.
            tokio::time::sleep(Duration::from_millis(1)).await;
            exit.now()
        });
        Ok(Response::new(Empty {}))
    }
}
