//! FUNCTION and FCALL. Libraries are changed on the shard that stores them, and called on any.

mod dump;
mod registry;
mod shelf;

use std::rc::Rc;

pub(super) use registry::Registry;
use ruvio_shared::control::Namespace;
use ruvio_shared::settings::Settings;
pub(crate) use shelf::Shelf;

use super::info::Report;
use super::prelude::*;
use super::scripts::{Access, RUNS, RUNS_READS, TOO_LONG, script_kill, split_keys};
use super::{Flag, Shard};
use crate::glob;
use crate::scripting::{Engine, Function, Job, Library, Limits, Passing, ScriptFlags, Source};

/// How long a library's own code may run.
const LOAD_TIME_MS: u64 = 500;
/// A change copies the list of libraries, so that must stay short.
const MAX_LIBRARIES: usize = 10_000;

#[rustfmt::skip]
pub(super) static FAMILY: Family = Family { group: "scripting", acl: Acl::SCRIPTING, commands: &[
    server_row("fcall",    -3, RUNS, fcall).keys(&[counted_keys(2, 1, UPDATES)]).runs_others()
        .doc("function numkeys [key ...] [arg ...]", "Runs a library's function as one atomic step."),
    server_row("fcall_ro", -3, RUNS_READS, fcall_ro).keys(&[counted_keys(2, 1, READS)])
        .doc("function numkeys [key ...] [arg ...]", "Is FCALL for a function with the flag no-writes."),
    container("function", &[
        server_row("function|load",  -3, &[WRITE, DENYOOM, NOSCRIPT], load).scope(Scope::Librarian)
            .doc("[REPLACE] code", "Stores a library for every shard, and gives its name."),
        server_row("function|delete", 3, &[WRITE, NOSCRIPT], delete).scope(Scope::Librarian).doc("library", "Removes a library."),
        server_row("function|flush", -2, &[WRITE, NOSCRIPT], flush).scope(Scope::Librarian).doc("[ASYNC | SYNC]", "Removes every library."),
        server_row("function|dump",   2, &[NOSCRIPT], dump::dump).doc("", "Gives all libraries in the form that FUNCTION RESTORE takes."),
        server_row("function|restore", -3, &[WRITE, DENYOOM, NOSCRIPT], dump::restore).scope(Scope::Librarian)
            .doc("payload [FLUSH | APPEND | REPLACE]", "Loads all the libraries that FUNCTION DUMP gave, or none."),
        server_row("function|list",  -2, &[NOSCRIPT], list).doc("[LIBRARYNAME pattern] [WITHCODE]", "Describes the libraries and their functions."),
        server_row("function|stats",  2, &[NOSCRIPT, Flag::ALLOW_BUSY], stats).doc("", "Counts the libraries and their functions."),
        server_row("function|kill",   2, &[NOSCRIPT, Flag::ALLOW_BUSY], script_kill).doc("", "Answers NOTBUSY, since the limits end a function before this is read."),
        server_row("function|help",   2, &[LOADING, STALE], help).doc("", "Lists the subcommands."),
    ]).doc("", "Groups the commands about function libraries."),
]};

fn fcall(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    call(context, args, Access::Any, reply)
}

fn fcall_ro(context: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    call(context, args, Access::Reads, reply)
}

fn call(context: &mut Context, mut args: Args, access: Access, reply: &mut Reply) -> Outcome {
    let function = context.shard.functions().function(args.bytes()?).cloned();
    let Function { name, flags, callable, .. } =
        &*function.ok_or(CommandError::new("ERR Function not found"))?;
    let [keys, arguments] = split_keys(args).map_err(|error| {
        let is_no_number = error == CommandError::NOT_INTEGER;
        if is_no_number { CommandError::new("ERR Bad number of keys provided") } else { error }
    })?;
    let job = Job { function: callable, name, keys, arguments, passing: Passing::Parameters };
    context.run_lua(&job, Some(*flags), access, reply)
}

fn load(Context { shard, .. }: &mut Context, args: Args, reply: &mut Reply) -> Outcome {
    let (&code, options) = args.rest().split_last().expect("the arity asks for the code");
    if let Some(option) = options.iter().find(|option| !option.eq_ignore_ascii_case(b"REPLACE")) {
        return Err(CommandError::quoting("ERR Unknown option given: ", option, ""));
    }
    let source = Source::read(code).map_err(refusal)?;
    let name = &source.name[..];
    if options.is_empty() && shard.libraries().get(name).is_some() {
        return Err(CommandError::quoting("ERR Library '", name, "' already exists"));
    }
    shard.add_library(&source, code)?;
    reply.bulk(name);
    Ok(())
}

fn delete(Context { shard, .. }: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let name = args.bytes()?;
    shard.libraries().get(name).ok_or(CommandError::new("ERR Library not found"))?;
    shard.keyspace.set_library(name, None);
    shard.functions();
    reply.ok();
    Ok(())
}

