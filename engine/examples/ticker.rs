//! A market ticker: one thread appends ticks, and a consumer group turns jumps into alerts.
//!
//! `cargo run -p thalweg --example ticker [DIR]`. Run it again on the same folder,
//! and the group goes on where it stopped.

use std::error::Error;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use thalweg::{AppendOptions, Entry, Start, Store, Stream, Trim, Wait, fields};

fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let dir = std::env::args_os().nth(1).map_or(scratch.path().into(), PathBuf::from);
    let store = Store::open(dir)?;
    let (ticks, alerts) = (store.stream("market:BBCA"), store.stream("alerts"));
    let watchers = ticks.ensure_group("watchers", Start::Beginning)?;

    let producer = thread::spawn({
        let ticks = ticks.clone();
        move || produce(&ticks)
    });

    let worker = watchers.consumer("worker-1");
    let mut handled = 0;
    loop {
        let is_last_round = producer.is_finished();
        let delivered = worker.read(100, Wait::For(Duration::from_millis(200)))?;
        if delivered.is_empty() && is_last_round {
            break;
        }
        // The alerts and the acknowledgement are one commit. After a crash, or an error
        // on the way, a tick either has its alert or is still pending.
        let mut batch = store.batch();
        for tick in &delivered {
            let jump = tick.parse::<i64>("price")? - tick.parse::<i64>("prevPrice")?;
            if jump.abs() >= 50 {
                batch.append(&alerts, fields! { "tick" => tick.id(), "jump" => jump });
            }
        }
        let acked = batch.ack(&watchers, delivered.iter().map(Entry::id));
        handled += batch.commit()?[acked];
    }
    producer.join().map_err(|_| "the producer panicked")??;
    for alert in alerts.last(.., 4)? {
        println!("alert: {:?}", alert?);
    }
    println!("handled {handled} ticks; the stream keeps {}", ticks.len()?);
    Ok(())
}

fn produce(ticks: &Stream) -> thalweg::Result<()> {
    let capped = AppendOptions::new().trim(Trim::max_len(10_000).approximate());
    let mut price: i64 = 9530;
    for step in 1..=1000 {
        let previous = price;
        price += if step % 250 == 0 { -60 } else { step % 3 - 1 };
        // Each append is on the disk when it returns.
        ticks.append_with(&capped, fields! { "price" => price, "prevPrice" => previous })?;
    }
    Ok(())
}
