//! A small blocking RESP2 and RESP3 client. Every read and write has a timeout.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::thread;
use std::time::Duration;

use nix::sys::socket::{AddressFamily, SockFlag, SockType, SockaddrIn, bind, connect, socket};

use crate::{PATIENCE, Stream, Tls, Value, split_words};

/// A request up to this size fits the socket's buffers, so writing it cannot block on replies.
const SMALL_REQUEST_BYTES: usize = 16 * 1024;

/// One connection to a loopback port.
pub struct Client {
    input: BufReader<Stream>,
}

/// The bytes of one request.
pub fn encode(words: &[impl AsRef<[u8]>]) -> Vec<u8> {
    let mut request = format!("*{}\r\n", words.len()).into_bytes();
    for word in words.iter().map(AsRef::as_ref) {
        request.extend_from_slice(format!("${}\r\n", word.len()).as_bytes());
        request.extend_from_slice(word);
        request.extend_from_slice(b"\r\n");
    }
    request
}

impl Client {
    #[track_caller]
    pub fn connect(port: u16) -> Self {
        Self::try_connect(port).expect("the server accepts a connection")
    }

    pub fn try_connect(port: u16) -> io::Result<Self> {
        Self::open(port, None)
    }

    pub fn open(port: u16, tls: Option<&Tls>) -> io::Result<Self> {
        Ok(Self { input: BufReader::new(Stream::connect(port, tls)?) })
    }

    /// Connects from the loopback address `127.0.0.host`.
    pub fn try_connect_from(host: u8, port: u16) -> io::Result<Self> {
        let socket = socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
        bind(socket.as_raw_fd(), &SockaddrIn::new(127, 0, 0, host, 0))?;
        connect(socket.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, port))?;
        Ok(Self { input: BufReader::new(Stream::over(socket.into(), None)?) })
    }

    /// Switches this connection to RESP3.
    #[track_caller]
    pub fn resp3(mut self) -> Self {
        assert_eq!(self.run("HELLO 3").field("proto").integer(), 3);
        self
    }

    /// The socket, to change a timeout or shut down one direction.
    pub fn socket(&self) -> &TcpStream {
        self.input.get_ref().socket()
    }

    /// Runs a command written as in redis-cli: `run(r#"SET greeting "hello\n""#)`.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> Value {
        self.call(&split_words(line))
    }

    #[track_caller]
    pub fn call(&mut self, words: &[impl AsRef<[u8]>]) -> Value {
        self.try_call(words).expect("the server answers the command")
    }

    pub fn try_call(&mut self, words: &[impl AsRef<[u8]>]) -> io::Result<Value> {
        self.try_send_raw(encode(words))?;
        self.try_read()
    }

    /// Sends all of `lines` without waiting, and returns their replies.
    #[track_caller]
    pub fn pipeline(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Value> {
        let commands: Vec<_> = lines.into_iter().map(|line| split_words(line.as_ref())).collect();
        self.try_pipeline(&commands).expect("the server answers the whole pipeline")
    }

    pub fn try_pipeline(&mut self, commands: &[Vec<impl AsRef<[u8]>>]) -> io::Result<Vec<Value>> {
        let requests = commands.iter().map(|words| encode(words)).collect::<Vec<_>>().concat();
        if requests.len() <= SMALL_REQUEST_BYTES || !self.input.get_ref().is_plain() {
            self.try_send_raw(requests)?;
            return Value::read_many(&mut self.input, commands.len());
        }
        // A server may stop reading until its replies are taken, so read while writing.
        let mut output = self.socket().try_clone()?;
        thread::scope(|scope| {
            let writer = scope.spawn(move || output.write_all(&requests));
            let replies = Value::read_many(&mut self.input, commands.len())?;
            writer.join().expect("writing does not panic").map(|()| replies)
        })
    }

    /// Sends a command and leaves its reply for [`Client::read`].
    #[track_caller]
    pub fn send(&mut self, line: &str) {
        self.send_raw(encode(&split_words(line)));
    }

    #[track_caller]
    pub fn send_raw(&mut self, bytes: impl AsRef<[u8]>) {
        self.try_send_raw(bytes).expect("the server takes the request");
    }

    pub fn try_send_raw(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        let stream = self.input.get_mut();
        stream.write_all(bytes.as_ref()).and_then(|()| stream.flush())
    }

    #[track_caller]
    pub fn read(&mut self) -> Value {
        self.try_read().expect("the server sends a reply")
    }

    pub fn try_read(&mut self) -> io::Result<Value> {
        Value::read(&mut self.input)
    }

    /// Whether neither a byte nor a close arrives within `period`. Consumes nothing.
    pub fn is_silent_for(&mut self, period: Duration) -> bool {
        self.socket().set_read_timeout(Some(period)).expect("the period is not zero");
        let silent =
            self.input.fill_buf().is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.socket().set_read_timeout(Some(PATIENCE)).expect("the socket is open");
        silent
    }

    /// Waits for what comes next, and says whether it is the end of the connection.
    pub fn is_closed(&mut self) -> bool {
        match self.input.fill_buf() {
            Ok(bytes) => bytes.is_empty(),
            Err(error) => error.kind() == ErrorKind::ConnectionReset,
        }
    }

    /// One field of INFO, from any section.
    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        let info = self.run("INFO everything");
        let found =
            info.text().lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        let Some(value) = found else { panic!("INFO has no field {field}:\n{info}") };
        value.to_owned()
    }

    /// Plays a redis-cli transcript: each `> COMMAND` line is followed by the reply it must get.
    /// Indentation does not matter.
    #[track_caller]
    pub fn transcript(&mut self, text: &str) {
        let mut lines = trimmed_lines(text).peekable();
        while let Some(line) = lines.next() {
            let command = line.strip_prefix("> ").expect("a transcript starts with `> COMMAND`");
            let expected: Vec<_> =
                std::iter::from_fn(|| lines.next_if(|line| !line.starts_with("> "))).collect();
            let reply = self.run(command).to_string();
            assert_eq!(trimmed_lines(&reply).collect::<Vec<_>>(), expected, "reply to {command}");
        }
    }
}

fn trimmed_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}
