//! Policies: the limits that a store applies to streams and groups by itself.

use std::time::Duration;

use super::{Name, References};

/// Limits on a stream. A limit that the policy does not set is left as it is, and zero turns a
/// limit off.
///
/// Retention removes the oldest entries within a few seconds of a limit being
/// passed, whether or not the stream is in use.
///
/// ```
/// use std::time::Duration;
/// use thalweg::{References, StreamPolicy};
///
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let ticks = thalweg::Store::open(&folder)?.stream("ticks");
/// ticks.append([("price", "9530")])?;
/// let day = Duration::from_secs(86_400);
/// ticks.update_policy(&StreamPolicy::new().max_age(day).references(References::Acked))?;
/// assert_eq!(ticks.limits()?.max_age.map(|limit| limit.value), Some(day));
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct StreamPolicy {
    pub(crate) max_age_ms: Option<u64>,
    pub(crate) max_bytes: Option<u64>,
    pub(crate) max_len: Option<u64>,
    pub(crate) references: Option<References>,
    pub(crate) quota: Option<u64>,
}

impl StreamPolicy {
    /// A policy that sets no limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Removes entries this long after they were appended, whatever their IDs. No entry is
    /// removed early.
    pub fn max_age(mut self, age: Duration) -> Self {
        self.max_age_ms = Some(millis_rounded_up(age));
        self
    }

    /// Keeps the newest entries that take this many bytes once compressed. The files can be
    /// larger, because a segment keeps its trimmed entries until its space is reclaimed.
    pub fn max_bytes(mut self, bytes: u64) -> Self {
        self.max_bytes = Some(bytes);
        self
    }

    /// Keeps the newest `len` entries.
    pub fn max_len(mut self, len: u64) -> Self {
        self.max_len = Some(len);
        self
    }

    /// Sets how retention treats entries that groups still need. The default is
    /// [`References::Keep`].
    pub fn references(mut self, references: References) -> Self {
        self.references = Some(references);
        self
    }

    /// Refuses appends with [`Error::QuotaReached`](crate::Error::QuotaReached) while
    /// the [stored bytes](crate::Stream::stored_bytes) are this or more. The trimmed part of the
    /// oldest segment does not count, nor do up to 1 MiB of deleted entries.
    pub fn quota(mut self, bytes: u64) -> Self {
        self.quota = Some(bytes);
        self
    }

    /// This policy, with the limits that it does not set taken from `older`.
    pub(crate) fn over(&self, older: &Self) -> Self {
        Self {
            max_age_ms: self.max_age_ms.or(older.max_age_ms),
            max_bytes: self.max_bytes.or(older.max_bytes),
            max_len: self.max_len.or(older.max_len),
            references: self.references.or(older.references),
            quota: self.quota.or(older.quota),
        }
    }
}

/// Limits on a group. A limit that the policy does not set is left as it is, and zero turns a
/// limit off.
///
/// ```
/// use thalweg::{GroupPolicy, Release, Start, Wait};
///
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = thalweg::Store::open(&folder)?;
/// let billing = store.stream("orders").create_group("billing", Start::End)?;
/// billing.update_policy(&GroupPolicy::new().dead_letter(5, "orders:dead"))?;
///
/// let id = store.stream("orders").append([("item", "tea")])?;
/// billing.consumer("worker-1").read(1, Wait::No)?;
/// billing.release([id], Release::Fatal)?;
/// assert_eq!(store.stream("orders:dead").len()?, 1);
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[must_use]
pub struct GroupPolicy {
    /// The maximum number of deliveries, and the key of the dead-letter stream.
    pub(crate) dead_letter: Option<(u64, Name)>,
    pub(crate) consumer_idle_ms: Option<u64>,
    pub(crate) max_pending: Option<u64>,
    pub(crate) ack_wait_ms: Option<u64>,
    /// The first wait and the longest.
    pub(crate) backoff_ms: Option<(u64, u64)>,
}

impl GroupPolicy {
    /// A policy that sets no limit.
    pub fn new() -> Self {
        Self::default()
    }

    /// Delivers no entry more than `max_deliveries` times. When a claim, read or release finds
    /// an entry that has reached the limit, it appends the entry to the stream `target` in the
    /// same database and acknowledges it, in one commit. If `target` refuses the entry, it
    /// stays pending. See [`Entry::dead_letter_sources`](crate::Entry::dead_letter_sources).
    pub fn dead_letter(mut self, max_deliveries: u64, target: impl AsRef<[u8]>) -> Self {
        self.dead_letter = Some((max_deliveries, Name::new(target)));
        self
    }

    /// Removes a consumer that has not read, claimed or waited for this long since
    /// the store was opened. Its pending entries are first released, as by
    /// [`Release::Fail`](crate::Release::Fail).
    pub fn consumer_idle(mut self, idle: Duration) -> Self {
        self.consumer_idle_ms = Some(millis_rounded_up(idle));
        self
    }

    /// Delivers no new entries while this many are pending.
    pub fn max_pending(mut self, count: u64) -> Self {
        self.max_pending = Some(count);
        self
    }

