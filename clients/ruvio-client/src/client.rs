//! The handle: one command socket a shard, opened when first needed and again after it drops.
//!
//! Invariant: a command is written once. A socket that may still owe a reply is closed, so that
//! no reply is ever taken for that of a later command.

use std::ops::Range;
use std::{fmt, mem};

use crate::args::owned_words;
use crate::dial::Dialer;
use crate::link::Link;
use crate::route::{Name, Route, Table, encode_scan, scan_reply};
use crate::{Args, Error, FromValue, Options, Pipeline, Result, Value};

/// How much is written before its replies are read. A server stops reading from a client that
/// does not read, so this must fit in the sockets' buffers, or both sides could wait for ever.
const ROUND_BYTES: usize = 64 << 10;

/// A buffer that one large command has grown past this is freed afterwards.
const KEPT_BYTES: usize = 1 << 20;

/// A handle on one database of one server.
pub struct Client {
    pub(crate) dialer: Dialer,
    pub(crate) table: Table,
    /// By shard.
    pub(crate) links: Vec<Option<Link>>,
    /// By shard, its part of the round being sent.
    outboxes: Vec<Vec<u8>>,
    /// Holds the command of a single call.
    scratch: Pipeline,
    /// The shard whose socket has a `WATCH`. Forgotten when that socket is.
    pub(crate) watching: Option<usize>,
    /// The server has accepted a `MULTI` of this user.
    pub(crate) may_multi: bool,
}

impl Client {
    /// Connects to database 0 of the server that has a shard at this address.
    pub fn connect(host: &str, port: u16) -> Result<Self> {
        Self::connect_database(host, port, 0)
    }

    /// Connects to a database. A sharded server has only database 0.
    pub fn connect_database(host: &str, port: u16, database: u16) -> Result<Self> {
        Self::connect_with(Options { database, ..Options::new(host, port) })
    }

    /// Connects as a connection string says, such as `ruvios://app:secret@cache.internal:6379/0`.
    pub fn open(connection_string: &str) -> Result<Self> {
        Self::connect_with(connection_string.parse()?)
    }

    pub fn connect_with(options: Options) -> Result<Self> {
        let database = options.database;
        let (dialer, mut link) = Dialer::discover(options)?;
        let shards = dialer.shards();
        let table = if shards > 1 { Table::fetch(&mut link)? } else { Table::default() };
        let mut links: Vec<_> = (0..shards).map(|_| None).collect();
        if let Some(shard) = dialer.seed_shard() {
            links[shard] = Some(link);
        }
        let (outboxes, scratch) = (vec![Vec::new(); shards], Pipeline::new());
        Self { dialer, table, links, outboxes, scratch, watching: None, may_multi: false }
            .into_database(database)
    }

    /// How many shards have a port of their own: 1 for a standalone server.
    pub fn shards(&self) -> usize {
        self.dialer.shards()
    }

    /// The shard that owns `key`.
    pub fn shard_of(&self, key: impl Args) -> usize {
        self.dialer.shard_of(&owned_words(&key).concat())
    }

    pub fn database(&self) -> u16 {
        self.dialer.options.database
    }

    /// Switches the database of this handle, on the socket that it has and on any later one.
    pub fn select(&mut self, database: u16) -> Result<()> {
        if database == self.database() {
            return Ok(());
        }
        if self.dialer.is_sharded() {
            let why = format!("a sharded server has only database 0, not {database}");
            return Err(Error::Usage(why));
        }
        self.send::<()>(("SELECT", database))?;
        self.dialer.options.database = database;
        Ok(())
    }

    /// [`Self::select`], for a handle that is being passed on.
    pub fn into_database(mut self, database: u16) -> Result<Self> {
        self.select(database).map(|()| self)
    }

