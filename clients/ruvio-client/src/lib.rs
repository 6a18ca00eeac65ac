//! A synchronous client for Ruvio. Give it one address: it finds the shards, and sends each key to
//! its owner.
//!
//! ```
//! # let server = ruvio_tests::Ruvio::start(4);
//! # let (host, port) = ("127.0.0.1", server.port());
//! use ruvio_client::Client;
//!
//! let mut cache = Client::connect(host, port)?;
//! cache.set("greeting", "hello")?;
//! assert_eq!(cache.get::<String>("greeting")?.as_deref(), Some("hello"));
//!
//! // Any command can be sent raw.
//! let length: u64 = cache.call(("SETRANGE", "greeting", 5, ", world"))?;
//! assert_eq!(length, 12);
//! # Ok::<(), ruvio_client::Error>(())
//! ```
//!
//! Arguments are [`Args`], and replies are read as any [`FromValue`]. A dropped socket is opened
//! again before the next command. No command is ever sent twice: when one fails, ask
//! [`Error::outcome_is_unknown`].
//!
//! # Pipelines, transactions and scripts
//!
//! ```
//! # let server = ruvio_tests::Ruvio::start(4);
//! # let mut client = ruvio_client::Client::connect("127.0.0.1", server.port())?;
//! use ruvio_client::{Pipeline, Script};
//!
//! // Each shard gets its part, and the replies come back in order.
//! let (visits, tags): (i64, u64) =
//!     client.query(Pipeline::new().incr("visits").sadd("tags", ["red", "blue"]))?;
//! assert_eq!((visits, tags), (1, 2));
//!
//! // The hash tag puts both keys in one slot.
//! client.set("{ada}checking", 30)?;
//! let balances: (i64, i64) = client.watch("{ada}checking", |client, transaction| {
//!     let half = client.get::<i64>("{ada}checking")?.unwrap_or(0) / 2;
//!     transaction.incrby("{ada}checking", -half).incrby("{ada}savings", half);
//!     Ok(())
//! })?;
//! assert_eq!(balances, (15, 15));
//!
//! let times = Script::new("return redis.call('GET', KEYS[1]) * ARGV[1]");
//! assert_eq!(client.eval::<i64>(&times, "{ada}savings", 3)?, 45);
//! # Ok::<(), ruvio_client::Error>(())
//! ```
//!
//! # Messages and expired keys
//!
//! ```
//! # let server = ruvio_tests::Ruvio::builder().shards(4).flag("--notify-keyspace-events", "Ex").start();
//! # let mut client = ruvio_client::Client::connect("127.0.0.1", server.port())?;
//! use std::time::Duration;
//! use ruvio_client::KeyEvent;
//!
//! let mut subscriber = client.subscriber();
//! subscriber.subscribe("news")?;
//! subscriber.listen(KeyEvent::Expired)?;
//!
//! client.publish("news", "hello")?;
//! assert_eq!(subscriber.receive(Duration::from_secs(30))?.unwrap().payload, b"hello");
//! client.set_ex("session:42", "ada", Duration::from_millis(50))?;
//! assert_eq!(subscriber.receive(Duration::from_secs(30))?.unwrap().payload, b"session:42");
//! # Ok::<(), ruvio_client::Error>(())
//! ```
//!
//! # The change stream
//!
//! ```
//! # let server = ruvio_tests::Ruvio::start(4);
//! # let mut client = ruvio_client::Client::connect("127.0.0.1", server.port())?;
//! use std::time::Duration;
//! use ruvio_client::ChangeOptions;
//!
//! let stored = client.changes(ChangeOptions::default())?.position().to_string();
//! client.mset([("{ada}city", "London"), ("{ada}born", "1815")])?;
//!
//! let mut reader = client.changes(ChangeOptions { after: stored.parse()?, ..Default::default() })?;
//! let record = reader.receive(Duration::from_secs(30))?.unwrap();
//! assert_eq!(record.changes.len(), 2);
//! # Ok::<(), ruvio_client::Error>(())
//! ```

mod args;
mod changes;
mod client;
mod commands;
mod decode;
mod dial;
mod error;
mod feeds;
mod link;
mod options;
mod pipeline;
mod pubsub;
mod route;
mod transaction;
mod value;

pub use args::Args;
pub use changes::{Change, ChangeOptions, ChangeReader, Position, Record};
pub use client::Client;
pub use commands::{Entry, Script, Ttl};
pub use error::{Error, ErrorKind, Result, ServerError};
pub use options::{Options, Tls};
pub use pipeline::Pipeline;
pub use pubsub::{KeyEvent, Message, Subscriber};
pub use value::{FromValue, Value};
