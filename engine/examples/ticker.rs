//! A market ticker: one thread appends ticks, and a consumer group raises alerts.
//!
//! `cargo run -p thalweg --example ticker [DIR]`. Run it again on the same folder,
//! and the group goes on where it stopped.

use std::error::Error;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use thalweg::{AppendOptions, Entry, Start, Store, Stream, Trim, Wait};

fn main() -> Result<(), Box<dyn Error>> {
    let scratch = tempfile::tempdir()?;
    let dir = std::env::args_os().nth(1).map_or(scratch.path().into(), PathBuf::from);
    let store = Store::open(dir)?;
    let ticks = store.stream("market:BBCA");
    let alerts = ticks.ensure_group("alerts", Start::Beginning)?;

    let producer = thread::spawn({
        let ticks = ticks.clone();
        move || produce(&ticks)
    });

    let worker = alerts.consumer("worker-1");
    let mut handled = 0;
    loop {
        let is_last_round = producer.is_finished();
        let batch = worker.read(100, Wait::For(Duration::from_millis(200)))?;
        if batch.is_empty() && is_last_round {
            break;
        }
        for tick in batch.iter().filter(|tick| jump(tick).is_some_and(|jump| jump.abs() >= 50)) {
            println!("alert: {tick:?}");
        }
        handled += alerts.ack(batch.iter().map(Entry::id))?;
    }
    producer.join().map_err(|_| "the producer panicked")??;
    println!("handled {handled} ticks; the stream keeps {}", ticks.len()?);
    Ok(())
}

fn produce(ticks: &Stream) -> thalweg::Result<()> {
    let capped = AppendOptions::new().trim(Trim::max_len(10_000).approximate());
    let mut price: i64 = 9530;
    for step in 1..=1000 {
        let previous = price;
        price += if step % 250 == 0 { -60 } else { step % 3 - 1 };
        let fields = [("price", price.to_string()), ("prevPrice", previous.to_string())];
        // Each append is on the disk when it returns.
        ticks.append_with(&capped, fields)?;
    }
    Ok(())
}

fn jump(tick: &Entry) -> Option<i64> {
    let number = |name| tick.get_str(name)?.parse::<i64>().ok();
    Some(number("price")? - number("prevPrice")?)
}
