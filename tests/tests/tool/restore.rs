//! `restore`: of a whole store, of keys, and of trimmed entries.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use serde_json::Value as Json;
use thalweg_tests::{Client, Daemon, Value, wait_until};

use crate::read_only::refusal;
use crate::support::{Run, Store, append};

/// A destination of either kind.
struct Site {
    store: Store,
    daemon: Daemon,
    is_running: bool,
}

impl Site {
    fn both(make: impl Fn() -> Store) -> [Self; 2] {
        [false, true].map(|is_running| {
            let store = make();
            Self { daemon: store.start(), store, is_running }
        })
    }

    fn restore(&mut self, backup: &Store, options: &str) -> Run {
        let to = match self.is_running {
            true => format!("redis://127.0.0.1:{}", self.daemon.port()),
            false => self.store.dir().display().to_string(),
        };
        if !self.is_running {
            self.daemon.kill();
        }
        let run = backup.tool(&format!("restore DIR --to {to} --json {options}"));
        // A restart also shows that it has all reached the disk.
        self.daemon.restart();
        run
    }

    fn ok(&self, line: &str) -> Value {
        self.daemon.client().ok(line)
    }
}

fn results(run: &Run) -> Vec<String> {
    let text = |it: &Json| it.as_str().unwrap().to_owned();
    let keys = run.json()["keys"].as_array().unwrap().clone();
    keys.iter().map(|it| format!("{} {}", text(&it["key"]), text(&it["result"]))).collect()
}

/// The pending entries of `alerts`, without their idle times.
fn pending(client: &mut Client) -> Vec<String> {
    let rows = client.ok("XPENDING ticks alerts - + 1000");
    rows.items().iter().map(|it| format!("{} {} {}", it[0], it[1], it[3])).collect()
}

#[test]
fn a_whole_store_is_copied_into_a_new_folder_even_after_an_interruption() {
    let (backup, copy) = (Store::sample(), Store::empty());
    let before = backup.image();
    let line = format!("restore DIR --to {} --json", copy.dir().display());
    for leftover in ["restore.partial/segments", "log"] {
        fs::create_dir_all(copy.dir().join(leftover)).unwrap();
        fs::write(copy.dir().join(leftover).join("half"), "of a file").unwrap();
    }
    assert_eq!(backup.tool(&line).exits(0).json()["entries"], Store::ticks().len() + 4);
    assert_eq!(backup.image(), before);
    for file in copy.files("") {
        assert!(!file.contains("half") && !file.contains("partial"), "{file}");
        assert_eq!(copy.dir().join(file).metadata().unwrap().nlink(), 1);
    }
    backup.tool(&line).exits(2).warns("is not empty");
    backup.tool("restore DIR --to DIR/inside").exits(2).warns("outside the backup");
    let [copied, original] = [&copy, &backup].map(Store::start);
    let full = "XINFO STREAM ticks FULL COUNT 0";
    assert_eq!(copied.client().ok(full), original.client().ok(full));
}

/// A power cut may keep any of the moves that come before the manifest's, since no sync parts them.
#[test]
fn a_copy_that_has_moved_up_in_part_is_no_store_and_is_made_again() {
    let (backup, names) = (Store::sample(), ["log", "segments", "journals", "LOCK"]);
    for kept in 0..1 << names.len() {
        let copy = Store::empty();
        let line = format!("restore DIR --to {}", copy.dir().display());
        backup.tool(&line).exits(0);
        let (whole, draft) = (copy.image(), copy.dir().join("restore.partial"));
        fs::create_dir(&draft).unwrap();
        let unmoved = names.iter().enumerate().filter(|(bit, _)| kept >> bit & 1 == 0);
        for name in unmoved.map(|it| *it.1).chain(["MANIFEST"]) {
            fs::rename(copy.dir().join(name), draft.join(name)).unwrap();
        }
        refusal(copy.dir(), &[]);
        copy.tool("restore DIR/restore.partial --to DIR").exits(2).warns("unfinished copy");
        backup.tool(&line).exits(0);
        assert_eq!(copy.image(), whole, "{kept:04b}");
    }
}

