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

/// Starts with the entries 1 to 10 pending in `billing` for an hour, each delivered once.
fn site_with_ten() -> Site {
    let site = Site::start("");
    let mut client = site.client();
    client.pipeline((4..=10).map(|n| format!("XADD orders {n}-0 a b")));
    client.ok("XREADGROUP GROUP billing dead STREAMS orders >");
    client.ok("XCLAIM orders billing dead 0 1 2 3 4 5 6 7 8 9 10 IDLE 3600000 RETRYCOUNT 1 JUSTID");
    site
}

/// Previews a write, expecting `shown`, runs the `commands`, and gives the form to confirm.
#[track_caller]
fn preview_then(site: &Site, write: (&str, &str), shown: &str, commands: &[&str]) -> String {
    let fields = site.visitor().preview(write, shown);
    for command in commands {
        site.client().ok(command);
    }
    format!("{}&{fields}", write.1)
}

#[track_caller]
fn assert_refused(site: &Site, write: (&str, &str), reason: &str) {
    site.assert_unchanged_by(|| {
        site.visitor().write(write).expect(409, reason);
    });
}

#[test]
fn an_entry_that_was_to_stay_is_not_deleted_in_place_of_another() {
    let (site, delete) = (site_with_ten(), ("/pending/delete", "ids=1-0+2-0&references=ACKED"));
    site.client().ok("XGROUP CREATE orders shipping 0");
    site.client().ok("XREADGROUP GROUP shipping packer STREAMS orders >");
    site.client().ok("XACK orders shipping 1");
    let swap = ["XACK orders billing 1", "XACK orders shipping 2"];
    let form = preview_then(&site, delete, "1 entry will be deleted", &swap);
    assert_refused(&site, (delete.0, &form), "2-0 is now “Will be deleted”");
    let form = preview_then(&site, delete, "1 entry will be deleted", &[]);
    site.visitor().write((delete.0, &form)).expect(303, "");
    assert_eq!(ids(&site)[..2], [1, 3]);
}

#[test]
fn spared_entries_are_not_trimmed_in_place_of_others() {
    let (site, trim) = (site_with_ten(), ("/stream/trim", "by=MAXLEN&length=2&references=ACKED"));
    site.client().ok("XACK orders billing 1 2 3");
    let swap = ["XTRIM orders MINID 4", "XACK orders billing 4 5 6"];
    let form = preview_then(&site, trim, "spares 5 entries", &swap);
    assert_refused(&site, (trim.0, &form), "no longer need the same entries");
    site.visitor().write((trim.0, &format!("{form}&allow-more=yes"))).expect(303, "");
    assert_eq!(ids(&site), [7, 8, 9, 10]);
}

#[test]
fn a_trim_succeeds_while_the_stream_is_appended_to_read_and_trimmed_at_its_head() {
    for (references, left) in [("ACKED", &[5, 9, 10, 11][..]), ("KEEPREF", &[9, 10, 11])] {
        let site = site_with_ten();
        site.client().ok("XACK orders billing 1 3 4 6 7 8");
        let form = format!("by=MAXLEN&length=2&references={references}");
        let traffic = [
            "XADD orders MAXLEN 8 11-0 a b",
            "XREADGROUP GROUP billing alive STREAMS orders >",
            "XACK orders billing 9 11",
        ];
        let form = preview_then(&site, ("/stream/trim", &form), "from 1-0 to 8-0", &traffic);
        site.visitor().write(("/stream/trim", &form)).expect(303, "");
        assert_eq!(ids(&site), left, "{references}");
    }
}

#[test]
fn no_write_touches_a_stream_that_took_the_key_after_its_preview() {
    let site = Site::start("");
    let refill = |key: &str| {
        let mut client = site.client();
        client.pipeline((1..=3).map(|n| format!("XADD {key} {n}-0 keep me")));
        client.ok(&format!("XGROUP CREATE {key} billing $"));
        client.ok(&format!("XCLAIM {key} billing dead 0 1 2 3 FORCE IDLE 3600000"));
    };
    for write in WRITES {
        refill("other");
        let form = preview_then(&site, write, "", &["RENAME other orders"]);
        assert_refused(&site, (write.0, &form), "another stream has taken this key");
        let form = preview_then(&site, write, "", &["DEL orders"]);
        refill("orders");
        assert_refused(&site, (write.0, &form), "another stream has taken this key");
    }
}

