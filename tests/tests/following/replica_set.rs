//! A replica set follows through its leader.

use thalweg_tests::{Redis, ReplicaSet, wait_until};

use crate::comparison::{compare, wait_until_caught_up};
use crate::master::{ID, Master, Rdb};
use crate::support::*;

#[test]
fn a_new_leader_goes_on_where_the_old_one_stopped_and_a_promotion_holds_for_all() {
    let master = Master::new();
    let mut set = ReplicaSet::start(3, &[SMALL_LOG, &["--replicaof", &master.address()]].concat());
    let mut replica = master.seed(&Rdb::new().string("n", "1"));
    replica.run(&["INCR n", "SET old 1 PXAT 1", "PFADD counted a"]);
    let leader = set.leader();
    // Clients and proxies must still find the leader by its role.
    assert_eq!(field(&mut set[leader].client(), "role"), "master");
    assert_eq!(set[set.followers()[0]].client().run("SET a 1").error(), READ_ONLY);

    set[leader].kill();
    let mut resumed = master.accept();
    assert_eq!(resumed.psync(), format!("PSYNC {ID} {}", replica.offset + 1));
    resumed.resume(ID);
    resumed.run(&["INCR n", "PERSIST old", "APPEND counted b"]);
    let mut relayed = set[set.followers()[0]].client();
    expect(&mut relayed, &[("MGET n old counted", "[\"3\", \"1\", nil]")]);
    expect(&mut relayed, &[("REPLICAOF NO ONE", "+OK"), ("INCR n", "4")]);

    set.start_all();
    let leader = set.leader();
    set[leader].stop();
    expect(&mut set[set.leader()].client(), &[("INCR n", "5")]);
    wait_until("the new leader to ignore its flag", || {
        set[set.leader()].log().contains("replicaof is ignored")
    });
}

#[test]
#[ignore = "needs redis-server 8.8"]
fn a_set_is_cut_over_to_through_any_member_after_a_handover() {
    let redis = Redis::start(&["--repl-diskless-sync-delay", "0"]);
    let (set, mut source) = (ReplicaSet::start(3, SMALL_LOG), redis.client());
    let append = |count| (0..count).map(|n| format!("XADD s * n {n}"));
    source.pipeline(append(500));
    set[set.followers()[0]].client().ok(&format!("REPLICAOF 127.0.0.1 {}", redis.port()));
    wait_until_caught_up(&mut source, &mut set[set.leader()].client());

    source.pipeline(append(2000));
    set[set.leader()].client().ok("REPLICASET TRANSFER");
    let leader = set.wait_until_whole();
    wait_until_caught_up(&mut source, &mut set[leader].client());
    cut_over(&url(redis.port()), &url(set[set.followers()[0]].port.number), &[]).unwrap();
    assert_eq!(compare(&mut source, &mut set[leader].client(), 0..1), 1);
    assert_eq!(source.info("sync_full").unwrap(), "1");
    set[leader].client().ok("XADD s * n last");
}
