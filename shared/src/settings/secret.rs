//! A setting that must not be shown, such as a password.
//!
//! Invariant: its text comes out only through [`Secret::expose`] and into the config file. It has
//! no `Display`, and its `Debug` hides it.

use std::fmt;

use serde::{Deserialize, Serialize};
use toml::Value;

use super::syntax::Syntax;

/// What is shown in place of a secret that is set.
pub(super) const REDACTED: &str = "(redacted)";

/// Text that is kept out of logs, errors and `CONFIG GET`. Empty means unset.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self(text.to_owned())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_empty() { "(unset)" } else { REDACTED })
    }
}

/// Any text, taken as it is.
pub(super) struct Hidden;

impl Syntax<Secret> for Hidden {
    fn parse(&self, text: &str) -> Option<Secret> {
        // Bytes that were not UTF-8 have been replaced, so no client could ever send the same.
        (!text.contains(char::REPLACEMENT_CHARACTER)).then(|| text.into())
    }

    fn to_toml(&self, secret: &Secret) -> Option<Value> {
        Some(secret.expose().into())
    }

    fn describe(&self) -> String {
        "text in UTF-8, quoted in the file".to_owned()
    }

    fn is_secret(&self) -> bool {
        true
    }
}
