//! Runs a script on a stack of its own, so that it can be suspended anywhere.
//!
//! Lua 5.1's coroutines cannot yield across `pcall`, an iterator, a metamethod or a timer's hook.
//! Switching the whole native stack can, and costs a few nanoseconds. A stack must stay on its
//! thread, so a script always runs on its connection's network thread, in short turns, and only the
//! commands that it calls may move to the pool. Each of those threads has an interpreter.

use std::cell::Cell;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};

use super::exchange::{Exchange, Failure, Input, Job, Step, Stop};
use super::interpreter;
use crate::resp::Args;

/// Far more than the limits on nesting can use. Pages that are never touched take no memory.
const STACK_BYTES: usize = 16 << 20;

static RUNS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static INTERPRETER: Cell<Option<Interpreter>> = const { Cell::new(None) };
}

/// Whether a script has begun on this thread and not ended, and so can go on only here.
pub fn is_suspended_here() -> bool {
    let interpreter = INTERPRETER.take();
    let is_busy = interpreter.as_ref().is_some_and(|it| it.is_busy);
    INTERPRETER.set(interpreter);
    is_busy
}

/// One run of a script.
pub struct Run {
    number: u64,
    /// Present until the first step.
    job: Option<Job>,
    pub exchange: Exchange,
}

impl Run {
    pub fn new(job: Job, keys_and_arguments: Args<'_>) -> Self {
        let request = keys_and_arguments.to_owned();
        let number = RUNS.fetch_add(1, Ordering::Relaxed);
        Self { number, job: Some(job), exchange: Exchange { request, ..Exchange::default() } }
    }

    /// Runs the script until it needs something or ends. Every step of a run must be taken on the
    /// same thread, and no other run may take one before it has finished.
    pub fn step(&mut self) -> Step {
        let job = self.job.take();
        // If it is busy when a run starts, it has a script whose connection or store has gone.
        let kept = INTERPRETER.take().filter(|it| it.is_busy == job.is_none());
        let exchange = mem::take(&mut self.exchange);
        let input = match job {
            Some(job) => Input::Start(job, exchange),
            None => Input::Resume(exchange),
        };
        let stepped = kept.map_or_else(Interpreter::new, Ok).and_then(|mut interpreter| {
            interpreter.last_run = Some(self.number);
            let output = interpreter.resume(input)?;
            INTERPRETER.set(Some(interpreter));
            Ok(output)
        });
        match stepped {
            Ok((step, exchange)) => {
                self.exchange = exchange;
                step
            }
            Err(error) => Step::Finished(Err(Failure::new(format!("ERR Lua failed: {error}")))),
        }
    }

    /// Frees what an unfinished script holds on this thread, unless a later run has done so.
    pub fn abandon(&self) {
        INTERPRETER.set(INTERPRETER.take().filter(|it| it.last_run != Some(self.number)));
    }
}

/// The thread's Lua state, which lives on its own stack.
struct Interpreter {
    coroutine: Coroutine<Input, (Step, Exchange), mlua::Result<()>>,
    /// Whether it is suspended inside a script.
    is_busy: bool,
    last_run: Option<u64>,
}

impl Interpreter {
    fn new() -> mlua::Result<Self> {
        let coroutine = Coroutine::with_stack(DefaultStack::new(STACK_BYTES)?, interpreter::serve);
        Ok(Self { coroutine, is_busy: false, last_run: None })
    }

    fn resume(&mut self, input: Input) -> mlua::Result<(Step, Exchange)> {
        match self.coroutine.resume(input) {
            CoroutineResult::Yield(output) => {
                self.is_busy = !matches!(output.0, Step::Finished(_));
                Ok(output)
            }
            CoroutineResult::Return(ended) => {
                ended.and(Err(mlua::Error::runtime("the interpreter has ended")))
            }
        }
    }
}

impl Drop for Interpreter {
    /// Lets the coroutine return, because unwinding it would pass through Lua's C functions.
    fn drop(&mut self) {
        while !self.coroutine.done() {
            let stop = Exchange { stop: Some(Stop::Killed), ..Exchange::default() };
            drop(self.resume(if self.is_busy { Input::Resume(stop) } else { Input::Quit }));
        }
    }
}
