//! EVAL, EVALSHA and SCRIPT.

mod host;
mod sharing;
#[cfg(test)]
mod tests;

use std::cell::OnceCell;
use std::rc::Rc;

pub(super) use host::{Access, split_keys};
use ruvio_shared::board::{Counter, Gauge};
use ruvio_shared::control::{Change, Namespace};
use ruvio_shared::settings::Settings;

use super::prelude::*;
use super::{Command, Flag, Shard};
use crate::scripting::{
    Cache, Callable, Engine, Failure, Job, Passing, Script, ScriptFlags, Sha, read_shebang,
};

pub(super) const RUNS: &[Flag] = &[NOSCRIPT, STALE, Flag::SKIP_MONITOR, Flag::NO_MANDATORY_KEYS];
pub(super) const RUNS_READS: &[Flag] =
    &[READONLY, NOSCRIPT, STALE, Flag::SKIP_MONITOR, Flag::NO_MANDATORY_KEYS];

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "scripting", acl: Acl::SCRIPTING, commands: &[
    server_row("eval",       -3, RUNS, eval).keys(&[counted_keys(2, 1, UPDATES)]).runs_others()
        .doc("script numkeys [key ...] [arg ...]", "Runs a Lua script as one atomic step."),
    server_row("evalsha",    -3, RUNS, evalsha).keys(&[counted_keys(2, 1, UPDATES)]).runs_others()
        .doc("sha1 numkeys [key ...] [arg ...]", "Runs a cached script."),
    server_row("eval_ro",    -3, RUNS_READS, eval_ro).keys(&[counted_keys(2, 1, READS)])
        .doc("script numkeys [key ...] [arg ...]", "Is EVAL for a script that may not write."),
    server_row("evalsha_ro", -3, RUNS_READS, evalsha_ro).keys(&[counted_keys(2, 1, READS)])
        .doc("sha1 numkeys [key ...] [arg ...]", "Is EVALSHA for a script that may not write."),
    container("script", &[
        server_row("script|load",    3, &[NOSCRIPT, STALE], script_load).doc("script", "Caches a script, and gives its SHA-1."),
        server_row("script|exists", -3, &[NOSCRIPT], script_exists).doc("sha1 [sha1 ...]", "Says which scripts are cached."),
        server_row("script|flush",  -2, &[NOSCRIPT], script_flush).doc("[ASYNC | SYNC]", "Empties the cache."),
        server_row("script|kill",    2, &[NOSCRIPT, Flag::ALLOW_BUSY], script_kill).doc("", "Answers NOTBUSY, since the limits end a script before this is read."),
        server_row("script|help",    2, &[LOADING, STALE], help).doc("", "Lists the subcommands."),
        refused("script|debug",      3, &[NOSCRIPT], "write to the server's log with redis.log"),
    ]).doc("", "Groups the commands about cached scripts."),
]};

const NO_SCRIPT: CommandError = CommandError::new("NOSCRIPT No matching script. Please use EVAL.");
pub(super) const TOO_LONG: CommandError =
    CommandError::new("ERR script is longer than scripts.max_bytes");

pub(crate) struct Scripts {
    pub(crate) cache: Cache,
    engine: OnceCell<Rc<Engine>>,
    /// Tells the statistics that the script that has just run has an error in its reply.
    pub(super) has_replied_error: bool,
}

impl Scripts {
    pub(super) fn new(settings: &Settings) -> Self {
        let cache = Cache::new(settings.scripts.max_cached);
        Self { cache, engine: OnceCell::new(), has_replied_error: false }
    }

    /// The Lua state, which is made on first use.
    #[inline]
    pub(super) fn engine(&self) -> Rc<Engine> {
        self.engine.get_or_init(|| Rc::new(Engine::new())).clone()
    }

    pub(crate) fn flush(&mut self) {
        self.cache.flush();
        self.engine.get().inspect(|engine| engine.collect_garbage());
    }
}

fn eval(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    run_body(context, args, Access::Any, reply)
}

fn eval_ro(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    run_body(context, args, Access::Reads, reply)
}

fn evalsha(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    run_cached(context, args, Access::Any, reply)
}

fn evalsha_ro(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    run_cached(context, args, Access::Reads, reply)
}

fn run_body(context: &mut Context, mut args: Args, access: Access, reply: &mut Reply) -> Outcome {
    let (body, inputs) = (args.bytes()?, split_keys(args)?);
    let script = context.shard.load_script(body)?;
    run(context, &script, inputs, access, reply)
}

