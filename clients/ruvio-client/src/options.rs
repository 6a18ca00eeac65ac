//! How to reach a server, as a struct or as a connection string. The password is never printed.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crate::{Error, Result};

const DEFAULT_PORT: u16 = 6379;

/// The settings of a [`Client`](crate::Client). They apply to every socket that it ever opens.
///
/// ```
/// use ruvio_client::Options;
///
/// let parsed: Options = "ruvio://app:secret@cache.internal:6380/2".parse()?;
/// let built = Options {
///     user: Some("app".into()),
///     password: Some("secret".into()),
///     database: 2,
///     ..Options::new("cache.internal", 6380)
/// };
/// assert_eq!(parsed, built);
/// # Ok::<(), ruvio_client::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Options {
    pub host: String,
    /// The port of any shard.
    pub port: u16,
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: u16,
    pub tls: Option<Tls>,
    /// For each step of opening a socket: connecting, the handshake and the login. 5 s by default.
    pub connect_timeout: Duration,
    /// How long the server may stay silent while a reply is due. 30 s by default.
    pub timeout: Option<Duration>,
    /// A longer reply is skipped, and gives [`ErrorKind::TooLarge`](crate::ErrorKind::TooLarge).
    /// 1 GiB by default.
    pub max_reply_bytes: usize,
}

/// Turns TLS on. The server's certificate is always verified.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tls {
    /// A PEM file of the issuers to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// A PEM file of the client's certificate, for a server that asks for one.
    pub cert: Option<PathBuf>,
    /// A PEM file of that certificate's key.
    pub key: Option<PathBuf>,
    /// The name that the server's certificate must have, if not the host's.
    pub server_name: Option<String>,
}

impl Options {
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self {
            host: host.into(),
            port,
            user: None,
            password: None,
            database: 0,
            tls: None,
            connect_timeout: Duration::from_secs(5),
            timeout: Some(Duration::from_secs(30)),
            max_reply_bytes: 1 << 30,
        }
    }

    fn set(&mut self, name: &str, value: String) -> Result<()> {
        let millis = || number(&value, name).map(Duration::from_millis);
        match (name, &mut self.tls) {
            ("connect_timeout_ms", _) => self.connect_timeout = millis()?,
            ("timeout_ms", _) => self.timeout = Some(millis()?).filter(|time| !time.is_zero()),
            ("max_reply_bytes", _) => self.max_reply_bytes = number(&value, name)?,
            ("tls_ca", Some(tls)) => tls.ca = Some(value.into()),
            ("tls_cert", Some(tls)) => tls.cert = Some(value.into()),
            ("tls_key", Some(tls)) => tls.key = Some(value.into()),
            ("tls_server_name", Some(tls)) => tls.server_name = Some(value),
            (_, None) if name.starts_with("tls_") => return Err(bad("TLS options need ruvios://")),
            _ => return Err(bad("an option is unknown")),
        }
        Ok(())
    }
}

/// Reads `[ruvio[s]://][[user]:password@]host[:port][/database][?option=value&...]`.
impl FromStr for Options {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("ruvio", text));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (address, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = split_address(address)?;

        let mut options = Self::new(host, port);
        options.tls = match scheme {
            "ruvio" | "redis" => None,
            "ruvios" | "rediss" => Some(Tls::default()),
            _ => return Err(bad("it must start with ruvio:// or ruvios://")),
        };
        options.user = Some(unescape(user)?).filter(|user| !user.is_empty());
        options.password = Some(unescape(password)?).filter(|password| !password.is_empty());
        if !database.is_empty() {
            options.database = number(database, "the database")?;
        }
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').ok_or_else(|| bad("an option lacks `=`"))?;
            options.set(name, unescape(value)?)?;
        }
        Ok(options)
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter
            .debug_struct("Options")
            .field("host", &self.host)
            .field("port", &self.port)
            .field("user", &self.user)
            .field("database", &self.database)
            .field("tls", &self.tls)
            .finish_non_exhaustive()
    }
}

fn split_address(address: &str) -> Result<(&str, u16)> {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, number(port, "the port")?),
        _ => (address, DEFAULT_PORT),
    };
    match host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        Some(inner) => Ok((inner, port)),
        None if host.is_empty() => Err(bad("the host is missing")),
        None if host.contains(':') => Err(bad("an IPv6 address needs brackets")),
        None => Ok((host, port)),
    }
}

fn number<T: FromStr>(text: &str, what: &str) -> Result<T> {
    text.parse().map_err(|_| bad(&format!("{what} is not a number in range")))
}

fn unescape(text: &str) -> Result<String> {
    let decoded = percent_encoding::percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| bad("an escape is not UTF-8"))
}

/// Quotes nothing, since any part of a mistyped string may be the password.
fn bad(why: &str) -> Error {
    Error::Options(format!("bad connection string: {why}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_is_read() {
        let text = "rediss://:p%2F@ss@[::1]:7000/3?timeout_ms=0&connect_timeout_ms=9&tls_ca=/a%20b";
        let expected = Options {
            password: Some("p/@ss".into()),
            database: 3,
            timeout: None,
            connect_timeout: Duration::from_millis(9),
            tls: Some(Tls { ca: Some("/a b".into()), ..Tls::default() }),
            ..Options::new("::1", 7000)
        };
        assert_eq!(text.parse::<Options>().unwrap(), expected);
        assert_eq!("[::1]".parse::<Options>().unwrap(), Options::new("::1", 6379));
        assert!(!format!("{expected:?}").contains("@ss"));
    }

    #[test]
    fn mistakes_are_refused_without_showing_the_password() {
        for tail in ["", "h:99999", "h/x", "::1", "h?tls_ca=x", "h?x=1", "h?timeout_ms=-1", "h?x"] {
            let error = format!("ruvio://u:secret@{tail}").parse::<Options>().unwrap_err();
            assert!(!error.to_string().contains("secret"));
        }
        assert!("http://h".parse::<Options>().is_err());
    }
}
