//! What Rust code inside the interpreter works with: the way out to the connection, and the limits.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::time::Instant;

use corosensei::Yielder;
use mlua::{Error, Lua, LuaString, Result};

use super::exchange::{Exchange, Input, Step, Stop};
use crate::resp::Protocol;

/// The steps of work, each some nanoseconds, between two checks of the limits.
const WORK_PER_CHECK: usize = 2048;

/// What the hook that interrupts Lua code needs. It cannot borrow the [`Host`].
#[derive(Default)]
pub struct Alarm {
    pause_at: Cell<Option<Instant>>,
    stop: Cell<Option<Stop>>,
}

impl Alarm {
    #[inline]
    pub fn is_due(&self) -> bool {
        self.stop.get().is_some() || self.is_turn_over()
    }

    #[inline]
    fn is_turn_over(&self) -> bool {
        self.pause_at.get().is_some_and(|time| Instant::now() >= time)
    }

    /// Stops the script for good, and returns the error that unwinds it. The first reason counts.
    pub fn stop(&self, reason: Stop) -> Error {
        self.stop.set(self.stop.get().or(Some(reason)));
        Error::external(reason)
    }

    pub fn reason(&self) -> Option<Stop> {
        self.stop.get()
    }
}

pub struct Host<'a> {
    pub lua: &'a Lua,
    pub alarm: Rc<Alarm>,
    pub exchange: RefCell<Exchange>,
    /// The protocol of the replies that the script gets.
    pub protocol: Cell<Protocol>,
    yielder: &'a Yielder<Input, (Step, Exchange)>,
    /// The memory that the script may use, and the size of Lua's heap at which it has.
    memory_bytes: Cell<usize>,
    heap_limit: Cell<usize>,
    work: Cell<usize>,
}

impl<'a> Host<'a> {
    pub fn new(lua: &'a Lua, yielder: &'a Yielder<Input, (Step, Exchange)>) -> Self {
        let (alarm, exchange, protocol, memory_bytes, work) = Default::default();
        let heap_limit = Cell::new(usize::MAX);
        Self { lua, alarm, exchange, protocol, yielder, memory_bytes, heap_limit, work }
    }

    pub fn begin(&self, exchange: Exchange, memory_bytes: usize) {
        self.alarm.stop.set(None);
        self.protocol.set(Protocol::Resp2);
        self.memory_bytes.set(memory_bytes);
        self.heap_limit.set(self.lua.used_memory() + memory_bytes);
        self.receive(exchange);
    }

    /// Hands the control to the connection until it has done what `step` asks.
    pub fn suspend(&self, step: Step) -> Result<()> {
        self.check_stop()?;
        self.switch(step);
        self.check_stop()
    }

    /// Lets other connections run if it is their turn, even if the script has been stopped.
    pub fn share_thread(&self) {
        if self.alarm.is_turn_over() {
            self.switch(Step::Pause);
        }
    }

    fn switch(&self, step: Step) {
        match self.yielder.suspend((step, self.exchange.take())) {
            Input::Resume(exchange) => self.receive(exchange),
            Input::Start(..) | Input::Quit => drop(self.alarm.stop(Stop::Killed)),
        }
    }

    fn receive(&self, exchange: Exchange) {
        self.alarm.pause_at.set(exchange.pause_at);
        self.alarm.stop.set(self.alarm.reason().or(exchange.stop));
        self.exchange.replace(exchange);
    }

    /// Checks every limit, and pauses if the script's turn is over.
    pub fn check(&self) -> Result<()> {
        self.check_stop()?;
        self.share_thread();
        self.admit(0).and_then(|()| self.check_stop())
    }

    pub fn check_stop(&self) -> Result<()> {
        self.alarm.reason().map_or(Ok(()), |reason| Err(Error::external(reason)))
    }

    /// Counts work that Lua's hook cannot see. Call it in every loop whose length a script chooses.
    #[inline]
    pub fn work(&self, steps: usize) -> Result<()> {
        let work = self.work.get() + steps;
        if work < WORK_PER_CHECK {
            self.work.set(work);
            return Ok(());
        }
        self.work.set(0);
        self.check()
    }

    /// Stops the script unless it has room for `bytes` more.
    #[inline]
    pub fn admit(&self, bytes: usize) -> Result<()> {
        if self.lua.used_memory().saturating_add(bytes) > self.heap_limit.get() {
            return Err(self.out_of_memory());
        }
        Ok(())
    }

    /// Adds to a buffer that will become a Lua string, within the limits.
    #[inline]
    pub fn append(&self, buffer: &mut Vec<u8>, bytes: &[u8]) -> Result<()> {
        if buffer.len() + bytes.len() > buffer.capacity() {
            self.admit(buffer.len() + bytes.len())?;
        }
        buffer.extend_from_slice(bytes);
        self.work(1 + bytes.len() / 64)
    }

    /// Makes a Lua string, within the limits.
    #[inline]
    pub fn string(&self, bytes: &[u8]) -> Result<LuaString> {
        self.work(8 + bytes.len() / 64)?;
        if bytes.len() > 1024 {
            self.admit(bytes.len())?;
        }
        self.lua.create_string(bytes)
    }

    pub fn out_of_memory(&self) -> Error {
        self.alarm.stop(Stop::Memory(self.memory_bytes.get()))
    }

    /// Runs Lua code, whose allocations fail past the limit.
    pub fn limited<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        self.lua.set_memory_limit(self.heap_limit.get())?;
        let outcome = run();
        self.lua.set_memory_limit(0).and(outcome)
    }

    /// Runs Rust code that Lua has called, which checks the memory limit itself. While the
    /// allocator may fail, every value that Rust makes costs a protected call.
    #[inline]
    pub fn unlimited<T>(&self, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let limit = self.lua.set_memory_limit(0)?;
        let outcome = run();
        self.lua.set_memory_limit(limit)?;
        self.admit(0).and(outcome)
    }
}
