//! Asks a metrics port over HTTP, and reads samples from Prometheus's text.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use crate::PATIENCE;

/// Sends `request` as it is, and returns the whole response.
#[track_caller]
pub fn http(port: u16, request: &str) -> String {
    let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).expect("the port is open");
    socket.set_read_timeout(Some(PATIENCE)).expect("the timeout is not zero");
    socket.write_all(request.as_bytes()).expect("the request is taken");
    let mut response = String::new();
    socket.read_to_string(&mut response).expect("the response ends");
    response
}

/// The body of `GET /metrics`, which must succeed.
#[track_caller]
pub fn scrape(port: u16) -> String {
    let response = http(port, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
    assert!(response.starts_with("HTTP/1.1 200 OK\r\n"), "{response}");
    let (head, body) = response.split_once("\r\n\r\n").expect("the head ends");
    assert!(head.contains(&format!("Content-Length: {}\r\n", body.len())), "{head}");
    body.to_owned()
}

/// The value of `series`, which is a name with its labels and without `ruvio_`.
pub fn sample(page: &str, series: &str) -> Option<f64> {
    let start = format!("ruvio_{series} ");
    page.lines().find_map(|line| line.strip_prefix(&start)?.parse().ok())
}
