//! Puts all that a client could learn of a stream into a line, which equal streams share.

use std::fmt::Write;

use super::*;
use crate::codec::Coded;

pub(super) fn describe(stream: View<Stream>) -> String {
    let entries = stream.entries();
    let mut text = format!("{:?} {}", entries.counters, entries.len);
    for StreamEntry { id, fields } in entries.after(Id::ZERO) {
        write!(text, " {id:?}").unwrap();
        fields.flatten().for_each(|it| write!(text, ",{}", String::from_utf8_lossy(it)).unwrap());
    }
    for (name, group) in stream.groups() {
        let queue = Vec::from_iter(group.queue(entries).map(|(id, _)| id));
        write!(text, " {name:?} {:?} {:?} {queue:?}", group.position, group.pending).unwrap();
        for (handle, name, consumer) in group.consumers.iter() {
            write!(text, " {handle:?} {name:?} {:?} {:?}", consumer.activity, consumer.pending)
                .unwrap();
        }
    }
    if let Some(producers) = stream.producers().filter(|producers| producers.added > 0) {
        let mut changes = Vec::new();
        producers.tally().encode(&mut changes);
        producers.receipts.iter().for_each(|(&serial, it)| it.change(serial).encode(&mut changes));
        write!(text, " {}", changes.escape_ascii()).unwrap();
    }
    text
}
