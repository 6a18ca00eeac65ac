//! Black-box tests of the `ruvio` binary, a module for each subject.

mod harness;
mod supervisor;
