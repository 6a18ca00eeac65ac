//! The command line.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::Parser;
use hyper::http::uri::Authority;

/// Serves a web page for the operator of one Ruvio server.
///
/// Signing in is the server's AUTH. The program has no password and no rights of its own.
#[derive(Parser)]
#[command(name = "ruvio-ui", version)]
pub(crate) struct Options {
    /// The server, by any one of its ports
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:6379", value_parser = address)]
    pub(crate) server: (String, u16),
    /// Where to serve the page. Beyond loopback, signing in needs a password
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8379")]
    pub(crate) listen: SocketAddr,
    /// A further name by which browsers may reach the page. Signing in then needs a password
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = host_name)]
    pub(crate) allow_host: Vec<String>,
    /// How long a sign-in lasts
    #[arg(long, value_name = "TIME", default_value = "8h", value_parser = period)]
    pub(crate) session_lifetime: Duration,
    /// How long to wait for a reply, that of a blocking command too
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = period)]
    pub(crate) command_timeout: Duration,
    /// Speak TLS to the server. Each of the other TLS flags implies it
    #[arg(long)]
    pub(crate) tls: bool,
    /// The name in the server's certificate, if it is not the host's
    #[arg(long, value_name = "NAME")]
    pub(crate) tls_server_name: Option<String>,
    /// A PEM file with the issuers to trust, in place of the system's
    #[arg(long, value_name = "FILE")]
    pub(crate) tls_ca: Option<PathBuf>,
    /// A PEM file with the certificate to show the server. Signing in then needs a password
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(crate) tls_cert: Option<PathBuf>,
    /// A PEM file with that certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(crate) tls_key: Option<PathBuf>,
}

impl Options {
    /// Whether browsers on other hosts may reach us, by themselves or through a proxy.
    pub(crate) fn is_exposed(&self) -> bool {
        !self.listen.ip().is_loopback() || !self.allow_host.is_empty()
    }
}

fn address(text: &str) -> Result<(String, u16), &'static str> {
    match split(text) {
        Some((host, Some(port))) => Ok((host, port)),
        _ => Err("expected a host and a port, such as 127.0.0.1:6379"),
    }
}

fn host_name(text: &str) -> Result<String, &'static str> {
    match split(text) {
        Some((host, None)) => Ok(host),
        _ => Err("expected a name without a scheme or a port, such as ops.example"),
    }
}

fn period(text: &str) -> Result<Duration, &'static str> {
    let period = humantime::parse_duration(text).ok().filter(|period| !period.is_zero());
    period.ok_or("expected a time above zero, such as 90s or 8h")
}

fn split(text: &str) -> Option<(String, Option<u16>)> {
    let authority: Authority = text.parse().ok()?;
    let host = authority.host().trim_matches(['[', ']']);
    (!host.is_empty() && !text.contains('@')).then(|| (host.to_owned(), authority.port_u16()))
}
