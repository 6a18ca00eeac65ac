//! Answers a request: checks where it comes from, finds its session, and does what its path says.
//!
//! Invariant: whatever waits for the server does so on a thread of its own and holds a seat, so the
//! threads are bounded and no command holds up another.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::header::SET_COOKIE;
use hyper::{Method, StatusCode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::guard::{self, Guard};
use crate::http::{self, JSON, Refusal, Request, Response};
use crate::server::Server;
use crate::sessions::{self, Sessions};
use crate::{assets, commands, listen};

const MAX_SIGN_IN_BYTES: usize = 16 << 10;
const MAX_COMMANDS_BYTES: usize = 16 << 20;
const MAX_SIGN_INS: usize = 4;
const MAX_PIPELINES: usize = 64;
const MAX_STREAMS: usize = 32;
/// How long a request waits for a seat, which lets a burst through.
const SEAT_TIMEOUT: Duration = Duration::from_secs(2);
const EXPIRY_PERIOD: Duration = Duration::from_secs(1);

pub(crate) struct Ui {
    guard: Guard,
    server: Arc<Server>,
    sessions: Sessions,
    sign_ins: Arc<Semaphore>,
    pipelines: Arc<Semaphore>,
    streams: Arc<Semaphore>,
}

impl Ui {
    pub(crate) fn new(guard: Guard, server: Server, sessions: Sessions) -> Self {
        let [sign_ins, pipelines, streams] =
            [MAX_SIGN_INS, MAX_PIPELINES, MAX_STREAMS].map(|seats| Arc::new(Semaphore::new(seats)));
        Self { guard, server: Arc::new(server), sessions, sign_ins, pipelines, streams }
    }

    /// Lets go of a session's password and connections even if no request comes.
    pub(crate) async fn expire_sessions(self: Arc<Self>) {
        loop {
            sleep(EXPIRY_PERIOD).await;
            self.sessions.expire();
        }
    }

    pub(crate) async fn answer(&self, request: Request, local: IpAddr) -> Response {
        let outcome = self.route(request, local).await;
        let mut response = outcome.unwrap_or_else(|refusal| refusal.to_response());
        guard::restrict(response.headers_mut());
        response
    }

    async fn route(&self, request: Request, local: IpAddr) -> Result<Response, Refusal> {
        self.guard.admit(&request, local)?;
        let token = self.sessions.token_of(&request);
        let not_found = || Refusal::new(StatusCode::NOT_FOUND, "there is no such page");
        match (request.method(), request.uri().path()) {
            (&Method::POST, "/api/sign-in") => self.sign_in(request, &token).await,
            (&Method::POST, "/api/sign-out") => Ok(self.sign_out(&request, &token)),
            (&Method::POST, "/api/commands") => self.commands(request, &token).await,
            (&Method::GET, "/api/session") => {
                Ok(http::whole(JSON, self.sessions.account(&token)?.describe()))
            }
            (&Method::GET, "/api/listen") => self.listen(request, &token).await,
            (&Method::GET | &Method::HEAD, path) => assets::at(path).ok_or_else(not_found),
            _ => Err(not_found()),
        }
    }

    async fn sign_in(&self, request: Request, former: &str) -> Result<Response, Refusal> {
        let is_secure = sessions::is_secure(&request);
        let login = http::read_json(request, MAX_SIGN_IN_BYTES).await?;
        let (seat, server) = (seat(&self.sign_ins, "sign-ins").await?, self.server.clone());
        let account = on_thread(holding(seat, move || server.sign_in(login))).await?;
        let mut response = http::whole(JSON, account.describe());
        self.sessions.end(former);
        let token = self.sessions.begin(account);
        response.headers_mut().insert(SET_COOKIE, self.sessions.cookie(Some(&token), is_secure));
        Ok(response)
    }

    fn sign_out(&self, request: &Request, token: &str) -> Response {
        self.sessions.end(token);
        let cookie = self.sessions.cookie(None, sessions::is_secure(request));
        let mut response = http::whole(JSON, "{}");
        response.headers_mut().insert(SET_COOKIE, cookie);
        response
    }

    async fn commands(&self, request: Request, token: &str) -> Result<Response, Refusal> {
        let account = self.sessions.account(token)?;
        let seat = seat(&self.pipelines, "commands").await?;
        let batch = http::read_json(request, MAX_COMMANDS_BYTES).await?;
        let replies = on_thread(holding(seat, move || commands::run(&account, &batch))).await?;
        Ok(http::whole(JSON, replies))
    }

    async fn listen(&self, request: Request, token: &str) -> Result<Response, Refusal> {
        let account = self.sessions.account(token)?;
        let query = request.uri().query().unwrap_or_default().to_owned();
        let stream = async {
            let seat = seat(&self.streams, "listeners").await?;
            on_thread(move || {
                let subscriber = listen::subscribe(&account, &query)?;
                Ok(listen::stream(account, subscriber, seat))
            })
            .await
        };
        Ok(stream.await.unwrap_or_else(|refusal| listen::refuse(&refusal)))
    }
}

async fn seat(seats: &Arc<Semaphore>, kind: &str) -> Result<OwnedSemaphorePermit, Refusal> {
    let seat = timeout(SEAT_TIMEOUT, seats.clone().acquire_owned()).await;
    seat.ok().and_then(Result::ok).ok_or_else(|| {
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, format_args!("too many {kind} at once"))
    })
}

/// A job keeps its seat itself, since it goes on when the browser stops waiting.
fn holding<T>(seat: OwnedSemaphorePermit, job: impl FnOnce() -> T) -> impl FnOnce() -> T {
    move || {
        let _seat = seat;
        job()
    }
}

async fn on_thread<T: Send + 'static>(
    job: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    spawn_blocking(job)
        .await
        .map_err(|error| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, error))?
}
