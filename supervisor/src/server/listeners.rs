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
use ruvio_shared::settings::Settings;
use ruvio_shared::slot::ShardId;
use ruvio_shared::sys;

/// How many clients are turned away before the loop attends to other things.
const REFUSALS_PER_TURN: usize = 64;

#[derive(Default)]
pub(super) struct Listeners {
    /// One socket a shard, or one for all of them.
    for_clients: Vec<TcpListener>,
    /// One a shard, on a primary.
    for_replicas: Vec<TcpListener>,
    /// The failed shards whose clients are turned away.
    watched: Vec<ShardId>,
}

impl Listeners {
    pub(super) fn bind(settings: &Settings) -> Result<Self> {
        let setting = "the address setting (--address, RUVIO_ADDR)";
        let for_clients = bind_row(settings.address, settings.client_ports(), setting)?;
        for_clients.iter().try_for_each(|listener| listener.set_nonblocking(true))?;
        let setting = "replication.listen (RUVIO_REPLICATION_LISTEN)";
        let for_replicas =
            settings.replication_address().map(|it| bind_row(it, settings.partitions(), setting));
        let for_replicas = for_replicas.transpose()?.unwrap_or_default();
        Ok(Self { for_clients, for_replicas, watched: Vec::new() })
    }

    /// Whether one socket serves every shard.
    pub(super) fn is_shared(&self) -> bool {
        self.for_clients.len() == 1
    }

    /// A copy of the socket on which `shard` takes replicas, if it has one.
    pub(super) fn lend_for_replicas(&self, shard: ShardId) -> Option<io::Result<OwnedFd>> {
        Some(self.for_replicas.get(usize::from(shard))?.try_clone().map(Into::into))
    }

    /// A copy of `shard`'s socket, for its worker.
    pub(super) fn lend(&self, shard: ShardId) -> io::Result<OwnedFd> {
        Ok(self.of(shard).try_clone()?.into())
    }

    /// Reports clients waiting on `shard`'s socket as `token`, for [`turn_away`](Self::turn_away).
    pub(super) fn watch(
        &mut self,
        shard: ShardId,
        registry: &Registry,
        token: Token,
    ) -> io::Result<()> {
        self.watched.push(shard);
        registry.register(&mut SourceFd(&self.of(shard).as_raw_fd()), token, Interest::READABLE)
    }

    /// Sends an error to clients waiting on the socket of a failed shard, and closes them.
    pub(super) fn turn_away(
        &self,
        shard: ShardId,
        registry: &Registry,
        token: Token,
    ) -> io::Result<()> {
        if !self.refuse_some(shard) {
            return Ok(());
        }
        // Those still waiting raise a new event.
        registry.reregister(&mut SourceFd(&self.of(shard).as_raw_fd()), token, Interest::READABLE)
    }

    /// Turns away the clients that a failed `accept` has left waiting, of whom no event tells.
    pub(super) fn turn_away_leftovers(&self) {
        self.watched.iter().for_each(|&shard| _ = self.refuse_some(shard));
    }

    /// True if more clients can be accepted right away.
    fn refuse_some(&self, shard: ShardId) -> bool {
        let reply = format!("-CLUSTERDOWN shard {shard} has failed; the server's log says why\r\n");
        for _ in 0..REFUSALS_PER_TURN {
            let Ok((mut client, _)) = self.of(shard).accept() else { return false };
            // Closing with a request unread would reset the connection and could lose the reply.
            // Beyond that, nothing can be done for a client that these calls fail on.
            if client.set_nonblocking(true).is_ok() {
                let _ = client.read(&mut [0; 4096]);
                let _ = client.write(reply.as_bytes());
            }
        }
        true
    }

    fn of(&self, shard: ShardId) -> &TcpListener {
        &self.for_clients[usize::from(shard) % self.for_clients.len()]
    }
}

/// Listens on `first` and the ports after it.
pub(super) fn bind_row(first: SocketAddr, ports: u16, setting: &str) -> Result<Vec<TcpListener>> {
    let bind_port = |offset| {
        let mut address = first;
        address.set_port(first.port() + offset);
        listen(address).map_err(|error| {
            let remedy = remedy(&error, setting, first.port(), ports);
            anyhow!("cannot listen on {address}: {error}. {remedy}")
        })
    };
    (0..ports).map(bind_port).collect()
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    sys::maximize_backlog(&listener)?;
    Ok(listener)
}

fn remedy(error: &io::Error, setting: &str, first: u16, ports: u16) -> String {
    let advice = match error.kind() {
        ErrorKind::AddrInUse => "Stop the program that has the port, or choose another",
        ErrorKind::AddrNotAvailable => "Choose an address that this machine has",
        ErrorKind::PermissionDenied => "Grant CAP_NET_BIND_SERVICE, or choose a port from 1024 up",
        _ => "Choose another address",
    };
    let mut remedy = format!("{advice} with {setting}.");
    if ports > 1 {
        let last = first + (ports - 1);
        remedy += &format!(" The {ports} shards need ports {first} to {last}.");
    }
    remedy
}
