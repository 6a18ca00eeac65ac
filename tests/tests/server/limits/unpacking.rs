//! Payloads and RDB files that are small until they are unpacked.

use std::fs;

use ruvio_tests::{Client, Ruvio, Value};

use super::{MIB, assert_refused, budgeted};
use crate::ctl::refuses;

const STRING: u8 = 0;
const LIST: u8 = 1;
const STREAM: u8 = 15;

fn length(len: usize) -> Vec<u8> {
    [&[0x80], &(len as u32).to_be_bytes()[..]].concat()
}

/// A string of about `len` bytes, compressed as far as LZF goes.
fn compressed(len: usize) -> Vec<u8> {
    let body = [&b"\0a"[..], &b"\xe0\xff\0".repeat(len / 264)].concat();
    [vec![0xc3], length(body.len()), length(len / 264 * 264 + 1), body].concat()
}

fn restore(client: &mut Client, code: u8, value: &[u8]) -> Value {
    let mut payload = [&[code], value, b"\x09\0"].concat();
    let crc = payload.iter().fold(0, |crc, &byte| {
        (0..8)
            .fold(crc ^ u64::from(byte), |crc, _| (crc >> 1) ^ ((crc & 1) * 0x95ac_9329_ac4b_c9b5))
    });
    payload.extend(crc.to_le_bytes());
    client.call(&[&b"RESTORE"[..], b"k", b"0", &payload])
}

#[test]
fn a_string_that_is_too_long_is_not_unpacked() {
    let string = compressed(64 * MIB);
    assert_refused(&Ruvio::start(1), "max_value_bytes", |client| restore(client, STRING, &string));
}

#[test]
fn a_value_and_its_record_keep_within_the_budget() {
    let server = budgeted(8).start();
    let list = |mib: usize| [length(8 * mib), compressed(MIB / 8).repeat(8 * mib)].concat();
    assert_refused(&server, "grows too large", |client| restore(client, LIST, &list(7)));
    assert_eq!(restore(&mut server.client(), LIST, &list(2)), Value::ok());
}

#[test]
fn an_import_ends_at_a_stream_that_repeats_a_huge_name_without_end() {
    const ENTRIES: u16 = 4000;
    let number = |number: u16| [0xc0 | (number >> 8) as u8, number as u8, 2];
    let numbers = |all: &[u16]| Vec::from_iter(all.iter().flat_map(|&it| number(it)));
    // The name's length comes before it, and again behind it, seven bits a byte.
    let name = [&b"\xf0\0\0\x04\0"[..], &[b'n'; 1 << 18], b"\x10\x80\x85"].concat();
    let entries = (1..=ENTRIES).flat_map(|sequence| numbers(&[2, 0, sequence, 7, 4]));
    let body = [numbers(&[ENTRIES, 0, 1]), name, numbers(&[0]), entries.collect()].concat();
    let node = [&(body.len() as u32 + 7).to_le_bytes()[..], b"\xff\xff", &body, b"\xff"].concat();
    let head = [&b"REDIS0009"[..], &[STREAM], b"\x01k\x01\x10", &[0; 16]].concat();

    let server = Ruvio::start(1);
    fs::write(server.dir().join("in.rdb"), [head, length(node.len()), node].concat()).unwrap();
    refuses(&server, "import in.rdb --data-dir new --shards 1", "grows too large");
}