fn run_cached(context: &mut Context, mut args: Args, access: Access, reply: &mut Reply) -> Outcome {
    let (sha, inputs) = (Sha::parse(args.bytes()?).ok_or(NO_SCRIPT)?, split_keys(args)?);
    let script = context.shard.scripts.cache.by_sha(&sha).ok_or(NO_SCRIPT)?;
    run(context, &script, inputs, access, reply)
}

fn run(
    context: &mut Context,
    script: &Rc<Script>,
    [keys, arguments]: [&[&[u8]]; 2],
    access: Access,
    reply: &mut Reply,
) -> Outcome {
    let function = match script.compiled() {
        Some(function) => function,
        None => {
            let function = context.shard.compile_script(script)?;
            context.shard.scripts.cache.set_compiled(script, function)
        }
    };
    let job =
        Job { function, name: script.sha.as_ref(), keys, arguments, passing: Passing::Globals };
    context.run_lua(&job, script.flags, access, reply)
}

fn script_load(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let (shard, body) = (&mut *context.shard, args.bytes()?);
    let script = match shard.scripts.cache.by_body(body) {
        // Another shard may have evicted it.
        Some(script) => shard.share_script(script),
        None => shard.add_script(body)?,
    };
    reply.bulk(script.sha);
    Ok(())
}

fn script_exists(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let cache = &context.shard.scripts.cache;
    reply.array(args.rest().len());
    for text in args.rest() {
        reply.integer(Sha::parse(text).and_then(|sha| cache.by_sha(&sha)).is_some());
    }
    Ok(())
}

fn script_flush(context: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    _ = args.accept("SYNC") || args.accept("ASYNC");
    if !args.is_empty() {
        return Err(CommandError::new("ERR SCRIPT FLUSH only support SYNC|ASYNC option"));
    }
    context.shard.scripts.flush();
    context.shard.share(Namespace::Scripts, vec![Change::Clear]);
    reply.ok();
    Ok(())
}

pub(super) fn script_kill(_: &mut Context, _: Args, _: &mut Reply) -> Outcome {
    Err(CommandError::new("NOTBUSY No scripts in execution right now."))
}

fn help(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    super::help::help("script", reply);
    Ok(())
}

impl Shard {
    /// The flags of the script that `command` would run with leave to write, if it declares any.
    pub(super) fn script_flags(
        &mut self,
        command: &Command,
        arguments: &[&[u8]],
    ) -> Option<ScriptFlags> {
        match command.name {
            "eval" => read_shebang(arguments[1]).ok()?.0,
            "evalsha" => self.scripts.cache.by_sha(&Sha::parse(arguments[1])?)?.flags,
            "fcall" => Some(self.functions().function(arguments[1])?.flags),
            _ => None,
        }
    }

    /// The cached script with this `body`. A new one is cached if it compiles.
    #[inline]
    fn load_script(&mut self, body: &[u8]) -> Result<Rc<Script>, CommandError> {
        self.scripts.cache.by_body(body).map_or_else(|| self.add_script(body), Ok)
    }

    #[cold]
    fn add_script(&mut self, body: &[u8]) -> Result<Rc<Script>, CommandError> {
        if body.len() > self.settings().scripts.max_bytes {
            return Err(TOO_LONG);
        }
        let script = Script::new(body).map_err(|text| CommandError::joining(&[&text]))?;
        let function = self.compile_script(&script)?;
        let script = self.scripts.cache.insert(script);
        if script.compiled().is_none() {
            self.scripts.cache.set_compiled(&script, function);
        }
        Ok(self.share_script(script))
    }

    fn compile_script(&self, script: &Script) -> Result<Callable, CommandError> {
        let compiled = self.scripts.engine().compile_script(script.code(), &self.settings().into());
        compiled.map_err(|failure| {
            let reason = match failure {
                Failure::Error(message) => message,
                Failure::Stopped(stop) => format!("the compiler {stop}").into(),
            };
            CommandError::joining(&[b"ERR Error compiling script (new function): ", &reason])
        })
    }

    pub(super) fn publish_scripts(&self) {
        let (row, Scripts { cache, engine, .. }) = (self.row(), &self.scripts);
        row.set(Gauge::LuaBytes, engine.get().map_or(0, |engine| engine.heap_bytes()) as u64);
        row.set(Gauge::CachedScripts, cache.len() as u64);
        row.set(Gauge::CachedScriptBytes, cache.bytes() as u64);
        row.add(Counter::EvictedScripts, cache.evicted.take());
    }
}
