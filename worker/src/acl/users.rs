//! This shard's copy of the server's users.
//!
//! Invariant: `default` is always among them.

use std::collections::BTreeMap;
use std::rc::Rc;

use ruvio_shared::control::Change;
use ruvio_shared::settings::Settings;

use super::password::PasswordHash;
use super::rule::words;
use super::user::User;

/// Whom a connection acts as until it logs in as another.
pub(crate) const DEFAULT_USER: &[u8] = b"default";

pub(crate) struct Users {
    by_name: BTreeMap<Box<[u8]>, Rc<User>>,
    generation: u64,
}

impl Users {
    /// Only `default`, which may do everything, with `requirepass` if that is set.
    pub(crate) fn new(settings: &Settings) -> Self {
        let mut user = User::from_rules(DEFAULT_USER, b"on nopass ~* &* +@all");
        if let Some(hash) = required_password(settings) {
            user.add_password(hash);
        }
        Self { by_name: [(DEFAULT_USER.into(), Rc::new(user))].into(), generation: 1 }
    }

    pub(crate) fn get(&self, name: &[u8]) -> Option<Rc<User>> {
        self.by_name.get(name).cloned()
    }

    /// Begins at 1, and grows with every change.
    #[inline]
    pub(crate) fn generation(&self) -> u64 {
        self.generation
    }

    /// Whether a client must log in, because `default` has a password or is off.
    pub(crate) fn require_login(&self) -> bool {
        let user = &self.by_name[DEFAULT_USER];
        !(user.is_enabled() && user.has_nopass())
    }

    /// In the order of their names.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &User> {
        self.by_name.values().map(Rc::as_ref)
    }

    /// Makes `changes`, whose values are rules as [`User::rules`] gives them.
    pub(crate) fn apply(&mut self, changes: &[Change]) {
        self.generation += 1;
        let mut cleared = BTreeMap::new();
        for change in changes {
            match change {
                Change::Put { name, value } => {
                    let earlier = self.by_name.get(&**name).or_else(|| cleared.get(&**name));
                    let mut user = User::from_rules(name, value);
                    user.born = earlier.map_or(self.generation, |earlier| earlier.born);
                    self.by_name.insert(user.name().into(), Rc::new(user));
                }
                Change::Remove { name } => drop(self.by_name.remove(&**name)),
                Change::Clear => cleared = std::mem::take(&mut self.by_name),
            }
        }
    }
}

impl User {
    fn from_rules(name: &[u8], rules: &[u8]) -> Self {
        let Ok(user) = Self::new(name).with(&words(rules)) else {
            unreachable!("the rules that describe a user are sound");
        };
        user
    }

    /// The change that gives every shard this user.
    pub(crate) fn to_change(&self) -> Change {
        Change::Put { name: self.name().into(), value: self.rules() }
    }
}

pub(super) fn required_password(settings: &Settings) -> Option<PasswordHash> {
    let password = &settings.security.requirepass;
    (!password.is_empty()).then(|| PasswordHash::of(password.expose().as_bytes()))
}
