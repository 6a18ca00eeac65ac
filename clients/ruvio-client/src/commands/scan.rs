//! Walks keys or members a page at a time. An item may come twice, as with any `SCAN`.

use crate::{Args, Client, FromValue, Result, Value};

const PAGE_ITEMS: u32 = 1000;

/// Each walk ends after its first error.
impl Client {
    /// The keys of every shard that match a glob.
    pub fn scan<K: FromValue>(&mut self, pattern: impl Args) -> impl Iterator<Item = Result<K>> {
        self.walk("SCAN", pattern, Value::parse)
    }

    /// The fields of a hash that match a glob, with their values.
    pub fn hscan<F: FromValue, V: FromValue>(
        &mut self,
        key: impl Args,
        pattern: impl Args,
    ) -> impl Iterator<Item = Result<(F, V)>> {
        self.walk(("HSCAN", key), pattern, Value::pairs)
    }

    /// The members of a set that match a glob.
    pub fn sscan<V: FromValue>(
        &mut self,
        key: impl Args,
        pattern: impl Args,
    ) -> impl Iterator<Item = Result<V>> {
        self.walk(("SSCAN", key), pattern, Value::parse)
    }

    /// The members of a sorted set that match a glob, with their scores.
    pub fn zscan<V: FromValue>(
        &mut self,
        key: impl Args,
        pattern: impl Args,
    ) -> impl Iterator<Item = Result<(V, f64)>> {
        self.walk(("ZSCAN", key), pattern, Value::pairs)
    }

    fn walk<T>(
        &mut self,
        command: impl Args,
        pattern: impl Args,
        read: fn(Value) -> Result<Vec<T>>,
    ) -> impl Iterator<Item = Result<T>> {
        let mut cursor = Some(String::from("0"));
        let mut page = Vec::new().into_iter();
        let mut next = move || {
            while page.len() == 0
                && let Some(from) = cursor.take()
            {
                let (to, items): (String, Value) =
                    self.send((&command, from, "MATCH", &pattern, "COUNT", PAGE_ITEMS))?;
                page = read(items)?.into_iter();
                cursor = (to != "0").then_some(to);
            }
            Ok(page.next())
        };
        std::iter::from_fn(move || next().transpose())
    }
}