    /// Runs any command on the shard of its first key. `DBSIZE`, `KEYS`, `SCAN`, `RANDOMKEY`,
    /// `FLUSHDB`, `FLUSHALL`, `WAIT`, `WAITAOF` and `ACL LOG` cover every shard, and other keyless
    /// commands go to shard 0.
    ///
    /// Commands that change the socket itself, such as `SELECT`, `MULTI` and `SUBSCRIBE`, are
    /// refused with [`Error::Usage`]. Each has a method of its own.
    pub fn call<T: FromValue>(&mut self, command: impl Args) -> Result<T> {
        self.with_scratch(|client, scratch| {
            scratch.call(command).check()?;
            client.run_single(scratch)
        })?
        .parse()
    }

    /// Sends each shard its part of a pipeline, and returns the replies in the pipeline's order.
    /// Commands for one shard run in order, and shards work side by side.
    ///
    /// A command that the server refuses has a [`Value::Error`] among the replies. After an `Err`
    /// whose [outcome is unknown](Error::outcome_is_unknown), any part may have run.
    pub fn run(&mut self, pipeline: &Pipeline) -> Result<Vec<Value>> {
        if !self.dialer.is_sharded() {
            return self.run_on(0, pipeline);
        }
        self.admit(pipeline)?;
        let routes = self.plan(pipeline)?;
        // Every socket is opened first, so that a failure to connect leaves all of it unsent.
        let mut is_used = vec![false; self.shards()];
        routes.iter().for_each(|&route| is_used[shards_of(route, self.shards())].fill(true));
        let used: Vec<_> = (0..self.shards()).filter(|&shard| is_used[shard]).collect();
        used.iter().try_for_each(|&shard| self.ready(shard).map(drop))?;

        let mut replies = Vec::with_capacity(pipeline.len());
        let outcome = pipeline.rounds(ROUND_BYTES).try_for_each(|round| {
            self.send_round(pipeline, round.clone(), &routes)?;
            routes[round]
                .iter()
                .try_for_each(|&route| self.read_routed(route).map(|reply| replies.push(reply)))
        });
        outcome.inspect_err(|_| used.iter().for_each(|&shard| self.close(shard)))?;
        Ok(replies)
    }

    /// [`Self::run`], with the replies read as a tuple or a `Vec`. The first error reply is returned.
    pub fn query<T: FromValue>(&mut self, pipeline: &Pipeline) -> Result<T> {
        Value::Array(self.run(pipeline)?).parse()
    }

    /// Sends a whole pipeline to one shard's port, as it stands. `SCAN` and its like then cover
    /// that shard alone.
    pub fn run_on(&mut self, shard: usize, pipeline: &Pipeline) -> Result<Vec<Value>> {
        self.admit(pipeline)?;
        self.ready(self.dialer.check_shard(shard)?)?;
        self.run_on_open(shard, pipeline)
    }

    fn admit(&self, pipeline: &Pipeline) -> Result<()> {
        pipeline.check()?;
        if pipeline.transactions.is_empty() { Ok(()) } else { self.refuse_nesting() }
    }

    /// [`Self::run_on`] for a socket that is [`Self::ready`].
    pub(crate) fn run_on_open(&mut self, shard: usize, pipeline: &Pipeline) -> Result<Vec<Value>> {
        let link = self.link(shard);
        let mut replies = Vec::with_capacity(pipeline.len());
        let outcome = pipeline.rounds(ROUND_BYTES).try_for_each(|mut round| {
            link.send(pipeline.span(round.clone()))?;
            round.try_for_each(|_| link.read().map(|reply| replies.push(reply)))
        });
        outcome.map(|()| replies).inspect_err(|_| self.close(shard))
    }

    /// [`Self::call`] for a command that is known to be harmless to its socket.
    pub(crate) fn send<T: FromValue>(&mut self, command: impl Args) -> Result<T> {
        self.with_scratch(|client, scratch| client.run_single(scratch.push(command)))?.parse()
    }

    fn with_scratch(
        &mut self,
        work: impl FnOnce(&mut Self, &mut Pipeline) -> Result<Value>,
    ) -> Result<Value> {
        let mut scratch = mem::take(&mut self.scratch);
        let reply = work(self, &mut scratch);
        if scratch.command(0).len() <= KEPT_BYTES {
            scratch.clear();
            self.scratch = scratch;
        }
        reply
    }

