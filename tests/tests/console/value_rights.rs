//! Who sees which values, and what masks hide of them.

use crate::support::{GROUP, Site, VALUES};

const CONSOLE: &str = "console-view = '*'\nconsole-read = '*'\n";
const MASK: &str = "[[mask]]\nkeys = 'app:*'\nfields = '*card'\n";

/// A config with the user "ana", who has these ACL rules and these further lines.
fn config(rules: &str, lines: &str) -> String {
    format!(
        "requirepass = 'owner'\n[[user]]\nname = 'ana'\npassword = 'secret'\nrules = '{rules}'\n{lines}"
    )
}

#[test]
fn a_stranger_sees_no_value() {
    let site = Site::start(&config("", "")).with_values();
    let stranger = site.visitor();
    for address in ["/values", "/value?key=app:hash"] {
        stranger.follow(&stranger.get(address)).expect(200, "Sign in").lacks("4111-");
    }
}

#[test]
fn a_user_sees_just_the_values_that_they_can_read_as_a_client() {
    let mut site = Site::start(&config("", CONSOLE)).with_values();
    let ana = site.signed_in("ana", "secret");
    let reads = ["HGETALL _", "LRANGE _ 0 -1", "SMEMBERS _", "GET _", "ZRANGE _ 0 -1"];
    for (rules, expected) in [
        ("~* +@all", &VALUES[..]),
        ("", &[]),
        ("~* +@stream +@keyspace +hget +llen", &[]),
        ("%W~* +@all", &[]),
        ("%R~app:s* %W~app:hash +@read", &["app:set", "app:string"]),
        ("~*set +@read -smembers", &["app:zset"]),
        ("~app:l* +get (~app:h* +hgetall) (~app:s* +lrange)", &["app:hash"]),
    ] {
        site.reload(&config(rules, CONSOLE));
        let mut client = site.daemon.client();
        client.ok("AUTH ana secret");
        let list = ana.get("/values");
        assert_eq!(list.expect(200, "").keys(), expected, "{rules}");
        assert_eq!(list.body.contains("class=\"count\""), expected == VALUES, "{rules}");
        for (key, read) in VALUES.into_iter().zip(reads) {
            let is_readable = !client.run(&read.replace('_', key)).is_error();
            assert_eq!(is_readable, expected.contains(&key), "{rules}: {key}");
            assert_eq!(ana.get(&format!("/value?key={key}")).body.contains("4111-"), is_readable);
        }
    }
}

#[test]
fn a_hidden_value_cannot_be_told_from_a_missing_one() {
    let site = Site::start(&config("~* +get", CONSOLE)).with_values();
    let (mut client, ana) = (site.client(), site.signed_in("ana", "secret"));
    client.ok("XPOLICY SETGROUP orders billing MAXDELIVERIES 5 DEADLETTER app:hash");
    let answers = || {
        let pages = [
            "/value?key",
            "/stream?stream",
            "/stream/activity?stream",
            "/pending?stream",
            "/entry?id=1&stream",
        ];
        pages.map(|page| {
            let page = ana.get(&format!("{page}=app:hash"));
            (page.status, page.between("role=\"alert\">", "<"))
        })
    };
    let hidden = answers();
    ana.get(&format!("/pending?{GROUP}")).expect(200, ">1-0<").lacks("holds a");
    ana.get("/streams?match=app:*").expect(200, "No stream matches").lacks("other types");
    client.ok("DEL app:hash");
    assert_eq!(hidden, answers());
}

#[test]
fn acl_rules_alone_show_nothing() {
    let mut site = Site::start(&config("~* +@all", "")).with_values();
    let ana = site.signed_in("ana", "secret");
    ana.get("/values").expect(200, "may not see any value").lacks("app:");

    let rights = "console-view = 'app:s*'\nconsole-read = ['app:set', 'app:hash']";
    site.reload(&config("~* +@all", rights));
    assert_eq!(ana.get("/values").keys(), ["app:set", "app:string"]);
    for key in ["app:hash", "orders", "missing"] {
        ana.get(&format!("/value?key={key}")).expect(403, "“view” right");
    }
    ana.get("/value?key=app:string").expect(200, "“read contents” right").lacks("4111-");
    ana.get("/value?key=app:set").expect(200, "4111-set");
}

#[test]
fn a_mask_hides_matching_hash_fields_and_all_of_any_other_value() {
    let mut site = Site::start(&config("~* +@read", &format!("{CONSOLE}{MASK}"))).with_values();
    let (mut client, ana) = (site.client(), site.signed_in("ana", "secret"));
    client.ok(&format!("HSET app:hash {}card 4111-long", "x".repeat(300_000)));
    client.ok("SET other 4111-other");
    for key in VALUES {
        for part in ["", "&at=1", "&only=0", "&only=1", "&only=2"] {
            let page = ana.get(&format!("/value?key={key}{part}"));
            page.expect(200, ">masked<").lacks("111-").lacks("9530.5").lacks(" B<");
        }
    }
    assert_eq!(ana.get("/value?key=app:hash").expect(200, "<bdi>card<").contents(), ["tea"]);
    ana.get("/value?key=other").expect(200, "4111-other");
    for address in ["/values?match=app:*", "/value?key=app:string", "/value?key=app:string&at=99"] {
        ana.get(address).expect(200, "").lacks(">bytes<").lacks(" B<").lacks("ends before");
    }

    site.reload(&config("~* +@read", &format!("{CONSOLE}console-unmasked = 'app:*'\n{MASK}")));
    for key in VALUES {
        ana.get(&format!("/value?key={key}")).expect(200, "4111-").lacks(">masked<");
    }
}
