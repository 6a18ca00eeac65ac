//! Plays a redis-cli transcript against one shard, on a clock that only the transcript moves.
//!
//! `> ` starts a command, the next line is its reply, and `@advance 5ms` moves the clock. Arrays
//! stand on one line, as `["a", (integer) 1]`, and maps as `{"a": "b"}`.

use ruvio_shared::board::Board;
use ruvio_shared::control::Start;
use ruvio_shared::resp::{Frame, Limits, parse_request};
use ruvio_shared::settings::Settings;

use super::{Client, Shard, table};

/// The time at which every transcript begins.
const START_MS: u64 = 1_800_000_000_000;

#[track_caller]
pub(crate) fn transcript(text: &str) {
    Player::new(Settings::default()).play(text);
}

pub(crate) struct Player {
    pub(crate) shard: Shard,
    pub(crate) client: Client,
}

impl Player {
    pub(crate) fn new(settings: Settings) -> Self {
        let board = Board::create(settings.shards).unwrap();
        let start = Start {
            shard: 0,
            settings,
            board: board.name().to_owned(),
            core: None,
            run_id: "0".repeat(40),
            hash_seed: 1,
            supervisor_pid: 1,
            started_at_ms: START_MS,
        };
        Self { shard: Shard::new(start, board, START_MS), client: Client::default() }
    }

    #[track_caller]
    pub(crate) fn play(&mut self, text: &str) {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        while let Some(line) = lines.next() {
            if let Some(span) = line.strip_prefix("@advance ") {
                let span: u64 = span.strip_suffix("ms").unwrap().parse().unwrap();
                self.shard.keyspace.advance(self.shard.keyspace.now() + span);
            } else {
                let command = line.strip_prefix("> ").expect("a line is a command or a directive");
                assert_eq!(Some(self.call(command).as_str()), lines.next(), "{line}");
            }
        }
    }

    /// Runs an inline command and renders its reply.
    pub(crate) fn call(&mut self, command: &str) -> String {
        let limits = Limits {
            max_arguments: usize::MAX,
            max_value_bytes: usize::MAX,
            max_command_bytes: usize::MAX,
        };
        let Ok(Frame::Inline { array, .. }) =
            parse_request(format!("{command}\n").as_bytes(), &limits, |_| {})
        else {
            panic!("cannot read {command}");
        };
        let (mut arguments, mut out) = (Vec::new(), Vec::new());
        parse_request(&array, &limits, |argument| arguments.push(argument)).unwrap();
        match table::resolve(&arguments) {
            Ok(command) => self.shard.execute(&mut self.client, command, &arguments, &mut out),
            Err(error) => self.shard.refuse(&self.client, &error, &mut out),
        }
        if out.is_empty() {
            return "(no reply)".into();
        }
        let mut unread = &out[..];
        let rendered = render(&mut unread);
        assert!(unread.is_empty(), "{command} wrote more than one reply");
        rendered
    }
}

fn render(input: &mut &[u8]) -> String {
    let line =
        input.split_off(..memchr::memchr(b'\n', input).expect("a reply is complete") + 1).unwrap();
    let text = String::from_utf8_lossy(line[1..].trim_ascii_end());
    let len = text.parse::<usize>();
    match (line[0], len) {
        (b'+', _) => text.into(),
        (b'-', _) => format!("(error) {text}"),
        (b':', _) => format!("(integer) {text}"),
        (b',', _) => format!("(double) {text}"),
        (b'$' | b'=', Ok(len)) => {
            format!("\"{}\"", input.split_off(..len + 2).unwrap()[..len].escape_ascii())
        }
        (b'*' | b'~' | b'>', Ok(len)) => {
            format!("[{}]", Vec::from_iter((0..len).map(|_| render(input))).join(", "))
        }
        (b'%', Ok(len)) => {
            let pairs = (0..len).map(|_| format!("{}: {}", render(input), render(input)));
            format!("{{{}}}", Vec::from_iter(pairs).join(", "))
        }
        (b'$' | b'*' | b'_', _) => "(nil)".into(),
        (kind, _) => panic!("unknown reply type {}", char::from(kind)),
    }
}
