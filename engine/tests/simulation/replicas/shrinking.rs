//! A set that shrinks to one voter, the last step being its leader's own removal.

use thalweg::replication::Role;

use super::network::{ADDRESSES, Weather};
use super::set::Set;

impl Set {
    fn remove_member(&mut self, target: usize) {
        let leader = self.leader().unwrap();
        self.servers[leader].member.as_ref().unwrap().remove(ADDRESSES[target]).unwrap();
        self.look_at(leader);
    }
}

/// The successor may hold the removal without knowing that it is committed, and then still needs
/// the vote of the old leader, whose log is longer and which never stands again.
#[test]
fn the_last_voter_leads_although_its_first_campaign_is_not_heard() {
    for seed in 0..24 {
        let mut set = Set::new(seed, false);
        set.heal();
        let leader = set.leader().unwrap();
        let others = Vec::from_iter((0..set.founders).filter(|it| *it != leader));
        let successor = others[0];
        for &other in &others[1..] {
            set.remove_member(other);
            set.pass(5);
        }
        set.load = 6;
        set.network.lock().weather = Weather { loss: 0.0, delay: 3, reorders: true };
        set.remove_member(leader);
        assert!(set.pass_until(50, |set| set.servers[leader].has_role(Role::Removed)));
        set.network.lock().cut(|from, to| (from, to) == (successor, leader));
        set.pass(10);
        set.network.lock().cut(|_, _| false);
        assert!(set.pass_until(200, |set| set.leader() == Some(successor)), "seed {seed}");
    }
}