#[test]
fn what_is_damaged_in_the_backup_is_not_restored() {
    let (backup, copy) = (Store::sample(), Store::empty());
    let file = backup.files(".seg").remove(1);
    backup.harm(&file, &backup.parts(&file, "block")[1]);
    let run = backup.tool(&format!("restore DIR --to {} --json", copy.dir().display())).exits(1);
    assert_eq!(run.json()["findings"][0]["file"], file);
    assert_eq!(copy.dir().read_dir().unwrap().count(), 0);
    for mut site in Site::both(Store::empty) {
        site.ok("SET ticks mine");
        let run = site.restore(&backup, "--match * --db 0 --replace").exits(1);
        assert_eq!(results(&run), ["ticks failed", "small restored"]);
        assert!(run.stdout.contains("is damaged"), "{}", run.stdout);
        assert_eq!((site.ok("GET ticks").text(), site.ok("DBSIZE").integer()), ("mine", 2));
    }
}

#[test]
fn keys_come_with_their_groups_policies_and_expiry_and_overwrite_only_on_request() {
    let backup = Store::sample();
    let original = backup.start();
    let mut client = original.client();
    for line in [
        "XDEL ticks 13",
        "XPOLICY SET ticks MAXLEN 5000 MAXAGE 86400000 ACKED",
        "XPOLICY SETGROUP ticks alerts MAXDELIVERIES 9 DEADLETTER dead BACKOFF 5 50",
        "PEXPIREAT ticks 4102444800000",
        "XADD small IDMP producer first * a b",
        "SET text hello PXAT 4102444800000",
        "HSET hash a 1 b 2",
        "RPUSH list a b a",
        "SADD set 1",
        "ZADD scores 1.5 a -inf b",
    ] {
        client.ok(line);
    }
    let questions = [
        "XRANGE ticks - +",
        "XINFO GROUPS ticks",
        "XPOLICY GET ticks",
        "PEXPIRETIME ticks",
        "XADD small IDMP producer first * a b",
        "PEXPIRETIME text",
        "GET text",
        "HMGET hash a b",
        "TTL hash",
        "LRANGE list 0 -1",
        "SMEMBERS set",
        "ZRANGE scores 0 -1 WITHSCORES",
        "DBSIZE",
    ];
    let (answers, rows) = (client.pipeline(questions), pending(&mut client));
    drop(original);
    let before = backup.image();

    for mut site in Site::both(Store::empty) {
        site.ok("SET hash mine");
        // What an interrupted run leaves.
        site.ok("SET ticks:thalweg-unfinished half PXAT 253402299517613");
        site.restore(&backup, "--match * --match typo").exits(2).warns("typo");
        let run = site.restore(&backup, "--match *").exits(1);
        assert_eq!(results(&run)[..2], ["hash conflict", "list restored"]);
        assert_eq!(site.ok("GET hash").text(), "mine");
        let run = site.restore(&backup, "--match hash --replace").exits(0);
        assert_eq!(results(&run), ["hash replaced"]);
        let run = site.restore(&backup, "--match t* --db 0").exits(0);
        assert_eq!(results(&run), ["text skipped", "ticks skipped"]);

        let mut client = site.daemon.client();
        assert_eq!(client.pipeline(questions), answers);
        assert_eq!(pending(&mut client), rows);
        assert_eq!(client.pipeline(["SELECT 2", "XLEN other"])[1].integer(), 1);
    }
    assert_eq!(backup.image(), before);
}

#[test]
fn redriven_entries_reach_a_stopped_store_and_their_loss_is_no_success() {
    let backup = Store::sample();
    let replies = backup.start().client().pipeline([
        "XPOLICY SETGROUP ticks alerts MAXDELIVERIES 9 DEADLETTER dead",
        "XNACK ticks alerts FATAL IDS 1 13",
        "XDEL ticks 13",
        "XREDRIVE dead COUNT 1",
    ]);
    assert!(!replies.iter().any(Value::is_error), "{replies:?}");
    let [mut stopped, mut running] = Site::both(Store::empty);
    stopped.restore(&backup, "--match ticks").exits(0);
    assert_eq!(stopped.ok("XCLAIM ticks alerts cy 0 13")[0][1][0].text(), "price");
    assert_eq!(results(&running.restore(&backup, "--match ticks").exits(1)), ["ticks partial"]);
}

