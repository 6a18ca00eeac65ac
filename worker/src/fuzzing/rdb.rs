//! An RDB file, or else a version and the body of a payload, which is sealed here. What is refused
//! must leave nothing behind, and what is taken must be fit to use and to export again.

use std::io::{self, Read};

use super::commands::Run;
use super::rig::Rig;
use super::{Target, grammar, mutate_bytes, stored};
use crate::keyspace::Keyspace;
use crate::rdb::file::{FileError, FileReader, Record};
use crate::rdb::file_writer::{FileWriter, Survey};
use crate::rdb::{LIBRARY, payload};

const CHECKSUM_BYTES: usize = 8;

pub static RDB: Target = Target { body, seeds, mutation: mutate_bytes };

fn seeds() -> Vec<Vec<u8>> {
    let unsealed = |payload: &[u8]| {
        let (body, trailer) = payload.split_at(payload.len() - 2 - CHECKSUM_BYTES);
        [&trailer[..1], body].concat()
    };
    let samples = include_str!("../rdb/samples.txt").lines().flat_map(hex::decode);
    let mut seeds = Vec::from_iter(samples.map(|payload| unsealed(&payload)));
    for script in grammar::scripts() {
        let mut rig = Run::of(&script).rig;
        let mut file = export(&mut rig.shard.keyspace);
        // A file may go without a checksum.
        file.iter_mut().rev().take(CHECKSUM_BYTES).for_each(|byte| *byte = 0);
        seeds.push(file);
        let mut dumps = vec![rig.call(&[b"FUNCTION", b"DUMP"])];
        let keys = Vec::from_iter(rig.shard.keyspace.iter().map(|(key, _)| key.to_vec()));
        dumps.extend(keys.iter().map(|key| rig.call(&[b"DUMP", key])));
        for dump in dumps.iter().filter(|reply| matches!(reply[..], [b'$', b'1'..=b'9', ..])) {
            seeds.push(unsealed(super::halves(&dump[..dump.len() - 2]).1));
        }
    }
    seeds.sort();
    seeds.dedup();
    seeds
}

fn body(input: &[u8]) {
    let mut rig = Rig::new();
    let is_taken = match input {
        [] => false,
        [b'R' | b'V', ..] => read_file(input, &mut rig),
        [version, body @ ..] => restore((*version).into(), body, &mut rig),
    };
    if is_taken {
        check_export(&mut rig);
        stored::check_use(&mut rig);
    }
}

fn read_file(file: &[u8], rig: &mut Rig) -> bool {
    let mut twin = rig.twin();
    let [whole, dripped] = [import(file, &mut rig.shard.keyspace), import(Drip(file), &mut twin)]
        .map(|outcome| outcome.map_err(|error| error.to_string()));
    assert_eq!((&whole, rig.shard.keyspace.describe()), (&dripped, twin.describe()));
    whole.is_ok()
}

fn restore(version: u16, body: &[u8], rig: &mut Rig) -> bool {
    let mut sealed = Vec::new();
    payload::seal(&mut sealed, version, |out| _ = out.raw(body));
    rig.call(&[b"RPUSH", b"key", b"old"]);
    let before = rig.shard.keyspace.describe();
    let reply = match body {
        [LIBRARY, ..] => rig.call(&[b"FUNCTION", b"RESTORE", &sealed]),
        _ => rig.call(&[b"RESTORE", b"key", b"0", &sealed, b"REPLACE"]),
    };
    let is_taken = reply == b"+OK\r\n";
    assert!(is_taken || rig.shard.keyspace.describe() == before, "a refusal has left something");
    is_taken
}

/// The data must come back from a file. That keeps neither the order of a hash's fields nor the
/// numbers of a stream's consumers, so those need only be the same after a second trip.
pub(super) fn check_export(rig: &mut Rig) {
    let (mut copy, mut second_copy) = (rig.twin(), rig.twin());
    let travel = |from: &mut Keyspace, to: &mut Keyspace| {
        to.limits.string_bytes = usize::MAX;
        assert_eq!(import(&export(from)[..], to).expect("an export can be read"), 0);
        [from, to].map(|it| {
            Vec::from_iter(it.describe().into_iter().filter(|it| !it.starts_with("library")))
        })
    };
    let [mut original, mut copied] = travel(&mut rig.shard.keyspace, &mut copy);
    let [once, twice] = travel(&mut copy, &mut second_copy);
    let is_exact = |line: &String| !line.contains(" stream ") && !line.contains(" hash ");
    let lengths = |lines: &[String]| Vec::from_iter(lines.iter().map(String::len));
    assert_eq!(
        (original.len(), lengths(&once)),
        (copied.len(), lengths(&twice)),
        "{once:?} {twice:?}"
    );
    [&mut original, &mut copied].into_iter().for_each(|lines| lines.retain(is_exact));
    assert_eq!(original, copied, "an export differs");
}

fn export(keyspace: &mut Keyspace) -> Vec<u8> {
    let (mut survey, now, databases) =
        (Survey::new(), keyspace.now(), 0..keyspace.database_count());
    survey.add_library();
    for index in databases.clone() {
        keyspace
            .in_database(index, |db| db.iter().for_each(|(_, it)| survey.add_key(index, it, now)));
    }
    let mut writer = FileWriter::new(Vec::new(), &survey);
    keyspace.libraries().iter().for_each(|(_, code)| writer.add_library(code));
    for index in databases {
        keyspace.in_database(index, |db| {
            db.iter().for_each(|(key, it)| writer.add_key(index, key, it, now))
        });
    }
    writer.finish().expect("a Vec takes anything")
}

/// Says how many values were passed over.
fn import(file: impl Read, keyspace: &mut Keyspace) -> Result<usize, FileError> {
    let (mut reader, mut name, mut skipped) = (FileReader::open(file)?, Vec::new(), 0);
    loop {
        match reader.next(&mut name)? {
            Record::Key(key) => {
                keyspace.select(key.database as usize % keyspace.database_count());
                skipped += usize::from(reader.value(&key, &name, keyspace)?.is_err());
                keyspace.commit();
            }
            Record::Library(_) | Record::ModuleData(_) => {}
            Record::End => return Ok(skipped),
        }
    }
}

/// Gives its bytes a few at a time, as a pipe may.
struct Drip<'a>(&'a [u8]);

impl Read for Drip<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        (&mut self.0).take(3).read(buffer)
    }
}
