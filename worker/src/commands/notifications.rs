//! Publishes a keyspace event on each kind of channel that is turned on.

use ruvio_shared::settings::EventClasses as Kind;

use super::Shard;
use crate::keyspace::{KeyEvent, MAX_EVENT_BYTES};

impl Shard {
    pub(super) fn publish_event(&mut self, event: KeyEvent) {
        let (kinds, key, name) =
            (self.settings().notify_keyspace_events, event.key, event.name.as_bytes());
        let mut digits = itoa::Buffer::new();
        let database = digits.format(event.database).as_bytes();
        let mut texts = std::mem::take(&mut self.event_texts);
        let mut publish = |kind: Kind, prefix: &[u8], subject: &[&[u8]], payload: &[&[u8]]| {
            if kinds.contains(kind) {
                texts.clear();
                join(&mut texts, &[prefix, database, b"__:"]);
                let channel_len = join(&mut texts, subject);
                join(&mut texts, payload);
                self.notify(&texts[..channel_len], &texts[channel_len..]);
            }
        };
        publish(Kind::KEYSPACE, b"__keyspace@", &[key], &[name]);
        publish(Kind::KEYEVENT, b"__keyevent@", &[name], &[key]);
        if event.members().next().is_some() {
            let (members, counted_key) = (counted(event.members()), counted([key]));
            publish(Kind::SUBKEYSPACE, b"__subkeyspace@", &[key], &[name, b"|", &members]);
            publish(Kind::SUBKEYEVENT, b"__subkeyevent@", &[name], &[&counted_key, b"|", &members]);
            // A line break ends the key in these channels' names, and each repeats the key.
            let most = if key.contains(&b'\n') { 0 } else { MAX_EVENT_BYTES / (key.len() + 1) };
            for member in event.members().take(most) {
                publish(
                    Kind::SUBKEYSPACE_ITEM,
                    b"__subkeyspaceitem@",
                    &[key, b"\n", member],
                    &[name],
                );
            }
            publish(
                Kind::SUBKEYSPACE_EVENT,
                b"__subkeyspaceevent@",
                &[name, b"|", key],
                &[&members],
            );
        }
        if texts.capacity() <= KEPT_TEXT_BYTES {
            self.event_texts = texts;
        }
    }
}

/// Room for a longer channel and payload than this is not kept.
const KEPT_TEXT_BYTES: usize = 4 << 10;

/// Appends `parts`, and says how long `text` is then.
fn join(text: &mut Vec<u8>, parts: &[&[u8]]) -> usize {
    parts.iter().for_each(|part| text.extend_from_slice(part));
    text.len()
}

/// Lists `names` as in `1:a,2:bb`.
fn counted<'a>(names: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut list = Vec::new();
    for name in names {
        join(&mut list, &[itoa::Buffer::new().format(name.len()).as_bytes(), b":", name, b","]);
    }
    list.pop();
    list
}
