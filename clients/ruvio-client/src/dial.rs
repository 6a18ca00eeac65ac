//! Opens sockets to the shards of one server.
//!
//! Invariant: only the host in the options is ever dialled. A server's shards share a machine, so
//! `CLUSTER SLOTS` is asked for their ports alone, and a wrong `advertised_host` does no harm.

use std::fmt::Display;
use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::sockopt;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use ruvio_protocol::slot::{SLOTS, hash_slot, owner};

use crate::link::{Link, Stream};
use crate::{Error, ErrorKind, Options, Result, Tls, Value};

/// A subscriber only reads, so without probes it would never notice that the server's host is gone.
const KEEPALIVE: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub(crate) struct Dialer {
    pub(crate) options: Options,
    tls: Option<(Arc<ClientConfig>, ServerName<'static>)>,
    /// By shard.
    ports: Vec<u16>,
    /// The server has several ports, but the user may not ask for them.
    shards_are_hidden: bool,
}

impl Dialer {
    /// Learns the shards. Also returns the socket that it asked on, which is on database 0.
    pub(crate) fn discover(options: Options) -> Result<(Self, Link)> {
        if options.connect_timeout.is_zero() || options.timeout == Some(Duration::ZERO) {
            return Err(Error::Options("a timeout must be longer than zero".into()));
        }
        let tls = options.tls.as_ref().map(|tls| configure(tls, &options.host)).transpose()?;
        let (port, options) = (options.port, Options { database: 0, ..options });
        let mut dialer = Self { options, tls, ports: vec![port], shards_are_hidden: false };
        let (link, slots) = dialer.open_and(port, ask_slots)?;
        match slots {
            Some(slots) if slots.is_empty() => {}
            Some(ports) => dialer.ports = ports,
            None => dialer.shards_are_hidden = true,
        }
        Ok((dialer, link))
    }

    pub(crate) fn shards(&self) -> usize {
        self.ports.len()
    }

    pub(crate) fn is_sharded(&self) -> bool {
        self.shards() > 1 || self.shards_are_hidden
    }

    /// The shard whose port is in the options.
    pub(crate) fn seed_shard(&self) -> Option<usize> {
        self.ports.iter().position(|&port| port == self.options.port)
    }

    pub(crate) fn shard_of(&self, key: &[u8]) -> usize {
        owner(hash_slot(key), self.shards() as u16).into()
    }

    pub(crate) fn check_shard(&self, shard: usize) -> Result<usize> {
        if shard >= self.shards() {
            return Err(Error::Usage(format!("the server has no shard {shard}")));
        }
        Ok(shard)
    }

    /// Refuses what must cover every shard, if it would silently cover one.
    pub(crate) fn check_coverage(&self) -> Result<()> {
        if self.shards_are_hidden {
            let why = "this covers every shard, so the user needs the right to run CLUSTER SLOTS";
            return Err(Error::Usage(why.into()));
        }
        Ok(())
    }

    /// A socket that is logged in and on the handle's database.
    pub(crate) fn open(&self, shard: usize) -> Result<Link> {
        let select = |link: &mut Link| match self.options.database {
            0 => Ok(()),
            database => link.ask(("SELECT", database)).map(drop),
        };
        Ok(self.open_and(self.ports[shard], select)?.0)
    }

    fn open_and<T>(
        &self,
        port: u16,
        prepare: impl FnOnce(&mut Link) -> Result<T>,
    ) -> Result<(Link, T)> {
        let Options { host, user, password, timeout, max_reply_bytes, .. } = &self.options;
        let open = || {
            let mut link = Link::new(self.connect(port).map_err(Error::Lost)?, *max_reply_bytes);
            if user.is_some() || password.is_some() {
                link.ask(("AUTH", user, password.as_deref().unwrap_or_default()))?;
            }
            let prepared = prepare(&mut link)?;
            link.set_timeout(*timeout).map_err(Error::Lost)?;
            Ok((link, prepared))
        };
        // None of the user's commands has been sent, so no outcome is in doubt.
        open().map_err(|error| {
            let cause = match error {
                Error::Lost(cause) => cause,
                Error::Timeout => io::ErrorKind::TimedOut.into(),
                Error::Protocol(_) => io::Error::new(io::ErrorKind::InvalidData, error),
                refusal => return refusal,
            };
            Error::Connect { address: format!("{host}:{port}"), cause }
        })
    }

    fn connect(&self, port: u16) -> io::Result<Stream> {
        let timeout = self.options.connect_timeout;
        let addresses = (self.options.host.as_str(), port).to_socket_addrs()?;
        let none = Err(io::ErrorKind::AddrNotAvailable.into());
        let mut socket = addresses.fold(none, |best, next| {
            best.or_else(|_| TcpStream::connect_timeout(&next, timeout))
        })?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, KEEPALIVE)?;
        sockopt::set_tcp_keepintvl(&socket, KEEPALIVE)?;
        let Some((config, name)) = self.tls.clone() else { return Ok(Stream::Plain(socket)) };
        let mut engine = ClientConnection::new(config, name).map_err(io::Error::other)?;
        while engine.is_handshaking() {
            if engine.complete_io(&mut socket)? == (0, 0) {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        Ok(Stream::Tls(Box::new(StreamOwned::new(engine, socket))))
    }
}

/// The ports by shard: empty for a standalone server, and `None` if the user may not know them.
fn ask_slots(link: &mut Link) -> Result<Option<Vec<u16>>> {
    match link.ask(("CLUSTER", "SLOTS")) {
        Ok(ranges) => {
            let mut ranges: Vec<(u16, u16, Vec<Value>)> = ranges.parse()?;
            if ranges.len() > SLOTS as usize {
                return Err(Error::Protocol("it has more shards than slots"));
            }
            ranges.sort_by_key(|(first, ..)| *first);
            let port = |node: Vec<Value>| node.into_iter().nth(1).unwrap_or(Value::Null).parse();
            ranges.into_iter().map(|(.., node)| port(node)).collect::<Result<_>>().map(Some)
        }
        Err(Error::Server(error)) if error.message().contains("cluster support disabled") => {
            Ok(Some(Vec::new()))
        }
        Err(error) if error.kind() == Some(ErrorKind::NoPermission) => {
            let greeting: Vec<Value> = link.ask("HELLO")?.parse()?;
            Ok((!greeting.contains(&Value::Bulk(b"cluster".into()))).then(Vec::new))
        }
        Err(error) => Err(error),
    }
}

fn configure(tls: &Tls, host: &str) -> Result<(Arc<ClientConfig>, ServerName<'static>)> {
    let mut issuers = RootCertStore::empty();
    issuers.add_parsable_certificates(match &tls.ca {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    if issuers.is_empty() {
        return Err(unusable("TLS", "there is no issuer to trust"));
    }
    let provider = rustls::crypto::aws_lc_rs::default_provider();
    let builder = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("the provider has ciphers for every version")
        .with_root_certificates(issuers);
    let config = match (&tls.cert, &tls.key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(cert), Some(path)) => {
            let key = PrivateKeyDer::from_pem_file(path);
            let key = key.map_err(|error| unusable(path.display(), error))?;
            let config = builder.with_client_auth_cert(certificates(cert)?, key);
            config.map_err(|error| unusable(path.display(), error))?
        }
        _ => return Err(unusable("TLS", "a certificate and its key go together")),
    };
    let name = tls.server_name.as_deref().unwrap_or(host);
    let name = ServerName::try_from(name).map_err(|error| unusable(name, error))?;
    Ok((config.into(), name.to_owned()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| unusable(path.display(), error))
}

fn unusable(what: impl Display, why: impl Display) -> Error {
    Error::Options(format!("cannot use {what}: {why}"))
}
