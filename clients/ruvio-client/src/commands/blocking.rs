//! Commands that wait on the server. Their wait is added to the client's timeout.

use std::time::Duration;

use super::millis;
use super::streams::entries_read;
use crate::{Args, Client, Entry, FromValue, Result};

fn seconds(wait: Duration) -> f64 {
    millis(wait) as f64 / 1000.0
}

/// As on the server, a `wait` of zero has no end.
impl Client {
    /// Takes the head of the first list that has one. Returns its key too.
    pub fn blpop<V: FromValue>(
        &mut self,
        keys: impl Args,
        wait: Duration,
    ) -> Result<Option<(String, V)>> {
        self.call_blocking(("BLPOP", keys, seconds(wait)), wait)
    }

    /// Takes the tail of the first list that has one. Returns its key too.
    pub fn brpop<V: FromValue>(
        &mut self,
        keys: impl Args,
        wait: Duration,
    ) -> Result<Option<(String, V)>> {
        self.call_blocking(("BRPOP", keys, seconds(wait)), wait)
    }

    /// [`Self::lmove`], waiting for an item.
    pub fn blmove<V: FromValue>(
        &mut self,
        source: impl Args,
        target: impl Args,
        wait: Duration,
    ) -> Result<Option<V>> {
        self.call_blocking(("BLMOVE", source, target, "LEFT", "RIGHT", seconds(wait)), wait)
    }

    /// Takes the lowest member of the first sorted set that has one: its key, itself and its score.
    pub fn bzpopmin<V: FromValue>(
        &mut self,
        keys: impl Args,
        wait: Duration,
    ) -> Result<Option<(String, V, f64)>> {
        self.call_blocking(("BZPOPMIN", keys, seconds(wait)), wait)
    }

    /// [`Self::xread`], waiting for an entry.
    pub fn xread_blocking<V: FromValue>(
        &mut self,
        key: impl Args,
        after: impl Args,
        count: u64,
        wait: Duration,
    ) -> Result<Vec<Entry<V>>> {
        let command = ("XREAD", "COUNT", count, "BLOCK", millis(wait), "STREAMS", key, after);
        self.call_blocking(command, wait).and_then(entries_read)
    }

    /// [`Self::xreadgroup`], waiting for an entry.
    pub fn xreadgroup_blocking<V: FromValue>(
        &mut self,
        key: impl Args,
        group: impl Args,
        consumer: impl Args,
        count: u64,
        wait: Duration,
    ) -> Result<Vec<Entry<V>>> {
        let options = ("GROUP", group, consumer, "COUNT", count, "BLOCK", millis(wait));
        self.call_blocking(("XREADGROUP", options, "STREAMS", key, ">"), wait)
            .and_then(entries_read)
    }

    /// [`Self::call`] for a command that tells the server to hold its reply for up to `wait`.
    pub fn call_blocking<T: FromValue>(&mut self, command: impl Args, wait: Duration) -> Result<T> {
        let usual = self.dialer.options.timeout;
        self.set_timeout(
            usual.filter(|_| !wait.is_zero()).and_then(|usual| usual.checked_add(wait)),
        );
        let reply = self.call(command);
        self.set_timeout(usual);
        reply
    }

    fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.dialer.options.timeout = timeout;
        for shard in 0..self.shards() {
            if self.links[shard].as_ref().is_some_and(|link| link.set_timeout(timeout).is_err()) {
                self.close(shard);
            }
        }
    }
}
