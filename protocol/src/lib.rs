//! What a Ruvio server and its clients must agree on. It builds on any platform.

pub mod resp;
pub mod slot;
