//! Remembers who has signed in, under the random token of a cookie.
//!
//! Invariant: a password is held only by its session, which goes once it has left the table and
//! its last request has ended.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use hyper::header::{COOKIE, HeaderValue, ORIGIN};

use crate::http::{Refusal, Request, header};
use crate::server::Account;

/// One more ends the session that has been unused for longest.
const MAX_SESSIONS: usize = 32;

struct Session {
    account: Arc<Account>,
    began: Instant,
    used: Instant,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.account.close();
    }
}

pub(crate) struct Sessions {
    cookie: String,
    lifetime: Duration,
    by_token: Mutex<HashMap<String, Session>>,
}

impl Sessions {
    /// A browser shares cookies between ports, so each UI on a host names its own after its port.
    pub(crate) fn new(port: u16, lifetime: Duration) -> Self {
        Self { cookie: format!("ruvio-ui-{port}"), lifetime, by_token: Mutex::default() }
    }

    /// Returns the new session's token.
    pub(crate) fn begin(&self, account: Account) -> String {
        let mut table = self.live();
        if table.len() >= MAX_SESSIONS {
            let stalest = table.iter().min_by_key(|(_, session)| session.used);
            let stalest = stalest.map(|(token, _)| token.clone()).unwrap_or_default();
            table.remove(&stalest);
        }
        let (token, now) = (secret(), Instant::now());
        table.insert(token.clone(), Session { account: Arc::new(account), began: now, used: now });
        token
    }

    pub(crate) fn account(&self, token: &str) -> Result<Arc<Account>, Refusal> {
        let mut table = self.live();
        let session = table.get_mut(token).ok_or_else(Refusal::signed_out)?;
        session.used = Instant::now();
        Ok(session.account.clone())
    }

    pub(crate) fn end(&self, token: &str) {
        self.live().remove(token);
    }

    pub(crate) fn expire(&self) {
        drop(self.live());
    }

    /// The token that the request carries, which is empty if it has none.
    pub(crate) fn token_of(&self, request: &Request) -> String {
        let lines = request.headers().get_all(COOKIE).iter();
        let cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        let mut cookies = cookies.filter_map(|pair| str::from_utf8(pair).ok()?.split_once('='));
        let ours = cookies.find(|(name, _)| name.trim() == self.cookie);
        ours.map(|(_, token)| token.to_owned()).unwrap_or_default()
    }

    /// The `Set-Cookie` that gives a browser `token`, or takes away the one that it has.
    pub(crate) fn cookie(&self, token: Option<&str>, is_secure: bool) -> HeaderValue {
        let value = token.unwrap_or("; Max-Age=0");
        let secure = if is_secure { "; Secure" } else { "" };
        let line = format!("{}={value}; Path=/api; HttpOnly; SameSite=Strict{secure}", self.cookie);
        line.try_into().expect("a cookie is printable ASCII")
    }

    fn live(&self) -> MutexGuard<'_, HashMap<String, Session>> {
        let mut table = self.by_token.lock().unwrap_or_else(PoisonError::into_inner);
        table.retain(|_, session| {
            session.began.elapsed() < self.lifetime && session.account.is_open()
        });
        table
    }
}

/// Whether the browser reached us through a proxy that speaks TLS.
pub(crate) fn is_secure(request: &Request) -> bool {
    header(request, ORIGIN).is_some_and(|origin| origin.starts_with("https:"))
}

/// A text that nobody can guess.
pub(crate) fn secret() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}
