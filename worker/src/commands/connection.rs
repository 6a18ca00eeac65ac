//! Commands that open, set up and end a connection.

use ruvio_shared::resp::{Protocol, parse_integer};

use super::client::client_name;
use super::databases::{existing, read_index, refuse_if_sharded};
use super::prelude::*;
use super::{Client, Flag, Modes};

/// The Redis version that Ruvio reports. Libraries choose their commands by it.
pub(super) const REDIS_VERSION: &str = "7.4.0";

/// The flags of a command that works before a client has signed in, whatever the server is doing.
const ALWAYS: &[Flag] = &[NOSCRIPT, LOADING, STALE, FAST, Flag::NO_AUTH, Flag::ALLOW_BUSY];

const HELLO_NEEDS_AUTH: CommandError = CommandError::new(
    "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> \
     AUTH <user> <pass> option can be used to authenticate the client and select the RESP protocol \
     version at the same time",
);

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "connection", acl: Acl::CONNECTION, commands: &[
    server_row("auth",  -2, ALWAYS,                  auth).secret_after(|_| true).doc("[username] password", "Signs the connection in as a user."),
    server_row("echo",   2, &[LOADING, STALE, FAST], echo).doc("message", "Sends the message back."),
    server_row("hello", -1, ALWAYS,                  hello).secret_after(ends_in_auth).doc("[protover [AUTH username password] [SETNAME name]]", "Picks the protocol version and describes the server."),
    server_row("ping",  -1, &[FAST],                 ping).doc("[message]", "Answers PONG, or the message if there is one."),
    server_row("quit",  -1, ALWAYS,                  quit).doc("", "Ends the connection once its replies are sent."),
    server_row("reset",  1, ALWAYS,                  reset).doc("", "Puts the connection back as it was when it opened."),
    server_row("select", 2, &[LOADING, STALE, FAST], select).doc("index", "Moves the connection to another logical database."),
]};

fn ping(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    match args.rest() {
        [] | [_] if context.client.only_listens() => {
            reply.bulks([b"pong", args.optional().unwrap_or_default()].iter());
        }
        [] => reply.raw(b"+PONG\r\n"),
        [message] => reply.bulk(message),
        _ => return Err(CommandError::wrong_arity("ping")),
    }
    Ok(())
}

fn echo(_: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    reply.bulk(args.bytes()?);
    Ok(())
}

fn auth(Context { shard, client }: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    match args.rest() {
        [password] => shard.authenticate(client, None, password)?,
        [user, password] => shard.authenticate(client, Some(user), password)?,
        _ => return Err(CommandError::SYNTAX),
    }
    reply.ok();
    Ok(())
}

fn hello(Context { shard, client }: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let protocol = args.optional().map_or(Ok(client.protocol), protocol_version)?;
    let (mut credentials, mut name) = (None, None);
    while let Some(option) = args.keyword() {
        match (option.upper(), args.rest()) {
            (b"AUTH", [user, password, rest @ ..]) => {
                (credentials, args) = (Some((*user, *password)), Args::new(rest));
            }
            (b"SETNAME", [_, ..]) => name = Some(client_name(args.bytes()?)?),
            _ => {
                let before = "ERR Syntax error in HELLO option '";
                return Err(CommandError::quoting(before, option.text, "'"));
            }
        }
    }
    if let Some((user, password)) = credentials {
        shard.authenticate(client, Some(user), password)?;
    } else if client.is_anonymous() {
        return Err(HELLO_NEEDS_AUTH);
    }
    if let Some(name) = name {
        client.name = name;
    }
    client.protocol = protocol;
    shard.resubscribe(client);
    reply.set_protocol(protocol);

    reply.map(7);
    reply.field("server").bulk("redis");
    reply.field("version").bulk(REDIS_VERSION);
    reply.field("proto").integer(protocol.version());
    reply.field("id").integer(client.id.cast_signed());
    reply.field("mode").bulk(shard.mode());
    reply.field("role").bulk(shard.role("replica"));
    reply.field("modules").array(0);
    Ok(())
}

