//! Judges members that were picked by chance, by asking Redis what there was to pick from.
//!
//! Such a command is sent alone, so Redis has not changed since it replied.

use std::collections::BTreeSet;

use ruvio_tests::{Client, Value};

use crate::judge::{Replies, same_type};

const COUNT_AT: usize = 2;
const MORE_THAN_ALL: &[u8] = b"1000000000";

#[derive(Clone, Copy)]
pub(crate) enum Picks {
    /// They stay where they are.
    Shown,
    /// They are removed. These commands make Redis lose the subject's in place of its own.
    Taken { add: &'static str, remove: &'static str },
}

impl Picks {
    pub(crate) fn agree(self, replies: &Replies<'_>, redis: &mut Client) -> bool {
        let words = &replies.step.words;
        // RESP2 has a member and its value side by side, and RESP3 in an array of their own.
        let is_flat = |reply: &Value| matches!(reply, Value::Array(items) if matches!(items[..], [Value::Bulk(_), ..]));
        let width = if words.len() > COUNT_AT + 1 && is_flat(replies.redis) { 2 } else { 1 };
        let (expected, actual) = (members(replies.redis, width), members(replies.subject, width));
        let distinct = BTreeSet::from_iter(actual.iter().copied());
        let may_repeat = words.get(COUNT_AT).is_some_and(|count| count.starts_with(b"-"));
        if !same_type(replies)
            || actual.len() != expected.len()
            || distinct.len() < actual.len() && !may_repeat
        {
            return false;
        }
        match self {
            Self::Shown => {
                let mut words = words.clone();
                words.resize(words.len().max(COUNT_AT + 1), Vec::new());
                words[COUNT_AT] = MORE_THAN_ALL.into();
                distinct.is_subset(&BTreeSet::from_iter(members(&redis.call(&words), width)))
            }
            Self::Taken { add, remove } => {
                let expected = BTreeSet::from_iter(expected);
                let changes = [(add, &expected - &distinct), (remove, &distinct - &expected)];
                changes.iter().all(|(command, members)| {
                    members.iter().all(|member| {
                        redis.call(&[command.as_bytes(), &words[1], member[0].bytes()])
                            == Value::Integer(1)
                    })
                })
            }
        }
    }
}

fn members(reply: &Value, width: usize) -> Vec<&[Value]> {
    match reply {
        Value::Array(items) | Value::Set(items) => items.chunks(width).collect(),
        _ => vec![std::slice::from_ref(reply)],
    }
}
