//! The list of values, their pages, and what stream pages do with a key that holds a value.

use crate::support::{GROUP, Site, VALUES, WRITES};

#[test]
fn values_have_a_list_of_their_own() {
    let site = Site::start("").with_values();
    let (mut client, visitor) = (site.client(), site.visitor());
    client.ok("EXPIREAT app:list 32503680000");
    client.ok("PEXPIREAT app:set 9223372036854775807");
    let list = visitor.get("/values");
    assert_eq!(list.expect(200, "3000-01-01 00:00:00 UTC").keys(), VALUES);
    assert_eq!(
        list.between("class=\"kind\">", "<"),
        ["Hash", "List", "Set", "String", "Sorted set"]
    );
    let sizes = list.between("data-label=\"Size\">", "</span>");
    let sizes = Vec::from_iter(sizes.iter().map(|it| it.replace("<span class=\"unit\">", "")));
    assert_eq!(sizes, ["2 fields", "3 elements", "1 member", "11 bytes", "2 members"]);
    list.lacks("4111-");
    assert_eq!(visitor.get("/values?match=*set").keys(), ["app:set", "app:zset"]);
    visitor.get("/values?match=orders").expect(200, "No value matches");
    visitor.get("/values?db=1").expect(200, "No values in database 1");

    visitor.get("/streams").expect(200, ">orders<").lacks("app:");
    client.ok("DEL orders");
    visitor.get("/streams").expect(200, "No streams").expect(200, "5 keys of other types");
}

#[test]
fn the_list_is_paged_both_ways_while_keys_come_and_go() {
    let site = Site::start("");
    let (mut client, visitor) = (site.client(), site.visitor());
    let keys = Vec::from_iter((0..60).map(|n| format!("lock:{n:02}")));
    client.pipeline(keys.iter().map(|key| format!("SET {key} 1")));
    client.ok("MSET lock 1 lock; 1");
    let first = visitor.get("/values?match=lock:*");
    assert_eq!((first.keys(), first.link("Back")), (keys[..25].to_vec(), None));
    let second = visitor.get(&first.link("Next").unwrap());
    let third = visitor.get(&second.link("Next").unwrap());
    assert_eq!((third.keys(), third.link("Next")), (keys[50..].to_vec(), None));
    let again = visitor.get(&third.link("Back").unwrap());
    assert_eq!((again.keys(), again.link("Next")), (keys[25..50].to_vec(), second.link("Next")));
    assert_eq!(visitor.get(&again.link("Back").unwrap()).link("Back"), None);

    client.ok(&format!("DEL {} {}", keys[..5].join(" "), keys[50..].join(" ")));
    assert_eq!(visitor.get(&second.link("Back").unwrap()).keys(), keys[5..30]);
    let emptied = visitor.get(&second.link("Next").unwrap());
    let back = emptied.expect(200, "No more values").link("Back").unwrap();
    assert_eq!(visitor.get(&back).keys(), keys[25..50]);
}

#[test]
fn each_type_shows_its_contents() {
    let site = Site::start("").with_values();
    let page = |key| site.visitor().get(&format!("/value?key=app:{key}"));
    assert_eq!(page("string").contents(), ["4111-string"]);
    assert_eq!(page("hash").expect(200, "<bdi>card<").contents(), ["tea", "4111-hash"]);
    assert_eq!(page("list").contents(), ["4111-list", "b", "c"]);
    assert_eq!(page("set").contents(), ["4111-set"]);
    assert_eq!(page("zset").contents(), ["least", "4111-zset"]);
    assert_eq!(page("zset").between("data-label=\"Score\">", "<"), ["-inf", "9530.5"]);
    page("missing").expect(404, "may have expired");
    site.client().call(&["SET", "app:empty", ""]);
    page("empty").expect(200, "This string is empty");
}

#[test]
fn a_position_past_the_end_or_not_a_number_is_explained() {
    let site = Site::start("").with_values();
    let visitor = site.visitor();
    visitor.get("/value").expect(400, "names no key");
    for key in VALUES {
        for position in ["at=1,000", "at=18446744073709551615", "only=18446744073709551615"] {
            visitor.get(&format!("/value?key={key}&{position}")).expect(200, "ends before this");
        }
        for position in ["at=-1", "at=18446744073709551616", "only=%ff"] {
            visitor.get(&format!("/value?key={key}&{position}")).expect(200, "a whole number");
        }
    }
}

