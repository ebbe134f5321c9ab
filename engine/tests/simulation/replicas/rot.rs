//! Rot under running members, which scrubbing finds before anything else does.

use rand::seq::IndexedRandom;

use super::set::Set;
use crate::Chance;
use crate::disk::STORE;
use crate::scrubbing::scrub;

impl Set {
    fn rot(&mut self, number: usize, folder: &str) {
        let mut machine = self.servers[number].disk.machine();
        let paths = machine.paths_in(&format!("{STORE}/{folder}"));
        paths.choose(&mut self.random).inspect(|path| machine.rot(path));
    }

    /// Scrubs every founder until none has a finding, and returns how many there have been.
    fn scrub_until_sound(&mut self) -> u64 {
        for _ in 0..100 {
            let stores = self.servers[..self.founders].iter().map(|it| it.store());
            let reports: Option<Vec<_>> = stores.map(|it| scrub(&it?).ok()).collect();
            match reports.filter(|all| all.iter().all(|it| it.damage.is_empty())) {
                Some(reports) => return reports.iter().map(|it| it.found).sum(),
                None => self.pass(5),
            }
        }
        panic!("the findings do not clear");
    }
}

/// Were each to learn of it only at its next start, all would lose their votes, and the set would
/// end.
#[test]
fn a_set_outlives_rot_in_every_members_log() {
    let mut found = 0;
    for seed in 0..8 {
        let mut set = Set::new(seed, false);
        set.heal();
        for _ in 0..3 {
            set.load = set.random.pick(&[0, 2]);
            set.pass(10);
            (0..set.founders).for_each(|number| set.rot(number, "member/raft/log"));
            found += set.scrub_until_sound();
            // A member that starts under a new ID fails the run.
            (0..set.founders).for_each(|number| set.crash(number, true));
            set.heal();
        }
        set.stay_calm();
        set.compare_members();
    }
    assert!(found > 20, "{found}");
}
