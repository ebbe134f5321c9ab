//! The messages by which a leader has the other members purge their files.

use crate::format::{Decoded, Decoder, Malformed, Put};
use crate::replication::PurgeFault;

/// Each names one purge by its token.
#[derive(Debug, Clone, Copy)]
pub enum PurgeMessage {
    /// Erase all that was deleted up to commit `through`. It is repeated until there is an outcome.
    Request { token: u64, through: u64 },
    /// The outcome, or `None` while the member is at work.
    Answer { token: u64, outcome: Option<PurgeOutcome> },
}

pub type PurgeOutcome = Result<(), PurgeFault>;

/// In the order of their numbers.
const OUTCOMES: [Option<PurgeOutcome>; 7] = [
    None,
    Some(Ok(())),
    Some(Err(PurgeFault::Behind)),
    Some(Err(PurgeFault::Damaged)),
    Some(Err(PurgeFault::DiskFull)),
    Some(Err(PurgeFault::InUse)),
    Some(Err(PurgeFault::Failed)),
];

impl PurgeMessage {
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.put_varints(match *self {
            Self::Request { token, through } => [1, token, through],
            Self::Answer { token, outcome } => {
                [2, token, OUTCOMES.iter().take_while(|it| **it != outcome).count() as u64]
            }
        });
    }

    pub fn decode(input: &mut Decoder) -> Decoded<Self> {
        const UNKNOWN: Malformed = Malformed("a message is of an unknown kind");
        let (kind, token) = (input.varint()?, input.varint()?);
        match kind {
            1 => Ok(Self::Request { token, through: input.quantity()? }),
            2 => {
                let outcome = *OUTCOMES.get(input.narrow::<usize>()?).ok_or(UNKNOWN)?;
                Ok(Self::Answer { token, outcome })
            }
            _ => Err(UNKNOWN),
        }
    }
}
