//! Black-box tests of the `ruvio` binary, a module for each subject.

mod auth;
mod blocking;
mod changes;
mod connection_caps;
mod connections;
mod ctl;
mod expiry;
mod faults;
mod forwarding;
mod functions;
mod harness;
mod hot_keys;
mod limits;
mod memory;
mod notifications;
mod persistence;
mod protocol;
mod pubsub;
mod replication;
mod rights;
mod scripts;
mod supervisor;
mod tls;
mod tracking;
mod transactions;
mod users;
