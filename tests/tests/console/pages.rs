//! Pages at sizes, and in states, that a browser test would be slow to set up.

use crate::support::{GROUP, Response, Site, WRITES};

fn keys(page: &Response) -> Vec<String> {
    page.between("<bdi>", "</bdi></a></td>")
}

#[test]
fn paging_finds_every_sparse_match_in_both_directions() {
    let site = Site::start("");
    let all = Vec::from_iter((0..3000).map(|n| format!("k:{n:04}")));
    site.client().pipeline(all.iter().map(|key| format!("XADD {key} * a b")));
    let visitor = site.visitor();
    for (pattern, prefix, suffix) in [("*50", "", "50"), ("k:1*7", "k:1", "7")] {
        let mut pages = vec![visitor.get(&format!("/streams?match={pattern}"))];
        while let Some(next) = pages.last().and_then(|page| page.link("Next")) {
            pages.push(visitor.get(&next));
        }
        let expected = all.iter().filter(|key| key.starts_with(prefix) && key.ends_with(suffix));
        assert_eq!(Vec::from_iter(pages.iter().flat_map(keys)), Vec::from_iter(expected.cloned()));
        assert_eq!(pages[0].link("Back"), None);
        for pair in pages.windows(2) {
            assert_eq!(keys(&visitor.get(&pair[1].link("Back").unwrap())), keys(&pair[0]));
        }
    }
    for cursor in ["after=z", "before=a"] {
        assert_eq!(keys(&visitor.get(&format!("/streams?match=ord*&{cursor}"))), ["orders"]);
    }
}

#[test]
fn a_write_reaches_only_its_own_database() {
    let site = Site::start("");
    let mut client = site.client();
    client.ok("MOVE orders 15");
    client.ok("XADD orders 1-0 a b");
    let (visitor, form) = (site.visitor(), "by=MAXLEN&length=0&references=KEEPREF&reason=x");
    let trim = visitor.post("/stream/trim?db=15&stream=orders", form);
    visitor.follow(&trim).expect(200, "Removed 3 entries").expect(200, "Database 15");
    assert_eq!(client.run("XLEN orders").integer(), 1);
}

#[test]
fn the_warning_counts_the_rows_that_pass_the_filter() {
    let site = Site::start("");
    let mut client = site.client();
    client.pipeline((4..=6000).map(|n| format!("XADD orders {n}-0 a b")));
    client.ok("XREADGROUP GROUP billing alive STREAMS orders >");
    let stale = String::from_iter((501..=6000).map(|n| format!("{n} ")));
    client.ok(&format!("XCLAIM orders billing dead 0 {stale}IDLE 3600000 JUSTID"));
    let page = site.visitor().get(&format!("/pending?{GROUP}&idle=30m&sort=-id"));
    page.expect(200, "oldest 1,000 of 5,503 entries that pass the filter");
    let ids = page.between("data-tick value=\"", "\"");
    assert_eq!((ids.len(), &*ids[0], &*ids[999]), (1000, "1497-0", "1-0"));
}

#[test]
fn a_huge_entry_makes_a_bounded_page() {
    let site = Site::start("");
    let mut command = Vec::from(["XADD", "orders", "9-0", "blob"].map(String::from));
    command.push("x".repeat(4 << 20));
    command.extend((0..6000).map(|n| n.to_string()));
    assert!(!site.client().call(&command).is_error());
    for (address, most) in
        [("/stream?stream=orders", 64 << 10), ("/entry?stream=orders&id=9", 1 << 20)]
    {
        assert!(site.visitor().get(address).expect(200, "MiB more").body.len() < most);
    }
}