#[test]
fn no_write_touches_entries_that_took_the_ids_after_its_preview() {
    let site = Site::start("");
    let refill = [
        "XTRIM orders MAXLEN 0",
        "XSETID orders 0-1 ENTRIESADDED 0",
        "XADD orders 1-0 keep me",
        "XADD orders 2-0 keep me",
        "XADD orders 3-0 keep me",
    ];
    for write in WRITES {
        let form = preview_then(&site, write, "", &refill);
        assert_refused(&site, (write.0, &form), "from 1-0 on are not the ones that you were shown");
    }
}

#[test]
fn a_rewind_stops_only_the_writes_that_reach_its_new_entries() {
    let (site, trim) = (Site::start(""), ("/stream/trim", "by=MAXLEN&length=0&references=KEEPREF"));
    site.client().ok("XACK orders billing 3");
    let (ack, trim_form) = (WRITES[2], preview_then(&site, trim, "from 1-0 to 3-0", &[]));
    let refill = ["XTRIM orders MAXLEN 0 ACKED", "XSETID orders 2-0", "XADD orders 2-1 keep me"];
    let ack_form = preview_then(&site, ack, "", &refill);
    assert_refused(&site, (trim.0, &format!("{trim_form}&confirm-empty=yes")), "from 2-1 on");
    site.visitor().write((ack.0, &ack_form)).expect(303, "");
}

#[test]
fn an_entry_that_was_shown_as_settled_is_not_acknowledged() {
    let (site, ack) = (Site::start(""), WRITES[2]);
    site.client().ok("XACK orders billing 1");
    let form =
        preview_then(&site, ack, "No longer pending", &["XCLAIM orders billing a 0 1 FORCE"]);
    assert_refused(&site, (ack.0, &form), "the fate of 1-0");
}

const DEAD_LETTER_POLICY: &str = "XPOLICY SETGROUP orders billing MAXDELIVERIES 2 DEADLETTER dead";

#[test]
fn an_entry_becomes_a_dead_letter_only_if_its_preview_said_so() {
    for (write, shown) in [
        (WRITES[0], "Will be claimed"),
        (WRITES[1], "Will be claimed"),
        (("/pending/return", "ids=1-0&mode=FAIL"), "Will be returned"),
    ] {
        let site = site_with_ten();
        site.client().ok(DEAD_LETTER_POLICY);
        let form = preview_then(&site, write, shown, &["XCLAIM orders billing a 0 1 IDLE 3600000"]);
        assert_refused(&site, (write.0, &form), "1-0 is now “Will be a dead letter”");
        let form = preview_then(&site, write, "Will be a dead letter", &[]);
        site.visitor().write((write.0, &form)).expect(303, "");
        assert_eq!(site.client().run("XLEN dead").integer(), 1);
    }
}

#[test]
fn dead_letters_go_only_to_the_stream_that_their_preview_named() {
    for write in [WRITES[0], WRITES[1], ("/pending/return", "ids=1-0&mode=FAIL")] {
        let site = site_with_ten();
        site.client().ok(DEAD_LETTER_POLICY);
        site.client().ok("XCLAIM orders billing a 0 1 IDLE 3600000");
        let redirect = "XPOLICY SETGROUP orders billing MAXDELIVERIES 2 DEADLETTER other";
        let form = preview_then(&site, write, "Dead letters go to “dead”", &[redirect]);
        assert_refused(&site, (write.0, &form), "dead letters now go to “other”");
        let form = preview_then(&site, write, "Dead letters go to “other”", &[]);
        site.visitor().write((write.0, &form)).expect(303, "");
        assert_eq!(site.client().run("XLEN other").integer(), 1);
    }
}

#[test]
fn the_preview_of_a_return_foretells_its_dead_letters_in_each_mode() {
    for (mode, moved) in [("SILENT", 1), ("FAIL", 2), ("FATAL", 3)] {
        let site = site_with_ten();
        let (visitor, mut client) = (site.visitor(), site.client());
        client.pipeline((2..=3).map(|n| format!("XCLAIM orders billing a 0 {n} RETRYCOUNT {n}")));
        client.ok(DEAD_LETTER_POLICY);
        client.ok("XDEL orders 4");
        let form = format!("ids=1+2+3+4&mode={mode}");
        let preview = visitor.write(("/pending/return/preview", &form));
        assert_eq!(preview.body.matches("Will be a dead letter").count(), moved, "{mode}");
        let form = preview_then(&site, ("/pending/return", &form), "Will be returned", &[]);
        visitor.write(("/pending/return", &form)).expect(303, "");
        assert_eq!(client.run("XLEN dead").integer() as usize, moved, "{mode}");
    }
}
