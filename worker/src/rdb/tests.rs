//! The codec against payloads of real servers, and against damaged copies of them.

use fastrand::Rng;
use ruvio_shared::settings::Settings;

use super::module::{self, ModuleType};
use super::*;
use crate::commands::transcript::Player;
use crate::keyspace::Keyspace;

const BAD_DATA: &str = "(error) ERR Bad data format";

fn player() -> Player {
    Player::new(Settings::default())
}

/// The commands that made each value, and its payload.
fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let lines =
        Vec::from_iter(include_str!("samples.txt").lines().filter(|it| !it.starts_with('#')));
    lines.chunks(2).map(|pair| (pair[0], hex::decode(pair[1]).unwrap())).collect()
}

fn sealed(version: u16, write: impl FnOnce(&mut Output<&mut dyn std::io::Write>)) -> Vec<u8> {
    let mut sealed = Vec::new();
    payload::seal(&mut sealed, version, write);
    sealed
}

fn restore(player: &mut Player, payload: &[u8], options: &str) -> String {
    player.call_audited(&format!("RESTORE k 0 \"{}\" {options}", payload.escape_ascii()))
}

fn dump(player: &Player) -> Vec<u8> {
    let (entry, now) = (player.shard.keyspace.peek(b"k").unwrap(), player.shard.keyspace.now());
    let encoding = Encoding::of(entry, now);
    sealed(encoding.version, |out| write_value(out.byte(encoding.code), entry, encoding, now))
}

fn made_by(commands: &str) -> Player {
    let mut player = player();
    for command in commands.split("; ") {
        assert!(!player.call(command).starts_with("(error)"), "{command}");
    }
    player
}

fn data(player: &Player) -> Vec<String> {
    player.shard.keyspace.describe()
}

#[test]
fn every_encoding_is_read_as_its_commands_would_build_it() {
    for (commands, payload) in samples() {
        let (mut restored, mut built) = (player(), made_by(commands));
        assert_eq!(restore(&mut restored, &payload, ""), "OK", "{commands}");
        if commands.contains("XGROUP") {
            // The times in a group are those of the server that made it.
            for probe in ["XRANGE k - 9", "XPENDING k g"] {
                assert_eq!(restored.call(probe), built.call(probe), "{commands}");
            }
        } else {
            assert_eq!(data(&restored), data(&built));
        }
        assert_eq!(restore(&mut built, &dump(&restored), "REPLACE"), "OK");
        assert_eq!(dump(&built), dump(&restored), "{commands}");
    }
}

#[test]
fn a_value_takes_the_oldest_version_that_carries_it() {
    let read = "XADD k 1-1 a 1; XGROUP CREATE k g 0; XREADGROUP GROUP g c STREAMS k >";
    for (commands, version) in [
        ("HSET k a 1", 9),
        ("JSON.SET k $ [1]", 9),
        (read, 9),
        ("XADD k 1-1 a 1; XDEL k 1-1", 10),
        (&format!("{read}; XGROUP CREATECONSUMER k g idle"), 11),
        (&format!("XADD k 1-1 a {}", "x".repeat(16_378)), 11),
        ("HSET k a 1; HEXPIRE k 5 FIELDS 1 a", 12),
        ("XADD k IDMP p m * a 1", 13),
        (&format!("{read}; XNACK k g FAIL IDS 1 1-1"), 14),
    ] {
        let (mut built, mut restored) = (made_by(commands), player());
        let payload = dump(&built);
        assert_eq!(payload::open(&payload, 0).unwrap().1, Dialect::Redis(version), "{commands}");
        assert_eq!(restore(&mut restored, &payload, ""), "OK");
        for probe in ["HGETALL k", "HPTTL k FIELDS 1 a", "JSON.GET k", "XINFO STREAM k FULL"] {
            assert_eq!(restored.call(probe), built.call(probe), "{commands}");
        }
    }
}

