//! Drives the real binaries from outside: starts servers, talks RESP to them, and ends them.
//!
//! Nothing here uses the server's crates, so a bug in them cannot hide itself. Methods panic when
//! something goes wrong, as a test wants; those named `try_*` return the error instead.

mod client;
mod contents;
mod ledger;
mod peer;
mod ports;
mod process;
mod scrape;
mod server;
mod slot;
mod tls;
mod traffic;
mod value;
mod wait;
mod words;
mod writes;

pub use client::{Client, encode};
pub use contents::{DATABASES, converge};
pub use ledger::{Ledger, Outcomes};
pub use nix::sys::signal::Signal;
pub use peer::Peer;
pub use ports::Ports;
pub use process::{Process, is_alive, signal};
pub use scrape::{http, sample, scrape};
pub use server::{Builder, Ruvio, Shard, binary, following, listening};
pub use slot::{key_for_shard, shard_of, slot_of};
pub use tls::{Stream, Tls, certificate, pem_file};
pub use traffic::{Ending, Traffic};
pub use value::Value;
pub use wait::{PATIENCE, eventually, wait_for};
pub use words::{quote, split_words};
pub use writes::random_write;
