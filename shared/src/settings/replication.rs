//! The roles in replication, the addresses that they use, and the checks of both.

use std::fmt;
use std::net::SocketAddr;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use toml::Value;

use super::syntax::{Address, HostName, Syntax};
use super::validate::{is_loopback, overlap};
use super::{EventClasses, Layers, Secret, Settings};
use crate::slot::ShardId;

/// The most replicas that one primary feeds.
pub const MAX_REPLICAS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Role {
    /// Takes writes, and feeds nobody.
    Off,
    /// Takes writes, and feeds replicas.
    Primary,
    /// Follows a primary, and serves only reads.
    Replica,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.to_possible_value().expect("no role is hidden").get_name())
    }
}

/// An address to dial, whose host may be a name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Remote {
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

pub(super) struct HostAndPort;

impl Syntax<Remote> for HostAndPort {
    fn parse(&self, text: &str) -> Option<Remote> {
        let (host, port) = match Address.parse(text) {
            Some(address) => (address.ip().to_string(), address.port()),
            None => {
                let (host, port) = text.split_once(':')?;
                (host.to_owned(), port.parse().ok().filter(|&port| port != 0)?)
            }
        };
        Some(Remote { host: HostName.parse(&host)?, port })
    }

    fn to_toml(&self, remote: &Remote) -> Option<Value> {
        Some(remote.to_string().into())
    }

    fn describe(&self) -> String {
        "a host name or an IP address, and a port, such as primary.example:26379".to_owned()
    }
}

impl Settings {
    pub fn is_replica(&self) -> bool {
        self.replication.role == Role::Replica
    }

    /// Where shard 0 listens for replicas, on a primary.
    pub fn replication_address(&self) -> Option<SocketAddr> {
        self.replication.listen.filter(|_| self.replication.role == Role::Primary)
    }

    /// What `shard` of a replica dials.
    pub fn primary_of(&self, shard: ShardId) -> Option<Remote> {
        let base = self.replication.primary.clone().filter(|_| self.is_replica())?;
        Some(Remote { port: base.port + shard, ..base })
    }

    /// The keyspace events to publish. The log does not say which command made a change, so a
    /// replica can name only expiry.
    pub fn announced_events(&self) -> EventClasses {
        let known = EventClasses::CHANNELS | EventClasses::EXPIRED | EventClasses::MISS;
        self.notify_keyspace_events & if self.is_replica() { known } else { EventClasses::all() }
    }

    /// What a primary and its replicas prove to each other that they know.
    pub fn replication_secret(&self) -> &Secret {
        let security = &self.security;
        let own = &security.replication_password;
        if own.is_empty() { &security.requirepass } else { own }
    }
}

impl Layers {
    pub(super) fn check_replication(&mut self) {
        let replication = self.settings.replication.clone();
        match (replication.role, replication.listen, replication.primary) {
            (Role::Off, ..) => return,
            (Role::Primary, Some(listen), _) => self.check_replication_listen(listen),
            (Role::Replica, _, Some(primary)) => self.check_port_range(
                "replication.primary",
                primary.port,
                self.settings.partitions(),
            ),
            (Role::Primary, ..) => {
                self.problems.push("replication primary requires replication.listen".to_owned())
            }
            (Role::Replica, ..) => {
                self.problems.push("replication replica requires replication.primary".to_owned())
            }
        }
        if !self.settings.persistence.profile.has_wal() {
            let profile = self.cite("persistence.profile");
            self.problems.push(format!(
                "{profile}: replication requires a WAL-backed durability profile; use everysec or always"
            ));
        }
    }

    fn check_replication_listen(&mut self, listen: SocketAddr) {
        let (cited, ports) = (self.cite("replication.listen"), self.settings.partitions());
        self.check_port_range("replication.listen", listen.port(), ports);
        if overlap((listen, ports), (self.settings.address, self.settings.client_ports())) {
            let address = self.cite("address");
            self.problems.push(format!(
                "{cited} and {address}: replication port range overlaps the RESP listener range"
            ));
        }
        if !is_loopback(listen.ip()) && self.settings.replication_secret().is_empty() {
            self.problems.push(format!(
                "{cited} would give all the data to anyone who reaches it; set \
                 security.replication_password (RUVIO_REPLICATION_PASSWORD) or security.requirepass"
            ));
        }
    }
}
