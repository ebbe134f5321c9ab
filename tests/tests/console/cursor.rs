//! Moving a group's cursor.

use crate::support::{Response, Site};

const PATH: &str = "/pending/cursor";
/// 2026-01-01 00:00 UTC.
const MIDNIGHT: u64 = 1_767_225_600_000;

/// Adds an entry for each of 100 minutes, which `billing` has yet to read.
fn start() -> Site {
    let site = Site::start("");
    site.client()
        .pipeline((0..100).map(|n| format!("XADD orders {}-0 a b", MIDNIGHT + n * 60_000)));
    site
}

fn backlog(site: &Site) -> i64 {
    let mut client = site.client();
    let cursor = client.ok("XINFO GROUPS orders")[0].field("last-delivered-id").text().to_owned();
    client.ok(&format!("XCOUNT orders ({cursor} +")).integer()
}

/// Previews a move, runs `meanwhile`, and confirms it.
fn confirm(site: &Site, form: &str, shown: &str, meanwhile: &[&str]) -> Response {
    let visitor = site.visitor();
    let fields = visitor.preview((PATH, form), shown);
    meanwhile.iter().for_each(|command| drop(site.client().ok(command)));
    visitor.write((PATH, &format!("{form}&{fields}")))
}

#[test]
fn a_move_skips_or_repeats_just_what_its_preview_counted() {
    let site = start();
    for (form, shown, left) in [
        ("by=FROM&from=2026-01-01+00:30", "30 entries will be skipped", 70),
        ("by=AFTER&after=2026-01-01+00:30", "1 entry will be skipped", 69),
        ("by=FROM&from=2-0", "33 entries will be delivered again", 102),
        ("by=END", "102 entries will be skipped", 0),
        ("by=START", "103 entries will be delivered again", 103),
    ] {
        site.visitor().follow(&confirm(&site, form, shown, &[])).expect(200, shown);
        assert_eq!(backlog(&site), left, "{form}");
    }
    assert_eq!(site.client().ok("XPENDING orders billing")[0].integer(), 3);
    site.visitor().get("/audit").expect(200, "Move cursor").expect(200, "from 3-0 to ");
}

#[test]
fn entries_that_come_after_the_preview_are_never_skipped() {
    for (form, shown) in [("by=END", "100 entries"), ("by=FROM&from=2999-01-01", "stops there")] {
        let site = start();
        confirm(&site, form, shown, &["XADD orders * a b"]).expect(303, "");
        assert_eq!(backlog(&site), 1);
    }
}

#[test]
fn a_move_whose_effect_has_grown_is_refused() {
    let site = start();
    let read = |count| format!("XREADGROUP GROUP billing worker COUNT {count} STREAMS orders >");
    confirm(&site, "by=START", "3 entries", &[&read(47)]).expect(409, "gone from 3 to 50");
    confirm(&site, "by=END", "53 entries", &["XGROUP SETID orders billing 0"]).expect(409, "back");
    assert_eq!(backlog(&site), 103);
    site.client().ok(&read(50));
    confirm(&site, "by=START", "50 entries", &[&read(5)]).expect(303, "");
    confirm(&site, "by=START&allow-more=yes", "0 entries", &[&read(50)]).expect(303, "");
    assert_eq!(backlog(&site), 103);
}

#[test]
fn a_move_needs_a_place_and_a_reason() {
    let site = start();
    let visitor = site.visitor();
    site.assert_unchanged_by(|| {
        visitor.write((PATH, "by=FROM&from=yesterday")).expect(400, "neither an ID nor a time");
        visitor.write((PATH, "by=FROM&from=")).expect(400, "neither an ID nor a time");
        visitor
            .post(&format!("{PATH}?stream=orders&group=billing"), "by=END")
            .expect(400, "reason");
    });
}
