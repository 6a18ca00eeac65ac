//! Names what the door does, as Redis's keyspace notifications name it.
//!
//! An edit of a whole key has an event of its own, such as `del`. A collection's type names its
//! changes, and an edit of a string takes the name that the command's row gives. However many edits
//! a key gets while it is open, each event is announced once.

use ruvio_shared::settings::EventClasses as Class;

use super::notices::Notices;
use super::{Door, Entry, Keyspace, Lifetime};
use crate::codec::Encode;

#[derive(Clone, Copy)]
pub(crate) struct Event {
    pub(super) class: Class,
    pub(super) name: &'static str,
}

impl Event {
    pub(super) const DEL: Self = Self::new(Class::GENERIC, "del");
    pub(super) const EXPIRE: Self = Self::new(Class::GENERIC, "expire");
    pub(super) const PERSIST: Self = Self::new(Class::GENERIC, "persist");
    pub(super) const COPY_TO: Self = Self::new(Class::GENERIC, "copy_to");
    pub(super) const RENAME_FROM: Self = Self::new(Class::GENERIC, "rename_from");
    pub(super) const RENAME_TO: Self = Self::new(Class::GENERIC, "rename_to");
    pub(super) const MOVE_FROM: Self = Self::new(Class::GENERIC, "move_from");
    pub(super) const MOVE_TO: Self = Self::new(Class::GENERIC, "move_to");
    const RESTORE: Self = Self::new(Class::GENERIC, "restore");
    pub(super) const EXPIRED: Self = Self::new(Class::EXPIRED, "expired");
    pub(super) const EVICTED: Self = Self::new(Class::EVICTED, "evicted");
    pub(super) const MEMBERS_EXPIRED: Self = Self::new(Class::HASH, "hexpired");
    pub(super) const MISS: Self = Self::new(Class::MISS, "keymiss");
    pub(super) const NEW: Self = Self::new(Class::NEW, "new");
    const OVERWRITTEN: Self = Self::new(Class::OVERWRITTEN, "overwritten");
    const TYPE_CHANGED: Self = Self::new(Class::TYPE_CHANGED, "type_changed");

    pub(super) const fn new(class: Class, name: &'static str) -> Self {
        Self { class, name }
    }
}

/// The events of the open editor, each with its members, in the order in which they first came.
#[derive(Default)]
pub(super) struct Draft(Vec<(Event, Vec<u8>)>);

impl Notices {
    /// Announces that a value of type `new` takes the place of one of type `old`.
    pub(super) fn add_overwriting(&mut self, database: usize, key: &[u8], old: u8, new: u8) {
        self.add_event(database, key, Event::OVERWRITTEN);
        if old != new {
            self.add_event(database, key, Event::TYPE_CHANGED);
        }
    }

    /// Adds `event` to the draft, or only `member` if the event is there already.
    pub(super) fn add_to_draft(&mut self, event: Event, member: Option<&[u8]>) {
        let member = member.filter(|_| self.wants_members());
        let events = &mut self.draft.0;
        let at =
            events.iter().position(|(known, _)| known.name == event.name).unwrap_or_else(|| {
                // What had expired was gone before the command began, whenever it was found.
                let at = if event.name == Event::MEMBERS_EXPIRED.name { 0 } else { events.len() };
                events.insert(at, (event, Vec::new()));
                at
            });
        if let Some(member) = member {
            events[at].1.bytes(member);
        }
    }

    /// Adds the members of `entry`, which have all expired, to the draft.
    pub(super) fn draft_perished(&mut self, entry: &Entry) {
        self.add_to_draft(Event::MEMBERS_EXPIRED, None);
        if let Some(of_type) = entry.collection().filter(|_| self.wants_members()) {
            of_type.each_member(entry, &mut |member| {
                self.add_to_draft(Event::MEMBERS_EXPIRED, Some(member));
            });
        }
    }

    pub(super) fn list_draft(&mut self, database: usize, key: &[u8]) {
        let mut events = std::mem::take(&mut self.draft.0);
        for (event, members) in events.drain(..) {
            self.add_event_about(database, key, event, &members);
        }
        self.draft.0 = events;
    }
}

impl Keyspace {
    /// Lets `build` give `key` a whole new value, which is announced as restored and not edit by
    /// edit. If it fails, the key is as it was.
    pub(crate) fn implant<E>(
        &mut self,
        key: &[u8],
        build: impl FnOnce(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        let old = self.open(key).entry().map(Entry::kind);
        let classes = self.notices.mute();
        let built = self.all_or_nothing(build);
        self.notices.want_events(classes);
        built?;
        let (new, notices) = (self.peek(key).map(Entry::kind), &mut self.notices);
        if let Some(new) = new {
            notices.add_event(self.selected, key, Event::NEW);
            notices.add_event(self.selected, key, Event::RESTORE);
            old.inspect(|&old| notices.add_overwriting(self.selected, key, old, new));
        } else if old.is_some() {
            notices.add_event(self.selected, key, Event::DEL);
        }
        Ok(())
    }
}

impl Door<'_> {
    #[inline(always)]
    pub(super) fn announce(&mut self, event: Event) {
        self.keyspace.notices.add_event(self.keyspace.selected, self.key, event);
    }

    pub(super) fn announce_overwriting(&mut self, old: u8, new: u8) {
        self.keyspace.notices.add_overwriting(self.keyspace.selected, self.key, old, new);
    }

    /// Announces a string that is about to be stored, in place of the value if it `overwrites`.
    #[inline(always)]
    pub(super) fn announce_storing(&mut self, lifetime: Lifetime, overwrites: bool) {
        if self.keyspace.notices.wants_events() {
            self.list_storing(lifetime, overwrites);
        }
    }

    #[cold]
    fn list_storing(&mut self, lifetime: Lifetime, overwrites: bool) {
        match self.entry().map(Entry::kind) {
            None => self.announce(Event::NEW),
            Some(old) if overwrites => self.announce_overwriting(old, Entry::STRING_KIND),
            Some(_) => {}
        }
        self.announce_string_edit();
        match lifetime {
            Lifetime::Until(_) => self.announce(Event::EXPIRE),
            Lifetime::Persist if !overwrites && self.deadline().is_some() => {
                self.announce(Event::PERSIST);
            }
            Lifetime::Persist | Lifetime::Keep => {}
        }
    }

    #[inline(always)]
    pub(super) fn announce_string_edit(&mut self) {
        let notices = &self.keyspace.notices;
        if notices.wants_events() && !std::mem::replace(&mut self.is_announced, true) {
            self.announce(Event::new(Class::STRING, notices.command_event));
        }
    }
}
