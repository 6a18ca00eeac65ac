//! Databases, logins, TLS and limits.

use ruvio_client::{Pipeline, Value};

use super::*;

#[test]
fn a_handle_has_one_database() -> Result<()> {
    let server = Ruvio::start(1);
    let mut cache = Client::connect(HOST, server.port())?;
    cache.set("k", "v")?;
    let mut sessions = Client::connect_database(HOST, server.port(), 1)?;
    assert!(!sessions.exists("k")?);

    let socket: u64 = sessions.call(("CLIENT", "ID"))?;
    assert!(sessions.select(999).is_err());
    let mut switched = sessions.into_database(0)?;
    assert_eq!((switched.exists("k")?, switched.call(("CLIENT", "ID"))?), (true, socket));

    let sharded = Ruvio::start(4);
    assert!(is_refused(Client::connect_database(HOST, sharded.port(), 1)));
    assert!(is_refused(connect(&sharded).select(1)));
    Ok(())
}

#[test]
fn a_user_with_few_rights_gets_no_half_answers() -> Result<()> {
    let server = Ruvio::builder().shards(4).flag("--requirepass", "p@ss").start();
    let open = |login| Client::open(&format!("ruvio://{login}@{HOST}:{}", server.port()));
    assert_eq!(kind_of(open("")), Some(ErrorKind::Auth));
    assert_eq!(kind_of(open(":wrong")), Some(ErrorKind::Auth));
    let mut admin = open(":p%40ss")?;
    admin.call::<()>(("ACL", "SETUSER", "app", "on", ">pw", "~*", "+incr", "+dbsize"))?;

    let mut app = open("app:pw")?;
    for key in &key_on_each_shard(&server, "n") {
        let refused = app.transaction::<()>(Pipeline::new().incr(key));
        assert_eq!((kind_of(refused), app.incr(key)?), (Some(ErrorKind::NoPermission), 1));
    }
    assert!(is_refused(app.dbsize()));
    assert_eq!(admin.dbsize()?, 4);

    admin.call::<()>(("ACL", "SETUSER", "app", "+multi", "+exec"))?;
    app.transaction::<(i64,)>(Pipeline::new().incr("n"))?;
    admin.call::<()>(("ACL", "SETUSER", "app", "-multi"))?;
    let outcomes = [(); 2].map(|()| app.transaction::<()>(Pipeline::new().incr("n")).unwrap_err());
    assert_eq!(outcomes.map(|error| error.outcome_is_unknown()), [true, false]);
    assert_eq!(app.incr("n")?, 3);
    Ok(())
}

#[test]
fn tls_verifies_both_sides() {
    let builder = Ruvio::builder().tls().flag("--tls-client-ca", pem_file("ca.crt"));
    let server = builder.env("RUVIO_TLS_CLIENT_AUTH", true).start();
    let open = |tls| Client::connect_with(Options { tls, ..Options::new(HOST, server.port()) });
    let file = |name| Some(pem_file(name).into());
    let good = Tls { cert: file("client.crt"), key: file("client.key"), ..trusting_tests() };
    open(Some(good.clone())).unwrap().ping().unwrap();

    let wrong_name = Tls { server_name: Some("other.invalid".into()), ..good.clone() };
    let wrong_issuer = Tls { ca: file("stranger.crt"), ..good.clone() };
    for tls in [None, Some(trusting_tests()), Some(wrong_name), Some(wrong_issuer)] {
        assert!(matches!(open(tls), Err(Error::Connect { .. })));
    }
    assert!(matches!(open(Some(Tls { ca: file("missing"), ..good })), Err(Error::Options(_))));
}

#[test]
fn a_reply_over_the_limit_spoils_no_other() -> Result<()> {
    let server = Ruvio::start(4);
    let mut client = Client::open(&format!("{HOST}:{}?max_reply_bytes=100", server.port()))?;
    client.set("k", vec![0u8; 100_000])?;
    assert_eq!(kind_of(client.get::<Value>("k")), Some(ErrorKind::TooLarge));
    let replies = client.run(Pipeline::new().get("k").strlen("k"))?;
    assert!(matches!(replies[..], [Value::Error(_), Value::Integer(100_000)]));
    Ok(())
}

#[test]
fn a_late_reply_is_never_taken_for_the_next() -> Result<()> {
    let server = Ruvio::start(1);
    let mut client = Client::open(&format!("{HOST}:{}?timeout_ms=1000", server.port()))?;
    assert!(matches!(client.call::<()>(("BLPOP", "list", 0)), Err(Error::Timeout)));
    assert_eq!(client.llen("list")?, 0);
    assert_eq!(client.blpop::<String>("list", Duration::from_millis(1200))?, None);
    Ok(())
}
