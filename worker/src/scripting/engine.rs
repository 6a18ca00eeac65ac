//! A shard's Lua state: it compiles code, and runs it as a script or a function.

use std::cell::{Cell, RefCell};
use std::ffi::c_int;

use mlua::{
    Function, IntoLuaMulti, Lua, LuaOptions, RegistryKey, StdLib, Table, Value, Variadic, ffi,
};
use ruvio_shared::resp::{Protocol, Reply};

use super::budget::{self, Limits, MAX_HEAP_BYTES, Stop};
use super::call::{self, Caller, Host};
use super::habits::Habits;
use super::stack::{self, Stack, with_stack};
use super::to_reply::{FIELD_NAMES, Writer};
use super::{errors, frozen, sandbox};

/// Garbage is collected at once when a run leaves the heap so much larger than the last collection did.
const MAX_LEFT_GARBAGE_KIB: usize = 8 << 10;
const MAX_KEPT_BUFFER_BYTES: usize = 64 << 10;

/// The upvalues of [`enter`] that follow [`FIELD_NAMES`].
const KEYS_NAME: c_int = ffi::lua_upvalueindex(FIELD_NAMES.len() as c_int + 1);
const ARGV_NAME: c_int = KEYS_NAME - 1;
const SPARE_LISTS: c_int = KEYS_NAME - 2;
/// Longer lists of keys or arguments are made anew for each run.
const MAX_SPARE_LEN: c_int = 16;

pub(crate) struct Engine {
    lua: Lua,
    /// The main thread of `lua`.
    stack: Stack,
    /// The globals, as scripts see them.
    environment: Table,
    /// Tables that have served as `KEYS` or `ARGV`: one of each for each length.
    spare_lists: Table,
    entry: RegistryKey,
    error_handler: RegistryKey,
    /// For the replies to a script's commands.
    buffer: RefCell<Vec<u8>>,
    collected_to_kib: Cell<usize>,
}

/// A Lua function that the engine keeps for as long as this lives.
pub(crate) struct Callable {
    key: RegistryKey,
    /// What compiling it took of Lua's memory.
    pub(super) heap_bytes: usize,
    habits: Habits,
}

/// One run of a script or a function.
pub(crate) struct Job<'a> {
    pub(crate) function: &'a Callable,
    /// What errors call it.
    pub(crate) name: &'a [u8],
    pub(crate) keys: &'a [&'a [u8]],
    pub(crate) arguments: &'a [&'a [u8]],
    pub(crate) passing: Passing,
}

/// How a job gets its keys and arguments.
#[derive(Clone, Copy)]
pub(crate) enum Passing {
    /// As `KEYS` and `ARGV`.
    Globals,
    Parameters,
}

pub(crate) enum Failure {
    /// The code is at fault, and this text says how.
    Error(Vec<u8>),
    Stopped(Stop),
}

/// What [`enter`] is handed.
struct Entrance<'a, 'b> {
    job: &'a Job<'a>,
    reply: Reply<'b>,
}

impl Engine {
    pub(crate) fn new() -> Self {
        Self::build().expect("an empty Lua state has room for the sandbox")
    }

    fn build() -> mlua::Result<Self> {
        let libraries = StdLib::STRING | StdLib::TABLE | StdLib::MATH | StdLib::OS;
        let lua = Lua::new_with(libraries, LuaOptions::new())?;
        lua.set_memory_limit(MAX_HEAP_BYTES)?;
        let main = Cell::new(None);
        with_stack::<()>(&lua, (), |stack| main.set(Some(stack)))?;
        let names = Variadic::from_iter(FIELD_NAMES.into_iter().chain(["KEYS", "ARGV"]));
        let spare_lists = lua.create_table_with_capacity(2 * (MAX_SPARE_LEN as usize + 1), 0)?;
        let mut upvalues = names.into_lua_multi(&lua)?;
        upvalues.push_back(Value::Table(spare_lists.clone()));
        Ok(Self {
            stack: main.get().expect("the closure has run"),
            environment: sandbox::build(&lua)?,
            spare_lists,
            entry: lua.create_registry_value(stack::function(&lua, enter, upvalues)?)?,
            error_handler: lua.create_registry_value(errors::handler(&lua)?)?,
            buffer: RefCell::default(),
            collected_to_kib: Cell::new(0),
            lua,
        })
    }

