//! Connections with or without TLS, and the certificates in `tests/certificates/`.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, StreamOwned, SupportedProtocolVersion,
};

use crate::PATIENCE;

const HOST: Ipv4Addr = Ipv4Addr::LOCALHOST;

/// The path of a test certificate or key, such as `server.crt`.
pub fn pem_file(name: &str) -> String {
    format!("{}/certificates/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The test certificate `name`, such as `server`.
pub fn certificate(name: &str) -> CertificateDer<'static> {
    CertificateDer::from_pem_file(pem_file(&format!("{name}.crt"))).expect("the certificate exists")
}

/// How a client shakes hands. It trusts the test issuer alone.
#[derive(Clone)]
pub struct Tls(Arc<ClientConfig>);

impl Tls {
    pub fn anonymous() -> Self {
        Self::new(&rustls::version::TLS13, None)
    }

    /// Shows the test certificate `identity` if the server asks for one.
    pub fn new(version: &'static SupportedProtocolVersion, identity: Option<&str>) -> Self {
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let mut issuers = RootCertStore::empty();
        issuers.add(certificate("ca")).expect("the issuer is sound");
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(&[version])
            .expect("the provider has ciphers for every version")
            .with_root_certificates(issuers);
        let Some(name) = identity else { return Self(builder.with_no_client_auth().into()) };
        let key = PrivateKeyDer::from_pem_file(pem_file(&format!("{name}.key")));
        let config = builder.with_client_auth_cert(vec![certificate(name)], key.expect("a key"));
        Self(config.expect("the key matches").into())
    }
}

/// A connection to a loopback port. Under TLS, an end without `close_notify` is an error.
pub enum Stream {
    Plain(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
}

impl Stream {
    /// Connects, and shakes hands if there is `tls`. Every read and write has a timeout.
    pub fn connect(port: u16, tls: Option<&Tls>) -> io::Result<Self> {
        Self::over(TcpStream::connect_timeout(&(HOST, port).into(), PATIENCE)?, tls)
    }

    pub(crate) fn over(mut socket: TcpStream, tls: Option<&Tls>) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        let Some(Tls(config)) = tls else { return Ok(Self::Plain(socket)) };
        let mut engine =
            ClientConnection::new(config.clone(), HOST.into()).map_err(io::Error::other)?;
        engine.complete_io(&mut socket)?;
        Ok(Self::Tls(Box::new(StreamOwned::new(engine, socket))))
    }

    pub fn socket(&self) -> &TcpStream {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => &stream.sock,
        }
    }

    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Plain(_))
    }
}

impl Read for Stream {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.read(bytes),
            Self::Tls(stream) => stream.read(bytes),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.write(bytes),
            Self::Tls(stream) => stream.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Plain(_) => Ok(()),
            Self::Tls(stream) => stream.flush(),
        }
    }
}
