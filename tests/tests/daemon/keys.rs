//! Listing keys while they change. `tests/cases` has the replies of the key commands.

use std::collections::BTreeSet;

use thalweg_tests::Daemon;

#[test]
fn a_scan_returns_every_key_that_stays() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let kept: BTreeSet<_> = (0..2500).map(|n| format!("kept:{n}")).collect();
    client.pipeline(kept.iter().map(|key| format!("XADD {key} 1 a b")));
    let (mut cursor, mut seen) = (0, BTreeSet::new());
    for round in 1.. {
        let page = client.ok(&format!("SCAN {cursor} MATCH kept:* COUNT 100 TYPE stream"));
        seen.extend(page[1].items().iter().map(|key| key.text().to_owned()));
        cursor = page[0].text().parse::<u64>().unwrap();
        assert!(cursor < 1 << 53, "JavaScript clients keep cursors as numbers");
        if cursor == 0 {
            break;
        }
        client.pipeline((0..20).map(|n| format!("XADD brief:{round}:{n} 1 a b")));
        client.pipeline((0..10).map(|n| format!("DEL brief:{}:{n}", round - 1)));
    }
    assert_eq!(seen, kept);
    assert_eq!(client.ok("KEYS kept:*").items().len(), kept.len());
}

#[test]
fn memory_usage_follows_the_bytes_stored() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    crate::fill(&mut client, "small", 1, 64);
    crate::fill(&mut client, "large", 1000, 64);
    let usage = ["small", "large"].map(|key| client.ok(&format!("MEMORY USAGE {key}")).integer());
    assert!(0 < usage[0] && 10 * usage[0] < usage[1], "{usage:?}");
}
