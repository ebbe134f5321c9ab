//! The tool on the folder of a member of a replica set.

use std::fs;

use thalweg_tests::{Daemon, ReplicaSet};

use crate::support::{append, tool};

#[test]
fn a_survivor_is_read_at_its_checkpoint_never_written_and_detached_with_all_that_it_has() {
    let mut set = ReplicaSet::start(3, &["--checkpoint-interval=1h"]);
    let (leader, survivor) = (set.leader(), set.followers()[0]);
    let dir = set[survivor].dir.clone();
    let run = |line: &str| tool(&dir, line, b"");
    // One at a time, since the writes of a pipeline may share a commit.
    (1..=2).for_each(|n| append(&mut set[leader].client(), "ticks", n..=n));
    set.wait_until_whole();
    set[survivor].client().ok("SAVE");
    (3..=5).for_each(|n| append(&mut set[leader].client(), "ticks", n..=n));
    set.wait_until_whole();
    run("detach DIR --yes").exits(2).warns("stop it first");
    let running = run("verify DIR --json").exits(0).json();
    assert!(running["notes"].to_string().contains("log was not checked"), "{running}");
    set.nodes.iter_mut().for_each(|node| node.kill());

    for line in ["ls DIR", "verify DIR", "inspect DIR ticks", "dump DIR ticks"] {
        run(line).exits(0).warns("only its last checkpoint is read");
    }
    assert_eq!(run("dump DIR ticks").ids(), [1, 2]);
    let import = format!("import DIR --from redis://127.0.0.1:{}", set[leader].port.number);
    for line in ["load DIR ticks", &import] {
        run(line).exits(2).warns("send the data to the set");
    }
    run("repair DIR --yes").exits(2).warns("is mended from the others");
    for file in dir.join("member/raft/log").read_dir().unwrap() {
        let line = format!("inspect {}", file.unwrap().path().display());
        run(&line).exits(2).warns("the replica set's log");
    }

    for name in ["MANIFEST", "log"] {
        let mut path = dir.join("member/raft").join(name);
        if path.is_dir() {
            path = path.read_dir().unwrap().map(|it| it.unwrap().path()).min().unwrap();
        }
        let sound = fs::read(&path).unwrap();
        let mut damaged = sound.clone();
        // The log's first batches have been released, so aim at one that is needed.
        damaged[sound.windows(5).position(|it| it == b"ticks").unwrap_or(70)] ^= 1;
        fs::write(&path, damaged).unwrap();
        let found = run("verify DIR --json").exits(1).json();
        assert_eq!(dir.join(found["findings"][0]["file"].as_str().unwrap()), path);
        fs::write(&path, sound).unwrap();
    }

    let trial = run("detach DIR --json").exits(0).json();
    assert_eq!((&trial["detached"], &trial["last_commit"]), (&false.into(), &5.into()));
    assert_eq!(trial["members"].as_array().unwrap().len(), 3);
    assert!(trial["warnings"][0].as_str().unwrap().contains("after commit 5, is lost"));
    assert!(trial["last_term"].as_u64().unwrap() > 1);
    assert_eq!(run("dump DIR ticks").ids(), [1, 2]);

    run("detach DIR --yes").exits(0);
    assert_eq!(run("dump DIR ticks").ids(), [1, 2, 3, 4, 5]);
    assert_eq!(run("verify DIR").exits(0).stderr, "");
    run("detach DIR").exits(2).warns("is not the folder of a member");
    let mut lone = Daemon::start_in(&dir, &[]);
    append(&mut lone.client(), "ticks", 6..=6);
    lone.kill();

    // It then founds a new set.
    (0..3).filter(|it| *it != survivor).for_each(|it| set[it].wipe());
    set.start_all();
    assert_eq!(set[set.leader()].client().ok("XLEN ticks").integer(), 6);
}