    /// For making functions and tables. Code is run through [`Self::run`] or [`Self::initialise`].
    pub(crate) fn lua(&self) -> &Lua {
        &self.lua
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.lua.used_memory()
    }

    /// Compiles `source`, which errors call `name`. A [`Failure::Error`] is Lua's bare message.
    pub(crate) fn compile(
        &self,
        name: &str,
        source: &[u8],
        limits: &Limits,
    ) -> Result<Callable, Failure> {
        self.lua.expire_registry_values();
        budget::begin(self.stack, limits);
        // With the collector at rest, the heap grows by just what the code takes.
        self.lua.gc_stop();
        let before = self.heap_bytes();
        let compiled = with_stack(&self.lua, &self.environment, |stack| {
            sandbox::compile(stack, name.as_bytes(), source, 1);
            stack.replace(1);
        });
        let heap_bytes = self.heap_bytes().saturating_sub(before);
        self.lua.gc_restart();
        let outcome = match (compiled, budget::check()) {
            (_, Err(stop)) => Err(Failure::Stopped(stop)),
            (Ok(Value::Function(function)), _) => {
                self.keep(function).map(|kept| Callable { heap_bytes, ..kept })
            }
            (Ok(Value::String(message)), _) => Err(Failure::Error(message.as_bytes().to_vec())),
            _ => Err(Failure::Stopped(Stop::Memory)),
        };
        self.tidy();
        outcome
    }

    /// Keeps a function that Lua code has made.
    pub(crate) fn keep(&self, function: Function) -> Result<Callable, Failure> {
        Ok(Callable {
            key: self.lua.create_registry_value(function)?,
            heap_bytes: 0,
            habits: Habits::default(),
        })
    }

    /// The same as [`Self::compile`] for EVAL, whose scripts run without the guards they do not need.
    pub(crate) fn compile_script(
        &self,
        source: &[u8],
        limits: &Limits,
    ) -> Result<Callable, Failure> {
        let script = self.compile("@user_script", source, limits)?;
        let function: Function = self.lua.registry_value(&script.key)?;
        let habits = Habits::of(&function.dump(false));
        if habits.spares_globals {
            function.set_environment(self.lua.globals())?;
        }
        Ok(Callable { habits, ..script })
    }

    /// Runs `job` and writes its result to `reply`. After a failure, what it wrote is to be dropped.
    #[inline]
    pub(crate) fn run(
        &self,
        job: &Job,
        limits: &Limits,
        host: &mut dyn Host,
        reply: &mut Reply,
    ) -> Result<(), Failure> {
        let protocol = reply.protocol();
        let reply = Reply::bounded(reply.buffer(), protocol, limits.reply_bytes);
        let mut entrance = Entrance { job, reply };
        let buffer = &mut *self.buffer.borrow_mut();
        let outcome = Caller { host, protocol: Protocol::Resp2, buffer }
            .serve(|| self.call(&self.entry, Some(&mut entrance), job.name, limits));
        buffer.clear();
        buffer.shrink_to(MAX_KEPT_BUFFER_BYTES);
        outcome
    }

    /// Runs a library's own code, which can call no command. While it runs it sees only `globals`,
    /// a table of tables in which nothing may be changed and nothing that is missing may be read.
    pub(crate) fn initialise(
        &self,
        code: &Callable,
        globals: &Table,
        limits: &Limits,
    ) -> Result<(), Failure> {
        let shown = self.lua.create_table()?;
        globals.for_each(|name: Value, table: Table| {
            frozen::make_strict(&self.lua, &table)?;
            shown.raw_set(name, frozen::view(&self.lua, &table)?)
        })?;
        frozen::make_strict(&self.lua, &shown)?;
        frozen::redirect(&self.environment, &shown)?;
        let outcome = self.call(&code.key, None, b"library", limits);
        frozen::redirect(&self.environment, &self.lua.globals()).expect("it needs no new memory");
        outcome
    }