fn flush(Context { shard, .. }: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    if args.rest().len() > 1 {
        return Err(CommandError::SUBCOMMAND_SYNTAX);
    } else if !(args.is_empty() || args.accept("SYNC") || args.accept("ASYNC")) {
        return Err(CommandError::new("ERR FUNCTION FLUSH only supports SYNC|ASYNC option"));
    }
    shard.keyspace.flush_libraries();
    shard.functions();
    reply.ok();
    Ok(())
}

fn list(Context { shard, .. }: &mut Context, mut args: Args, reply: &mut Reply) -> Outcome {
    let (mut pattern, mut with_code) = (None, false);
    while let Some(word) = args.optional() {
        if !with_code && word.eq_ignore_ascii_case(b"WITHCODE") {
            with_code = true;
        } else if pattern.is_none() && word.eq_ignore_ascii_case(b"LIBRARYNAME") {
            let missing = CommandError::new("ERR library name argument was not given");
            pattern = Some(args.optional().ok_or(missing)?.to_ascii_lowercase());
        } else {
            return Err(CommandError::quoting("ERR Unknown argument ", word, ""));
        }
    }
    let Registry { code, libraries, .. } = &*shard.functions();
    let is_wanted = |name: &[u8]| {
        pattern.as_ref().is_none_or(|pattern| glob::matches(pattern, &name.to_ascii_lowercase()))
    };
    let wanted = Vec::from_iter(libraries.iter().filter(|(name, _)| is_wanted(name)));
    reply.array(wanted.len());
    for (name, library) in wanted {
        reply.map(3 + usize::from(with_code));
        reply.field("library_name").bulk(name);
        reply.field("engine").bulk("LUA");
        reply.field("functions").array(library.functions.len());
        library.functions.values().for_each(|function| describe(function, reply));
        if with_code {
            reply.field("library_code").bulk_or_null(code.get(name));
        }
    }
    Ok(())
}

fn describe(function: &Function, reply: &mut Reply) {
    reply.map(3);
    reply.field("name").bulk(&function.name);
    reply.field("description").bulk_or_null(function.description.as_ref());
    reply.field("flags").set(function.flags.iter().count());
    for (word, flag) in ScriptFlags::WORDS {
        if function.flags.contains(flag) {
            reply.status(word);
        }
    }
}

fn stats(Context { shard, .. }: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    let registry = shard.functions();
    reply.map(2);
    // A shard reads no request while a function runs.
    reply.field("running_script").null();
    reply.field("engines").map(1);
    reply.field("LUA").map(2);
    reply.field("libraries_count").count(registry.libraries.len());
    reply.field("functions_count").count(registry.function_count());
    Ok(())
}

fn help(_: &mut Context, _: Args, reply: &mut Reply) -> Outcome {
    super::help::help("function", reply);
    Ok(())
}

/// Every shard has the same libraries, so these are the server's figures.
pub(super) fn info(shard: &Shard, report: &mut Report) {
    report.field("number_of_functions", shard.functions.function_count());
    report.field("number_of_libraries", shard.functions.libraries.len());
}

fn refusal(text: Vec<u8>) -> CommandError {
    CommandError::joining(&[&text])
}

fn too_many_libraries() -> CommandError {
    let mib = Namespace::Libraries.max_bytes() >> 20;
    format!("ERR there can be {MAX_LIBRARIES} libraries at most, of {mib} MiB in all").into()
}

impl Shard {
    /// Runs `code`, of which `source` was read, and stores it in place of any library of its name.
    fn add_library(&mut self, source: &Source, code: &[u8]) -> Outcome {
        let name = &source.name[..];
        self.functions();
        let library =
            self.functions.try_out(source, code, &self.scripts.engine(), self.settings())?;
        self.keyspace.set_library(name, Some(code.into()));
        // This spares the registry running the code again.
        self.functions.remove(name);
        self.functions.insert(name, library);
        self.functions.code = self.libraries().clone();
        Ok(())
    }
}

impl Registry {
    /// Runs `code`, and gives its library if that can take the place of any of its name.
    fn try_out(
        &self,
        source: &Source,
        code: &[u8],
        engine: &Rc<Engine>,
        settings: &Settings,
    ) -> Result<Library, CommandError> {
        let name = &source.name[..];
        let others = self.code.iter().filter(|(other, _)| ***other != *name);
        let (count, bytes) = others.fold((1, name.len() + code.len()), |(count, bytes), other| {
            (count + 1, bytes + other.0.len() + other.1.len())
        });
        if code.len() > settings.scripts.max_bytes {
            return Err(TOO_LONG);
        } else if count > MAX_LIBRARIES || bytes > Namespace::Libraries.max_bytes() {
            return Err(too_many_libraries());
        }
        let limits = Limits { time_ms: LOAD_TIME_MS, ..settings.into() };
        let library = source.load(engine, &limits, self.room_for(name)).map_err(refusal)?;
        match self.clash(name, &library) {
            Some(function) => {
                Err(CommandError::quoting("ERR Function ", function, " already exists"))
            }
            None => Ok(library),
        }
    }
}
