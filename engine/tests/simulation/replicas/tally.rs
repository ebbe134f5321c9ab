//! What the runs have been through, to show that they reach the hard cases.

use std::collections::BTreeMap;
use std::ops::{AddAssign, Index};

macro_rules! cases {
    ($($(#[$doc:meta])* $case:ident,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Case { $($(#[$doc])* $case,)* }

        impl Case {
            pub const ALL: &[Self] = &[$(Self::$case,)*];
        }
    };
}

cases! {
    /// A store began to take writes, in a set that has had a leader before.
    Failover,
    Reply,
    UnknownOutcome,
    EventShown,
    BlockedReadServed,
    /// A new leader lacks commits that the last one made.
    Rollback,
    RollbackByTheSameMember,
    AckRolledBack,
    TransactionRolledBack,
    /// A new leader has a commit whose client got no reply.
    UnansweredCommitKept,
    UnansweredTransactionKept,
    RetryFoundDuplicate,
    /// An operation ran on a leader that had a successor and did not know it.
    StaleRead,
    StaleWrite,
    CheckpointHeldBack,
    Compaction,
    LogTailOverwritten,
    LeaderWithEarlierClock,
    FollowerCompared,
    FollowerHidExpiredKey,
    FollowerRefusedWrite,

    MessageLost,
    MessageRepeated,
    MessageReordered,
    MessageMangled,
    OneWayPartition,
    BridgePartition,
    PausesSwappedAroundPowerCut,
    HungLeaderReplaced,
    WriteRefusedByFullDisk,
    StoppedByDiskError,

    Crash,
    PowerCutEverywhere,
    CrashInOpening,
    CrashOutsideSet,
    CrashInCheckpoint,
    CrashInCopy,
    CrashInInstall,
    CrashInChange,
    CrashInDetach,

    Wipe,
    DamagedLog,
    DamagedLogManifest,
    DamagedManifest,
    DamagedCatalog,
    DamagedPel,
    DamagedValues,
    DamagedTail,
    DamagedSegment,
    DamageAfterCrash,
    DamagedLogAfterCrash,
    LeaderMetDamage,
    CopyInstalled,
    MemberReplaced,

    SeededFromLoneStore,
    Added,
    Removed,
    LeaderRemovedItself,
    ChangeOnCutOffLeader,
    OverlappingChangeRefused,
    Transferred,
    TransferAbandoned,
    DetachedWithDoubtfulCommits,
    Purged,
    PurgeIncomplete,
    PurgeLostLeader,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally(BTreeMap<Case, u64>);

impl Tally {
    pub fn count(&mut self, case: Case) {
        *self.0.entry(case).or_default() += 1;
    }

    pub fn count_if(&mut self, case: Case, has_happened: bool) {
        if has_happened {
            self.count(case);
        }
    }
}

impl Index<Case> for Tally {
    type Output = u64;

    fn index(&self, case: Case) -> &u64 {
        self.0.get(&case).unwrap_or(&0)
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        other.0.into_iter().for_each(|(case, times)| *self.0.entry(case).or_default() += times);
    }
}
