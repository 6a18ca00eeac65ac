//! Picks out the commands that must not reach a connection which later requests will share.
//!
//! Invariant: after the commands that pass, a connection has the user, database and protocol that
//! it had before, is in no transaction, and owes no reply.

use crate::bytes::Bytes;

const SIGNS_IN: &str = "sign out, and sign in as the other user";
const STREAMS: &str = "it never ends its reply";
const SUBSCRIBES: &str = "use the Pub/Sub screen";
const ALTERS: &str = "it would change a connection that other requests share";
const UNCLOSED: &str = "send MULTI, its commands and EXEC together";
const SPOILT: &str = "another command of this transaction was refused";

const REFUSED: &[(&str, &str)] = &[
    ("AUTH", SIGNS_IN),
    ("CHANGES SUBSCRIBE", STREAMS),
    ("CLIENT CACHING", ALTERS),
    ("CLIENT NO-EVICT", ALTERS),
    ("CLIENT NO-TOUCH", ALTERS),
    ("CLIENT REPLY", ALTERS),
    ("CLIENT SETINFO", ALTERS),
    ("CLIENT SETNAME", ALTERS),
    ("CLIENT TRACKING", ALTERS),
    ("HELLO", ALTERS),
    ("MONITOR", STREAMS),
    ("PSUBSCRIBE", SUBSCRIBES),
    ("PSYNC", STREAMS),
    ("PUNSUBSCRIBE", SUBSCRIBES),
    ("QUIT", ALTERS),
    ("REPLCONF", ALTERS),
    ("RESET", ALTERS),
    ("SCRIPT DEBUG", ALTERS),
    ("SELECT", "choose the database on the page"),
    ("SSUBSCRIBE", SUBSCRIBES),
    ("SUBSCRIBE", SUBSCRIBES),
    ("SUNSUBSCRIBE", SUBSCRIBES),
    ("SYNC", STREAMS),
    ("UNSUBSCRIBE", SUBSCRIBES),
    ("WATCH", ALTERS),
];

/// For each command, why it is refused, if it is. A transaction passes whole or not at all.
pub(crate) fn objections(commands: &[Vec<Bytes>]) -> Vec<Option<&'static str>> {
    let mut objections: Vec<_> = commands.iter().map(|command| objection(command)).collect();
    let mut opened = None;
    for (index, command) in commands.iter().enumerate() {
        if is(command, "MULTI") {
            opened.get_or_insert(index);
        } else if ends_transaction(command)
            && let Some(start) = opened.take()
            && objections[start..index].iter().any(Option::is_some)
        {
            refuse_all(&mut objections[start..=index], SPOILT);
        }
    }
    if let Some(start) = opened {
        refuse_all(&mut objections[start..], UNCLOSED);
    }
    objections
}

/// With an argument too many, either would be refused and leave the transaction open.
pub(crate) fn ends_transaction(command: &[Bytes]) -> bool {
    command.len() == 1 && (is(command, "EXEC") || is(command, "DISCARD"))
}

/// Whether `command` begins with the words of `name`.
pub(crate) fn is(command: &[Bytes], name: &str) -> bool {
    let mut words = command.iter();
    name.split(' ')
        .all(|it| words.next().is_some_and(|word| word.0.eq_ignore_ascii_case(it.as_bytes())))
}

fn objection(command: &[Bytes]) -> Option<&'static str> {
    match command {
        [] => Some("the command is empty"),
        _ => REFUSED.iter().find(|(name, _)| is(command, name)).map(|(_, reason)| *reason),
    }
}

fn refuse_all(objections: &mut [Option<&'static str>], reason: &'static str) {
    objections.iter_mut().for_each(|objection| *objection = objection.or(Some(reason)));
}
