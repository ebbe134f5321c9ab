//! The limits that keep a request's cost in proportion, and what stays as it was below them.

use thalweg_tests::{Client, Daemon, Value, encode_command, wait_until};

use crate::{exec, expect, fill, info_number};

const SMALL_REPLY_LIMIT: &[&str] = &["--max-transaction-reply-bytes", "64KiB"];
const PAST_THE_LIMIT: &str =
    "transaction's replies too large: the limit is 65536 bytes (max-transaction-reply-bytes)";

#[test]
fn past_the_reply_limit_a_transaction_without_writes_goes_on_without_its_long_reads() {
    let daemon = Daemon::start(SMALL_REPLY_LIMIT);
    let mut client = daemon.client();
    fill(&mut client, "s", 5, 8 << 10);
    let read = "XRANGE s - +";
    let replies = exec(&mut client, &["SELECT 0", read, read, read, "XLEN s"]);
    assert_eq!((replies[1].items().len(), replies[2].items().len()), (5, 5));
    assert_eq!(replies[3].error(), format!("ERR {PAST_THE_LIMIT}"));
    assert_eq!(replies[4].integer(), 5);
    assert_eq!(exec(&mut client, &[read])[0].items().len(), 5);
}

#[test]
fn past_the_reply_limit_a_transaction_that_has_not_yet_written_is_aborted() {
    let daemon = Daemon::start(SMALL_REPLY_LIMIT);
    let mut client = daemon.client();
    fill(&mut client, "s", 5, 8 << 10);
    // This one's reply does not fit the buffer, so the abort has a view to drop.
    fill(&mut client, "long", 300, 8 << 10);
    client.ok("XGROUP CREATE s g 0");
    for write in ["XTRIM s MAXLEN 0", "XREADGROUP GROUP g c STREAMS s >", "XAUTOCLAIM s g c 0 0"] {
        let lines = ["MULTI", "XLEN s", "XRANGE long - +", "XRANGE s - +", write, "EXEC", "XLEN s"];
        let replies = client.pipeline(lines);
        let aborted = format!("EXECABORT Transaction discarded because of: {PAST_THE_LIMIT}");
        assert_eq!((replies[5].error(), replies[6].integer()), (aborted.as_str(), 5));
        assert!(daemon.client().ok("XINFO CONSUMERS s g").items().is_empty());
    }
}

#[test]
fn past_the_reply_limit_a_transaction_that_has_changed_something_runs_whole() {
    let daemon = Daemon::start(SMALL_REPLY_LIMIT);
    let mut client = daemon.client();
    for change in ["XADD other * f v", "XREADGROUP GROUP g c STREAMS s >", "PUBLISH news hello"] {
        fill(&mut client, "s", 5, 8 << 10);
        client.ok("XGROUP CREATE s g 0");
        let read = "XRANGE s - +";
        let replies = exec(&mut client, &[change, read, read, read, read, "DEL s"]);
        assert!((1..=4).all(|at| replies[at].items().len() == 5), "{change}");
        assert_eq!(replies[5].integer(), 1);
    }
}

#[test]
fn a_transaction_reads_and_trims_after_describing_a_huge_entry() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.call(&[b"XADD", &b"big"[..], b"1", b"f", &vec![b'x'; 35 << 20]]);
    fill(&mut client, "q", 3, 8);
    let replies = exec(&mut client, &["XINFO STREAM big", "XRANGE q - +", "XTRIM q MAXLEN 0"]);
    assert_eq!((replies[1].items().len(), replies[2].integer()), (3, 3));
}

#[test]
fn a_transaction_describes_reads_and_deletes_thousands_of_streams() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let value = "v".repeat(16_000);
    client.pipeline((0..2500).map(|key| format!("XADD k{key} 1 f {value}")));
    let drain = |key| ["XINFO STREAM #", "XRANGE # - +", "DEL #"].map(|it| it.replace('#', key));
    let keys = Vec::from_iter((0..2500).map(|key| format!("k{key}")));
    let replies = exec(&mut client, &Vec::from_iter(keys.iter().flat_map(|key| drain(key))));
    assert_eq!(replies.items().len(), 7500);
    for replies in replies.items().chunks(3) {
        let (first, last, read) = (&replies[0][29], &replies[0][31], &replies[1][0]);
        assert!([first, last, read].iter().all(|entry| entry[1][1].text() == value));
        assert_eq!(replies[2].integer(), 1);
    }
}

