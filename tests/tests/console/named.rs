//! The server holds each write to what its preview named.

use crate::support::{Site, WRITES};

fn ids(site: &Site) -> Vec<u64> {
    let entries = site.client().run("XRANGE orders - +");
    let number = |id: &str| id.trim_end_matches("-0").parse().expect("a plain ID");
    entries.items().iter().map(|entry| number(entry[0].text())).collect()
}

#[test]
fn a_preview_changes_nothing() {
    let site = Site::start("");
    site.assert_unchanged_by(|| {
        for (write, id) in WRITES.into_iter().zip(["1-0", "3-0", "1-0", "2-0", "3-0", "2-0"]) {
            site.visitor().preview(write, id);
        }
    });
}

#[test]
fn the_newest_entries_stay_whatever_groups_keep() {
    for (references, oldest) in [("ACKED", 1..201), ("KEEPREF", 0..0), ("DELREF", 0..0)] {
        let site = Site::start("");
        let mut client = site.client();
        client.pipeline((4..=1000).map(|n| format!("XADD orders {n}-0 a b")));
        client.ok("XREADGROUP GROUP billing alive COUNT 197 STREAMS orders >");
        client.ok("XGROUP SETID orders billing $");
        let form = format!("by=MAXLEN&length=100&references={references}");
        site.visitor().write(("/stream/trim", &form)).expect(303, "");
        assert_eq!(ids(&site), Vec::from_iter(oldest.chain(901..=1000)), "{references}");
    }
}

#[test]
fn a_trim_keeps_its_length_when_newer_entries_go_after_the_preview() {
    let site = Site::start("");
    let (visitor, trim) = (site.visitor(), WRITES[5]);
    let shown = visitor.preview(trim, "2 entries will be deleted, and 1 will stay");
    site.client().ok("XDEL orders 3-0");
    visitor.write((trim.0, &format!("{}&{shown}", trim.1))).expect(303, "");
    assert_eq!(ids(&site), [2]);
}

#[test]
fn a_delete_that_has_grown_since_its_preview_is_refused() {
    for (path, form) in [
        ("/pending/delete", "ids=1-0+2-0&references=ACKED"),
        ("/stream/trim", "by=MINID&position=3-0&references=ACKED"),
    ] {
        let site = Site::start("");
        let (visitor, mut client) = (site.visitor(), site.client());
        client.ok("XGROUP CREATE orders shipping 1-0");
        if path == "/stream/trim" {
            client.ok("XACK orders billing 1-0 2-0");
        }
        let shown = visitor.preview((path, form), "1 entry will be deleted, and 2 will stay");
        let form = format!("{form}&{shown}");
        client.ok("XGROUP DESTROY orders shipping");
        site.assert_unchanged_by(|| {
            visitor.write((path, &form)).expect(409, "2 entries would go now");
        });
        visitor.write((path, &format!("{form}&allow-more=yes"))).expect(303, "");
        assert_eq!(ids(&site), [3]);
    }
}

#[test]
fn emptying_a_stream_must_be_confirmed() {
    for (path, form) in [
        ("/stream/trim", "by=MINID&position=2999-01-01&references=KEEPREF"),
        ("/stream/trim", "by=MAXLEN&length=0&references=DELREF&counted=3"),
        ("/pending/delete", "ids=1+2+3&references=ACKED&counted=3"),
    ] {
        let site = Site::start("");
        site.assert_unchanged_by(|| {
            site.visitor().write((path, form)).expect(400, "would empty the stream");
        });
        site.visitor().write((path, &format!("{form}&confirm-empty=yes"))).expect(303, "");
        assert!(ids(&site).is_empty());
    }
}

#[test]
fn a_sweep_that_listed_nothing_takes_nothing() {
    let site = Site::start("");
    let (visitor, sweep) = (site.visitor(), ("/pending/sweep", "count=9&consumer=a&min-idle=2h"));
    let shown = visitor.preview(sweep, "takes 0 entries");
    site.client().ok("XDEL orders 1-0");
    visitor.write((sweep.0, &format!("{}&{shown}", sweep.1))).expect(303, "");
    assert_eq!(site.client().run("XPENDING orders billing")[0].integer(), 3);
}

#[test]
fn an_entry_that_its_own_group_will_read_again_is_not_said_to_be_kept_for_another() {
    let site = Site::start("");
    site.client().ok("XGROUP SETID orders billing 0");
    let visitor = site.visitor();
    let page = visitor.follow(&visitor.write(("/pending/delete", "ids=1&references=ACKED")));
    page.expect(200, "this group has yet to read that far: 1 entry").lacks("for another group");
}
