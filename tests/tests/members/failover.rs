//! Losing members, and getting them back.

use thalweg_tests::ReplicaSet;

#[test]
fn acknowledged_writes_outlive_their_leader_and_a_wiped_member_takes_its_place_again() {
    let mut set = ReplicaSet::start(3, &[]);
    for round in 1..=2 {
        let leader = set.leader();
        set[leader].client().ok(&format!("XADD orders {round}-1 n 1"));
        set[leader].wipe();
        assert_eq!(set[set.leader()].client().ok("XLEN orders").integer(), round);
        set.start_all();
        let transfer = format!("REPLICASET TRANSFER {}", set[leader].address);
        set[set.leader()].client().ok(&transfer);
        assert_eq!(set.leader(), leader);
        assert_eq!(set[leader].client().ok("XLEN orders").integer(), round);
    }
}
