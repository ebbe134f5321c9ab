//! What scrubbing needs from the replica set, which is a layer above.

use std::fmt::Debug;
use std::sync::Arc;

use crate::log::RecordLog;

/// The log that a member of a replica set keeps beside its store.
pub(crate) trait MemberLog: Debug + Send + Sync {
    /// `None` once the member has closed.
    fn get(&self) -> Option<Arc<RecordLog>>;
    /// Lets go of the log up to and including `position`, if the store's checkpoint holds it all.
    fn shed(&self, position: u64);
}
