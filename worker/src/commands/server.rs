//! Commands on the server as a whole: its settings, its clock and its end.

use ruvio_shared::control::ToSupervisor;

use super::Flag;
use super::info::info;
use super::prelude::*;
use crate::glob;

const FOR_ADMINS: &[Flag] = &[ADMIN, NOSCRIPT, LOADING, STALE];
const CHANGES_MODULES: &[Flag] = &[ADMIN, NOSCRIPT, Flag::NO_ASYNC_LOADING];
const NO_MODULES: &str = "it loads no modules, and has JSON built in";
const EDIT_THE_FILE: &str = "edit the config file and restart the server";

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "server", acl: Acl::empty(), commands: &[
    container("config", &[
        server_row("config|get",      -3, FOR_ADMINS, config_get).doc("pattern [pattern ...]", "Gives the settings whose names match a glob."),
        server_row("config|resetstat", 2, FOR_ADMINS, config_resetstat).doc("", "Starts the statistics of INFO again from zero, on all shards."),
        server_row("config|help",      2, &[LOADING, STALE], config_help).doc("", "Lists the subcommands."),
        refused("config|rewrite",      2, FOR_ADMINS, "start the server with --write-config"),
        refused("config|set",         -4, FOR_ADMINS, EDIT_THE_FILE).secret_after(|before| before.len() > 2),
    ]).doc("", "Groups the commands about settings."),
    server_row("info", -1, &[LOADING, STALE], info).acl(Acl::DANGEROUS)
        .doc("[section ...]", "Reports on the whole server, the same on every port."),
    container("module", &[
        server_row("module|list", 2, &[ADMIN, NOSCRIPT], module_list).doc("", "Gives an empty list, since there are no modules."),
        server_row("module|help", 2, &[LOADING, STALE], module_help).doc("", "Lists the subcommands."),
        refused("module|load",   -3, CHANGES_MODULES, NO_MODULES),
        refused("module|loadex", -3, CHANGES_MODULES, NO_MODULES),
        refused("module|unload",  3, CHANGES_MODULES, NO_MODULES),
    ]).doc("", "Groups the commands about modules."),
    server_row("shutdown", -1, &[ADMIN, NOSCRIPT, LOADING, STALE, Flag::NO_MULTI, Flag::ALLOW_BUSY], shutdown)
        .doc("[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]", "Stops the server with all its shards."),
    server_row("time", 1, &[LOADING, STALE, FAST], time)
        .doc("", "Gives the clock by which keys expire, as Unix seconds and microseconds."),
]};

fn config_help(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    super::help::help("config", reply);
    Ok(())
}

fn module_help(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    super::help::help("module", reply);
    Ok(())
}

fn module_list(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.array(0);
    Ok(())
}

fn time(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let now = context.shard.keyspace.now();
    reply.bulks([now / 1000, now % 1000 * 1000].iter().map(u64::to_string));
    Ok(())
}

fn shutdown(Context { shard, client }: &mut Context, mut args: Args, _: &mut Reply) -> Outcome {
    let [mut save, mut no_save, mut now, mut force, mut abort] = [false; 5];
    while let Some(option) = args.keyword() {
        match option.upper() {
            b"SAVE" => save = true,
            b"NOSAVE" => no_save = true,
            b"NOW" => now = true,
            b"FORCE" => force = true,
            b"ABORT" => abort = true,
            _ => return Err(CommandError::SYNTAX),
        }
    }
    if (save && no_save) || (abort && (save || no_save || now || force)) {
        return Err(CommandError::SYNTAX);
    }
    if abort {
        return Err(CommandError::new("ERR No shutdown in progress."));
    }
    // As in Redis, a save that cannot be made keeps the server up unless it is forced down.
    if save && !force && shard.storage.is_none() {
        return Err(CommandError::new(
            "ERR the memory durability profile cannot save; SHUTDOWN NOSAVE stops without saving",
        ));
    }
    shard.messages.push(ToSupervisor::Shutdown { save: !no_save });
    client.closing = true;
    Ok(())
}

fn config_get(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let mut unmatched = context.shard.settings().config_entries();
    let mut found = Vec::new();
    for &asked in args.rest() {
        let pattern = asked.to_ascii_lowercase();
        let matching =
            unmatched.extract_if(.., |(name, _)| glob::matches(&pattern, name.as_bytes()));
        // Redis spells a name that was asked for in full as the client did.
        let spelling = |name: &'static [u8]| if name == pattern { asked } else { name };
        found.extend(matching.map(|(name, value)| (spelling(name.as_bytes()), value)));
    }
    reply.map(found.len());
    found.iter().for_each(|(name, value)| reply.field(name).bulk(value));
    Ok(())
}

fn config_resetstat(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    // What has not been published yet would otherwise count as coming after the reset.
    shard.publish();
    shard.board.reset_statistics(shard.start.shard);
    shard.board.follow_resets(shard.start.shard);
    shard.follow_resets();
    reply.ok();
    Ok(())
}

#[cfg(test)]
mod tests {
    use ruvio_shared::settings::Settings;

    use crate::commands::transcript::{Player, transcript};

    #[test]
    fn time_is_the_shards_clock() {
        transcript(
            r#"
            @advance 1250ms
            > TIME
            ["1800000001", "250000"]
        "#,
        );
    }

    #[test]
    fn config_get_lists_each_match_once() {
        transcript(
            r#"
            > CONFIG GET DATAB*S databases save nothing
            ["databases", "16", "save", ""]
            > CONFIG GET PORT
            ["PORT", "6379"]
            > CONFIG SET port 1
            (error) ERR Ruvio does not support CONFIG SET: edit the config file and restart the server
        "#,
        );
    }

    #[test]
    fn no_module_is_listed_or_loaded() {
        let mut player = Player::new(Settings::default());
        player.play(
            "
            > MODULE LIST
            []
            > MODULE LOAD json.so
            (error) ERR Ruvio does not support MODULE LOAD: it loads no modules, and has JSON built in
        ",
        );
        let help = player.call("MODULE HELP");
        assert!(help.contains("LIST") && !help.contains("LOAD"), "{help}");
    }

    #[test]
    fn only_a_valid_shutdown_stops_the_server() {
        let mut player = Player::new(Settings::default());
        player.play(
            "
            > SHUTDOWN SAVE NOSAVE
            (error) ERR syntax error
            > SHUTDOWN ABORT NOW
            (error) ERR syntax error
            > SHUTDOWN ABORT
            (error) ERR No shutdown in progress.
            > SHUTDOWN SAVE
            (error) ERR the memory durability profile cannot save; SHUTDOWN NOSAVE stops without saving
        ",
        );
        assert!(player.shard.messages.is_empty() && !player.client.closing);
        assert_eq!(player.call("SHUTDOWN nosave now"), "(no reply)");
        assert!(player.shard.messages.len() == 1 && player.client.closing);
    }
}