    #[inline]
    fn call(
        &self,
        function: &RegistryKey,
        entrance: Option<&mut Entrance>,
        name: &[u8],
        limits: &Limits,
    ) -> Result<(), Failure> {
        let (stack, arguments) = (self.stack, entrance.is_some().into());
        budget::begin(stack, limits);
        stack.get_item(ffi::LUA_REGISTRYINDEX, self.error_handler.id());
        stack.get_item(ffi::LUA_REGISTRYINDEX, function.id());
        if let Some(entrance) = entrance {
            stack.push_pointer(std::ptr::from_mut(entrance).cast());
        }
        let status = stack.protected_call(arguments, -2 - arguments);
        let text = || stack.string(-1).unwrap_or_default();
        let outcome = match (status, budget::check()) {
            (_, Err(stop)) => Err(Failure::Stopped(stop)),
            (ffi::LUA_OK, _) => Ok(()),
            (ffi::LUA_ERRMEM, _) => Err(Failure::Stopped(budget::stop(Stop::Memory))),
            (ffi::LUA_ERRRUN, _) => Err(Failure::Error(errors::name_script(text(), name))),
            // Only want of memory makes the error handler fail, or a stack that has overflowed twice.
            _ => Err(Failure::Stopped(budget::stop(Stop::Memory))),
        };
        stack.pop(if status == ffi::LUA_OK { 1 } else { 2 });
        self.tidy();
        outcome
    }

    #[inline]
    fn tidy(&self) {
        let has_grown = self.stack.heap_kib() > self.collected_to_kib.get() + MAX_LEFT_GARBAGE_KIB;
        if has_grown || budget::check() == Err(Stop::Memory) {
            self.collect_garbage();
        }
    }

    /// Frees all that is unused, with the code of every [`Callable`] that has been dropped.
    #[cold]
    pub(crate) fn collect_garbage(&self) {
        self.lua.expire_registry_values();
        // Shrinking a table takes memory of its own, which a full heap must not refuse.
        let collected = self.lua.set_memory_limit(0).and_then(|limit| {
            ["KEYS", "ARGV"]
                .into_iter()
                .try_for_each(|name| self.lua.globals().raw_remove(name))?;
            self.spare_lists.clear()?;
            self.lua.gc_collect()?;
            self.lua.set_memory_limit(limit)
        });
        collected.expect("a collection runs no script's code");
        self.collected_to_kib.set(self.stack.heap_kib());
    }
}

/// Outside a script's own code, only memory can run out.
impl From<mlua::Error> for Failure {
    fn from(_: mlua::Error) -> Self {
        Self::Stopped(Stop::Memory)
    }
}

/// All of a run that may raise: it passes the keys and arguments, calls, and writes the reply.
extern "C-unwind" fn enter(stack: Stack) -> c_int {
    // SAFETY: only `Engine::call` can reach this function. It passes an entrance that it has
    // borrowed for the length of the call.
    let Entrance { job, reply } = unsafe { &mut *stack.pointer(1).cast::<Entrance>() };
    stack.get_item(ffi::LUA_REGISTRYINDEX, job.function.key.id());
    for (name, strings) in [(KEYS_NAME, job.keys), (ARGV_NAME, job.arguments)] {
        if let Passing::Parameters = job.passing {
            push_list(stack, strings, None);
        }
        stack.push_copy(name);
        let len = strings.len() as c_int;
        let is_spared = job.function.habits.spares_lists && len <= MAX_SPARE_LEN;
        let spare_at = is_spared.then_some(1 + 2 * len + KEYS_NAME - name);
        match job.passing {
            Passing::Globals => push_list(stack, strings, spare_at),
            Passing::Parameters => stack.push_nil(),
        }
        stack.set(ffi::LUA_GLOBALSINDEX);
    }
    stack.call(stack.top() - 2, 1);
    Writer { stack, reply, script_protocol: call::protocol(stack) }.write(0);
    0
}

/// Pushes a table of `strings`: a new one, or the one at `spare_at` among the spare lists.
#[inline]
fn push_list(stack: Stack, strings: &[&[u8]], spare_at: Option<c_int>) {
    match spare_at {
        None => stack.push_table(strings.len() as c_int, 0),
        Some(position) => {
            stack.get_item(SPARE_LISTS, position);
            if stack.kind(-1) == ffi::LUA_TNIL {
                stack.pop(1);
                stack.push_table(strings.len() as c_int, 0);
                stack.push_copy(-1);
                stack.set_item(SPARE_LISTS, position);
            }
        }
    }
    for (position, string) in (1..).zip(strings) {
        stack.push_bytes(string);
        stack.set_item(-2, position);
    }
}
