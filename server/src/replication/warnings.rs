//! What an operator should know about the set, in sentences.

use thalweg::replication::{Duty, Role, Status};

use super::about::About;
use super::handle::ReplicaSet;

impl ReplicaSet {
    /// Empty when all is well.
    pub fn warnings(&self, status: &Status) -> Vec<String> {
        let mut warnings = Vec::from_iter(match &status.role {
            Role::Outside(obstacle) => Some(obstacle.to_string()),
            Role::Removed => Some("this member has been removed from the set".to_owned()),
            _ if status.leader.is_none() => Some("there is no leader".to_owned()),
            _ => None,
        });
        let own = status.members.iter().find(|it| it.id == status.id).and_then(About::of);
        for member in status.members.iter().filter(|it| it.id != status.id) {
            let address = &member.address;
            if let Some(problem) = self.peers.problem_with(address) {
                warnings.push(format!("cannot reach {address}: {problem}"));
            } else if !member.is_reachable {
                warnings.push(format!("{address} has not been heard from lately"));
            }
            let Some((own, other)) = own.as_ref().zip(About::of(member)) else { continue };
            let differences = Vec::from_iter(own.differences(&other)).join(", ");
            if !differences.is_empty() {
                warnings.push(format!("{address} differs from this member in: {differences}"));
            }
            if other.version != own.version {
                warnings.push(format!("{address} runs version {}", other.version));
            }
        }
        let voters = status.members.iter().filter(|it| it.duty == Duty::Voter && !it.is_joining);
        if status.set != 0 && voters.count() < 3 {
            warnings.push("with fewer than three voters, the loss of one stops the set".into());
        }
        warnings
    }
}
