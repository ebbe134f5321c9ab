//! Streams that go through every change of format 1.
//!
//! Each [`Cast`] has the same changes. Those of the first are meant to reach the journals, and
//! those of the second to be only in the log.

use std::time::{Duration, UNIX_EPOCH};

use thalweg::{
    AppendOptions, ClaimOptions, ExpireIf, GroupPolicy, Id, IdempotencyOptions, LastIdOptions,
    NewId, References, Release, Result, Start, Store, Stream, StreamPolicy, Trim, Wait,
};

use super::machine::ManualClock;

pub const DAY: Duration = Duration::from_secs(86_400);

pub const CASTS: [Cast; 2] = [
    Cast { name: "journal", first_database: 1, window: DAY },
    Cast { name: "log", first_database: 13, window: Duration::from_secs(1000) },
];

pub fn exactly(id: Id) -> AppendOptions {
    AppendOptions::new().id(NewId::Exact(id))
}

pub fn id(ms: u64) -> Id {
    Id::new(ms, 0)
}

pub fn fill(stream: &Stream, ids: impl IntoIterator<Item = u64>) -> Result<()> {
    let append = |ms| stream.append_with(&exactly(id(ms)), [("n", ms.to_string())]).map(drop);
    ids.into_iter().try_for_each(append)
}

pub struct Cast {
    name: &'static str,
    /// Of three that the cast has to itself.
    first_database: usize,
    /// For idempotency keys. The second cast's changes must not outlast the first's.
    window: Duration,
}

impl Cast {
    pub fn key(&self, role: &str) -> String {
        format!("{}:{role}", self.name)
    }

    fn stream(&self, store: &Store, role: &str) -> Stream {
        store.stream(self.key(role))
    }

    pub fn create(&self, store: &Store) -> Result<()> {
        for role in ["removed", "renamed", "expiring", "persisted", "refilled"] {
            fill(&self.stream(store, role), [1])?;
        }
        self.stream(store, "removed").create_group("orphan", Start::End)?;
        self.stream(store, "persisted").expire_at(UNIX_EPOCH + DAY * 30_000, ExpireIf::Always)?;
        for (offset, role) in ["cleared", "swapped up", "swapped down"].into_iter().enumerate() {
            fill(&store.database(self.first_database + offset)?.stream(self.key(role)), [1])?;
        }
        fill(&self.stream(store, "rewound"), [10, 20, 30])?;

        let orders = self.stream(store, "orders");
        fill(&orders, 1..=12)?;
        let billing = orders.create_group("billing", Start::Beginning)?;
        billing.consumer("ann").read(7, Wait::No)?;
        billing.consumer("leaver").read(1, Wait::No)?;
        let doomed = orders.create_group("reborn", Start::Beginning)?;
        doomed.update_policy(&GroupPolicy::new().max_pending(9))?;
        doomed.consumer("forgotten").read(2, Wait::No).map(drop)
    }

    pub fn change(&self, store: &Store, clock: &ManualClock) -> Result<()> {
        self.change_keys(store)?;
        self.change_entries(store)?;
        self.change_groups(store, clock)?;
        self.set_policies(store)?;
        self.append_idempotently(store, clock)
    }

    fn change_keys(&self, store: &Store) -> Result<()> {
        self.stream(store, "removed").remove()?;
        let new_key = [self.name.as_bytes(), b":\0\xff/.."].concat();
        self.stream(store, "renamed").rename(&new_key)?;
        store.stream(new_key).move_to(7)?;
        self.stream(store, "expiring").expire_at(UNIX_EPOCH + DAY * 20_000, ExpireIf::Always)?;
        self.stream(store, "persisted").persist()?;
        store.database(self.first_database)?.clear()?;
        store.database(self.first_database + 1)?.swap(self.first_database + 2)
    }

