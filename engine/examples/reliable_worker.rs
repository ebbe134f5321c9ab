//! A worker that outlasts a crash and an outage.
//!
//! `cargo run -p thalweg --example reliable_worker`

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::thread;
use std::time::Duration;

use thalweg::{
    ClaimOptions, Consumer, Entry, Group, GroupPolicy, Id, Redrive, Release, SearchOptions, Start,
    Store, Stream, Wait, fields,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Stands in for your own work, which must be safe to do twice.
#[derive(Default)]
struct Billing {
    is_bank_down: bool,
    attempts: BTreeMap<String, u32>,
    charged: BTreeSet<String>,
}

impl Billing {
    /// Calls `progress` after each step of a long job.
    fn charge(&mut self, order: &Entry, progress: impl Fn() -> thalweg::Result<()>) -> Result<()> {
        let (number, pay) = (order.text("order")?, order.text("pay")?);
        *self.attempts.entry(number.into()).or_default() += 1;
        if pay == "bank" && self.is_bank_down {
            return Err("the bank does not answer".into());
        }
        for _ in 0..if pay == "invoice" { 6 } else { 0 } {
            thread::sleep(Duration::from_millis(250));
            progress()?;
        }
        self.charged.insert(number.into());
        Ok(())
    }

    fn list(&self) -> String {
        Vec::from_iter(self.charged.iter().cloned()).join(" ")
    }
}

fn work(worker: &Consumer, billing: &mut Billing) -> Result<()> {
    let (group, renewal) = (worker.group(), ClaimOptions::new(Duration::ZERO).ids_only());
    // A real worker loops for ever.
    while !is_drained(group)? {
        for order in worker.read(1, Wait::For(Duration::from_millis(100)))? {
            // Still at work: start the wait for an acknowledgement again.
            let extend = || worker.claim([order.id()], &renewal).map(drop);
            match billing.charge(&order, extend) {
                Ok(()) => group.ack([order.id()])?,
                Err(_) => group.release([order.id()], Release::Fail)?,
            };
        }
    }
    Ok(())
}

fn is_drained(group: &Group) -> Result<bool> {
    let info = group.info()?;
    Ok(info.pending == 0 && info.backlog == 0)
}

/// The IDs of the entries that have this field.
fn search(stream: &Stream, field: &str, value: &str) -> Result<Vec<Id>> {
    let wanted = SearchOptions::new().field(field, value);
    let (mut ids, mut next) = (Vec::new(), Some(Id::MIN));
    while let Some(from) = next {
        let page = stream.search(from.., &wanted)?;
        ids.extend(page.entries.iter().map(Entry::id));
        next = page.next;
    }
    Ok(ids)
}

fn main() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let store = Store::open(&dir)?;
    let (orders, dead) = (store.stream("orders"), store.stream("dead"));
    let group = orders.ensure_group("billing", Start::Beginning)?;
    let policy = GroupPolicy::new()
        .ack_wait(Duration::from_secs(1))
        .backoff(Duration::from_millis(100), Duration::from_secs(5))
        .dead_letter(3, dead.key());
    group.update_policy(&policy)?;
    for (number, pay) in [(1001, "card"), (1002, "bank"), (1003, "invoice")] {
        orders.append(fields! { "order" => number, "pay" => pay })?;
    }

    group.consumer("worker-1").read(1, Wait::No)?; // It takes 1001, and is never heard from again.
    let worker = group.consumer("worker-2");
    let mut billing = Billing { is_bank_down: true, ..Billing::default() };
    work(&worker, &mut billing)?;
    println!("charged during the outage: {}", billing.list());

    billing.is_bank_down = false;
    let letters = search(&dead, "order", "1002")?;
    println!("attempts before 1002 became a dead letter: {}", billing.attempts["1002"]);
    let outcomes = dead.redrive(letters)?;
    println!("redriven: {}", outcomes.iter().filter(|it| **it == Redrive::Returned).count());
    work(&worker, &mut billing)?;
    println!("charged in the end: {}", billing.list());
    Ok(())
}
