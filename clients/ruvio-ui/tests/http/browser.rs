//! Starts the UI, and sends it requests as a browser with one cookie would.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::process::Command;

use ruvio_tests::{PATIENCE, Process, Ruvio, http, split_words};
use serde_json::{Value, json};

pub(crate) struct Ui {
    pub(crate) process: Process,
    pub(crate) port: u16,
}

impl Ui {
    pub(crate) fn start(server: &Ruvio, flags: &[&str]) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ruvio-ui"));
        command.arg(format!("--server=127.0.0.1:{}", server.port())).args(flags);
        if !flags.contains(&"--listen") {
            command.args(["--listen", "127.0.0.1:0"]);
        }
        let process = Process::spawn(command);
        let port = ruvio_tests::wait_for("the UI to listen", || {
            let log = process.log();
            let (line, _) = log.split_once("listening on http://")?.1.split_once('\n')?;
            line.rsplit(':').next()?.parse().ok()
        });
        Self { process, port }
    }

    pub(crate) fn browser(&self) -> Browser {
        Browser {
            port: self.port,
            host: format!("127.0.0.1:{}", self.port),
            headers: String::new(),
        }
    }

    #[track_caller]
    pub(crate) fn signed_in(&self, user: &str, password: &str) -> Browser {
        let answer = self.browser().sign_in(user, password);
        assert_eq!(answer.status, 200, "{}", answer.body);
        self.browser().with("Cookie", answer.header("set-cookie").split(';').next().unwrap())
    }
}

#[derive(Clone)]
pub(crate) struct Browser {
    port: u16,
    pub(crate) host: String,
    headers: String,
}

impl Browser {
    pub(crate) fn with(&self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self.clone() }
    }

    /// HTTP/1.0 ends a body with the connection, which leaves no framing to undo.
    fn request(&self, line: &str, body: &str) -> String {
        let (host, headers, length) = (&self.host, &self.headers, body.len());
        format!(
            "{line} HTTP/1.0\r\nHost: {host}\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
        )
    }

    pub(crate) fn send(&self, line: &str, body: &str) -> Answer {
        let response = http(self.port, &self.request(line, body));
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        Answer { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    pub(crate) fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), "")
    }

    pub(crate) fn post(&self, path: &str, body: &Value) -> Answer {
        self.with("Content-Type", "application/json")
            .send(&format!("POST {path}"), &body.to_string())
    }

    pub(crate) fn sign_in(&self, user: &str, password: &str) -> Answer {
        self.post("/api/sign-in", &json!({ "user": user, "password": password }))
    }

    pub(crate) fn batch(&self, database: u32, shard: Option<usize>, lines: &[&str]) -> Answer {
        let text = |word: Vec<u8>| word.into_iter().map(char::from).collect();
        let words = |line: &&str| split_words(line).into_iter().map(text).collect();
        let commands: Vec<Vec<String>> = lines.iter().map(words).collect();
        self.post(
            "/api/commands",
            &json!({ "database": database, "shard": shard, "commands": commands }),
        )
    }

    #[track_caller]
    pub(crate) fn run(&self, lines: &[&str]) -> Value {
        self.batch(0, None, lines).replies()
    }

    /// Returns once the stream has begun, and so has subscribed.
    pub(crate) fn listen(&self, query: &str) -> Events {
        let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(self.request(&format!("GET /api/listen?{query}"), "").as_bytes()).unwrap();
        let mut events = Events(BufReader::new(socket));
        assert!(events.paragraph().contains("text/event-stream"));
        events
    }
}

pub(crate) struct Answer {
    pub(crate) status: u16,
    head: String,
    pub(crate) body: String,
}

impl Answer {
    pub(crate) fn header(&self, name: &str) -> &str {
        let start = format!("{name}: ");
        self.head.lines().find_map(|line| line.strip_prefix(&start)).unwrap_or_default()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn replies(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        self.json()["replies"].take()
    }

    #[track_caller]
    pub(crate) fn assert_refused(&self, status: u16, reason: &str) {
        assert_eq!(self.status, status, "{}", self.body);
        assert_error(&self.json(), reason);
    }
}

#[track_caller]
pub(crate) fn assert_error(reply: &Value, reason: &str) {
    assert!(reply["error"].as_str().is_some_and(|error| error.contains(reason)), "{reply}");
}

pub(crate) struct Events(BufReader<TcpStream>);

impl Events {
    /// The data of the next event, or null at the end of the stream.
    pub(crate) fn next(&mut self) -> Value {
        loop {
            let event = self.paragraph();
            if let Some((name, data)) = event.split_once("data: ") {
                let data: Value = serde_json::from_str(data).unwrap();
                assert_eq!(name == "event: failure\n", data.get("error").is_some(), "{event}");
                return data;
            } else if event.is_empty() {
                return Value::Null;
            }
        }
    }

    fn paragraph(&mut self) -> String {
        let mut text = String::new();
        while self.0.read_line(&mut text).unwrap() > "\r\n".len() {}
        text
    }
}
