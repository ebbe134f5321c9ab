//! Whether a script is running, for SCRIPT KILL. Scripts are transactions, so one runs at a time.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::protocol::error::{CommandError, CommandResult};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Idle,
    Reading,
    Writing,
    Killed,
}

#[derive(Default)]
pub struct Activity(Arc<Mutex<State>>);

/// Marks a script as running until it is dropped.
pub struct Running(Arc<Mutex<State>>);

impl Activity {
    pub fn begin(&self) -> Running {
        *self.0.lock() = State::Reading;
        Running(self.0.clone())
    }

    pub fn kill(&self) -> CommandResult {
        let mut state = self.0.lock();
        match *state {
            State::Idle => Err(CommandError::new("NOTBUSY No scripts in execution right now.")),
            State::Writing => Err(CommandError::new(
                "UNKILLABLE The script has already written, so it runs until it ends or passes \
                 max-script-time.",
            )),
            State::Reading | State::Killed => {
                *state = State::Killed;
                Ok(())
            }
        }
    }
}

impl Running {
    pub fn is_killed(&self) -> bool {
        *self.0.lock() == State::Killed
    }

    /// Puts the script beyond SCRIPT KILL. Returns false if it was killed first.
    pub fn begin_writing(&self) -> bool {
        let mut state = self.0.lock();
        if *state == State::Reading {
            *state = State::Writing;
        }
        *state == State::Writing
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        *self.0.lock() = State::Idle;
    }
}