#[test]
fn trimmed_entries_go_back_before_a_stream_that_has_moved_on() {
    let backup = Store::sample();
    for mut site in Site::both(Store::sample) {
        let mut client = site.daemon.client();
        append(&mut client, "ticks", 621..=700);
        client.ok("XGROUP CREATE ticks late 650");
        client.ok("XREADGROUP GROUP late cy COUNT 5 STREAMS ticks >");
        client.ok("XPOLICY SET ticks MAXAGE 86400000");
        client.ok("PEXPIREAT ticks 4102444800000");
        client.ok("XDEL ticks 610");
        let questions =
            ["XINFO STREAM ticks FULL COUNT 0", "XPOLICY GET ticks", "PEXPIRETIME ticks"];
        let before = client.pipeline(questions);
        client.ok("XTRIM ticks MINID 600");

        let run = site.restore(&backup, "--match ticks --prepend").exits(0);
        assert_eq!(run.json()["keys"][0]["entries"], 600 - 11 - 1);
        assert!(run.json()["warnings"].to_string().contains("deleted one by one"));
        let after = site.daemon.client().pipeline(questions);
        for name in
            ["entries", "groups", "last-generated-id", "max-deleted-entry-id", "entries-added"]
        {
            assert_eq!(after[0].field(name), before[0].field(name), "{name}");
        }
        assert_eq!(after[1..], before[1..]);
        assert_eq!(site.ok("DBSIZE").integer(), 2);
        assert_eq!(results(&site.restore(&backup, "--match ticks --prepend")), ["ticks skipped"]);

        site.ok("XPOLICY SET ticks MAXLEN 10");
        wait_until("retention runs", || site.ok("XLEN ticks").integer() == 10);
        let warnings =
            site.restore(&backup, "--match ticks --prepend").json()["warnings"].to_string();
        assert!(
            warnings.contains("Retention removes") && warnings.contains("lacks 70"),
            "{warnings}"
        );

        site.daemon.client().pipeline(["DEL small", "XADD small 2 other entry"]);
        let run = site.restore(&backup, "--match small --prepend").exits(1);
        assert_eq!(results(&run), ["small conflict"]);
        site.daemon.client().pipeline(["DEL small", "XADD small 9 a b"]);
        site.restore(&backup, "--match small --prepend").exits(0);
        assert_eq!(site.ok("XINFO STREAM small").field("entries-added").integer(), 4);
        site.store.tool("verify DIR").exits(0);
    }
}

#[test]
fn the_holes_of_an_acked_trim_are_filled_and_those_of_deletes_are_not() {
    let backup = Store::sample();
    for mut site in Site::both(Store::sample) {
        // The second trim leaves the first entry, so there are only holes to fill.
        for (deleted, gained) in [(None, 2 + 319), (Some(400), 219)] {
            let mut client = site.daemon.client();
            client.ok("XGROUP SETID ticks alerts 619");
            if let Some(id) = deleted {
                client.ok(&format!("XDEL ticks {id}"));
            }
            let before = client.ok("XRANGE ticks - +");
            // What lies below the highest deleted ID would not come back.
            let kept = Vec::from_iter((16..deleted.unwrap_or(300)).map(|id| id.to_string()));
            client.ok(&format!("XCLAIM ticks alerts cy 0 {} FORCE JUSTID", kept.join(" ")));
            if deleted.is_some() {
                client.ok("XCLAIM ticks alerts cy 0 11 12 FORCE JUSTID");
            }
            let trimmed = client.ok("XTRIM ticks MAXLEN 0 ACKED").integer();
            assert_eq!(trimmed, gained);
            let run = site.restore(&backup, "--match ticks --prepend").exits(0);
            assert_eq!(run.json()["keys"][0]["entries"], gained);
            assert_eq!(site.ok("XRANGE ticks - +"), before);
        }
    }
}

#[test]
fn a_gap_that_the_backup_cannot_fill_does_not_stay_in_the_lag() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    append(&mut client, "ticks", 1..=10);
    append(&mut client, "old", 1..=4);
    client.ok("XGROUP CREATE ticks g 0");
    client.ok("XREADGROUP GROUP g c COUNT 2 STREAMS ticks >");
    client.ok("XTRIM ticks MINID 9");
    client.ok("XPREPEND ticks old 4");
    assert_eq!(client.ok("XINFO GROUPS ticks")[0].field("lag").integer(), 4);
    assert_eq!(client.ok("XREADGROUP GROUP g c STREAMS ticks >")[0][1].items().len(), 4);
    assert_eq!(client.ok("XINFO GROUPS ticks")[0].field("lag").integer(), 0);
}

