//! The audit trail.

use thalweg::{AppendOptions, Id, NewId, Store};
use thalweg_tests::{Format, Volume, wait_until};

use crate::support::{Site, WRITES};

#[test]
fn every_write_is_recorded_beyond_the_reach_of_clients_and_crashes() {
    let mut site = Site::start("requirepass = 'owner'");
    let owner = site.signed_in("default", "owner");
    for write in WRITES {
        let commits = || site.client().info("commits").unwrap().parse::<u64>().unwrap();
        let before = commits();
        owner.write(write).expect(303, "");
        assert_eq!(commits(), before + 1, "{write:?}");
    }
    let mut client = site.client();
    assert_eq!(client.run("DBSIZE").integer(), 1);
    client.ok("FLUSHALL");
    site.daemon.kill();
    site.daemon.restart();

    let trail = site.signed_in("default", "owner").get("/audit");
    let actions = ["Trim", "Ack &amp; delete", "Return to group", "Acknowledge", "Sweep", "Claim"];
    assert_eq!(trail.between("<strong>", "</strong>"), actions);
    for cell in ["<td><bdi>default</bdi>", "<bdi>cleanup</bdi>", "<bdi>orders</bdi>"] {
        assert_eq!(trail.body.matches(cell).count(), 6, "{cell}");
    }
    trail.expect(200, "Claimed 1 of 1 entry").expect(200, "Removed 1 entry");
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn the_trail_fails_over() {
    use crate::support::Visitor;

    let mut set = thalweg_tests::ReplicaSet::start(3, &["--http-port=0"]);
    let leader = set.leader();
    let mut client = set[leader].client();
    client.pipeline([
        "XADD orders 1-0 n 1",
        "XADD orders 2-0 n 2",
        "XGROUP CREATE orders billing 0",
    ]);
    client.ok("XREADGROUP GROUP billing dead STREAMS orders >");
    Visitor::of(set[leader].daemon()).write(("/pending/ack", "ids=1-0")).expect(303, "");
    set[leader].kill();

    let leader = set.leader();
    let visitor = Visitor::of(set[leader].daemon());
    visitor.write(("/pending/return", "ids=2-0&mode=FAIL")).expect(303, "");
    let actions = visitor.get("/audit").between("<strong>", "</strong>");
    assert_eq!(actions, ["Return to group", "Acknowledge"]);
}

#[test]
fn a_trail_in_format_1_is_shown() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open(&folder).unwrap();
    let trail = store.system_database();
    for (number, status) in (1..).zip(["done", "partial", "failed"]) {
        let at = AppendOptions::new().id(NewId::Exact(Id::new(number, 0)));
        let record = [
            ("user", "old-user"),
            ("database", "7"),
            ("stream", "old-stream"),
            ("group", "old-group"),
            ("action", "Claim"),
            ("detail", "old-detail"),
            ("ids", "41-0 42-0"),
            ("reason", "old-reason"),
        ];
        trail.stream("console:audit").append_with(&at, record).unwrap();
        let lines = format!(r#"[{{"text":"old-{status}","ids":"43-0"}}]"#);
        let outcome = [("outcome", format!(r#"{{"status":"{status}","lines":{lines}}}"#))];
        trail.stream("console:audit:outcomes").append_with(&at, outcome).unwrap();
    }
    store.close().unwrap();

    let site = Site::start_in(folder.path(), "");
    let page = site.visitor().get("/audit");
    let record = ["old-user", "db=7", "old-stream", "old-group", "old-detail", "old-reason"];
    for text in record.into_iter().chain(["old-done", "old-partial", "old-failed"]) {
        page.expect(200, text);
    }
}

#[test]
fn the_trail_is_paged() {
    let site = Site::start("");
    let visitor = site.visitor();
    for n in 0..30 {
        visitor.write(("/pending/ack", &format!("ids=1&reason=why{n}"))).expect(303, "");
    }
    let numbers = |range: std::ops::Range<u32>| Vec::from_iter(range.rev().map(|n| n.to_string()));
    let older = visitor.get(&visitor.get("/audit").link("Older").unwrap());
    assert_eq!((older.between(">why", "<"), older.link("Older")), (numbers(0..5), None));
    let today = &visitor.get("/audit").between("UTC\" title=\"", "</td>")[0];
    let (_, today) = today.split_once('>').unwrap();
    for time in [&today[..10], &today[..16]] {
        visitor.get(&format!("/audit?at={}", time.replace(' ', "+"))).expect(200, ">why29<");
    }
    older.expect(200, "name=\"at\" value=\"\"").expect(200, "name=\"keep\" value=\"\"");
    let newer = visitor.get(&older.link("Newer").unwrap());
    assert_eq!((newer.between(">why", "<"), newer.link("Newer")), (numbers(5..30), None));
}

#[test]
#[ignore = "needs root, to mount a file system"]
fn on_a_full_disk_trims_and_acks_work_and_are_recorded() {
    let disk = Volume::new(Format::Ext4);
    let site = Site::start_in(&disk.path().join("store"), "");
    // The image is large, and zeros are slow to write.
    disk.leave_free("bulk", 2 << 20);
    disk.fill("filler");
    let visitor = site.visitor();
    wait_until("a full disk", || visitor.get("/readyz").status == 503);
    assert!(site.client().run("XADD orders * a b").is_error());
    visitor.get("/streams").expect(200, "The disk is full");

    visitor.follow(&visitor.write(WRITES[2])).expect(200, "Acknowledged 1 of 1");
    visitor.follow(&visitor.write(WRITES[4])).expect(200, "deleted 1 of 1");
    visitor.follow(&visitor.write(WRITES[5])).expect(200, "Removed 1 entry");
    assert_eq!(site.client().run("XLEN orders").integer(), 1);
    visitor.get("/audit").expect(200, "Removed 1 entry");
}

#[test]
fn a_large_trim_is_logged_as_destructive() {
    let site = Site::start("requirepass = 'owner'");
    site.client().pipeline((0..10_000).map(|_| "XADD orders * item tea"));
    let trim = ("/stream/trim", "by=MAXLEN&length=1&references=KEEPREF");
    site.signed_in("default", "owner").write(trim).expect(303, "");
    let line =
        r#"command="XTRIM" user="default" via="console" database=0 key="orders" entries=10002"#;
    assert!(site.daemon.log().contains(line), "{}", site.daemon.log());
}
