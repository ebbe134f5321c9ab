//! COMMAND describes the commands that the daemon has.

use thalweg_tests::{Client, Daemon, Redis, Value};

fn names(client: &mut Client) -> Vec<String> {
    let names = client.ok("COMMAND LIST");
    names.items().iter().map(|name| name.text().to_owned()).collect()
}

#[test]
fn every_command_is_described_and_enforces_its_arity() {
    let daemon = Daemon::start(&[]);
    for mut client in [daemon.client(), daemon.client().resp3()] {
        let count = client.ok("COMMAND COUNT").integer();
        assert_eq!(client.ok("COMMAND").items().len() as i64, count);
        assert!(!client.ok("COMMAND DOCS").field("xadd").field("arguments").items().is_empty());
        for name in names(&mut client) {
            let arity = client.ok(&format!("COMMAND INFO {name}"))[0][1].integer();
            let mut request: Vec<_> = name.split('|').collect();
            if name.ends_with("|help") {
                assert!(client.call(&request).items().len() > 3, "{name}");
            }
            if arity > 0 || -arity > request.len() as i64 {
                request.resize(if arity > 0 { arity + 1 } else { -arity - 1 } as usize, "x");
                let expected = format!("wrong number of arguments for '{name}' command");
                assert!(client.call(&request).error().ends_with(&expected), "{name}");
            }
        }
    }
}

/// The name, arity, flags, key range, categories and tips; then each key
/// specification, but for its notes, which are prose.
fn description(client: &mut Client, name: &str) -> Option<String> {
    let info = client.ok(&format!("COMMAND INFO {name}"));
    let info = Some(&info[0]).filter(|info| !info.is_nil())?.items();
    let parts =
        |spec: &Value| ["flags", "begin_search", "find_keys"].map(|part| spec.field(part).clone());
    let keys: Vec<_> = info[8].items().iter().map(parts).collect();
    Some(format!("{:?} {keys:?}", &info[..8]))
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn every_row_agrees_with_redis() {
    let (daemon, redis) = (Daemon::start(&[]), Redis::start(&[]));
    let (mut ours, mut theirs) = (daemon.client().resp3(), redis.client().resp3());
    let mut differences = String::new();
    for name in names(&mut ours) {
        let actual = description(&mut ours, &name).unwrap();
        if let Some(expected) = description(&mut theirs, &name).filter(|text| *text != actual) {
            differences += &format!("  redis {expected}\nthalweg {actual}\n");
        }
    }
    assert!(differences.is_empty(), "\n{differences}");
}