#[test]
fn clients_lose_nothing_while_entries_go_back_before_a_long_stream() {
    let (backup, daemon) = (Store::sample(), Daemon::start(&[]));
    let mut client = daemon.client();
    // These are too many bytes for the last commit, so they are copied ahead of it.
    let large = "x".repeat(100_000);
    client.pipeline((1000..1200).map(|id| format!("XADD ticks {id} large {large}")));
    client.ok("XGROUP CREATE ticks workers $");
    let is_done = AtomicBool::new(false);
    let (run, added) = thread::scope(|scope| {
        let worker = scope.spawn(|| {
            let mut worker = daemon.client();
            let ids = (2000..).take_while(|_| !is_done.load(SeqCst)).inspect(|id| {
                worker.ok(&format!("XADD ticks {id} large {large}"));
                let read = worker.ok("XREADGROUP GROUP workers one STREAMS ticks >");
                assert_eq!(read[0][1].items().len(), 1);
            });
            ids.take(200).count()
        });
        let url = format!("redis://127.0.0.1:{}", daemon.port());
        let run = backup.tool(&format!("restore DIR --to {url} --match ticks --prepend"));
        is_done.store(true, SeqCst);
        (run, worker.join().unwrap())
    });
    run.exits(0);
    assert_eq!(client.ok("XLEN ticks").integer() as usize, Store::ticks().len() + 200 + added);
    assert_eq!(client.ok("XPENDING ticks workers")[0].integer() as usize, added);
}

#[test]
fn a_daemons_policy_rules_leave_a_draft_alone() {
    let (backup, folder) = (Store::sample(), tempfile::tempdir().unwrap());
    let config = folder.path().join("thalweg.toml");
    let rules = "[[policy]]\nkeys = '*unfinished'\nmaxlen = 1\nackwait = '1ms'\n";
    fs::write(&config, rules).unwrap();
    let daemon = Daemon::start(&["--config", config.to_str().unwrap()]);
    let url = format!("redis://127.0.0.1:{}/3", daemon.port());
    backup.tool(&format!("restore DIR --to {url} --match ticks --db 0")).exits(0);
    let mut client = daemon.client();
    client.ok("SELECT 3");
    assert_eq!(client.ok("XLEN ticks").integer() as usize, Store::ticks().len());
    assert_eq!(pending(&mut client), pending(&mut backup.start().client()));
}

#[test]
fn xprepend_refuses_a_source_that_does_not_lead_into_the_stream() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    append(&mut client, "stream", 5..=8);
    append(&mut client, "ahead", [1, 9].into_iter());
    append(&mut client, "gapped", [1, 6].into_iter());
    append(&mut client, "old", [1, 2, 5, 6].into_iter());
    client.ok("SET text a");
    client.ok("XGROUP CREATE grouped g 0 MKSTREAM");
    for (arguments, words) in [
        ("stream stream 0", "another stream"),
        ("stream grouped 0", "no groups"),
        ("stream ahead 1", "last ID"),
        ("stream gapped 1", "gain that many"),
        ("stream old 4", "gain that many"),
        ("stream old -1", "not negative"),
        ("stream text 0", "WRONGTYPE"),
        ("missing old 2", "no such key"),
    ] {
        let reply = client.run(&format!("XPREPEND {arguments}"));
        assert!(reply.error().contains(words), "{arguments}: {reply}");
    }
    // An entry that the stream has lost since the source copied it must not come back.
    client.ok("COPY stream trimmed");
    client.ok("XDEL trimmed 5");
    assert!(client.run("XPREPEND trimmed old 2").is_error());

    client.ok("ACL SETUSER app on nopass ~* +@all -@dangerous");
    let replies = daemon.client().pipeline(["AUTH app any", "XPREPEND stream old 2"]);
    assert!(replies[1].error().starts_with("NOPERM"), "{}", replies[1]);

    let mut reader = daemon.client();
    client.ok("XGROUP CREATE stream g $");
    reader.send_line("XREADGROUP GROUP g c BLOCK 0 STREAMS stream >");
    client.wait_for_blocked(1);
    client.ok("XPREPEND stream old 2");
    assert_eq!((client.ok("XLEN stream").integer(), client.ok("EXISTS old").integer()), (6, 0));
    append(&mut client, "stream", 9..=9);
    assert_eq!(reader.read()[0][1][0][0].text(), "9-0");
}
