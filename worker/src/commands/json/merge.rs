//! JSON.MERGE, which applies a merge patch (RFC 7396) as edits of only the members that it names.

use super::budget::Budget;
use super::errors::not_json;
use super::path::{Matches, Path};
use super::plan::{Plan, rewrite};
use super::set::{NOT_AT_ROOT, add_member};
use super::text::{check_depth, parse};
use crate::commands::prelude::*;
use crate::keyspace::types::json::{Change, Json, Location, Step, Value};

pub(super) fn merge(db: &mut Keyspace, mut args: Args, reply: &mut Reply) -> Outcome {
    let (key, path, text) = (args.bytes()?, args.bytes()?, args.bytes()?);
    let (patch, path, mut budget) = (parse(&[text])?, Path::parse(path)?, Budget::FULL);
    if path.is_root() && db.set_document(key, &patch.bytes, |exists| !exists).map_err(not_json)? {
        reply.ok();
        return Ok(());
    }
    let mut targets = Matches::new();
    let is_merged = rewrite(db, key, &mut budget, |root, plan| {
        let root = root.ok_or(NOT_AT_ROOT)?;
        targets.extend(path.places(root, plan.budget)?.into_iter().map(|place| place.at));
        targets.iter().try_for_each(|at| check_depth(at, patch.depth))?;
        if targets.is_empty() { add_member(root, &path, &patch, plan) } else { Ok(true) }
    })?;

    // One target may be inside another, so each is patched as those before left it, inner first.
    targets.sort_unstable_by(|left, right| right.cmp(left));
    targets.dedup();
    let is_repeated = targets.len() > 1;
    let patch_all = |db: &mut Keyspace| {
        let mut document = db.edit::<Json>(key).map_err(not_json)?;
        for mut at in targets {
            if is_repeated {
                budget.spend_edit(at.len() + patch.bytes.len())?;
            }
            let target = document.view().root().and_then(|root| root.at(Location(&at)));
            let mut plan = Plan::new(&mut budget);
            plan_patch(target, patch.value(), &mut at, &mut plan)?;
            document.make_all(plan.batch);
        }
        Outcome::Ok(())
    };
    if is_repeated { db.all_or_nothing(patch_all) } else { patch_all(db) }?;
    if is_merged {
        reply.ok()
    } else {
        reply.null()
    }
    Ok(())
}

fn plan_patch(target: Option<Value>, patch: Value, at: &mut Vec<u8>, plan: &mut Plan) -> Outcome {
    let (Some(target @ Value::Object(members)), Value::Object(patches)) = (target, patch) else {
        let mut value = Vec::new();
        pack_without_nulls(patch, &mut value);
        return plan.add(Change::put(at, &value));
    };
    let len = at.len();
    for (name, patch) in patches.iter() {
        plan.budget.spend_scan(target.scanned_bytes())?;
        Step::Name(name).pack(at);
        match (members.get(name), patch) {
            (None, Value::Null) => {}
            (Some(_), Value::Null) => plan.add(Change::Remove { at })?,
            (member, _) => plan_patch(member, patch, at, plan)?,
        }
        at.truncate(len);
    }
    Ok(())
}

/// Packs what `patch` makes of a value that is no object.
fn pack_without_nulls(patch: Value, out: &mut Vec<u8>) {
    let Value::Object(members) = patch else { return patch.pack(out) };
    let kept = members.iter().filter(|(_, value)| !matches!(value, Value::Null));
    Value::pack_object(kept, out, pack_without_nulls);
}
