//! TLS handshakes, on a thread of their own.
//!
//! A handshake costs as much as tens of decisions, and a storm opens hundreds of connections at once. The requests on
//! connections that are open already must not queue behind them.

use std::io;
use std::time::Duration;
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

#[derive(Clone)]
pub struct Handshakes {
    acceptor: TlsAcceptor,
    runtime: Handle,
}

impl Handshakes {
    pub fn start(acceptor: TlsAcceptor) -> io::Result<Self> {
        let runtime = crate::client::runtime()?;
        let handle = runtime.handle().clone();
        std::thread::Builder::new().spawn(move || runtime.block_on(std::future::pending::<()>()))?;
        Ok(Self { acceptor, runtime: handle })
    }

    pub async fn accept(self, stream: TcpStream, longest: Duration) -> io::Result<TlsStream<TcpStream>> {
        self.runtime.spawn(async move { timeout(longest, self.acceptor.accept(stream)).await }).await??
    }
}