    fn change_entries(&self, store: &Store) -> Result<()> {
        let edges = self.stream(store, "edges");
        edges.append_with(&exactly(Id::new(0, 1)), [("", "")])?;
        edges.append_with(&exactly(Id::new(0, 300)), [("twice", "1"), ("twice", "2")])?;
        edges.append_with(&exactly(Id::new(1, 2)), [(b"\0\xff", b"\r\n\x80")])?;
        edges.append_with(&exactly(Id::MAX), [("long", "x".repeat(130))])?;

        let refilled = self.stream(store, "refilled");
        refilled.trim(Trim::max_len(0))?;
        fill(&refilled, 2..=5)?;
        refilled.set_last_id(id(9), &LastIdOptions::new().entries_added(70).max_deleted(id(1)))?;

        // Leaves a live 20-0 after a dead one, and a dead 30-0.
        let rewound = self.stream(store, "rewound");
        let group = rewound.create_group("stuck", Start::Beginning)?;
        group.consumer("ann").read(3, Wait::No)?;
        group.ack([id(20), id(30)])?;
        rewound.trim(Trim::max_len(0).references(References::Acked))?;
        rewound.set_last_id(id(15), &LastIdOptions::new())?;
        rewound.append_with(&exactly(id(20)), [("n", "again")])?;
        fill(&rewound, [25])
    }

    fn change_groups(&self, store: &Store, clock: &ManualClock) -> Result<()> {
        let orders = self.stream(store, "orders");
        let billing = orders.group("billing");
        clock.advance(1234);
        billing.ack([id(1)])?;
        billing.release([id(2)], Release::Fatal)?;
        billing.consumer("leaver").remove()?;
        billing.consumer("idler").create()?;
        // Only their turns tell in which order these were delivered.
        billing.consumer("bob").claim([6, 4, 5].map(id), &ClaimOptions::new(Duration::ZERO))?;
        clock.advance(1234);
        billing.consumer("ann").read(2, Wait::No)?;
        orders.delete([id(3), id(11)], References::Keep)?;
        orders.trim(Trim::min_id(id(2)))?;
        orders.group("reborn").destroy()?;
        orders.create_group("reborn", Start::After(Id::new(7, 7))).map(drop)
    }

    fn set_policies(&self, store: &Store) -> Result<()> {
        let limits = StreamPolicy::new().max_age(DAY * 30).max_bytes(1 << 40).max_len(500);
        let jobs = self.stream(store, "jobs");
        fill(&jobs, [1, 2])?;
        jobs.update_policy(&limits.quota(1 << 41).references(References::Acked))?;
        let off = StreamPolicy::new().max_len(0).references(References::Delete);
        self.stream(store, "edges").update_policy(&off)?;
        self.stream(store, "refilled")
            .update_policy(&StreamPolicy::new().references(References::Keep))?;

        let workers = jobs.create_group("workers", Start::Beginning)?;
        let limits = GroupPolicy::new().consumer_idle(DAY * 7).max_pending(50);
        workers.update_policy(&limits.dead_letter(3, self.key("dead")))?;
        workers.consumer("ann").read(2, Wait::No)?;
        workers.release([id(1)], Release::Fatal).map(drop)
    }

    fn append_idempotently(&self, store: &Store, clock: &ManualClock) -> Result<()> {
        let payments = self.stream(store, "payments");
        let pay = |producer: &str, key: &str| {
            let once = AppendOptions::new().idempotent(producer, key);
            payments.append_with(&once, [("key", key)])
        };
        let most_of_the_window = self.window.as_millis() as u64 / 5 * 3;
        pay("shop", "reset")?;
        let window = IdempotencyOptions::new().duration(self.window).keys_per_producer(2);
        payments.configure_idempotency(&window)?;
        pay("kiosk", "forgotten")?;
        clock.advance(most_of_the_window);
        for key in ["evicted", "first", "second", "second"] {
            pay("shop", key)?;
        }
        let by_content = AppendOptions::new().idempotent_by_content("bank");
        payments.append_with(&by_content, [("amount", "12"), ("currency", "IDR")])?;
        clock.advance(most_of_the_window);
        store.keep_house()
    }
}
