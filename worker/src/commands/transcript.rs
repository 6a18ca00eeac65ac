//! Plays a redis-cli transcript against one shard, on a clock that only the transcript moves.
//!
//! `> ` starts a command, the next line is its reply, and `@advance 5ms` moves the clock. Arrays
//! stand on one line, as `["a", (integer) 1]`, and maps as `{"a": "b"}`. `@client 2` makes another
//! client speak. One that must wait gets `(no reply)`, and `@answer` is followed by what it has got
//! since. Every write is also saved, undone and replayed: see [`super::audit`].

use ruvio_shared::resp::{Frame, Limits, parse_request};
use ruvio_shared::settings::Settings;

use super::{Client, Command, Shard, table};

#[track_caller]
pub(crate) fn transcript(text: &str) {
    Player::new(Settings::default()).play(text);
}

pub(crate) struct Player {
    pub(crate) shard: Shard,
    pub(crate) client: Client,
    others: Vec<Client>,
}

impl Player {
    pub(crate) fn new(settings: Settings) -> Self {
        Self { shard: Shard::simulated(settings), client: Client::default(), others: Vec::new() }
    }

    #[track_caller]
    pub(crate) fn play(&mut self, text: &str) {
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
        while let Some(line) = lines.next() {
            if let Some(span) = line.strip_prefix("@advance ") {
                let span: u64 = span.strip_suffix("ms").unwrap().parse().unwrap();
                self.shard.keyspace.advance(self.shard.keyspace.now() + span);
                self.shard.time_out_waiters();
            } else if let Some(id) = line.strip_prefix("@client ") {
                let id = id.parse().unwrap();
                let next = self.others.extract_if(.., |client| client.id == id).next();
                let next = next.unwrap_or(Client { id, ..Client::default() });
                self.others.push(std::mem::replace(&mut self.client, next));
            } else if line == "@answer" {
                let answers = &mut self.shard.blocked.answers;
                let answer = answers.extract_if(.., |(id, _)| *id == self.client.id).next();
                self.client.is_parked = answer.is_none();
                assert_eq!(Some(&*render_one(&answer.unwrap_or_default().1)), lines.next());
            } else {
                let command = line.strip_prefix("> ").expect("a line is a command or a directive");
                assert_eq!(Some(self.call_audited(command).as_str()), lines.next(), "{line}");
            }
        }
    }

    /// Runs an inline command and renders its reply.
    pub(crate) fn call(&mut self, command: &str) -> String {
        self.call_through(Shard::execute, command)
    }

    /// The same with an audit, which takes time in proportion to all the data.
    pub(crate) fn call_audited(&mut self, command: &str) -> String {
        self.call_through(Shard::execute_audited, command)
    }

    fn call_through(&mut self, execute: Execute, command: &str) -> String {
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
            Ok(command) => {
                execute(&mut self.shard, &mut self.client, command, &arguments, &mut out)
            }
            Err(error) => self.shard.reject(&mut self.client, &error, &mut out),
        }
        render_one(&out)
    }
}

type Execute = fn(&mut Shard, &mut Client, &'static Command, &[&[u8]], &mut Vec<u8>);

fn render_one(mut out: &[u8]) -> String {
    if out.is_empty() {
        return "(no reply)".into();
    }
    let rendered = render(&mut out);
    assert!(out.is_empty(), "more follows the reply {rendered}");
    rendered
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
