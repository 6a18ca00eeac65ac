//! CLIENT: what a connection says and asks about itself and the others.

mod kill;
pub(super) mod monitor;
mod pause;
mod roster;

pub(super) use kill::Filter;
pub(super) use monitor::Monitors;
pub(super) use pause::Pause;
pub(crate) use roster::{Roster, Sight, Vitals};

use super::prelude::*;
use super::tracking::options;
use super::{Flag, Modes};

const USUAL: &[Flag] = &[NOSCRIPT, LOADING, STALE];
const FOR_ADMINS: &[Flag] = &[ADMIN, NOSCRIPT, LOADING, STALE];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "connection", acl: Acl::CONNECTION, commands: &[
    container("client", &[
        server_row("client|caching",  3, USUAL,      options::caching).doc("<YES | NO>", "Says whether the next command's keys are tracked, under OPTIN or OPTOUT."),
        server_row("client|getname",  2, USUAL,      getname).doc("", "Gives this connection's name."),
        server_row("client|getredir", 2, USUAL,      options::getredir).doc("", "Gives the id of the connection that gets this one's invalidations."),
        server_row("client|id",       2, USUAL,      id).doc("", "Gives this connection's id, which no other has on any shard."),
        server_row("client|info",     2, USUAL,      roster::info).sees(Sight::Itself).doc("", "Describes this connection in one line."),
        server_row("client|kill",    -3, FOR_ADMINS, kill::kill).sees(Sight::Identities).scope(Scope::Everywhere(Merge::Found))
            .doc("<ip:port | [ID id] [TYPE type] [USER name] [ADDR ip:port] [LADDR ip:port] [SKIPME YES | NO] [MAXAGE seconds]>", "Closes the connections that meet all the conditions."),
        server_row("client|list",    -2, FOR_ADMINS, roster::list).sees(Sight::Descriptions).scope(Scope::Everywhere(Merge::Text))
            .doc("[TYPE type | ID id [id ...]]", "Describes this port's connections, one a line."),
        server_row("client|no-evict", 3, FOR_ADMINS, no_evict).doc("<ON | OFF>", "Says whether this connection is spared when memory runs short."),
        server_row("client|no-touch", 3, USUAL,      no_touch).doc("<ON | OFF>", "Says whether this connection's commands leave idle times alone."),
        server_row("client|pause",   -3, FOR_ADMINS, pause::pause).doc("milliseconds [WRITE | ALL]", "Holds back the whole server's writes, or all its commands, for a time."),
        server_row("client|reply",    3, USUAL,      set_replies).doc("<ON | OFF | SKIP>", "Says whether this connection gets replies, or skips the next one."),
        server_row("client|setinfo",  4, USUAL,      setinfo).doc("<LIB-NAME name | LIB-VER version>", "Records which library this connection uses."),
        server_row("client|setname",  3, USUAL,      setname).doc("name", "Names this connection; an empty name removes it."),
        server_row("client|tracking", -3, USUAL,     options::tracking)
            .doc("<ON | OFF> [REDIRECT id] [PREFIX prefix [PREFIX prefix ...]] [BCAST] [OPTIN] [OPTOUT] [NOLOOP]", "Says whether this connection is told when keys that it caches change."),
        server_row("client|trackinginfo", 2, USUAL,  options::trackinginfo).doc("", "Gives this connection's tracking options."),
        server_row("client|unblock", -3, FOR_ADMINS, unblock).scope(Scope::AlwaysEverywhere(Merge::Sum))
            .doc("id [TIMEOUT | ERROR]", "Ends a client's wait for a key, as a timeout does or with an error."),
        server_row("client|unpause",  2, FOR_ADMINS, pause::unpause).doc("", "Ends a pause."),
        server_row("client|help",     2, &[LOADING, STALE], help).doc("", "Lists the subcommands."),
    ]).doc("", "Groups the commands about connections."),
]};

fn help(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    super::help::help("client", reply);
    Ok(())
}

fn id(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.integer(context.client.id.cast_signed());
    Ok(())
}

fn getname(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.bulk_or_null(Some(&*context.client.name).filter(|name| !name.is_empty()));
    Ok(())
}

fn setname(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    context.client.name = client_name(args.bytes()?)?;
    reply.ok();
    Ok(())
}

