//! A spare thread that takes over the event loop of one that is stuck in a sync.
//!
//! A network thread that syncs the log itself saves two thread switches, but its connections wait
//! for as long as the disk takes. So it may step away from its loop only while a spare watches. If
//! it stays away, the spare takes the loop for good, and the other becomes the spare on its return.
//!
//! The engine's tests run this file under loom, so it uses nothing else of the daemon.

use std::sync::PoisonError;
#[cfg(not(loom))]
use std::sync::{Condvar, Mutex, MutexGuard};

#[cfg(loom)]
use loom::sync::{Condvar, Mutex, MutexGuard};

#[derive(Default)]
pub struct Standby {
    state: Mutex<State>,
    roused: Condvar,
}

#[derive(Default)]
struct State {
    spare: Spare,
    /// The loop whose thread is away.
    unattended: Option<usize>,
    absences: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Spare {
    #[default]
    Missing,
    Watching,
    Asleep,
}

impl Standby {
    /// Runs `work` if the spare can cover for the thread of loop `index`, and else skips it. Returns
    /// whether that loop is still the caller's. If not, the caller must [stand by](Self::stand_by).
    pub fn step_away(&self, index: usize, work: impl FnOnce()) -> bool {
        let mut state = self.lock();
        if state.spare == Spare::Missing || state.unattended.is_some() {
            return true;
        }
        state.unattended = Some(index);
        state.absences += 1;
        let was_asleep = std::mem::replace(&mut state.spare, Spare::Watching) == Spare::Asleep;
        drop(state);
        if was_asleep {
            self.roused.notify_one();
        }
        work();
        // After a takeover there is no spare, so no one else can have stepped away since.
        self.lock().unattended.take().is_some()
    }

    /// Makes the caller the spare, until a thread has been away for a whole `pause`. Returns that
    /// thread's loop. It looks rather than being told, so a busy thread never has to wake it.
    pub fn stand_by(&self, pause: impl Fn()) -> usize {
        let mut state = self.lock();
        state.spare = Spare::Asleep;
        loop {
            while state.spare == Spare::Asleep {
                state = self.roused.wait(state).unwrap_or_else(PoisonError::into_inner);
            }
            let seen = state.absences;
            drop(state);
            pause();
            state = self.lock();
            if state.absences == seen {
                if let Some(index) = state.unattended.take() {
                    state.spare = Spare::Missing;
                    return index;
                }
                state.spare = Spare::Asleep;
            }
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
