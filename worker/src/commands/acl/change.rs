//! The subcommands that change users, or their file.
//!
//! Invariant: they all run on the librarian, one after another, so none works from a stale user.

use std::path::Path;
use std::rc::Rc;

use ruvio_shared::control::{Change, Namespace};

use crate::acl::{DEFAULT_USER, Listing, User};
use crate::commands::Shard;
use crate::commands::prelude::*;

const NO_FILE: CommandError = CommandError::new(
    "ERR This Ruvio instance is not configured to use an ACL file. \
     Set security.acl_file (RUVIO_ACL_FILE) and restart.",
);
const DEFAULT_STAYS: CommandError = CommandError::new("ERR The 'default' user cannot be removed");

impl Shard {
    fn change_users(&mut self, changes: Vec<Change>) {
        self.users.apply(&changes);
        self.share(Namespace::Users, changes);
    }

    fn acl_file(&self) -> Result<&Path, CommandError> {
        self.settings().security.acl_file.as_deref().ok_or(NO_FILE)
    }
}

pub(super) fn setuser(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let (name, users) = (args.bytes()?, &context.shard.users);
    User::check_name(name).map_err(|flaw| format!("ERR {flaw}"))?;
    let before = users.get(name).map_or_else(|| User::new(name), Rc::unwrap_or_clone);
    let user = before
        .with(args.rest())
        .map_err(|bad| CommandError::joining(&[b"ERR ", &bad.explain()]))?;
    users.check_room_for(&user).map_err(|flaw| format!("ERR {flaw}"))?;
    context.shard.change_users(vec![user.to_change()]);
    reply.ok();
    Ok(())
}

pub(super) fn deluser(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    if args.rest().contains(&DEFAULT_USER) {
        return Err(DEFAULT_STAYS);
    }
    let mut names = args.rest().to_vec();
    names.retain(|name| context.shard.users.get(name).is_some());
    names.sort_unstable();
    names.dedup();
    reply.count(names.len());
    if !names.is_empty() {
        let removals = names.into_iter().map(|name| Change::Remove { name: name.into() });
        context.shard.change_users(removals.collect());
    }
    Ok(())
}

pub(super) fn load(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let shard = &mut *context.shard;
    let listing = Listing::read(shard.acl_file()?, shard.settings()).map_err(|problems| {
        format!("ERR {}. No user was changed", problems.to_string().replace('\n', ". "))
    })?;
    listing.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    shard.change_users(listing.changes);
    reply.ok();
    Ok(())
}

pub(super) fn save(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let path = context.shard.acl_file()?;
    (context.shard.users.save(path))
        .map_err(|error| format!("ERR cannot write the ACL file {}: {error}", path.display()))?;
    reply.ok();
    Ok(())
}