fn setinfo(Context { client, .. }: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let attribute = args.keyword().ok_or(CommandError::SYNTAX)?;
    let field = match attribute.upper() {
        b"LIB-NAME" => &mut client.library_name,
        b"LIB-VER" => &mut client.library_version,
        _ => return Err(CommandError::quoting("ERR Unrecognized option '", attribute.text, "'")),
    };
    *field = label(attribute.text, args.bytes()?)?;
    reply.ok();
    Ok(())
}

pub(super) fn client_name(text: &[u8]) -> Result<Box<str>, CommandError> {
    label(b"Client names", text)
}

/// Accepts only what can stand as one word in the line of CLIENT INFO.
fn label(what: &[u8], text: &[u8]) -> Result<Box<str>, CommandError> {
    if !text.iter().all(u8::is_ascii_graphic) {
        let rule = " cannot contain spaces, newlines or special characters.";
        return Err(CommandError::quoting("ERR ", what, rule));
    }
    Ok(String::from_utf8_lossy(text).into())
}

fn unblock(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    if args.rest().len() > 2 {
        return Err(CommandError::SUBCOMMAND_SYNTAX);
    }
    let id = args.bytes()?;
    let error = if args.is_empty() || args.accept("TIMEOUT") {
        None
    } else if args.accept("ERROR") {
        Some(CommandError::new("UNBLOCKED client unblocked via CLIENT UNBLOCK"))
    } else {
        return Err(CommandError::new("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR"));
    };
    reply.integer(context.shard.unblock(super::args::integer(id)?.cast_unsigned(), error.as_ref()));
    Ok(())
}

fn no_evict(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    switch(&mut context.client.no_evict, args, reply)
}

fn no_touch(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    switch(&mut context.client.no_touch, args, reply)
}

fn switch(mode: &mut bool, mut args: Args, reply: &mut Reply) -> Outcome {
    *mode = match args.keyword().ok_or(CommandError::SYNTAX)?.upper() {
        b"ON" => true,
        b"OFF" => false,
        _ => return Err(CommandError::SYNTAX),
    };
    reply.ok();
    Ok(())
}

fn set_replies(Context { client, .. }: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    match args.keyword().ok_or(CommandError::SYNTAX)?.upper() {
        b"ON" => client.modes.remove(Modes::MUTED),
        b"OFF" => client.modes.insert(Modes::REPLIES_OFF),
        b"SKIP" => client.modes.insert(Modes::SKIPS_NEXT),
        _ => return Err(CommandError::SYNTAX),
    }
    // The session drops this unless replies are on.
    reply.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use crate::commands::transcript::{Player, transcript};

    #[test]
    fn labels_are_single_words() {
        transcript(
            r#"
            > CLIENT SETNAME worker-1
            OK
            > CLIENT SETNAME "two\nlines"
            (error) ERR Client names cannot contain spaces, newlines or special characters.
            > CLIENT GETNAME
            "worker-1"
            > CLIENT SETNAME ""
            OK
            > CLIENT GETNAME
            (nil)
            > CLIENT SETINFO lib-name "a b"
            (error) ERR lib-name cannot contain spaces, newlines or special characters.
            > CLIENT SETINFO colour red
            (error) ERR Unrecognized option 'colour'
            > CLIENT NO-EVICT maybe
            (error) ERR syntax error
        "#,
        );
    }

    #[test]
    fn info_shows_the_connection_and_reset_keeps_its_identity() {
        let mut player = Player::new(Settings::default());
        player.client.id = 7;
        player.client.connected_at = player.shard.keyspace.now();
        player.client.addresses = Some((([127, 0, 0, 1], 5).into(), ([127, 0, 0, 1], 6).into()));
        player.play(
            r#"
            > CLIENT SETNAME app
            OK
            > CLIENT SETINFO LIB-VER 1.2
            OK
            > CLIENT NO-EVICT on
            OK
            > CLIENT NO-TOUCH on
            OK
            @advance 2500ms
        "#,
        );
        let line = player.call("CLIENT INFO");
        assert!(line.starts_with("\"id=7 addr=127.0.0.1:5 laddr=127.0.0.1:6 "), "{line}");
        assert!(line.contains("name=app age=2 idle=0 flags=eT db=0"), "{line}");
        player.play(
            r#"
            > RESET
            RESET
            > CLIENT ID
            (integer) 7
        "#,
        );
        let line = player.call("CLIENT INFO");
        assert!(line.contains("name= age=2 idle=0 flags=N") && line.contains("lib-ver=1.2"));
    }
}
