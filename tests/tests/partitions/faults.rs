//! What is done to the set. Each fault lasts until the set has shown how it copes.

use thalweg_tests::{Signal, wait_until};

use crate::lab::{EVERYONE, Lab};

#[derive(Debug, Clone, Copy)]
pub enum Fault {
    IsolatedLeader,
    /// It hears the others, and they do not hear it.
    MuteLeader,
    DeafLeader,
    /// A follower and the leader reach only the third member.
    Bridge,
    MuteFollower,
    DeafFollower,
    PausedLeader,
    /// It wakes from a pause with requests waiting, and cannot learn that it has a successor.
    StaleLeader,
    KilledLeader,
    WipedLeader,
    /// Of all three at once.
    PowerCut,
    /// Of all three, after which only one follower has the newest writes.
    PowerCutWithOneWitness,
    /// Of the follower that has the newest writes. The leader and the other swap their pauses.
    PowerCutBetweenPauses,
}

impl Fault {
    pub fn deposes(self) -> bool {
        !matches!(self, Self::Bridge | Self::MuteFollower | Self::DeafFollower)
    }

    /// `Lab::recover` undoes what this leaves.
    pub fn inflict(self, lab: &mut Lab) {
        let leader = lab.carry_on_with(&EVERYONE);
        let followers @ [one, other] = others(leader);
        println!("{:.1?}: {self:?}, with member {leader} leading", lab.clients.now());
        match self {
            Self::IsolatedLeader => shut_out(lab, leader, |lab, it| lab.network.cut(leader, it)),
            Self::MuteLeader => {
                shut_out(lab, leader, |lab, it| lab.network.cut_one_way(leader, it))
            }
            Self::DeafLeader => {
                shut_out(lab, leader, |lab, it| lab.network.cut_one_way(it, leader))
            }
            Self::MuteFollower => shut_out(lab, one, |lab, it| lab.network.cut_one_way(one, it)),
            Self::DeafFollower => shut_out(lab, one, |lab, it| lab.network.cut_one_way(it, one)),
            Self::Bridge => {
                lab.network.cut(leader, one);
                let since = lab.clients.now();
                // On a busy machine the bridge may be elected, and then serves both sides.
                wait_until("the far side to refuse work", || {
                    lab.set[other].role() == "leader"
                        || [one, leader].iter().any(|&it| lab.clients.has_refused(it, since))
                });
                lab.clients.wait_for_progress(&[other]);
            }
            Self::PausedLeader | Self::StaleLeader => {
                lab.set[leader].daemon().pause();
                if matches!(self, Self::StaleLeader) {
                    followers.iter().for_each(|&it| lab.network.cut(leader, it));
                }
                lab.carry_on_with(&followers);
                lab.clients.wait_for_reads(leader);
                lab.set[leader].daemon().signal(Signal::CONT);
                lab.clients.wait_for_reads(leader);
            }
            Self::KilledLeader => {
                lab.set[leader].kill();
                lab.carry_on_with(&followers);
            }
            Self::WipedLeader => {
                lab.set[leader].wipe();
                lab.carry_on_with(&followers);
            }
            Self::PowerCut => lab.cut_power(&EVERYONE),
            Self::PowerCutWithOneWitness => {
                lab.set[one].daemon().pause();
                lab.carry_on_with(&[leader, other]);
                lab.cut_power(&EVERYONE);
                followers.iter().for_each(|&it| lab.set[it].start());
                lab.carry_on_with(&followers);
            }
            Self::PowerCutBetweenPauses => {
                lab.set[one].daemon().pause();
                lab.network.cut(leader, one);
                lab.carry_on_with(&[leader, other]);
                lab.cut_power(&[other]);
                lab.set[leader].daemon().pause();
                lab.set[one].daemon().signal(Signal::CONT);
                lab.set[other].start();
                lab.carry_on_with(&followers);
                lab.set[leader].daemon().signal(Signal::CONT);
            }
        }
    }
}

fn others(member: usize) -> [usize; 2] {
    [1, 2].map(|it| (member + it) % EVERYONE.len())
}

/// Cuts `member` off from each of the others. It must refuse work, and they must go on.
fn shut_out(lab: &mut Lab, member: usize, cut: impl Fn(&Lab, usize)) {
    others(member).into_iter().for_each(|it| cut(lab, it));
    let since = lab.clients.now();
    wait_until("a minority to refuse work", || lab.clients.has_refused(member, since));
    lab.carry_on_with(&others(member));
}
