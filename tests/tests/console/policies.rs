//! Editing policies, and the due times that they give pending rows.

use thalweg_tests::wait_until;

use crate::support::{GROUP, Site};

const OF_STREAM: &str = "/stream/policy";
const OF_GROUP: &str = "/pending/policy";

/// Previews an edit and confirms it.
#[track_caller]
fn apply(site: &Site, path: &str, form: &str, shown: &str) {
    let visitor = site.visitor();
    let fields = visitor.preview((path, form), shown);
    visitor.follow(&visitor.write((path, &format!("{form}&{fields}")))).expect(200, "Changed the");
}

/// A limit's value and origin, from XPOLICY GET.
fn limit(site: &Site, name: &str) -> (i64, String) {
    let all = site.client().ok("XPOLICY GET orders");
    let is_of_stream = ["maxage", "maxlen", "maxbytes", "quota"].contains(&name);
    let pair = if is_of_stream { all.field(name) } else { all.field("groups")[0].field(name) };
    (pair[0].integer(), pair[1].text().to_owned())
}

#[test]
fn retention_removes_what_the_preview_counted() {
    for (form, removed, left) in [
        ("maxlen=30", "70 entries", 30),
        ("maxlen=30&references=ACKED", "47 entries", 53),
        ("maxlen=90&references=ACKED", "10 entries", 90),
        ("maxage=1ms", "100 entries", 0),
        ("maxage=1ms&maxlen=90&references=ACKED", "47 entries", 53),
    ] {
        let site = Site::start("");
        let (visitor, mut client) = (site.visitor(), site.client());
        client.pipeline((4..=100).map(|n| format!("XADD orders {n}-0 a b")));
        client.ok("XGROUP SETID orders billing 50-0");
        let shown = format!("will remove {removed} now, and leave {left}.");
        // Append times are rounded up to a second.
        wait_until(&shown, || {
            visitor.write(("/stream/policy/preview", form)).body.contains(&shown)
        });
        assert_eq!(client.ok("XLEN orders").integer(), 100);
        apply(&site, OF_STREAM, form, &shown);
        wait_until("retention", || client.ok("XLEN orders").integer() == left);
    }
}

#[test]
fn a_limit_on_size_is_forecast_from_the_stored_entries() {
    let site = Site::start("");
    let (visitor, mut client) = (site.visitor(), site.client());
    // Values that rise evenly would take almost no space.
    client.pipeline((4..=2000_u64).map(|n| format!("XADD orders {n}-0 a {}", n.pow(5) % 999_983)));
    client.ok("SAVE");
    let fields = visitor.preview((OF_STREAM, "maxbytes=2kb"), "yet to read or acknowledge");
    let removed = fields.split('&').find_map(|it| it.strip_prefix("removed=")).unwrap();
    let left = 2000 - removed.parse::<i64>().unwrap();
    assert!((1..2000).contains(&left), "{left}");
    apply(&site, OF_STREAM, "maxbytes=2kb", "not set → 2KiB");
    wait_until("retention", || client.ok("XLEN orders").integer() == left);
    visitor.preview((OF_STREAM, "quota=100"), "refuses appends");
}

#[test]
fn a_blank_follows_the_config_rule_and_zero_overrides_it() {
    let site = Site::start("[[policy]]\nkeys = 'ord*'\nmaxlen = 500\nackwait = '1d'");
    let visitor = site.visitor();
    visitor.get("/stream?stream=orders").expect(200, "<code>ord*</code> gives <bdi>500<");
    visitor.get(&format!("/pending?{GROUP}")).expect(200, "<code>ord*</code> gives <bdi>1d<");
    apply(&site, OF_STREAM, "maxlen=0&quota=1.5gb", "500 (config rule “ord*”) → off");
    apply(&site, OF_GROUP, "ackwait=2d", "1d (config rule “ord*”) → 2d");
    assert_eq!(limit(&site, "maxlen"), (0, "stream".to_owned()));
    assert_eq!(limit(&site, "ackwait"), (172_800_000, "group".to_owned()));
    apply(&site, OF_STREAM, "maxlen=", "off → 500 (config rule");
    apply(&site, OF_GROUP, "ackwait=", "2d → 1d (config rule");
    assert_eq!(limit(&site, "maxlen"), (500, "config:ord*".to_owned()));
    assert_eq!(limit(&site, "ackwait"), (86_400_000, "config:ord*".to_owned()));
    assert_eq!(limit(&site, "quota"), (3 << 29, "stream".to_owned()));
    visitor.get("/audit").expect(200, "Quota: not set → 1536MiB");
}