#[test]
fn a_damaged_payload_is_refused_whole_or_gives_a_sound_value() {
    let mut payloads = Vec::from_iter(samples().into_iter().map(|(_, payload)| payload));
    payloads.push(dump(&made_by(r#"JSON.SET k $ '{"a":[1,2.5,"x"]}'"#)));
    let (mut rng, mut player, mut refused) = (Rng::with_seed(8), player(), 0);
    for payload in payloads.iter().cycle().take(6000) {
        let (body, trailer) = payload.split_at(payload.len() - 10);
        let (mut body, at) = (body.to_vec(), rng.usize(..body.len()));
        match rng.u8(..6) {
            0 => body.truncate(at),
            1 => _ = body.remove(at),
            2 => body[at] = rng.choice([0, 0x7f, 0x80, 0x81, 0xc3, 0xf0, 0xff]).unwrap(),
            3 => body[0] = rng.u8(..30),
            _ => body[at] ^= 1 << rng.u8(..8),
        }
        player.call("DEL k");
        player.call("RPUSH k old");
        let before = data(&player);
        let mended = sealed(trailer[0].into(), |out| _ = out.raw(&body));
        if restore(&mut player, &mended, "REPLACE") != "OK" {
            assert_eq!(data(&player), before);
            refused += 1;
        } else if player.shard.keyspace.peek(b"k").is_some() {
            for probe in
                ["XINFO STREAM k FULL", "XAUTOCLAIM k g c 0 0", "XREADGROUP GROUP g c STREAMS k >"]
            {
                player.call(probe);
            }
            let again = dump(&player);
            assert_eq!(restore(&mut player, &again, "REPLACE"), "OK");
        }
    }
    assert!((3000..6000).contains(&refused), "{refused}");
}

#[test]
fn repeats_nan_emptiness_and_false_sizes_are_refused() {
    let nan = [&[code::SORTED_SET_2, 1, 1, b'a'][..], &f64::NAN.to_le_bytes()].concat();
    for body in [
        &b"\x02\x02\x01a\x01a"[..],
        b"\x04\x02\x01a\x011\x01a\x012",
        b"\x03\x02\x01a\x011\x01a\x012",
        b"\x03\x01\x01a\x03nan",
        &nan,
        b"\x01\x00",
        b"\x02\x00",
        b"\x04\x00",
        b"\x05\x00",
        b"\x00\x01ab",
        b"\x00\x80\x7f\xff\xff\xffa",
        b"\x01\x81\xff\xff\xff\xff\xff\xff\xff\xff\x01a",
    ] {
        let mut player = player();
        assert_eq!(restore(&mut player, &sealed(9, |out| _ = out.raw(body)), ""), BAD_DATA);
        assert_eq!(player.call("DBSIZE"), "(integer) 0");
    }
}

#[test]
fn what_cannot_be_held_is_named_and_passed_over() {
    let array = b"\x02\x01\x00\x03\x03\x02hi\x05\x01\x0c\0\0\0\0\0\0\0";
    let old_json = ModuleType::JSON.0 - 1;
    let file = sealed(14, |out| {
        out.byte(code::ARRAY).raw(array);
        out.byte(code::MODULE)
            .length(old_json)
            .length(module::STRING)
            .string(b"1")
            .length(module::END);
        out.byte(code::LIST).count(3).string(b"a").string(b"too long").string(b"b");
        out.byte(code::SET).count(0);
    });
    let (mut input, mut keyspace) = (Input::new(&file[..]), Keyspace::new(1, 1, 1));
    keyspace.limits.string_bytes = 4;
    for name in ["an array", "ReJSON-RL, version 2", "a string of 8 bytes", "empty"] {
        let code = input.byte().unwrap();
        let read = read_value(&mut input, Dialect::Redis(14), code, &mut keyspace, b"k", None);
        let error = read.unwrap_err();
        assert!(error.is_skipped() && error.to_string().contains(name), "{error}");
        assert_eq!(keyspace.len(), 0);
    }
    assert_eq!(input.array().unwrap(), [14, 0]);
    assert_eq!(input.checksum().to_le_bytes(), input.array().unwrap());
}

#[test]
fn a_listpack_may_spell_a_length_in_either_way() {
    let item = [b'x'; 16_378];
    for backwards in [&b"\x7f\xff"[..], b"\x00\xff\xff"] {
        let tail =
            [&b"\x02\x00\xf0\xfa\x3f\x00\x00"[..], &item, backwards, b"\x07\x01\xff"].concat();
        let listpack = [&(4 + tail.len() as u32).to_le_bytes()[..], &tail].concat();
        let payload = sealed(11, |out| _ = out.byte(code::SET_LISTPACK).string(&listpack));
        let mut player = player();
        assert_eq!(restore(&mut player, &payload, ""), "OK");
        assert_eq!(player.call("SISMEMBER k 7"), "(integer) 1");
    }
}

#[test]
fn a_payload_unpacks_only_within_its_bound() {
    let (_, payload) = samples().into_iter().find(|(it, _)| it.starts_with("SET k abab")).unwrap();
    let mut player = player();
    player.shard.keyspace.limits.inflation_bytes = 10;
    let refusal = "(error) ERR the value grows too large when it is unpacked";
    assert_eq!(restore(&mut player, &payload, ""), refusal);
}

#[test]
fn the_fields_of_a_stream_entry_are_listed_only_within_the_bound() {
    let wide = format!("XADD k 2-1{}", " a 1".repeat(1000));
    for commands in [&wide, &format!("XADD k 1-1 b 2; {wide}")] {
        let (payload, mut player) = (dump(&made_by(commands)), player());
        assert_eq!(restore(&mut player, &payload, ""), "OK");
        player.shard.keyspace.limits.inflation_bytes = 10_000;
        assert!(restore(&mut player, &payload, "REPLACE").contains("grows too large"));
    }
}

#[test]
fn libraries_that_load_too_slowly_together_are_refused_whole() {
    let body = "for i = 1, 1e5 do end redis.register_function";
    let code = |name: &str| format!("#!lua name={name}\n{body}('{name}', function() return 1 end)");
    let payload = sealed(10, |out| {
        (0..500).for_each(|at| _ = out.byte(LIBRARY).string(code(&format!("f{at}")).as_bytes()));
    });
    let mut settings = Settings::default();
    settings.scripts.max_time_ms = 5;
    let mut player = Player::new(settings);
    player.call(&format!("FUNCTION LOAD \"{}\"", code("old").escape_default()));
    let before = player.call("FUNCTION LIST");
    let reply = player.call(&format!("FUNCTION RESTORE \"{}\" FLUSH", payload.escape_ascii()));
    assert!(reply.contains("longer than scripts.max_time_ms"), "{reply}");
    assert!(before.contains("old") && player.call("FUNCTION LIST") == before);
}

#[test]
fn restore_sets_the_idle_time_and_drops_expired_fields() {
    let mut player = made_by("HSET k a 1 b 2; HPEXPIRE k 5 FIELDS 1 a");
    let payload = dump(&player);
    player.play("@advance 6ms");
    assert_eq!(
        restore(&mut player, &payload, "REPLACE IDLETIME 500 FREQ 1"),
        "(error) ERR syntax error"
    );
    assert_eq!(restore(&mut player, &payload, "REPLACE IDLETIME 500"), "OK");
    assert_eq!(player.call("OBJECT IDLETIME k"), "(integer) 500");
    assert_eq!(data(&player), data(&made_by("HSET k b 2")));
}
