//! The config file's `[[security.users]]`. Only their shape is checked here, since their rules
//! name commands. They are no part of `Settings`, so their passwords never reach a worker.

use toml::de::DeValue;

use super::{Layers, Secret};

pub(super) const USERS_KEY: &str = "security.users";

/// For the file that holds the defaults. Anyone can read its password, so it is only a comment.
pub(super) const SAMPLE_USER: &str = "
# A user, with rules as ACL SETUSER takes them. Repeat all three lines for each.
# [[security.users]]
# name = \"app\"
# rules = \"on >app-secret ~app:* +@read +ping +auth +info\"
";

/// A user as the config file gives it.
pub struct UserEntry {
    pub name: String,
    pub rules: Secret,
    /// The file and the line.
    pub source: String,
}

impl Layers {
    pub fn users(&self) -> &[UserEntry] {
        &self.users
    }

    /// Tells the checks that `default` has a password or is off, whatever `requirepass` says.
    pub fn note_login_required(&mut self) {
        self.is_login_required = true;
    }

    /// `source` names the line of an offset in the file.
    pub(super) fn apply_users(
        &mut self,
        list: &DeValue<'_>,
        offset: usize,
        source: impl Fn(usize) -> String,
    ) {
        let Some(items) = list.as_array() else {
            return self.problems.push(format!(
                "{USERS_KEY} ({}) is a list; begin each user with [[{USERS_KEY}]]",
                source(offset)
            ));
        };
        for item in items.iter() {
            let (fields, source) = (item.get_ref(), source(item.span().start));
            let text = |key: &str| fields.get(key)?.get_ref().as_str();
            match (text("name"), text("rules"), fields.as_table().map(|table| table.len())) {
                (Some(name), Some(rules), Some(2)) => {
                    self.users.push(UserEntry { name: name.into(), rules: rules.into(), source })
                }
                _ => self.problems.push(format!(
                    "[[{USERS_KEY}]] ({source}) takes name and rules, both in quotes, and nothing \
                     else; other settings go above it"
                )),
            }
        }
    }
}
