//! `MULTI`, `EXEC` and `WATCH`.
//!
//! Invariant: a transaction that depends on a watch is sent only on the socket that has the watch.
//! A new socket has none, and would run it unguarded.

use crate::args::owned_words;
use crate::route::Route;
use crate::{Args, Client, Error, FromValue, Pipeline, Result, Value};

/// How often [`Client::watch`] tries before it gives up.
const MAX_ATTEMPTS: usize = 100;

impl Client {
    /// Runs a pipeline as one atomic step, and reads its results as a tuple or a `Vec`. With several
    /// shards its keys must share a slot.
    ///
    /// If a command is refused as it is queued, nothing runs and its error is returned. One that
    /// fails as it runs undoes nothing; ask for `Vec<Value>` to see the results around its error.
    pub fn transaction<T: FromValue>(&mut self, commands: &Pipeline) -> Result<T> {
        self.refuse_nesting()?;
        let mut routes = (0..commands.len()).map(|index| self.route(commands.command(index)));
        let home = routes.find_map(|route| match route {
            Ok(Route::Shard(shard)) => Some(shard),
            _ => None,
        });
        let shard = home.unwrap_or(0);
        self.ready(shard)?;
        self.exec(shard, commands)?.parse()
    }

    /// Watches keys of one slot, lets `prepare` read and queue commands, and runs those as a
    /// [transaction](Self::transaction) unless a watched key has changed. If one has, it starts
    /// over; after 100 attempts it returns [`Error::Conflict`].
    pub fn watch<T: FromValue>(
        &mut self,
        keys: impl Args,
        mut prepare: impl FnMut(&mut Self, &mut Pipeline) -> Result<()>,
    ) -> Result<T> {
        self.refuse_nesting()?;
        let shard = owned_words(&keys).first().map_or(0, |key| self.dialer.shard_of(key));
        for _ in 0..MAX_ATTEMPTS {
            self.send::<()>(("WATCH", &keys))?;
            self.watching = Some(shard);
            let outcome = self.attempt(shard, &mut prepare);
            self.watching = None;
            if outcome.is_err() {
                self.unwatch(shard);
            }
            if !matches!(outcome, Err(Error::Conflict)) {
                return outcome?.parse();
            }
        }
        Err(Error::Conflict)
    }

    fn attempt(
        &mut self,
        shard: usize,
        prepare: impl FnOnce(&mut Self, &mut Pipeline) -> Result<()>,
    ) -> Result<Value> {
        let mut commands = Pipeline::new();
        prepare(self, &mut commands)?;
        self.ready(shard)?;
        self.watching.ok_or(Error::Conflict)?;
        self.exec(shard, &commands)
    }

    fn unwatch(&mut self, shard: usize) {
        if self.links[shard].as_mut().is_some_and(|link| link.ask("UNWATCH").is_err()) {
            self.close(shard);
        }
    }

    pub(crate) fn refuse_nesting(&self) -> Result<()> {
        match self.watching {
            Some(_) => Err(Error::Usage("a transaction inside a watch would end the watch".into())),
            None => Ok(()),
        }
    }

    /// The socket must be ready.
    fn exec(&mut self, shard: usize, commands: &Pipeline) -> Result<Value> {
        commands.check_for_transaction()?;
        let mut whole = Pipeline::new();
        whole.push("MULTI");
        // Behind a refused MULTI the commands would run one by one, so a handle's first goes alone.
        if !self.may_multi {
            self.run_on_open(shard, &whole)?.remove(0).parse::<()>()?;
            self.may_multi = true;
            whole.clear();
        }
        let mut replies = self.run_on_open(shard, whole.push_all(commands).push("EXEC"))?;
        if whole.len() > commands.len() + 1 && matches!(replies[0], Value::Error(_)) {
            self.may_multi = false;
            return Err(Error::NotAtomic);
        }
        let results = replies.pop().expect("EXEC has a reply");
        // A refusal says more than the EXECABORT that follows it.
        Value::Array(replies).parse::<()>()?;
        if results == Value::Null { Err(Error::Conflict) } else { results.parse() }
    }
}
