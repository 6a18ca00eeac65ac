//! Gives a client its user, and keeps that up to date as users change.
//!
//! Invariant: a connection takes or leaves a user only in [`Shard::change_user`]. A client's
//! `ANONYMOUS` and `RESTRICTED` modes follow from its user, and are set only with it.

use std::rc::Rc;

use crate::acl::{DEFAULT_USER, User};
use crate::commands::{Client, CommandError, Modes, Outcome, Shard};

const WRONG_PASSWORD: CommandError =
    CommandError::new("WRONGPASS invalid username-password pair or user is disabled.");
const NO_PASSWORD: CommandError = CommandError::new(
    "ERR AUTH <password> called without any password configured for the default user. \
     Are you sure your configuration is correct?",
);

impl Client {
    /// As in Redis, one that has not signed in goes by `default`.
    pub(crate) fn user_name(&self) -> &[u8] {
        self.user.as_ref().map_or(DEFAULT_USER, |user| user.name())
    }

    #[inline]
    pub(crate) fn is_anonymous(&self) -> bool {
        self.modes.contains(Modes::ANONYMOUS)
    }

    fn take_rights(&mut self, user: Option<Rc<User>>) {
        let is_restricted = user.as_ref().is_some_and(|user| !user.is_unrestricted());
        self.modes.set(Modes::RESTRICTED, is_restricted);
        self.modes.set(Modes::ANONYMOUS, user.is_none());
        self.user = user;
    }
}

impl Shard {
    /// Sets up a connection that is new or has been reset.
    pub(crate) fn greet(&mut self, client: &mut Client) {
        let user = self.users.get(DEFAULT_USER).filter(|_| !self.users.require_login());
        self.unseat_user(&mut client.seats);
        self.change_user(client, user);
    }

    /// Signs `client` in. Without a name, the password is the default user's.
    pub(in crate::commands) fn authenticate(
        &mut self,
        client: &mut Client,
        name: Option<&[u8]>,
        password: &[u8],
    ) -> Outcome {
        let user = self.users.get(name.unwrap_or(DEFAULT_USER));
        if name.is_none() && user.as_ref().is_some_and(|user| user.has_nopass()) {
            return Err(NO_PASSWORD);
        }
        let Some(user) = user.filter(|user| user.accepts(password)) else {
            self.log_wrong_password(client, name.unwrap_or(DEFAULT_USER));
            return Err(WRONG_PASSWORD);
        };
        self.seat_user(client, user.name())?;
        self.change_user(client, Some(user));
        Ok(())
    }

    /// Has a connection leave its user, and take `user` if there is one.
    pub(crate) fn change_user(&mut self, client: &mut Client, user: Option<Rc<User>>) {
        client.take_rights(user);
        client.modes.insert(Modes::NEW_USER);
    }

    /// Gives the rights of the user `name` to a client that acts for a connection: none at all if
    /// there is no such user.
    pub(crate) fn act_as(&self, client: &mut Client, name: &[u8]) {
        client.take_rights(self.users.get(name));
    }

    /// Brings a client that acts for a connection up to date with its user.
    pub(in crate::commands) fn renew_rights(&self, client: &mut Client) {
        if let Some(user) = &client.user {
            client.take_rights(self.latest(user));
        }
    }

    /// Brings a connection up to date with its user. False if it must be closed.
    pub(crate) fn renew_user(&mut self, client: &mut Client) -> bool {
        match client.user.as_ref().map(|user| self.latest(user)) {
            None => self.greet(client),
            Some(None) => {
                self.change_user(client, None);
                return false;
            }
            Some(user) => client.take_rights(user),
        }
        client.may_keep_subscriptions()
    }

    /// Must follow a command that may change the users. Its client's next command is then under the
    /// new rules, and that client has its reply before it is closed.
    #[inline]
    pub(in crate::commands) fn follow_own_change(&mut self, client: &mut Client, generation: u64) {
        if generation == self.users.generation() {
            return;
        }
        match client.remote_address {
            Some(_) => self.renew_rights(client),
            None => client.closing |= !self.renew_user(client),
        }
    }

    /// Whether the users have changed since this was last asked.
    #[inline]
    pub(crate) fn have_users_changed(&mut self) -> bool {
        let generation = self.users.generation();
        std::mem::replace(&mut self.access.generation, generation) != generation
    }

    fn latest(&self, user: &User) -> Option<Rc<User>> {
        self.users.get(user.name()).filter(|latest| latest.is_same_as(user))
    }
}