#[test]
fn the_entries_of_a_description_do_not_count_towards_the_reply_limit() {
    let daemon = Daemon::start(&["--max-transaction-reply-bytes", "4MiB"]);
    let mut client = daemon.client();
    fill(&mut client, "s", 3, 64 << 10);
    let alone = client.ok("XINFO STREAM s");
    let replies = exec(&mut client, &[&["XINFO STREAM s"; 100][..], &["DEL s"]].concat());
    assert!(replies.items()[..100].iter().all(|reply| *reply == alone));
}

#[test]
fn names_that_did_not_match_do_not_count_towards_the_reply_limit() {
    let daemon = Daemon::start(SMALL_REPLY_LIMIT);
    let mut client = daemon.client();
    client.pipeline((0..30_000).map(|key| format!("XADD key:{key:08} 1 f v")));
    let mut lines = Vec::from_iter((0..50).map(|key| format!("KEYS *:{key:08}")));
    lines.extend(["XRANGE key:00000001 - +".into(), "DEL key:00000001".into()]);
    let replies = exec(&mut client, &lines);
    assert!((0..=50).all(|at| replies[at].items().len() == 1));
    assert_eq!(replies[51].integer(), 1);
}

#[test]
fn long_names_are_logged_once_however_many_entries_a_command_changes() {
    const ROWS: usize = 20_000;
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let [g, h, c, d] = ["g", "h", "c", "d"].map(|name| name.repeat(1000));
    let ids = String::from_iter((1..=ROWS).map(|id| format!(" {id}")));
    let odd_ids = String::from_iter((1..=ROWS).step_by(2).map(|id| format!(" {id}")));
    for (line, left) in [
        (format!("XREADGROUP GROUP {g} {c} STREAMS s 0"), ROWS),
        (format!("XCLAIM s {g} {d} 0{ids}"), ROWS),
        (format!("XAUTOCLAIM s {g} {d} 0 0 COUNT {ROWS}"), ROWS),
        (format!("XNACK s {g} FAIL IDS {ROWS}{ids}"), ROWS),
        (format!("XDELEX s DELREF IDS {ROWS}{ids}"), 0),
        (format!("XACKDEL s {g} DELREF IDS {ROWS}{ids}"), 0),
    ] {
        client.ok("DEL s");
        fill(&mut client, "s", ROWS, 8);
        for group in [&g, &h] {
            client.ok(&format!("XGROUP CREATE s {group} 0"));
            client.ok(&format!("XREADGROUP GROUP {group} {c} STREAMS s >"));
        }
        // Neighbouring rows now differ in their delivery counts.
        client.ok(&format!("XCLAIM s {g} {c} 0{odd_ids}"));
        let before = info_number(&mut client, "logged_bytes");
        client.ok(&line);
        let logged = info_number(&mut client, "logged_bytes") - before;
        assert!((ROWS..40 * ROWS).contains(&(logged as usize)), "{logged}: {}", &line[..10]);
        let pending = [&g, &h].map(|it| client.ok(&format!("XPENDING s {it}"))[0].integer());
        assert_eq!(pending.map(|count| count as usize), [left; 2]);
    }
}

#[test]
fn the_journal_does_not_repeat_long_names_for_each_pending_entry() {
    const ROWS: usize = 3000;
    let mut daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let [group, consumers @ ..] = ["g", "c", "d", "e"].map(|name| name.repeat(1000));
    fill(&mut client, "s", ROWS, 8);
    client.ok(&format!("XGROUP CREATE s {group} 0"));
    let read = |consumer| format!("XREADGROUP GROUP {group} {consumer} COUNT 1 STREAMS s >");
    exec(&mut client, &Vec::from_iter(consumers.iter().cycle().take(ROWS).map(read)));
    client.ok("SAVE");
    let journals = std::fs::read_dir(daemon.dir().join("journals")).unwrap().flatten();
    let pel = journals.filter(|file| file.path().extension().is_some_and(|it| it == "pel"));
    let bytes: u64 = pel.map(|file| file.metadata().unwrap().len()).sum();
    assert!((ROWS..40 * ROWS).contains(&(bytes as usize)), "{bytes}");

    daemon.restart();
    let rows = daemon.client().ok(&format!("XPENDING s {group} - + {ROWS}"));
    let owners = rows.items().iter().map(|row| row[1].text().to_owned());
    assert!(owners.eq(consumers.into_iter().cycle().take(ROWS)));
}

