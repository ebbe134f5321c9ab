//! Long work that holds no lock, with whole steps of the process between its I/O calls.

use std::sync::{Arc, Mutex};

use thalweg::Store;

use crate::Chance;
use crate::process::Process;

impl Process {
    /// Runs `work`. Clients and checkpoints run before the calls whose path `is_unlocked`.
    pub fn meanwhile<T>(
        mut self,
        is_unlocked: fn(&str) -> bool,
        work: impl FnOnce(&Store) -> T,
    ) -> (Self, T) {
        let (store, disk) = (self.store.clone(), self.world.disk.clone());
        let rarity = self.world.random.pick(&[2, 5, 30]);
        let shared = Arc::new(Mutex::new(Some(self)));
        let hooked = Arc::downgrade(&shared);
        disk.set_hook(Some(Box::new(move |path| {
            let Some(shared) = hooked.upgrade().filter(|_| is_unlocked(path)) else { return };
            let mut slot = shared.lock().unwrap();
            let mut process = slot.take().unwrap();
            while !process.is_over() && process.world.random.one_in(rarity) {
                process = process.step();
            }
            *slot = Some(process);
        })));
        let outcome = work(&store);
        disk.set_hook(None);
        (shared.lock().unwrap().take().unwrap(), outcome)
    }
}
