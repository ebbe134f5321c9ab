//! The Thalweg that is compared: one daemon, or a replica set through one of its followers.

use thalweg_tests::{Daemon, ReplicaSet, TINY_STORAGE};

#[derive(Clone, Copy)]
pub enum Shape {
    Lone,
    Set,
}

pub enum Subject {
    Lone(Box<Daemon>),
    Set(ReplicaSet),
}

impl Subject {
    /// A set always syncs, whatever `fsync` is.
    pub fn start(shape: Shape, fsync: &str) -> Self {
        match shape {
            Shape::Lone => Self::Lone(
                Daemon::start(&[TINY_STORAGE, &["--appendfsync", fsync]].concat()).into(),
            ),
            Shape::Set => Self::Set(ReplicaSet::start(3, TINY_STORAGE)),
        }
    }

    pub fn port(&self) -> u16 {
        match self {
            Self::Lone(daemon) => daemon.port(),
            Self::Set(set) => set[set.followers()[0]].port.number,
        }
    }

    /// Ends the process that runs the commands, and starts it again. In a set, another takes over.
    pub fn restart(&mut self, is_gentle: bool) {
        match self {
            Self::Lone(daemon) => {
                assert!(!is_gentle || daemon.terminate().success());
                daemon.restart();
            }
            Self::Set(set) => {
                let leader = set.leader();
                if is_gentle {
                    set[leader].stop();
                }
                set[leader].kill();
                set.leader();
                set.start_all();
            }
        }
    }
}