/// Whether the next argument of HELLO may be a user or a password.
fn ends_in_auth(arguments: &[&[u8]]) -> bool {
    arguments.iter().rev().take(2).any(|word| word.eq_ignore_ascii_case(b"AUTH"))
}

fn protocol_version(text: &[u8]) -> Result<Protocol, CommandError> {
    match parse_integer(text) {
        Some(2) => Ok(Protocol::Resp2),
        Some(3) => Ok(Protocol::Resp3),
        Some(_) => Err(CommandError::new("NOPROTO unsupported protocol version")),
        None => Err(CommandError::new("ERR Protocol version is not an integer or out of range")),
    }
}

fn select(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let index = read_index(&mut args)?;
    if index != 0 {
        refuse_if_sharded(context, "SELECT")?;
    }
    context.client.database = existing(&context.shard.keyspace, index)?;
    reply.ok();
    Ok(())
}

fn reset(Context { shard, client }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    shard.forget(client);
    let old = std::mem::take(*client);
    **client = Client {
        id: old.id,
        modes: old.modes & (Modes::SKIPS_THIS | Modes::NEW_PREFIXES),
        user: old.user,
        redirecting_shards: old.redirecting_shards,
        library_name: old.library_name,
        library_version: old.library_version,
        connected_at: old.connected_at,
        addresses: old.addresses,
        seats: old.seats,
        commands: old.commands,
        ..Client::default()
    };
    shard.greet(client);
    reply.status("RESET");
    Ok(())
}

fn quit(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    // The socket lingers for a while, and must not count as listening meanwhile.
    context.shard.forget(context.client);
    context.client.closing = true;
    reply.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use crate::commands::transcript::{Player, transcript};

    #[test]
    fn ping_and_echo_answer() {
        transcript(
            r#"
            > PING
            PONG
            > PING hi
            "hi"
            > PING a b
            (error) ERR wrong number of arguments for 'ping' command
            > ECHO "a b"
            "a b"
        "#,
        );
    }

    #[test]
    fn hello_changes_nothing_unless_all_of_it_is_valid() {
        transcript(
            r#"
            > HELLO x
            (error) ERR Protocol version is not an integer or out of range
            > HELLO 4
            (error) NOPROTO unsupported protocol version
            > HELLO 3 AUTH default
            (error) ERR Syntax error in HELLO option 'AUTH'
            > HELLO 3 SETNAME app AUTH stranger secret
            (error) WRONGPASS invalid username-password pair or user is disabled.
            > CLIENT GETNAME
            (nil)
            > HELLO
            ["server", "redis", "version", "7.4.0", "proto", (integer) 2, "id", (integer) 0, "mode", "standalone", "role", "master", "modules", []]
            > HELLO 3 auth default anything setname app
            {"server": "redis", "version": "7.4.0", "proto": (integer) 3, "id": (integer) 0, "mode": "standalone", "role": "master", "modules": []}
            > CLIENT GETNAME
            "app"
        "#,
        );
    }

    #[test]
    fn auth_knows_only_the_default_user() {
        transcript(
            "
            > AUTH secret
            (error) ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?
            > AUTH default secret
            OK
            > AUTH stranger secret
            (error) WRONGPASS invalid username-password pair or user is disabled.
            > AUTH a b c
            (error) ERR syntax error
        ",
        );
    }

    #[test]
    fn select_lasts_until_reset() {
        transcript(
            r#"
            > SET where zero
            OK
            > SELECT 16
            (error) ERR DB index is out of range
            > SELECT 15
            OK
            > GET where
            (nil)
            > RESET
            RESET
            > GET where
            "zero"
        "#,
        );
    }

    #[test]
    fn several_shards_have_only_database_zero() {
        let mut player = Player::new(Settings { shards: 2, ..Settings::default() });
        assert_eq!(player.call("SELECT 0"), "OK");
        assert_eq!(player.call("SELECT 1"), "(error) ERR SELECT is not allowed in cluster mode");
    }

    #[test]
    fn quit_closes_after_its_reply() {
        let mut player = Player::new(Settings::default());
        assert_eq!(player.call("QUIT"), "OK");
        assert!(player.client.closing);
    }
}
