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

const OPEN_SERVER: &str = "the server's default user needs no password, and other hosts can reach \
    this page: set a password, or run ruvio-ui on loopback and without --allow-host";
const OPEN_USER: &str = "this user needs no password, so ruvio-ui's address or certificate would \
    let anybody in: sign in as a user that has one";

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
        if self.is_exposed && lets_in(self.anonymous.clone())? {
            return Err(Refusal::forbidden(OPEN_SERVER));
        }
        let mut client = Client::connect_with(options.clone())?;
        if self.vouches() && lets_in(with_wrong_password(&options))? {
            return Err(Refusal::forbidden(OPEN_USER));
        }
        let (shards, databases) = (client.shards(), count_databases(&mut client)?);
        Ok(Account { options, shards, databases, idle: Mutex::new(Some(vec![client])) })
    }

    /// Whether a visitor would get further through us than alone: the server sees our address and
    /// our certificate. A password is then all that keeps a stranger out.
    fn vouches(&self) -> bool {
        self.is_exposed || self.anonymous.tls.as_ref().is_some_and(|tls| tls.cert.is_some())
    }
}

fn lets_in(login: ruvio_client::Options) -> Result<bool, Error> {
    match Client::connect_with(login) {
        Err(error) if error.kind() == Some(ErrorKind::Auth) => Ok(false),
        outcome => outcome.map(|_| true),
    }
}

fn with_wrong_password(login: &ruvio_client::Options) -> ruvio_client::Options {
    let user = Some(user_of(login).to_owned());
    ruvio_client::Options { user, password: Some(secret()), ..login.clone() }
}

fn user_of(login: &ruvio_client::Options) -> &str {
    login.user.as_deref().unwrap_or("default")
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
        let ruvio_client::Options { host, port, .. } = &self.options;
        let host = if host.contains(':') { &format!("[{host}]") } else { host };
        let facts = json!({
            "server": format!("{host}:{port}"),
            "user": user_of(&self.options),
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
