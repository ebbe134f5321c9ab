//! Builds the globals that scripts see: the libraries in Rust, then the Lua code around them.

use mlua::chunk::ChunkMode;
use mlua::{Function, HookTriggers, IntoLuaMulti, Lua, Result, Scope, Table, Value, VmState};

use super::exchange::Stop;
use super::fault::{self, SANDBOX_CHUNK};
use super::host::Host;
use super::library::{self, Builtin, Call, Locals, Returns};
use super::script;

/// How often Lua code is interrupted to check the time. One instruction can copy a whole string,
/// so this is also how many such copies a script can make after its time is up.
const HOOK_INSTRUCTIONS: u32 = 200;
/// The longest text that `loadstring` compiles, which it does on the network thread.
const MAX_CHUNK_BYTES: usize = 128 << 10;

/// What the Lua code needs from Rust. Scripts cannot reach these.
const NATIVE: &[(&str, Builtin)] = &[
    ("check", |call| call.host.check().and_then(|()| call.returns(()))),
    ("check_span", check_span),
    ("compile", compile),
    ("explain", |call| call.returns(fault::explain(call.host, call.value(1))?)),
    ("fail", |call| Err(call.error(call.string(1)?.as_bytes()))),
    ("is_stopped", |call| call.returns(call.host.alarm.reason().is_some())),
    ("replace", library::strings::replace),
    ("search", library::strings::search),
];

pub struct Sandbox {
    globals: Table,
    run: Function,
}

impl Sandbox {
    /// `on_error` is called where a script raises an error that it does not catch.
    pub fn new<'scope>(
        scope: &'scope Scope<'scope, '_>,
        host: &'scope Host<'scope>,
        locals: &'scope Locals,
        on_error: Function,
    ) -> Result<Self> {
        let lua = host.lua;
        let fill = |table: &Table, functions: &[(&str, Builtin)]| {
            functions.iter().try_for_each(|&(name, builtin)| {
                let function = scope.create_function(move |lua, arguments| {
                    let call = Call { host, locals, arguments };
                    host.unlimited(|| builtin(&call).map_err(|error| fault::place(lua, error)))
                });
                table.raw_set(name, function?)
            })
        };
        for &(name, functions) in library::LIBRARIES {
            let known: Option<Table> = lua.globals().raw_get(name)?;
            let table = known.map_or_else(|| lua.create_table(), Ok)?;
            fill(&table, functions)?;
            lua.globals().raw_set(name, table)?;
        }
        library::add_constants(&lua.globals())?;
        let native = lua.create_table()?;
        fill(&native, NATIVE)?;
        let (chunk, views) = (|code| lua.load(code).set_name(SANDBOX_CHUNK), lua.create_table()?);
        chunk(include_str!("stoppable.lua")).call::<()>((&native, &views))?;
        let (globals, run) = chunk(include_str!("sandbox.lua")).call((&native, views, on_error))?;

        // Coroutines inherit the hook.
        let (alarm, check) = (host.alarm.clone(), native.raw_get::<Function>("check")?);
        let triggers = HookTriggers::new().every_nth_instruction(HOOK_INSTRUCTIONS);
        lua.set_global_hook(triggers, move |_, _| {
            // Lua calls no hook until an error from this one has been caught, so every such error
            // must stop the script. One that does not come from a limit is a lack of stack.
            if alarm.is_due() && check.call::<()>(()).is_err() {
                return Err(alarm.stop(Stop::Nesting));
            }
            Ok(VmState::Continue)
        })?;
        Ok(Self { globals, run })
    }

    pub fn load(&self, lua: &Lua, bytecode: &[u8]) -> Result<Function> {
        load(lua, bytecode, self.globals.clone())
    }

    /// Returns what `pcall` would.
    pub fn run(&self, script: Function, keys: Table, arguments: Table) -> Result<(bool, Value)> {
        self.run.call((script, keys, arguments))
    }
}

fn load(lua: &Lua, bytecode: &[u8], globals: Table) -> Result<Function> {
    lua.load(bytecode).set_mode(ChunkMode::Binary).set_environment(globals).into_function()
}

/// `compile(text, name, globals)` returns a function, or nil and the reason.
fn compile(call: &Call<'_>) -> Returns {
    call.host.check()?;
    let text = call.string(1)?;
    let name = if call.value(2).is_nil() { text.clone() } else { call.string(2)? };
    let (text, name) = (text.as_bytes(), name.as_bytes());
    let name = String::from_utf8_lossy(fault::line_of(&name[..name.len().min(1024)]));
    let compiled = match text.len() {
        0..=MAX_CHUNK_BYTES => script::compile(&text, &name),
        _ => Err(format!("chunk too large: the limit is {MAX_CHUNK_BYTES} bytes")),
    };
    let lua = call.host.lua;
    match compiled {
        Ok(bytecode) => call.returns(load(lua, &bytecode, lua.unpack(call.value(3))?)?),
        Err(problem) => (Value::Nil, problem).into_lua_multi(lua),
    }
}

/// `check_span(count)` refuses to let a C function walk over more of a table's slots than can
/// exist. A table with holes can have a length in the billions.
fn check_span(call: &Call<'_>) -> Returns {
    call.host.check()?;
    if call.number(1)? > (call.host.lua.used_memory() / size_of::<[f64; 2]>()) as f64 {
        return Err(call.error("position out of bounds"));
    }
    call.returns(())
}
