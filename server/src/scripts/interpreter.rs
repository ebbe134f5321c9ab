//! A thread's Lua state, and its loop: take a script, run it, give back its reply.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use corosensei::Yielder;
use mlua::{Function, Lua, LuaOptions, RegistryKey, Result, StdLib, Table, Value};

use super::exchange::{Exchange, Failure, Input, Job, Step};
use super::fault::{self, Frame};
use super::host::Host;
use super::library::Locals;
use super::results::{self, Tags};
use super::sandbox::Sandbox;
use super::script::{Script, Sha};
use crate::resp::Args;

/// Lua collects garbage only while it runs. After a script that leaves more than this, it is
/// collected at once, so that an idle daemon does not keep it.
const KEPT_GARBAGE_BYTES: usize = 16 << 20;
/// The bytecode that is loaded between two sweeps for the functions of evicted scripts.
const SWEEP_BYTES: usize = 1 << 20;

/// Runs scripts until it is told to quit.
pub fn serve(yielder: &Yielder<Input, (Step, Exchange)>, mut input: Input) -> Result<()> {
    let lua = Lua::new_with(StdLib::STRING | StdLib::TABLE | StdLib::MATH, LuaOptions::new())?;
    let (host, locals, raised) = (Host::new(&lua, yielder), Locals::default(), RefCell::new(None));
    lua.scope(|scope| {
        let on_error = scope.create_function(|lua, error: Value| {
            // It fails only if the script has been stopped, and that reason is reported instead.
            let failure = host.unlimited(|| fault::report(&host, error)).ok();
            raised.replace(Some(Raised { failure, frame: fault::script_frame(lua) }));
            Ok(())
        })?;
        let mut interpreter = Interpreter {
            host: &host,
            sandbox: Sandbox::new(scope, &host, &locals, on_error)?,
            tags: Tags::new(&lua)?,
            raised: &raised,
            functions: HashMap::new(),
            unswept_bytes: 0,
            collected_heap: 0,
        };
        while let Input::Start(job, exchange) = input {
            locals.reset();
            let outcome = interpreter.run(&job, exchange);
            drop(job);
            interpreter.collect_garbage()?;
            input = yielder.suspend((Step::Finished(outcome), host.exchange.take()));
        }
        Ok(())
    })
}

/// An error that no script has caught, and where it was raised.
#[derive(Default)]
struct Raised {
    failure: Option<Failure>,
    frame: Option<Frame>,
}

struct Interpreter<'a> {
    host: &'a Host<'a>,
    sandbox: Sandbox,
    tags: Tags,
    raised: &'a RefCell<Option<Raised>>,
    /// The scripts that have run. Lua limits the number of handles, but not of registry keys.
    functions: HashMap<Sha, (Weak<Script>, RegistryKey)>,
    unswept_bytes: usize,
    /// The size of Lua's heap after it was last collected here.
    collected_heap: usize,
}

impl Interpreter<'_> {
    fn run(&mut self, job: &Job, exchange: Exchange) -> std::result::Result<(), Failure> {
        let (host, function) = (self.host, self.function(&job.script));
        host.begin(exchange, job.memory_bytes);
        let error = match function.and_then(|function| self.call(function, job)) {
            Ok((true, value)) => match results::encode(host, &self.tags, job, &value) {
                Ok(outcome) => return outcome,
                Err(error) => Value::Error(error.into()),
            },
            Ok((false, error)) => error,
            Err(error) => Value::Error(error.into()),
        };
        let Raised { failure, frame } = self.raised.take().unwrap_or_default();
        // Lua calls no error handler when memory runs out.
        let failure = failure.or_else(|| fault::report(host, error).ok());
        let stopped = host.alarm.reason().map(|reason| Failure::new(reason.to_string()));
        let mut failure = stopped.or(failure).unwrap_or_else(|| Failure::new("ERR unknown error"));
        let place = frame.map(|it| format!(", on {}:{}", it.source, it.line)).unwrap_or_default();
        failure.line.extend(format!(" script: {}{place}.", job.script.sha).bytes());
        Err(failure)
    }

    /// Returns what `pcall` would.
    fn call(&self, function: Function, job: &Job) -> Result<(bool, Value)> {
        let request = std::mem::take(&mut self.host.exchange.borrow_mut().request);
        let keys = self.array(request.args().take(job.key_count))?;
        let arguments = self.array(request.args().skip(job.key_count))?;
        self.host.exchange.borrow_mut().request = request;
        let returned = self.host.limited(|| self.sandbox.run(function, keys, arguments))?;
        // A script that has been stopped fails even if it has found a way to return.
        Ok((returned.0 && self.host.alarm.reason().is_none(), returned.1))
    }

    fn array(&self, strings: Args<'_>) -> Result<Table> {
        let array = self.host.lua.create_table_with_capacity(strings.len(), 0)?;
        for (index, string) in strings.iter().enumerate() {
            array.raw_seti(index + 1, self.host.string(string)?)?;
        }
        Ok(array)
    }

    fn function(&mut self, script: &Arc<Script>) -> Result<Function> {
        let lua = self.host.lua;
        if let Some((_, key)) = self.functions.get(&script.sha) {
            return lua.registry_value(key);
        }
        self.unswept_bytes += script.bytecode.len();
        if self.unswept_bytes > SWEEP_BYTES {
            self.unswept_bytes = 0;
            self.functions.retain(|_, (script, _)| script.strong_count() > 0);
            lua.expire_registry_values();
        }
        let function = self.sandbox.load(lua, &script.bytecode)?;
        let key = lua.create_registry_value(&function)?;
        self.functions.insert(script.sha, (Arc::downgrade(script), key));
        Ok(function)
    }

    fn collect_garbage(&mut self) -> Result<()> {
        let lua = self.host.lua;
        if lua.used_memory() > self.collected_heap + KEPT_GARBAGE_BYTES {
            // The cycle that is under way may have marked what has died since.
            for _cycle in 0..2 {
                while !lua.gc_step()? {
                    self.host.share_thread();
                }
            }
            self.collected_heap = lua.used_memory();
        }
        Ok(())
    }
}
