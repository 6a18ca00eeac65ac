//! A synchronous client for Ruvio. Give it one address: it finds the shards, and sends each key to
//! its owner.

mod args;
mod client;
mod decode;
mod dial;
mod error;
mod feeds;
mod link;
mod options;
mod pipeline;
mod pubsub;
mod route;
mod value;

pub use args::Args;
pub use client::Client;
pub use error::{Error, ErrorKind, Result, ServerError};
pub use options::{Options, Tls};
pub use pipeline::Pipeline;
pub use pubsub::{KeyEvent, Message, Subscriber};
pub use value::{FromValue, Value};