#[test]
fn a_large_transaction_releases_entries_of_a_group_with_a_long_name() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let group = "g".repeat(257);
    fill(&mut client, "s", 17, 8);
    client.ok(&format!("XGROUP CREATE s {group} 0"));
    client.ok(&format!("XREADGROUP GROUP {group} c STREAMS s >"));
    let mut lines = vec![format!("XADD out * f {}", "v".repeat(1 << 20)); 33];
    let ids = String::from_iter((1..=17).map(|id| format!(" {id}")));
    lines.push(format!("XNACK s {group} FAIL IDS 17{ids}"));
    assert_eq!(exec(&mut client, &lines)[33].integer(), 17);
}

#[test]
fn others_are_served_while_a_long_transaction_runs() {
    const APPENDS: i64 = 50_000;
    let daemon = Daemon::start(&[]);
    let (mut client, mut other) = (daemon.client(), daemon.client());
    let append = encode_command(&["XADD", "s", "*", "f", "v"]).repeat(APPENDS as usize);
    wait_until("a look at half of a transaction", || {
        other.ok("CONFIG RESETSTAT");
        client.send_raw(&[b"MULTI\r\n", &append[..], b"EXEC\r\n"].concat());
        let mut calls = 0;
        while calls == 0 {
            let stats = other.ok("INFO commandstats");
            let count = stats.text().split_once("cmdstat_xadd:calls=");
            calls = count.map_or(0, |(_, it)| it.split(',').next().unwrap().parse().unwrap());
        }
        // The keys that it has used are still its own.
        assert_eq!(other.ok("XLEN s").integer() % APPENDS, 0);
        assert!((0..APPENDS + 2).all(|_| !client.read().is_error()));
        calls < APPENDS
    });
}

#[test]
fn a_pattern_is_refused_for_its_cost_and_not_for_its_length() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    let key = "k".repeat(5000);
    client.ok(&format!("XADD {key} 1 f v"));
    let after_star = |bytes: usize| format!("*{}", "k".repeat(bytes));
    for pattern in [key.clone(), "?".repeat(5000), "k*".repeat(2500), after_star(255)] {
        assert_eq!(client.ok(&format!("KEYS {pattern}")).items().len(), 1);
    }
    for pattern in [after_star(256), format!("[{key}]*")] {
        let refusal = client.run(&format!("PSUBSCRIBE fine {pattern}"));
        assert!(refusal.error().starts_with("ERR pattern too complex"));
    }
    expect(&mut client, "PUBSUB NUMPAT", "0");
}

#[test]
fn keys_and_scan_find_every_match_however_they_divide_the_work() {
    let daemon = Daemon::start(&[]);
    let mut client = daemon.client();
    client.pipeline((0..5000).map(|number| format!("XADD k{number} 1 f v")));
    for key in [&b"a\xff"[..], b"a\xff\xffz", b"b", b"\xff", b"\xff\xff"] {
        client.call(&[b"XADD", key, b"1", b"f", b"v"]);
    }
    for (pattern, matches) in
        [(&b"k*"[..], 5000), (b"k49*", 111), (b"k\\1", 1), (b"a\xff*", 2), (b"\xff*", 2)]
    {
        assert_eq!(client.call(&[b"KEYS", pattern]).items().len(), matches);
        let page = client.call(&[b"SCAN", &b"0"[..], b"COUNT", b"9999", b"MATCH", pattern]);
        assert_eq!((page[0].text(), page[1].items().len()), ("0", matches));
    }
    let first = client.ok("SCAN 0 COUNT 3000");
    let second = client.ok(&format!("SCAN {} COUNT 3000", first[0].text()));
    assert_eq!([first, second].map(|page: Value| page[1].items().len()), [3000, 2005]);
}

#[test]
fn a_transaction_with_too_many_searches_for_the_store_is_refused_whole() {
    let daemon = Daemon::start(&["--appendfsync", "no"]);
    let mut client = daemon.client();
    let with_a_write = |line, count| [vec!["XADD s * f v"], vec![line; count]].concat();
    let refusal = |limit| {
        format!(
            "EXECABORT Transaction discarded because of: too many searches by pattern: \
             at the store's size, the limit is {limit}"
        )
    };
    for search in ["KEYS *x", "KEYS s?", "SCAN 0 MATCH x", "SCAN 0 TYPE set", "PUBSUB CHANNELS x*"]
    {
        assert_eq!(exec(&mut client, &with_a_write(search, 1001)).error(), refusal(1000));
        assert_eq!(client.ok("EXISTS s").integer(), 0);
        assert_eq!(exec(&mut client, &with_a_write(search, 1000)).items().len(), 1001);
        client.ok("DEL s");
    }
    for listing in ["KEYS *", "KEYS s*", "KEYS s", "SCAN 0 COUNT 5", "PUBSUB CHANNELS"] {
        assert_eq!(exec(&mut client, &with_a_write(listing, 1001)).items().len(), 1002);
    }
    let appends = Vec::from_iter((1..8000).map(|key| format!("XADD k{key} 1 f v")));
    exec(&mut client, &appends);
    assert_eq!(exec(&mut client, &["KEYS *x"; 501]).error(), refusal(500));
}

