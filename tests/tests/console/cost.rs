//! What a request examines and returns is bounded, however much the store holds.

use crate::support::{GROUP, PAGES, SETTINGS, Site, WRITES};

/// A full page of 1,000 pending rows takes less than this.
const MAX_REPLY_BYTES: usize = 1 << 20;

/// Checks every page, preview and write.
fn assert_replies_are_bounded(site: &Site) {
    let visitor = site.visitor();
    for path in PAGES {
        let page = visitor.get(&format!("{path}?{GROUP}&id=1&field=a&value=b"));
        assert!(page.expect(200, "").body.len() < MAX_REPLY_BYTES, "{path}");
    }
    for (path, form) in WRITES.into_iter().chain(SETTINGS) {
        let preview = visitor.write((&format!("{path}/preview"), form));
        assert!(preview.expect(200, "").body.len() < 16 << 10, "{path}");
        let outcome = visitor.follow(&visitor.write((path, form)));
        assert!(outcome.expect(200, "id=\"outcome\"").body.len() < MAX_REPLY_BYTES, "{path}");
    }
}

#[test]
fn a_long_pending_list_is_examined_in_parts_that_reach_its_end() {
    let site = Site::start("");
    let mut client = site.client();
    for thousand in 0..51 {
        client.pipeline((4..1004).map(|n| format!("XADD orders {}-0 a b", thousand * 1000 + n)));
        client.ok("XREADGROUP GROUP billing alive STREAMS orders >");
    }
    client.ok("XCLAIM orders billing alive 0 51000-0 RETRYCOUNT 30");
    let visitor = site.visitor();
    let first = visitor.get(&format!("/pending?{GROUP}&deliveries=5"));
    first.expect(200, "examined 50,000 of the 51,003 pending").lacks("51000-0");
    let second = visitor.get(&first.link("Next entries").unwrap());
    second.expect(200, "Of the 51,003 pending, ").expect(200, "Tick 51000-0");
    let deep = visitor.get(&format!("/pending?{GROUP}&from=50900"));
    deep.expect(200, "Of the 104 examined, ").expect(200, "Oldest entries");

    // Nothing is idle this long, and the pass gives up after ten rows for each that it may take.
    let sweep = ("/pending/sweep", "count=100&consumer=a&min-idle=9d");
    assert!(visitor.preview(sweep, "takes 0 entries").contains("&ids=&next=1001-0&"));
    let trim = ("/stream/trim", "by=MAXLEN&length=3&references=ACKED");
    visitor.preview(trim, "spares 51,000 entries");
    visitor.preview(("/pending/policy", "ackwait=1d"), "Only the oldest 50,000 pending");
    assert_replies_are_bounded(&site);
}

#[test]
fn crowds_of_groups_and_consumers_are_counted_but_not_fetched() {
    let site = Site::start("");
    let mut client = site.client();
    client.pipeline((0..5000).map(|n| format!("XGROUP CREATECONSUMER orders billing worker-{n}")));
    let visitor = site.visitor();
    visitor.get("/stream?stream=orders").expect(200, "5,001 consumers").lacks("worker-");
    let page = visitor.get(&format!("/pending?{GROUP}&consumer=dead"));
    page.expect(200, "too many consumers").expect(200, "Tick 3-0").lacks("worker-");

    client.pipeline((0..5000).map(|n| format!("XGROUP CREATE orders group-{n} $")));
    for path in ["/streams", "/stream", "/stream/activity", "/pending"] {
        let page = visitor.get(&format!("{path}?{GROUP}"));
        page.expect(200, "5,001 groups are too many").lacks("group-1");
    }
    assert_replies_are_bounded(&site);
}

#[test]
fn long_names_are_not_repeated_whole_on_every_row() {
    let site = Site::start("");
    let (mut client, key, owner) = (site.client(), "k".repeat(10_000), "c".repeat(1024));
    client.pipeline((4..=1000).map(|n| format!("XADD orders {n}-0 a b")));
    client.ok(&format!("XREADGROUP GROUP billing {owner} STREAMS orders >"));
    client.ok(&format!("RENAME orders {key}"));
    let page = site.visitor().get(&format!("/pending?stream={key}&group=billing"));
    assert!(page.expect(200, "Tick 1000-0").body.len() < 2 * MAX_REPLY_BYTES);
}
