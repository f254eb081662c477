//! A socket with buffers. Left alone, HTTP/2 makes a system call for each 8 KiB
//! that it reads and each 16 KiB that it writes, and each may wake the host.

use std::io::Result;
use std::pin::Pin;
use std::task::{Context, Poll};

use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, BufStream, ReadBuf};
use tokio::net::UnixStream;
use tonic::transport::server::Connected;

const BUFFER_BYTES: usize = 128 << 10;
const SEND_BUFFER_BYTES: usize = 1 << 20;

pub struct Connection {
    socket: BufStream<UnixStream>,
    unsent: bool,
}

impl Connection {
    pub fn new(socket: UnixStream) -> Self {
        // With less, a reply goes in pieces, and the two processes wake each other for each.
        let _ = SockRef::from(&socket).set_send_buffer_size(SEND_BUFFER_BYTES);
        Self { socket: BufStream::with_capacity(BUFFER_BYTES, BUFFER_BYTES, socket), unsent: false }
    }
}

impl Connected for Connection {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<Result<()>> {
        if self.unsent {
            self.unsent = Pin::new(&mut self.socket).poll_flush(context)?.is_pending();
        }
        Pin::new(&mut self.socket).poll_read(context, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<Result<usize>> {
        // A connection reads whenever it is woken, and that read sends what has gathered by then.
        if !std::mem::replace(&mut self.unsent, true) {
            context.waker().wake_by_ref();
        }
        Pin::new(&mut self.socket).poll_write(context, bytes)
    }

    /// HTTP/2 flushes after every frame, which would defeat the buffer.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(context)
    }
}
