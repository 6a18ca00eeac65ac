//! Serves `GET /metrics`, on a port a shard and on a thread of its own.
//!
//! Invariant: it reads only the board and waits only in `poll`, so a scrape is held up by no worker
//! and no other scrape, and holds up nothing.

mod exchange;
mod http;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use log::{error, info};
use mio::net::TcpListener;
use mio::{Events, Interest, Poll, Token};
use nix::sys::resource::{Resource, getrlimit};
use ruvio_shared::board::Board;
use ruvio_shared::control::Start;
use ruvio_shared::slot::ShardId;
use ruvio_worker::metrics;

use self::exchange::Exchange;
use super::listeners::bind_row;
use super::now_ms;

/// Connections that may be open besides one a shard. One more closes the oldest.
const SPARE_CONNECTIONS: usize = 64;
/// From accepting a connection to closing it, whatever it has sent or read by then.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const ACCEPTS_PER_TURN: usize = 16;
const RETRY_AFTER_ERROR: Duration = Duration::from_millis(100);

struct Scrapes<'a> {
    start: &'a Start,
    board: Board,
    poll: Poll,
    /// A listener's token is its shard.
    listeners: Vec<TcpListener>,
    /// By token. Those only grow, so the first is the oldest.
    exchanges: BTreeMap<Token, Exchange>,
    next_token: Token,
    max_exchanges: usize,
    /// No event tells of the connections that a failed `accept` has left waiting.
    retry_at: Option<Instant>,
}

/// Takes the ports, if there are to be any, and serves them for as long as this process lives.
pub(super) fn serve(start: &Start) -> Result<()> {
    let Some(address) = start.settings.metrics_address else { return Ok(()) };
    let setting = "metrics_address (--metrics-address, RUVIO_METRICS_ADDR)";
    let (listeners, start) = (bind_row(address, start.settings.shards, setting)?, start.clone());
    let run = move || {
        let Err(cause) = Scrapes::new(&start, listeners).and_then(Scrapes::run);
        error!("metrics are no longer served over HTTP: {cause}");
    };
    thread::Builder::new().name("metrics".to_owned()).spawn(run).context("cannot serve metrics")?;
    info!("shard 0's metrics are at http://{address}/metrics");
    Ok(())
}

impl<'a> Scrapes<'a> {
    fn new(start: &'a Start, bound: Vec<std::net::TcpListener>) -> io::Result<Self> {
        let (poll, mut listeners) = (Poll::new()?, Vec::new());
        for (shard, listener) in bound.into_iter().enumerate() {
            listener.set_nonblocking(true)?;
            let mut listener = TcpListener::from_std(listener);
            poll.registry().register(&mut listener, Token(shard), Interest::READABLE)?;
            listeners.push(listener);
        }
        // The supervisor must keep enough descriptors to restart a worker.
        let affordable = getrlimit(Resource::RLIMIT_NOFILE)?.0 as usize / 8;
        Ok(Self {
            start,
            board: Board::open(&start.board, &start.settings)?,
            poll,
            exchanges: BTreeMap::new(),
            next_token: Token(listeners.len()),
            max_exchanges: affordable.min(listeners.len() + SPARE_CONNECTIONS),
            retry_at: None,
            listeners,
        })
    }

    fn run(mut self) -> io::Result<std::convert::Infallible> {
        let mut events = Events::with_capacity(256);
        loop {
            let now = Instant::now();
            self.exchanges.retain(|_, exchange| now < exchange.deadline);
            if self.retry_at.take_if(|at| *at <= now).is_some() {
                (0..self.listeners.len()).try_for_each(|shard| self.accept(shard))?;
            }
            let deadline = self.exchanges.values().next().map(|oldest| oldest.deadline);
            let timeout = deadline.into_iter().chain(self.retry_at).min().map(|due| due - now);
            match self.poll.poll(&mut events, timeout) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                polled => polled?,
            }
            for event in &events {
                match event.token() {
                    Token(shard) if shard < self.listeners.len() => self.accept(shard)?,
                    token => self.advance(token),
                }
            }
        }
    }

    fn accept(&mut self, shard: usize) -> io::Result<()> {
        for _ in 0..ACCEPTS_PER_TURN {
            let mut socket = match self.listeners[shard].accept() {
                Ok((socket, _)) => socket,
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
                Err(_) => {
                    self.retry_at.get_or_insert(Instant::now() + RETRY_AFTER_ERROR);
                    return Ok(());
                }
            };
            let (token, interest) = (self.next_token, Interest::READABLE | Interest::WRITABLE);
            self.next_token.0 += 1;
            if self.poll.registry().register(&mut socket, token, interest).is_ok() {
                let deadline = Instant::now() + TIME_LIMIT;
                self.exchanges.insert(token, Exchange::new(socket, shard as ShardId, deadline));
                // A request that is here already is answered before newer connections crowd it out.
                self.advance(token);
            }
            if self.exchanges.len() > self.max_exchanges {
                self.exchanges.pop_first();
            }
        }
        // Those still waiting raise a new event.
        self.poll.registry().reregister(
            &mut self.listeners[shard],
            Token(shard),
            Interest::READABLE,
        )
    }

    fn advance(&mut self, token: Token) {
        let Some(exchange) = self.exchanges.get_mut(&token) else { return };
        let (secret, shard) = (&self.start.settings.security.metrics_token, exchange.shard);
        let page = || metrics::render(self.start, &self.board, shard, now_ms());
        let outcome = exchange.advance(|request| http::answer(request, secret, page));
        if !outcome.is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
            self.exchanges.remove(&token);
        }
    }
}