#[test]
fn damage_is_shown_in_place_and_can_be_paged_past() {
    let mut site = Site::start("block-bytes = 256\nsegment-run-bytes = 512");
    site.client().pipeline((4..=400).map(|n| format!("XADD orders {n}-0 item tea-{n}")));
    site.client().ok("XREADGROUP GROUP billing alive STREAMS orders >");
    assert!(site.daemon.terminate().success());
    let segment = std::fs::read_dir(site.daemon.dir().join("segments")).unwrap().next();
    let path = segment.unwrap().unwrap().path();
    let mut bytes = std::fs::read(&path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    std::fs::write(path, bytes).unwrap();
    site.daemon.restart();

    let visitor = site.visitor();
    let mut pages = vec![visitor.get("/stream?stream=orders")];
    while let Some(older) = pages.last().and_then(|page| page.link("Older")) {
        pages.push(visitor.get(&older));
    }
    assert!(pages.iter().all(|page| page.status == 200));
    assert!(pages.iter().any(|page| page.body.contains("is damaged at offset")));
    pages.last().unwrap().expect(200, "4111-1");

    // A search loses no match on either side of the damage, and a cursor can be moved into it.
    let listed = Vec::from_iter(pages.iter().flat_map(Response::ids));
    for id in [&listed[0], &listed[listed.len() - 4]] {
        let number = id.trim_end_matches("-0");
        let first = visitor.get(&format!("/search?stream=orders&field=item&value=tea-{number}"));
        let second = visitor.get(&first.expect(200, "is damaged").link("Search older").unwrap());
        assert_eq!([first.ids(), second.lacks("is damaged").ids()].concat(), [id.as_str()]);
    }
    let lost = (4..400).find(|n| !listed.contains(&format!("{n}-0"))).unwrap();
    let into_damage = format!("by=AFTER&after={lost}");
    for form in [into_damage.as_str(), "by=END"] {
        let fields = visitor.preview(("/pending/cursor", form), "An unknown number of entries");
        visitor.write(("/pending/cursor", &format!("{form}&{fields}"))).expect(303, "");
    }

    // A claim checks the blocks that it delivers.
    let ids = String::from_iter((4..=400).map(|n| format!("{n}+")));
    let form = format!("ids={ids}&consumer=rescuer&min-idle=0&confirm-zero=yes");
    visitor.write(("/pending/claim", &form)).expect(500, "is damaged");
    visitor.get("/audit").expect(200, "outcome failed").expect(200, "is damaged");

    // A trim that would end in the damaged block keeps all of it, and a longer one gets past it.
    for length in (0..400).step_by(5) {
        let form = format!("by=MAXLEN&length={length}&references=KEEPREF");
        visitor.preview(("/stream/trim", &form), "will be deleted");
    }
    let trim = visitor.write(("/stream/trim", "by=MAXLEN&length=9&references=KEEPREF"));
    visitor.follow(&trim).expect(200, "Removed 391 entries, leaving 9");
}

#[test]
fn the_chart_counts_acks_but_not_other_ways_out_of_the_pending_list() {
    let site = Site::start("");
    let mut client = site.client();
    client.ok("XADD orders 4-0 a b");
    client.ok("XACK orders billing 1-0 1-0 9-0");
    client.ok("XACKDEL orders billing IDS 1 2-0");
    client.ok("XDELEX orders DELREF IDS 1 3-0");
    let response = site.visitor().get("/stream/activity?stream=orders");
    let counters: serde_json::Value = serde_json::from_str(&response.body).unwrap();
    let counters = ["appended", "acked", "backlog", "length"].map(|name| counters[name].as_u64());
    assert_eq!(counters, [4, 2, 1, 2].map(Some));
}

#[test]
fn a_dead_letter_that_is_refused_is_reported_and_stays_pending() {
    let site = Site::start("");
    let mut client = site.client();
    client.ok("XADD graveyard * a b");
    client.ok("XPOLICY SET graveyard QUOTA 1");
    client.ok("XPOLICY SETGROUP orders billing MAXDELIVERIES 1 DEADLETTER graveyard");
    let visitor = site.visitor();
    for (write, outcome) in [(WRITES[0], "Claimed 0 of 1"), (WRITES[3], "Returned 1 of 1")] {
        let page = visitor.follow(&visitor.write(write));
        page.expect(200, outcome).expect(200, "refused by the dead-letter stream: 1 entry");
    }
    assert_eq!(client.run("XPENDING orders billing")[0].integer(), 3);
}

#[test]
fn an_empty_list_says_what_its_viewer_can_do_about_it() {
    let ana = "[[user]]\nname = 'ana'\npassword = 'secret'\nconsole-view = 'payroll*'";
    let mut site = Site::start("");
    let hint = site.visitor().get("/streams?db=3").between("<code id=\"hint\">", "<");
    let port = site.daemon.port();
    assert_eq!(hint, [format!("redis-cli -p {port} -n 3 XADD ticks '*' price 9530")]);
    site.reload(&format!("requirepass = 'owner'\n{ana}"));
    for path in ["/streams", "/pending"] {
        site.signed_in("ana", "secret").get(path).expect(200, "that you may view").lacks("XADD");
    }
}

#[test]
fn figures_are_shown_as_they_are_meant() {
    let site = Site::start("");
    let mut client = site.client();
    client.ok("XNACK orders billing FATAL IDS 1 1-0");
    client.ok("XNACK orders billing SILENT IDS 1 1-0");
    client.ok("XPOLICY SET orders MAXAGE 88201500");
    let visitor = site.visitor();
    visitor.get(&format!("/pending?{GROUP}")).expect(200, ">fatal<").lacks("9,223");
    visitor.get("/stream?stream=orders").expect(200, "Keep entries for 1d 30m 1.5s");
    let claim = visitor.write(("/pending/claim", "ids=2-0&consumer=a&min-idle=1.9"));
    visitor.follow(&claim).expect(200, "an interlock of 1.9s");
    let sweep = visitor.write(("/pending/sweep", "count=1&consumer=a&min-idle=9d&cursor=2"));
    visitor.follow(&sweep).expect(200, "Claimed 0 entries").expect(200, "outcome partial");
}
