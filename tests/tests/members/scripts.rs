//! Scripts that are running when their member stops leading.

use thalweg_tests::{ReplicaSet, wait_until};

use crate::SMALL_LOG;

const ENDLESS: &str = "redis.call('SET', 'old', 1) redis.call('PUBLISH', 'news', 'old') \
                       redis.log(redis.LOG_WARNING, ARGV[1]) while true do end";
/// It is suspended many times between its two writes.
const TRANSFER: &str = "redis.call('INCR', 'debit') \
                        local start = os.clock() while os.clock() - start < 0.05 do end \
                        redis.call('PUBLISH', 'news', 'new') return redis.call('INCR', 'credit')";

#[test]
fn a_deposed_leaders_script_leaves_nothing_and_does_not_disturb_the_next() {
    let flags = [SMALL_LOG, &["--io-threads=1", "--max-script-time=1h"]].concat();
    let set = ReplicaSet::start(3, &flags);
    let member = set.leader();
    for (round, is_in_exec) in [(1, false), (2, true)] {
        let (mut old, mut listener) = (set[member].client(), set[member].client());
        listener.ok("SUBSCRIBE news");
        let mark = format!("round {round} has begun");
        let endless = ["EVAL", ENDLESS, "0", &mark];
        if is_in_exec {
            old.ok("MULTI");
            (0..2).for_each(|_| assert_eq!(old.call(&endless).text(), "QUEUED"));
            old.send_line("EXEC");
        } else {
            old.send(&endless);
        }
        wait_until("the script to begin", || set[member].log().contains(&mark));
        set[member].client().ok("REPLICASET TRANSFER");
        assert!(listener.is_closed());
        let back = format!("REPLICASET TRANSFER {}", set[member].address);
        set[set.wait_until_whole()].client().ok(&back);
        assert_eq!(set.wait_until_whole(), member);

        let (mut new, mut listener) = (set[member].client(), set[member].client());
        listener.ok("SUBSCRIBE news");
        assert_eq!(new.call(&["EVAL", TRANSFER, "0"]).integer(), round);
        let expected = format!(r#"[nil, "{round}", "{round}"]"#);
        assert_eq!(new.ok("MGET old debit credit").to_string(), expected);
        assert_eq!(listener.read()[2].text(), "new");
        assert!(old.is_closed());
    }
}
