//! What the stored form and the tree promise, whatever the commands do.

use super::*;
use crate::codec::{Coded, Decoder};
use crate::keyspace::{Keyspace, save_entry};
use crate::store::{debris, slab};

const KEY: &[u8] = b"doc";

fn packed(text: &str) -> Vec<u8> {
    let mut parsed = Parsed::default();
    parsed.push(text.as_bytes()).unwrap();
    parsed.bytes
}

fn holding(text: &str) -> Keyspace {
    let mut keyspace = Keyspace::new(1, 1, 1);
    keyspace.set_document(KEY, &packed(text), |_| true).unwrap();
    keyspace.commit();
    keyspace
}

fn joined(count: usize, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((0..count).map(item)).join(",")
}

#[test]
fn values_read_back_across_the_sizes_of_headers_and_integers() {
    let integers = (0..64).flat_map(|bit| [1i128 << bit, (1 << bit) - 1, -(1 << bit)]);
    let strings = [0, 29, 30, 255, 256, 70_000].map(|len| format!("[\"{}\"]", "x".repeat(len)));
    let others = ["18446744073709551615", "1.0", "-0.0", "0.1", "5e-324", "{\"é\":\"\\u0000\\n\"}"];
    for text in integers.map(|it| it.to_string()).chain(strings).chain(others.map(Into::into)) {
        let bytes = packed(&text);
        assert_eq!(packed::count_sound(&bytes, 0), Some(1));
        assert_eq!(serde_json::to_string(&Value::unpack(&bytes)).unwrap(), text);
    }
}

#[test]
fn a_garbled_change_is_refused_or_leaves_a_sound_document() {
    let mut rng = fastrand::Rng::with_seed(1);
    let (value, mut at) = (packed(r#"{"k":[1.5,"é",300]}"#), Vec::new());
    [Step::Name(b"a"), Step::Index(1)].into_iter().for_each(|step| step.pack(&mut at));
    let changes = [
        Change::Put { at: &at, value: &value, before: None },
        Change::Put { at: &at[..2], value: &value, before: Some(b"b") },
        Change::Remove { at: &at },
        Change::Splice { at: &at[..2], index: 1, count: 2, values: &value },
        Change::Append { at: &at, keep: 2, text: "é".as_bytes() },
    ];
    let mut refused = 0;
    for round in 0..5_000 {
        let padding = "x".repeat(round % 2 * PACKED_BYTES);
        let mut keyspace = holding(&format!(r#"{{"a":[0,"éé",{{}},"{padding}"],"b":null}}"#));
        let mut bytes = Vec::new();
        rng.choice(changes).unwrap().encode(&mut bytes);
        for _ in 0..rng.usize(1..3) {
            let index = rng.usize(..bytes.len());
            bytes[index] = if rng.bool() { rng.u8(..) } else { bytes[index] ^ 1 << rng.u8(..8) };
        }
        let mut editor = keyspace.edit::<Json>(KEY).unwrap();
        let change = Change::decode(&mut Decoder(&bytes));
        refused += usize::from(change.and_then(|it| Json::apply(&mut editor, it)).is_err());
        assert_eq!(packed::count_sound(&editor.view().root().unwrap().packed(), 0), Some(1));
    }
    assert!((2_500..4_900).contains(&refused), "{refused}");
}

#[test]
fn a_big_document_is_saved_in_small_chunks_however_long_its_names_are() {
    let members =
        joined(5_000, |n| format!("\"m{n}\":[{}]", joined(n % 500 / 499 * 900, |_| "7".into())));
    let name = "n".repeat(4_000);
    let text = format!(r#"[{{"{name}":{{{members}}}}},{}]"#, joined(50_000, |n| n.to_string()));
    let keyspace = holding(&text);
    let mut image = Vec::new();
    let mut saving = save_entry(0, keyspace.peek(KEY).unwrap(), &mut image).unwrap();
    let mut is_done = false;
    while !is_done {
        let before = image.len();
        is_done = saving.advance(&mut image);
        assert!(image.len() - before < 16 << 10);
    }
    assert!(image.len() < text.len());
    let mut loaded = Keyspace::new(1, 1, 1);
    loaded.replay_edits(&image).unwrap();
    assert_eq!(loaded.describe(), keyspace.describe());
}

#[test]
fn a_big_value_is_freed_in_slices_when_an_edit_drops_it() {
    let members = joined(20_000, |n| format!("\"m{n}\":{n}"));
    let mut keyspace = holding(&format!("[{{{members}}},[{}]]", joined(200_000, |_| "1".into())));
    let empty = Change::Splice { at: &[], index: 0, count: 2, values: &[] };
    let full = slab::used_bytes();
    keyspace.edit::<Json>(KEY).unwrap().make(empty);
    let (mut slices, mut used) = (0, slab::used_bytes());
    assert!(used > full / 2);
    while debris::clear(100) {
        assert!(used - slab::used_bytes() < full / 20);
        (slices, used) = (slices + 1, slab::used_bytes());
    }
    assert!(slices > 0 && slab::used_bytes() < full / 100);
}

#[test]
fn a_document_takes_about_the_memory_of_its_text() {
    let small = r#"{"name":"Ada Lovelace","born":1815,"tags":["maths","engines"],"alive":false}"#;
    let big = format!("[{}]", joined(10_000, |_| small.into()));
    for (text, most_bytes) in [(small, small.len() + 10), (&big, big.len())] {
        let bytes = holding(text).peek(KEY).unwrap().memory_bytes(0);
        assert!(bytes <= most_bytes, "{bytes} for {}", text.len());
    }
}
