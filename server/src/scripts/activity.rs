//! Whether a script is running, for SCRIPT KILL. Scripts are transactions, so one runs at a time.
//!
//! Each run has a state of its own, because one on a closed store may outlast the start of the next.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::protocol::error::{CommandError, CommandResult};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Reading,
    Writing,
    Killed,
}

#[derive(Default)]
pub struct Activity(Mutex<Weak<Mutex<State>>>);

/// Marks a script as running until it is dropped.
pub struct Running(Arc<Mutex<State>>);

impl Activity {
    pub fn begin(&self) -> Running {
        let state = Arc::new(Mutex::new(State::Reading));
        *self.0.lock() = Arc::downgrade(&state);
        Running(state)
    }

    pub fn kill(&self) -> CommandResult {
        let idle = CommandError::new("NOTBUSY No scripts in execution right now.");
        let running = self.0.lock().upgrade().ok_or(idle)?;
        let mut state = running.lock();
        match *state {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_that_ends_late_does_not_stop_the_next() {
        let activity = Activity::default();
        let (late, next) = (activity.begin(), activity.begin());
        drop(late);
        assert!(next.begin_writing());
    }
}
