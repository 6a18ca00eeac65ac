//! The subcommands that change nothing, which any shard answers from its own copy.

use crate::acl::{self, Selector, User};
use crate::commands::prelude::*;
use crate::commands::{args, table};

const DEFAULT_PASSWORD_BITS: i64 = 256;
const BAD_PASSWORD_BITS: CommandError = CommandError::new(
    "ERR ACL GENPASS argument must be the number of bits for the output password, \
     a positive number up to 4096",
);

pub(super) fn cat(_: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let names: Vec<_> = match args.rest() {
        [] => Acl::all().iter_names().map(|(name, _)| name.to_lowercase()).collect(),
        [name] => {
            let category = acl::category(name)
                .ok_or_else(|| CommandError::quoting_name("ERR Unknown category '", name, "'"))?;
            let members = acl::rows().filter(|(_, categories)| categories.contains(category));
            members.map(|(command, _)| command.name.to_owned()).collect()
        }
        _ => return Err(CommandError::SUBCOMMAND_SYNTAX),
    };
    reply.bulks(names.iter());
    Ok(())
}

pub(super) fn dryrun(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let (name, request) = (args.bytes()?, args.rest());
    let user = (context.shard.users.get(name))
        .ok_or_else(|| CommandError::quoting("ERR User '", name, "' not found"))?;
    let is_known = table::find(request[0]).is_some_and(|command| match request {
        [_, second, ..] if !command.subcommands.is_empty() => command.subcommand(second).is_ok(),
        _ => true,
    });
    if !is_known {
        return Err(CommandError::quoting("ERR Command '", request[0], "' not found"));
    }
    match user.check(table::resolve(request)?, request) {
        Ok(()) => reply.ok(),
        Err(denial) => reply.bulk(denial.explain(name)),
    }
    Ok(())
}

pub(super) fn genpass(_: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let bits = match args.rest() {
        [] => DEFAULT_PASSWORD_BITS,
        [bits] => args::integer(bits)?,
        _ => return Err(CommandError::SUBCOMMAND_SYNTAX),
    };
    let bits @ 1..=4096 = usize::try_from(bits).unwrap_or(0) else {
        return Err(BAD_PASSWORD_BITS);
    };
    let mut random = vec![0; bits.div_ceil(8)];
    getrandom::fill(&mut random).map_err(|error| format!("ERR no random bytes: {error}"))?;
    reply.bulk(&hex::encode(random)[..bits.div_ceil(4)]);
    Ok(())
}

pub(super) fn getuser(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let Some(user) = context.shard.users.get(args.bytes()?) else {
        reply.null();
        return Ok(());
    };
    let flags = user.flags();
    reply.map(6);
    reply.field("flags").set(flags.len());
    flags.iter().for_each(|flag| reply.bulk(flag));
    reply.field("passwords").bulks(user.password_hashes());
    write_fields(&user.root, reply);
    reply.field("selectors").array(user.selectors.len());
    for selector in &user.selectors {
        reply.map(3);
        write_fields(selector, reply);
    }
    Ok(())
}

fn write_fields(selector: &Selector, reply: &mut Reply) {
    selector.fields().into_iter().for_each(|(name, rules)| reply.field(name).bulk(rules));
}

pub(super) fn list(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.bulks(context.shard.users.iter().map(|user| user.line(&user.redacted_rules())));
    Ok(())
}

pub(super) fn users(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.bulks(context.shard.users.iter().map(User::name));
    Ok(())
}

pub(super) fn whoami(context: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    reply.bulk(context.client.user_name());
    Ok(())
}

pub(super) fn help(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    crate::commands::help::help("acl", reply);
    Ok(())
}
