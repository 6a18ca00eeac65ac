//! Accepts HTTP connections, and bounds how many there are and how long a silent one stays.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use std::{io, net};

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::sleep;

use crate::routes::Ui;

/// Further connections wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 256;
const MAX_HEAD_BYTES: usize = 64 << 10;
/// Also ends a connection that is idle between requests.
const HEAD_TIMEOUT: Duration = Duration::from_secs(15);
/// Ends a connection whose peer has stopped reading, for which hyper has no timeout.
#[cfg(target_os = "linux")]
const UNREAD_TIMEOUT_MS: u32 = 30_000;
/// A lack of descriptors would else make the loop spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) async fn forever(listener: net::TcpListener, ui: Arc<Ui>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let listener = TcpListener::from_std(listener)?;
    let seats = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(seat) = seats.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((socket, _)) => {
                let ui = ui.clone();
                tokio::spawn(async move {
                    // A connection that fails has nobody left to tell.
                    converse(socket, &ui).await.ok();
                    drop(seat);
                });
            }
            Err(error) => {
                log::warn!("cannot accept a connection: {error}");
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
    Ok(())
}

async fn converse(socket: TcpStream, ui: &Arc<Ui>) -> anyhow::Result<()> {
    socket.set_nodelay(true)?;
    #[cfg(target_os = "linux")]
    rustix::net::sockopt::set_tcp_user_timeout(&socket, UNREAD_TIMEOUT_MS)?;
    let local = socket.local_addr()?.ip();
    let answer = |request| async move { Ok::<_, Infallible>(ui.answer(request, local).await) };
    http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES)
        .serve_connection(TokioIo::new(socket), service_fn(answer))
        .await?;
    Ok(())
}