    fn run_single(&mut self, single: &Pipeline) -> Result<Value> {
        let command = single.command(0);
        let shard = match self.route(command)? {
            Route::Keyless => 0,
            Route::Shard(shard) => shard,
            Route::All(_) | Route::Scan { .. } => return Ok(self.run(single)?.remove(0)),
        };
        let link = self.ready(shard)?;
        link.send(command).and_then(|()| link.read()).inspect_err(|_| self.close(shard))
    }

    pub(crate) fn route(&self, command: &[u8]) -> Result<Route> {
        if !self.dialer.is_sharded() {
            return Ok(Route::Keyless);
        }
        self.table.route(command, &self.dialer)
    }

    /// A route for each command. A transaction stays together: on the shard of a `WATCH` before
    /// it, or else on that of its first key.
    fn plan(&self, pipeline: &Pipeline) -> Result<Vec<Route>> {
        let routes = (0..pipeline.len()).map(|index| self.route(pipeline.command(index)));
        let mut routes = routes.collect::<Result<Vec<_>>>()?;
        let mut after_last = 0;
        for commands in &pipeline.transactions {
            let is_watch = |&index: &usize| Name::of(pipeline.command(index)).bytes() == b"watch";
            let watches = (after_last..commands.start).filter(is_watch);
            let mut candidates = watches.chain(commands.clone()).map(|index| routes[index]);
            let home = candidates.find(|route| matches!(route, Route::Shard(_)));
            routes[commands.clone()].fill(home.unwrap_or(Route::Keyless));
            after_last = commands.end;
        }
        Ok(routes)
    }

    fn send_round(
        &mut self,
        pipeline: &Pipeline,
        round: Range<usize>,
        routes: &[Route],
    ) -> Result<()> {
        self.outboxes.iter_mut().for_each(Vec::clear);
        for index in round {
            let (command, shards) = (pipeline.command(index), self.shards());
            for outbox in &mut self.outboxes[shards_of(routes[index], shards)] {
                match routes[index] {
                    Route::Scan { cursor, .. } => encode_scan(command, cursor, outbox),
                    _ => outbox.extend_from_slice(command),
                }
            }
        }
        for (link, outbox) in self.links.iter_mut().zip(&mut self.outboxes) {
            if let Some(link) = link.as_mut().filter(|_| !outbox.is_empty()) {
                link.send(outbox)?;
                outbox.clear();
                outbox.shrink_to(KEPT_BYTES);
            }
        }
        Ok(())
    }

    fn read_routed(&mut self, route: Route) -> Result<Value> {
        let shards = self.shards();
        match route {
            Route::Keyless => self.link(0).read(),
            Route::Shard(shard) => self.link(shard).read(),
            Route::Scan { shard, .. } => scan_reply(self.link(shard).read()?, shard, shards),
            Route::All(join) => {
                join.apply((0..shards).map(|shard| self.link(shard).read()).collect::<Result<_>>()?)
            }
        }
    }

    /// The shard's socket, opened anew if it is missing or was closed while idle.
    pub(crate) fn ready(&mut self, shard: usize) -> Result<&mut Link> {
        if self.links[shard].as_mut().is_none_or(Link::is_stale) {
            self.close(shard);
            self.links[shard] = Some(self.dialer.open(shard)?);
        }
        Ok(self.link(shard))
    }

    fn link(&mut self, shard: usize) -> &mut Link {
        self.links[shard].as_mut().expect("a socket is made ready before it is used")
    }

    pub(crate) fn close(&mut self, shard: usize) {
        self.links[shard] = None;
        self.watching.take_if(|watched| *watched == shard);
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Client").field(&self.dialer.options).finish()
    }
}

fn shards_of(route: Route, shards: usize) -> Range<usize> {
    match route {
        Route::Keyless => 0..1,
        Route::Shard(shard) | Route::Scan { shard, .. } => shard..shard + 1,
        Route::All(_) => 0..shards,
    }
}