#[test]
fn an_edit_whose_preview_is_out_of_date_is_refused() {
    for (path, form, meanwhile, refusal) in [
        (OF_STREAM, "maxlen=3", "XADD orders 4-0 a b", "to remove have gone from 0 to 1"),
        (OF_STREAM, "maxlen=9", "XPOLICY SET orders DELREF", "not as they were"),
        (
            OF_GROUP,
            "ackwait=1d",
            "XPOLICY SETGROUP orders billing MAXPENDING 7",
            "not as they were",
        ),
        (
            OF_GROUP,
            "maxdeliveries=5&deadletter=dead",
            "XCLAIM orders billing dead 0 1-0 RETRYCOUNT 5",
            "out of deliveries have gone from 0 to 1",
        ),
    ] {
        let site = Site::start("");
        let visitor = site.visitor();
        let form = format!("{form}&{}", visitor.preview((path, form), "not set →"));
        site.client().ok(meanwhile);
        site.assert_unchanged_by(|| {
            visitor.write((path, &form)).expect(409, refusal);
        });
    }
}

#[test]
fn a_bad_limit_is_named_and_changes_nothing() {
    let site = Site::start("");
    site.client().ok("XPOLICY SETGROUP orders billing MAXPENDING 7");
    let visitor = site.visitor();
    site.assert_unchanged_by(|| {
        for (path, form, refusal) in [
            (OF_STREAM, "maxage=30", "Maximum age: write it like"),
            (OF_STREAM, "maxlen=-1", "Maximum length: must be between"),
            (OF_STREAM, "quota=lots", "Quota: write it like"),
            (OF_STREAM, "references=ALL", "choose KEEPREF"),
            (OF_STREAM, "maxlen=", "would change no limit"),
            (OF_GROUP, "backoff-first=1m&backoff-longest=1s", "no shorter"),
            (OF_GROUP, "maxdeliveries=3", "together"),
            (OF_GROUP, "maxpending=&maxdeliveries=3&deadletter=orders", "its own dead-letter"),
        ] {
            visitor.write((path, form)).expect(400, refusal);
        }
    });
}

#[test]
fn a_group_policy_needs_the_rights_that_xpolicy_does() {
    let config = |rights: &str| {
        let user = "requirepass = 'owner'\n[[user]]\nname = 'ana'\npassword = 'secret'";
        format!("{user}\nconsole-view = '*'\nconsole-write = ['orders', 'dead']\n{rights}")
    };
    let mut site = Site::start(&config(""));
    let ana = site.signed_in("ana", "secret");
    let to = |target: &str| ana.write((OF_GROUP, &format!("maxdeliveries=3&deadletter={target}")));
    to("dead").expect(403, "“read contents” right on “orders”");
    site.reload(&config("console-read = 'orders'"));
    to("payroll").expect(403, "“write” right on “payroll”");
    to("dead").expect(303, "");

    // A target that someone else set can be kept, but not sent more.
    site.client().ok("XPOLICY SETGROUP orders billing MAXDELIVERIES 3 DEADLETTER payroll");
    ana.write((OF_GROUP, "maxpending=9")).expect(303, "");
    ana.write((OF_GROUP, "maxdeliveries=2")).expect(403, "“write” right on “payroll”");
    assert_eq!(limit(&site, "maxdeliveries").0, 3);
}

#[test]
fn pending_rows_say_when_they_are_due() {
    let site = Site::start("");
    let (visitor, page) = (site.visitor(), format!("/pending?{GROUP}"));
    visitor.get(&page).expect(200, "Tick 1-0").lacks("Next due");
    site.client().ok("XCLAIM orders billing alive 0 2-0 JUSTID");
    let form = "ackwait=30m&backoff-first=5h&backoff-longest=5h";
    apply(&site, OF_GROUP, form, "taken from their consumers at once: 2 entries");
    assert_eq!(limit(&site, "backoff-longest").0, 18_000_000);
    wait_until("the release", || visitor.get(&page).between("retry in</span> ", "<").len() == 2);
    site.client().ok("XNACK orders billing SILENT IDS 1 3-0");
    let sorted = visitor.get(&format!("{page}&sort=due"));
    sorted.expect(200, "due now").expect(200, "times out in</span> 29m");
    assert_eq!(sorted.ids(), ["3-0", "2-0", "1-0"]);

    let claim = ("/pending/claim", "ids=1-0&consumer=rescuer&min-idle=60");
    visitor.preview(claim, "Waiting out a back-off");
    visitor.follow(&visitor.write(claim)).expect(200, "waiting out a back-off: 1 entry");
    let forced = ("/pending/claim", "ids=1-0&consumer=rescuer&min-idle=0&confirm-zero=yes");
    visitor.follow(&visitor.write(forced)).expect(200, "Claimed 1 of 1");
}
