//! This shard's copy of the server's users.
//!
//! Invariant: `default` is always among them.

use std::collections::BTreeMap;
use std::rc::Rc;

use ruvio_shared::control::{Change, Namespace, Start};
use ruvio_shared::settings::Settings;

use super::password::PasswordHash;
use super::rule::words;
use super::user::User;

/// Whom a connection acts as until it logs in as another.
pub(crate) const DEFAULT_USER: &[u8] = b"default";

pub(crate) struct Users {
    by_name: BTreeMap<Box<[u8]>, Rc<User>>,
    generation: u64,
    /// Of them all.
    bytes: usize,
}

impl Users {
    /// Those that the supervisor had when it started this worker.
    pub(crate) fn new(start: &Start) -> Self {
        let default = User::implicit(&start.settings);
        let (bytes, by_name) = (default.bytes, [(DEFAULT_USER.into(), Rc::new(default))].into());
        let mut users = Self { by_name, generation: 0, bytes };
        users.apply(&start.users);
        users
    }

    /// Whether there is room for `user`, in place of any of its name.
    pub(crate) fn check_room_for(&self, user: &User) -> Result<(), String> {
        let replaced = self.by_name.get(user.name()).map_or(0, |earlier| earlier.bytes);
        Self::check_bytes(self.bytes - replaced + user.bytes)
    }

    pub(super) fn check_size<'a>(users: impl Iterator<Item = &'a User>) -> Result<(), String> {
        Self::check_bytes(users.map(|user| user.bytes).sum())
    }

    /// Whether the supervisor could hold users of so many `bytes`.
    fn check_bytes(bytes: usize) -> Result<(), String> {
        let max_bytes = Namespace::Users.max_bytes();
        if bytes > max_bytes {
            return Err(format!("All users together may come to {} MiB at most", max_bytes >> 20));
        }
        Ok(())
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
        !self.by_name[DEFAULT_USER].is_open()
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
            let gone = match change {
                Change::Put { name, value } => {
                    let earlier = self.by_name.get(&**name).or_else(|| cleared.get(&**name));
                    let mut user = User::from_rules(name, value);
                    user.born = earlier.map_or(self.generation, |earlier| earlier.born);
                    self.bytes += user.bytes;
                    self.by_name.insert(user.name().into(), Rc::new(user))
                }
                Change::Remove { name } => self.by_name.remove(&**name),
                Change::Clear => {
                    (cleared, self.bytes) = (std::mem::take(&mut self.by_name), 0);
                    None
                }
            };
            self.bytes -= gone.map_or(0, |user| user.bytes);
        }
    }
}

impl User {
    /// `default` where no list names it. It may do everything.
    pub(super) fn implicit(settings: &Settings) -> Self {
        let mut user = Self::from_rules(DEFAULT_USER, b"on nopass ~* &* +@all");
        required_password(settings).into_iter().for_each(|hash| user.add_password(hash));
        user
    }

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
