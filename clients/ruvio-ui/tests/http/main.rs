//! Black-box tests of `ruvio-ui`: plain HTTP requests on one side, a real server on the other.

mod browser;
mod commands;
mod guard;
mod listen;
mod sessions;