const TOO_MANY_PASSES: &str = "EXECABORT Transaction discarded because of: too many passes over \
     the same keys: the limit is 8 times their size, or 64 MiB if that is more";

/// Makes a key of about 10 MiB, with a command that ends in a long argument.
fn make_large(client: &mut Client, command: &str) {
    client.ok(&format!("{command} {}", "x".repeat(10 << 20)));
}

#[test]
fn a_transaction_that_passes_over_its_keys_too_often_is_refused_whole() {
    let daemon = Daemon::start(&["--appendfsync", "no"]);
    let mut client = daemon.client();
    for command in ["SET text", "SADD set", "ZADD sorted 1", "HSET hash f", "XADD stream * f"] {
        make_large(&mut client, command);
    }
    client.pipeline(["SADD tiny a", "SADD set a", "SADD two a b"]);
    let after = |first: &[&'static str], line, count| [first, &vec![line; count]].concat();
    for pass in [
        "DIGEST text",
        "SET text v IFDEQ 0123456789abcdef",
        "DELEX text IFDEQ 0123456789abcdef",
        "SINTERCARD 1 set",
        "SINTER two set",
        "SORT set ALPHA LIMIT 0 1",
        "SDIFFSTORE d set tiny",
        "ZUNIONSTORE d 2 tiny sorted",
        "ZRANGESTORE d sorted 0 -1",
        "HSCAN hash 0 MATCH y COUNT 1001",
        "COPY stream d REPLACE",
    ] {
        let reply = exec(&mut client, &after(&["INCR runs"], pass, 20));
        assert_eq!(reply.error(), TOO_MANY_PASSES, "{pass}");
    }
    // A key's size follows it to another name or database.
    for moves in [&["RENAME text t"][..], &["COPY text t DB 1", "SELECT 1"]] {
        assert_eq!(exec(&mut client, &after(moves, "DIGEST t", 20)).error(), TOO_MANY_PASSES);
    }
    client.ok("SELECT 1");
    let reply = exec(&mut client, &after(&["SELECT 0"], "DIGEST text", 9));
    assert_eq!(reply.error(), TOO_MANY_PASSES);
    client.ok("SELECT 0");
    assert_eq!(client.ok("EXISTS runs d t").integer(), 0);

    assert_eq!(exec(&mut client, &["DIGEST text"; 8]).items().len(), 8);
    for cheap in ["SINTERSTORE d set tiny", "SDIFF tiny set", "SUNION tiny", "SET text v IFEQ x"] {
        assert_eq!(exec(&mut client, &[cheap; 100]).items().len(), 100, "{cheap}");
    }
}

#[test]
fn a_stored_range_counts_for_its_own_members() {
    let daemon = Daemon::start(&["--appendfsync", "no"]);
    let mut client = daemon.client();
    client.pipeline(["ZADD z 1 a 2 b", "SET text v"]);
    make_large(&mut client, "ZADD z 3");
    for narrow in [
        "ZRANGESTORE d z 0 1",
        "ZRANGESTORE d z 1 -1 REV",
        "ZRANGESTORE d z 1 (3 BYSCORE",
        "ZRANGESTORE d z -inf inf BYSCORE LIMIT 0 2",
    ] {
        assert_eq!(exec(&mut client, &[narrow; 100])[99].integer(), 2, "{narrow}");
    }
    let replies = exec(&mut client, &["ZRANGESTORE d z 0 x", "ZRANGESTORE d text 0 0"]);
    assert!(replies[0].error().contains("integer") && replies[1].error().contains("WRONGTYPE"));

    // One member can be most of the key, also when the transaction itself moves it into the range.
    assert_eq!(exec(&mut client, &["ZRANGESTORE d z 2 2"; 20]).error(), TOO_MANY_PASSES);
    let after = |first| [&[first][..], &["ZRANGESTORE d z 0 0"; 20]].concat();
    assert_eq!(exec(&mut client, &after("ZREM z a b")).error(), TOO_MANY_PASSES);
    client.pipeline(["SELECT 1", "ZADD z 1 a"]);
    assert_eq!(exec(&mut client, &after("SELECT 0")).error(), TOO_MANY_PASSES);
}

#[test]
fn what_a_transaction_or_a_script_stores_counts_towards_its_size() {
    let daemon = Daemon::start(&["--appendfsync", "no", "--max-transaction-bytes", "64KiB"]);
    let mut client = daemon.client();
    client.ok(&format!("SADD set {}", "x".repeat(40 << 10)));
    let stores = ["SUNIONSTORE a set", "SUNIONSTORE b set", "SUNIONSTORE c set"];
    assert!(exec(&mut client, &stores).error().ends_with("65536 bytes (max-transaction-bytes)"));
    assert_eq!(client.ok("EXISTS a b c").integer(), 0);
    assert_eq!(exec(&mut client, &stores[..2]).to_string(), "[1, 1]");

    let script = "for n = 1, 100 do redis.call('SUNIONSTORE', 'copy' .. n, 'set') end";
    assert!(client.call(&["EVAL", script, "0"]).error().contains("max-transaction-bytes"));
    assert_eq!(client.ok("KEYS copy*").items().len(), 2);
}

#[test]
fn a_script_is_stopped_by_what_short_calls_have_written() {
    let daemon = Daemon::start(&["--appendfsync", "no", "--max-transaction-bytes", "64KiB"]);
    let mut client = daemon.client();
    let long = "x".repeat(40 << 10);
    client.pipeline([format!("SET text {long}"), format!("RPUSH list {long}")]);
    for call in ["'SETRANGE', n, 40960, 'x'", "'COPY', 'text', -n", "'RPOPLPUSH', 'list', 'list'"] {
        client.ok("DEL calls");
        let script =
            format!("for n = 1, 100 do redis.call('INCR', 'calls') redis.call({call}) end");
        let reply = client.call(&["EVAL", &script, "0"]);
        assert!(reply.error().contains("max-transaction-bytes"), "{call}");
        assert_eq!(client.ok("GET calls").text(), "2", "{call}");
    }
}

#[test]
fn a_transaction_that_may_fill_too_many_gaps_is_refused_whole() {
    let daemon = Daemon::start(&["--appendfsync", "no", "--max-transaction-bytes", "2MiB"]);
    let mut client = daemon.client();
    let fill = "SETRANGE k 1000000 x";
    let rounds = |lines: &dyn Fn(u32) -> [String; 2]| Vec::from_iter((0..4).flat_map(lines));
    for lines in [
        rounds(&|n| [format!("SETRANGE {n} 1000000 x"), "INCR runs".into()]),
        rounds(&|n| [format!("SETRANGE k {n}000000 x"), format!("SETRANGE k {n}999999 x")]),
        rounds(&|n| [fill.into(), format!("RENAME k {n}")]),
        rounds(&|n| [fill.into(), format!("SWAPDB 0 {}", n + 1)]),
    ] {
        let reply = exec(&mut client, &lines);
        assert!(reply.error().ends_with("2097152 bytes (max-transaction-bytes)"), "{lines:?}");
        assert_eq!(client.ok("DBSIZE").integer(), 0);
    }
    assert_eq!(exec(&mut client, &[fill, "INCR runs"].repeat(50)).items().len(), 100);
}

#[test]
fn a_transaction_that_looks_through_a_large_list_too_often_is_refused_whole() {
    let daemon = Daemon::start(&["--appendfsync", "no"]);
    let mut client = daemon.client();
    make_large(&mut client, "RPUSH large");
    client.ok("RPUSH small a b c");
    for seek in ["LPOS # y", "LREM # 1 y", "LINSERT # BEFORE y z"] {
        let lines = |key, count| vec![seek.replace('#', key); count];
        assert!(exec(&mut client, &lines("large", 2000)).error().contains("1000 times their size"));
        assert_eq!(exec(&mut client, &lines("large", 1001)).items().len(), 1001);
        assert_eq!(exec(&mut client, &lines("small", 2000)).items().len(), 2000);
    }
}

#[test]
fn the_copies_of_streams_in_a_transaction_share_one_limit() {
    let daemon = Daemon::start(&["--appendfsync", "no"]);
    let mut client = daemon.client();
    (0..5).for_each(|_| make_large(&mut client, "XADD s * f"));
    let replies = exec(&mut client, &["COPY s a", "COPY s b", "COPY s c"]);
    assert_eq!((replies[0].integer(), replies[1].integer()), (1, 1));
    assert!(replies[2].error().contains("too large to copy"));
    assert_eq!(client.ok("EXISTS c").integer(), 0);
    assert_eq!(exec(&mut client, &["COPY s c", "XLEN c"]).to_string(), "[1, 5]");
}
