//! The messages that tell subscribers of a new leader, and of new members.

use super::Sentinel;
use crate::config::Address;
use crate::replication::Topology;
use crate::state::Message;

impl Sentinel {
    /// Follows the set and publishes its changes. Never ends.
    pub async fn publish_changes(&self) {
        let mut changes = self.set.watch();
        let (mut known_leader, mut known_followers) = (None::<Address>, Vec::new());
        loop {
            let topology = Topology::of(&self.set);
            if let Some(leader) = topology.leader.map(|it| it.address) {
                let (name, Address { host, port }) = (&self.name, &leader);
                if let Some(old) = known_leader.take_if(|old| *old != leader) {
                    let text = format!("{name} {} {} {host} {port}", old.host, old.port);
                    self.pubsub.publish(Message::new("+switch-master", text));
                    known_followers.clear();
                }
                let followers = Vec::from_iter(topology.followers.into_iter().map(|it| it.address));
                for new in followers.iter().filter(|it| !known_followers.contains(*it)) {
                    let text =
                        format!("slave {new} {} {} @ {name} {host} {port}", new.host, new.port);
                    self.pubsub.publish(Message::new("+slave", text));
                }
                (known_leader, known_followers) = (Some(leader), followers);
            }
            if changes.changed().await.is_err() {
                return;
            }
        }
    }
}
