//! Reaches the server on behalf of whoever signs in.
//!
//! Invariant: the address comes from the command line alone, and every connection is opened with
//! the login of its own session.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hyper::StatusCode;
use ruvio_client::{Client, Error, ErrorKind, Tls};
use serde::Deserialize;
use serde_json::json;

use crate::http::Refusal;
use crate::options::Options;
use crate::sessions::secret;

pub(crate) const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_IDLE_CLIENTS: usize = 4;
/// Assumed for a user who may not ask.
const DEFAULT_DATABASES: u16 = 16;

#[derive(Deserialize)]
pub(crate) struct Login {
    user: String,
    password: String,
}

pub(crate) struct Server {
    anonymous: ruvio_client::Options,
    is_exposed: bool,
}

impl Server {
    pub(crate) fn new(options: &Options) -> Self {
        let (host, port) = options.server.clone();
        let tls = Tls {
            ca: options.tls_ca.clone(),
            cert: options.tls_cert.clone(),
            key: options.tls_key.clone(),
            server_name: options.tls_server_name.clone(),
        };
        let anonymous = ruvio_client::Options {
            tls: (options.tls || tls != Tls::default()).then_some(tls),
            timeout: Some(options.command_timeout),
            max_reply_bytes: MAX_REPLY_BYTES,
            ..ruvio_client::Options::new(host, port)
        };
        Self { anonymous, is_exposed: options.is_exposed() }
    }

    pub(crate) fn sign_in(&self, Login { user, password }: Login) -> Result<Account, Refusal> {
        let [user, password] = [user, password].map(|it| Some(it).filter(|it| !it.is_empty()));
        let options = ruvio_client::Options { user, password, ..self.anonymous.clone() };
        self.refuse_if_open(self.anonymous.clone(), "the server's default user")?;
        let mut client = Client::connect_with(options.clone())?;
        let guess = ruvio_client::Options { password: Some(secret()), ..options.clone() };
        self.refuse_if_open(guess, "this user")?;
        let (shards, databases) = (client.shards(), count_databases(&mut client)?);
        Ok(Account { options, shards, databases, idle: Mutex::new(Some(vec![client])) })
    }

    /// The server sees our address in place of a visitor's, so neither its protected mode nor its
    /// listening on loopback would keep a stranger from a login that takes no secret.
    fn refuse_if_open(&self, login: ruvio_client::Options, who: &str) -> Result<(), Refusal> {
        if !self.is_exposed {
            return Ok(());
        }
        match Client::connect_with(login) {
            Ok(_) => Err(Refusal::forbidden(format_args!(
                "{who} needs no password, and other hosts can reach this page: set a password, \
                 or run ruvio-ui on loopback and without --allow-host"
            ))),
            Err(error) if error.kind() == Some(ErrorKind::Auth) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

fn count_databases(client: &mut Client) -> Result<u16, Error> {
    if client.shards() > 1 {
        return Ok(1);
    }
    match client.call::<HashMap<String, u16>>(("CONFIG", "GET", "databases")) {
        Ok(settings) => Ok(settings.into_values().next().unwrap_or(DEFAULT_DATABASES)),
        Err(Error::Server(_)) => Ok(DEFAULT_DATABASES),
        Err(error) => Err(error),
    }
}

/// One session's login, and the connections that it has made.
pub(crate) struct Account {
    options: ruvio_client::Options,
    shards: usize,
    databases: u16,
    /// `None` once the session has ended.
    idle: Mutex<Option<Vec<Client>>>,
}

impl Account {
    pub(crate) fn describe(&self) -> String {
        let ruvio_client::Options { host, port, user, .. } = &self.options;
        let host = if host.contains(':') { &format!("[{host}]") } else { host };
        let facts = json!({
            "server": format!("{host}:{port}"),
            "user": user.as_deref().unwrap_or("default"),
            "shards": self.shards,
            "databases": self.databases,
        });
        facts.to_string()
    }

    /// A client for the caller alone, to be given back only if its sockets are as they were.
    pub(crate) fn borrow(&self, database: u16) -> Result<Client, Refusal> {
        let idle = self.idle().as_mut().ok_or_else(Refusal::signed_out)?.pop();
        let client = idle.map_or_else(|| Client::connect_with(self.options.clone()), Ok);
        client.and_then(|client| client.into_database(database)).map_err(|error| self.note(error))
    }

    pub(crate) fn give_back(&self, client: Client) {
        if let Some(idle) = self.idle().as_mut().filter(|idle| idle.len() < MAX_IDLE_CLIENTS) {
            idle.push(client);
        }
    }

    /// Ends the session if the server no longer takes its login.
    pub(crate) fn note(&self, error: Error) -> Refusal {
        if error.kind() == Some(ErrorKind::Auth) {
            self.close();
        }
        error.into()
    }

    pub(crate) fn is_open(&self) -> bool {
        self.idle().is_some()
    }

    pub(crate) fn close(&self) {
        *self.idle() = None;
    }

    fn idle(&self) -> MutexGuard<'_, Option<Vec<Client>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match (&error, error.kind()) {
            (_, Some(ErrorKind::Auth)) => StatusCode::UNAUTHORIZED,
            (_, Some(ErrorKind::NoPermission)) => StatusCode::FORBIDDEN,
            (Error::Usage(_), _) | (_, Some(ErrorKind::Other)) => StatusCode::BAD_REQUEST,
            _ => StatusCode::BAD_GATEWAY,
        };
        Self::new(status, error)
    }
}
