//! The listening sockets.
//!
//! Invariant: they stay open while workers come and go, so a client that connects during a restart
//! waits in the backlog and is not refused.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};

use anyhow::{Result, anyhow};
use mio::unix::SourceFd;
use mio::{Interest, Registry, Token};
use ruvio_shared::settings::{PortMode, Settings};
use ruvio_shared::slot::ShardId;
use ruvio_shared::sys;

/// How many clients are turned away before the loop attends to other things.
const REFUSALS_PER_TURN: usize = 64;

/// One socket a shard, or one for all of them.
#[derive(Default)]
pub(super) struct Listeners(Vec<TcpListener>);

impl Listeners {
    pub(super) fn bind(settings: &Settings) -> Result<Self> {
        let ports = match settings.port_mode {
            PortMode::PerShard => settings.shards,
            PortMode::Single => 1,
        };
        let bind_port = |shard| {
            let mut address = settings.address;
            address.set_port(settings.port_of(shard));
            listen(address).map_err(|error| {
                anyhow!("cannot listen on {address}: {error}. {}", remedy(&error, settings, ports))
            })
        };
        (0..ports).map(bind_port).collect::<Result<_>>().map(Self)
    }

    /// Whether one socket serves every shard.
    pub(super) fn is_shared(&self) -> bool {
        self.0.len() == 1
    }

    /// A copy of `shard`'s socket, for its worker.
    pub(super) fn lend(&self, shard: ShardId) -> io::Result<OwnedFd> {
        Ok(self.of(shard).try_clone()?.into())
    }

    /// Reports clients waiting on `shard`'s socket as `token`, for [`turn_away`](Self::turn_away).
    pub(super) fn watch(
        &self,
        shard: ShardId,
        registry: &Registry,
        token: Token,
    ) -> io::Result<()> {
        registry.register(&mut SourceFd(&self.of(shard).as_raw_fd()), token, Interest::READABLE)
    }

    /// Sends an error to clients waiting on the socket of a failed shard, and closes them.
    pub(super) fn turn_away(
        &self,
        shard: ShardId,
        registry: &Registry,
        token: Token,
    ) -> io::Result<()> {
        let listener = self.of(shard);
        let reply = format!("-CLUSTERDOWN shard {shard} has failed; the server's log says why\r\n");
        for _ in 0..REFUSALS_PER_TURN {
            let Ok((mut client, _)) = listener.accept() else { return Ok(()) };
            // Closing with a request unread would reset the connection and could lose the reply.
            // Beyond that, nothing can be done for a client that these calls fail on.
            if client.set_nonblocking(true).is_ok() {
                let _ = client.read(&mut [0; 4096]);
                let _ = client.write(reply.as_bytes());
            }
        }
        // Those still waiting raise a new event.
        registry.reregister(&mut SourceFd(&listener.as_raw_fd()), token, Interest::READABLE)
    }

    fn of(&self, shard: ShardId) -> &TcpListener {
        &self.0[usize::from(shard) % self.0.len()]
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    sys::maximize_backlog(&listener)?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

fn remedy(error: &io::Error, settings: &Settings, ports: u16) -> String {
    let advice = match error.kind() {
        ErrorKind::AddrInUse => "Stop the program that has the port, or choose another",
        ErrorKind::AddrNotAvailable => "Choose an address that this machine has",
        ErrorKind::PermissionDenied => "Grant CAP_NET_BIND_SERVICE, or choose a port from 1024 up",
        _ => "Choose another address",
    };
    let mut remedy = format!("{advice} with the address setting (--address, RUVIO_ADDR).");
    if ports > 1 {
        let (first, last) = (settings.port_of(0), settings.port_of(ports - 1));
        remedy += &format!(" The {ports} shards need ports {first} to {last}.");
    }
    remedy
}