#[test]
fn keys_and_contents_stay_text() {
    let site = Site::start("");
    let (mut client, visitor) = (site.client(), site.visitor());
    let markup = &b"\"><img src=x>\xff\x1b"[..];
    let commands: [&[&[u8]]; 5] = [
        &[b"SET", markup, markup],
        &[b"HSET", markup, markup, markup],
        &[b"RPUSH", markup, markup],
        &[b"SADD", markup, markup],
        &[b"ZADD", markup, b"1", markup],
    ];
    for command in commands {
        client.call(&[b"DEL", markup]);
        client.call(command);
        let key = visitor.get("/values").lacks("<img src=x").keys().remove(0);
        let page = visitor.get(&format!("/value?key={key}"));
        let shown = r#"&quot;&gt;&lt;img src=x&gt;<span class="escape">\xff\x1b</span>"#;
        assert_eq!(page.lacks("<img src=x").contents(), [shown]);
        visitor.get(&format!("/stream?stream={key}")).expect(404, "holds a").lacks("<img src=x");
    }
}

#[test]
fn an_address_for_the_wrong_type_leads_to_the_right_page() {
    let site = Site::start("");
    let (mut client, visitor) = (site.client(), site.visitor());
    let page = visitor.get("/value?key=orders");
    let link = page.expect(404, "holds a stream").link("Open the stream").unwrap();
    visitor.get(&link).expect(200, ">tea<");

    visitor.write(WRITES[2]).expect(303, "");
    client.ok("DEL orders");
    client.ok("ZADD orders 1 tea");
    for path in ["/stream", "/stream/activity", "/entry"] {
        let page = visitor.get(&format!("{path}?{GROUP}&id=1-0"));
        let link = page.expect(404, "holds a sorted set").link("Open the sorted set").unwrap();
        assert_eq!(visitor.get(&link).contents(), ["tea"]);
    }
    for address in ["/pending?stream=orders", &format!("/pending?{GROUP}")] {
        visitor.get(address).expect(200, "holds a sorted set, not a stream");
    }
    visitor.get("/audit").expect(200, "Acknowledged 1");
}

#[test]
fn no_write_touches_a_value_that_has_taken_the_key() {
    let site = Site::start("");
    let (mut client, visitor) = (site.client(), site.visitor());
    let token = visitor.token();
    client.ok("SET orders tea");
    site.assert_unchanged_by(|| {
        for (path, form) in WRITES {
            let form = format!("token={token}&{form}&reason=cleanup");
            for address in [format!("{path}?{GROUP}"), format!("{path}/preview?{GROUP}")] {
                visitor.send("POST", &address, &form).expect(404, "holds a string");
            }
        }
        for address in ["/values", "/value?key=orders"] {
            visitor.send("POST", address, &format!("token={token}")).expect(405, "");
        }
    });
    assert_eq!(client.ok("GET orders").text(), "tea");
}

#[test]
fn a_dead_letter_target_that_holds_a_value_keeps_entries_pending() {
    let site = Site::start("").with_values();
    let (mut client, visitor) = (site.client(), site.visitor());
    client.ok("XPOLICY SETGROUP orders billing MAXDELIVERIES 5 DEADLETTER app:list");
    client.ok("XCLAIM orders billing dead 0 1-0 RETRYCOUNT 5 IDLE 3600000 JUSTID");
    visitor.get(&format!("/pending?{GROUP}")).expect(200, "holds a list. Entries that reach");
    let claim = ("/pending/claim", "ids=1-0+2-0&consumer=rescuer&min-idle=60");
    visitor.follow(&visitor.write(claim)).expect(200, "Claimed 1 of 2").expect(200, "Tick 1-0");
    assert_eq!(client.info("dead_letters_held").as_deref(), Some("1"));
    for command in ["XAUTOCLAIM orders billing a 0 0", "XNACK orders billing FATAL IDS 1 3-0"] {
        client.ok(command);
    }
    assert_eq!(visitor.get("/value?key=app:list").contents(), ["4111-list", "b", "c"]);

    client.ok("DEL app:list");
    client.ok("XAUTOCLAIM orders billing a 0 0");
    visitor.get(&format!("/pending?{GROUP}")).lacks("cannot be moved").lacks("Tick 1-0");
    visitor.get("/stream?stream=app:list").expect(200, "4111-1");
}