    /// Releases an entry that has not been acknowledged this long after its delivery, as
    /// [`Release::Fail`](crate::Release::Fail) does. Its owner gets more time by claiming it
    /// with [`ids_only`](crate::ClaimOptions::ids_only).
    ///
    /// Under this or a [`backoff`](Self::backoff), [`Consumer::read`](crate::Consumer::read)
    /// delivers released entries again, ahead of new ones, so a worker needs no code to claim them.
    ///
    /// ```
    /// use std::time::Duration;
    /// use thalweg::{GroupPolicy, Start, Wait};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let orders = thalweg::Store::open(&folder)?.stream("orders");
    /// let billing = orders.create_group("billing", Start::End)?;
    /// billing.update_policy(&GroupPolicy::new().ack_wait(Duration::from_millis(20)))?;
    /// let id = orders.append([("item", "tea")])?;
    ///
    /// billing.consumer("crashes").read(1, Wait::No)?;
    /// assert_eq!(billing.consumer("survives").read(1, Wait::Forever)?[0].id(), id);
    /// # Ok(())
    /// # }
    /// ```
    pub fn ack_wait(mut self, wait: Duration) -> Self {
        self.ack_wait_ms = Some(millis_rounded_up(wait));
        self
    }

    /// Holds an entry that has failed back from reads, and from claims that go by idle time. The
    /// wait is `first` after the first delivery, and doubles with each further one until it is
    /// `longest`. Up to a fifth is added, so that entries that failed together come back apart.
    ///
    /// Two zeros turn it off. Otherwise [`Group::update_policy`](crate::Group::update_policy)
    /// requires `first` to be above zero and at most `longest`.
    pub fn backoff(mut self, first: Duration, longest: Duration) -> Self {
        self.backoff_ms = Some((millis_rounded_up(first), millis_rounded_up(longest)));
        self
    }

    /// This policy, with the limits that it does not set taken from `older`.
    pub(crate) fn over(&self, older: &Self) -> Self {
        Self {
            dead_letter: self.dead_letter.clone().or(older.dead_letter.clone()),
            consumer_idle_ms: self.consumer_idle_ms.or(older.consumer_idle_ms),
            max_pending: self.max_pending.or(older.max_pending),
            ack_wait_ms: self.ack_wait_ms.or(older.ack_wait_ms),
            backoff_ms: self.backoff_ms.or(older.backoff_ms),
        }
    }
}

/// Rounding down could turn a limit off, or apply it early.
fn millis_rounded_up(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX)
}

/// Policies for every stream whose key matches a [pattern](crate::glob), in any
/// numbered database. See [`Settings::policies`](crate::Settings::policies).
///
/// ```
/// use thalweg::{GroupPolicy, PolicyRule, StreamPolicy};
///
/// # fn main() -> thalweg::Result<()> {
/// # let folder = tempfile::tempdir().unwrap();
/// # let store = thalweg::Store::open(&folder)?;
/// let orders = PolicyRule::new("orders:*")
///     .streams(StreamPolicy::new().max_len(1_000_000))
///     .groups("*", GroupPolicy::new().dead_letter(5, "dead:{key}"));
/// store.configure(|settings| settings.policies = vec![orders])?;
/// # Ok(())
/// # }
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct PolicyRule {
    pub(crate) keys: Name,
    pub(crate) stream: StreamPolicy,
    pub(crate) groups: Vec<(Name, GroupPolicy)>,
}

impl PolicyRule {
    /// A rule for the keys that match `pattern`.
    pub fn new(pattern: impl AsRef<[u8]>) -> Self {
        Self { keys: Name::new(pattern), stream: StreamPolicy::new(), groups: Vec::new() }
    }

    /// Sets the streams' policy.
    pub fn streams(mut self, policy: StreamPolicy) -> Self {
        self.stream = policy;
        self
    }

    /// Adds a policy for their groups whose names match `pattern`. In its
    /// dead-letter target, `{key}` stands for the stream's key. A stream that
    /// would be its own target takes no dead-letter limit from this rule.
    pub fn groups(mut self, pattern: impl AsRef<[u8]>, policy: GroupPolicy) -> Self {
        self.groups.push((Name::new(pattern), policy));
        self
    }
}

/// One limit in force, and where it comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limit<T> {
    /// Zero if the limit was turned off.
    pub value: T,
    /// The key pattern of the [`PolicyRule`] that gives it; `None` if the stream
    /// or group has it as its own.
    pub pattern: Option<Name>,
}

/// The limits in force on a stream. See [`StreamPolicy`]. A limit is `None` if no policy or
/// rule sets it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StreamLimits {
    /// Retention by age.
    pub max_age: Option<Limit<Duration>>,
    /// Retention by size.
    pub max_bytes: Option<Limit<u64>>,
    /// Retention by length.
    pub max_len: Option<Limit<u64>>,
    /// How retention treats entries that groups still need.
    pub references: Option<Limit<References>>,
    /// The size at which appends are refused.
    pub quota: Option<Limit<u64>>,
    /// What is in force on each of its groups, by name.
    pub groups: Vec<(Name, GroupLimits)>,
}

/// The limits in force on a group. See [`GroupPolicy`]. A limit is `None` if no policy or rule
/// sets it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupLimits {
    /// How often an entry may be delivered.
    pub max_deliveries: Option<Limit<u64>>,
    /// The key of the dead-letter stream; `None` unless `max_deliveries` is on.
    pub dead_letter: Option<Limit<Name>>,
    /// How long a consumer may be idle.
    pub consumer_idle: Option<Limit<Duration>>,
    /// How many pending entries stop new deliveries.
    pub max_pending: Option<Limit<u64>>,
    /// How long an entry may go unacknowledged.
    pub ack_wait: Option<Limit<Duration>>,
    /// How long an entry that has failed is held back.
    pub backoff: Option<Limit<Backoff>>,
}

/// The waits that [`GroupPolicy::backoff`] has set. Both are zero if it was turned off.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Backoff {
    /// The wait after the first delivery.
    pub first: Duration,
    /// The wait at which the doubling stops.
    pub longest: Duration,
}
