//! Users and their rights, under Redis's ACL rules.
//!
//! Invariant: a [`User`] that others can see never changes. A change puts a new one in its place
//! and raises the generation, so a connection may keep its own until it finds that raised.

mod command_rules;
mod listing;
mod password;
mod patterns;
mod rule;
mod selector;
#[cfg(test)]
mod tests;
mod user;
mod users;

pub(crate) use command_rules::{category, rows};
pub use listing::{InvalidUsers, Listing};
pub(crate) use selector::{Denial, Selector};
pub(crate) use user::User;
pub(crate) use users::{DEFAULT_USER, Users};
