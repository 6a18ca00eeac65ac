//! The client against real servers, a module for each subject.

mod commands;
mod connecting;
mod failures;
mod listening;
mod routing;

use std::time::Duration;

use ruvio_client::{Client, Error, ErrorKind, Options, Result, Tls};
use ruvio_tests::{Builder, Ruvio, pem_file};

const HOST: &str = "127.0.0.1";
const MOMENT: Duration = Duration::from_millis(50);

fn connect(server: &Ruvio) -> Client {
    Client::connect(HOST, server.port()).unwrap()
}

fn trusting_tests() -> Tls {
    Tls { ca: Some(pem_file("ca.crt").into()), ..Tls::default() }
}

/// Runs a test with one shard, with four, and with four under TLS. Nothing may be forwarded.
fn on_every_shape(builder: Builder, test: impl Fn(&Ruvio, &mut Client) -> Result<()>) {
    for (shards, tls) in [(1, None), (4, None), (4, Some(trusting_tests()))] {
        let builder = builder.clone().shards(shards);
        let server = if tls.is_some() { builder.tls() } else { builder }.start();
        // Any shard's port will do.
        let options = Options { tls, ..Options::new(HOST, server.port_of(shards - 1)) };
        let mut client = Client::connect_with(options).unwrap();
        assert_eq!(client.shards(), shards);
        test(&server, &mut client).unwrap();
        assert_eq!(server.client().info("forwarded_commands"), "0");
    }
}

fn key_on_each_shard(server: &Ruvio, name: &str) -> Vec<String> {
    (0..server.shard_count()).map(|shard| server.key(name, shard)).collect()
}

fn kind_of<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err()?.kind()
}

fn is_refused<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::Usage(_)))
}
