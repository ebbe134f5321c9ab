//! The dead-letter view, Redrive and Discard.

use crate::support::{Response, Site, Visitor};

const BILLING: &str = "stream=dead&source=orders&group=billing";

/// `dead` gets 1-0 and 2-0 from `billing`, then 1-0 from `shipping`, then a letter from `payroll`.
fn start(config: &str) -> (Site, Vec<String>) {
    let site = Site::start(config);
    let mut client = site.client();
    client.ok("XADD payroll 1-0 salary 9000");
    client.ok("XGROUP CREATE orders shipping $");
    client.ok("XGROUP CREATE payroll clerks $");
    for (group, ids) in
        [("orders billing", "2 1-0 2-0"), ("orders shipping", "1 1-0"), ("payroll clerks", "1 1-0")]
    {
        client.ok(&format!("XPOLICY SETGROUP {group} MAXDELIVERIES 3 DEADLETTER dead"));
        client.ok(&format!("XNACK {group} FATAL IDS {ids} FORCE"));
    }
    let letters = client.ok("XRANGE dead - +");
    (site, (0..4).map(|index| letters[index][0].text().to_owned()).collect())
}

fn ana(rights: &str) -> String {
    format!(
        "requirepass = 'owner'\n[[mask]]\nkeys = 'orders'\nfields = 'card'\n\
         [[user]]\nname = 'ana'\npassword = 'secret'\nconsole-view = ['dead', 'orders']\n{rights}"
    )
}

fn act(visitor: &Visitor, action: &str, form: &str) -> Response {
    visitor.post(&format!("/dead-letters/{action}?{BILLING}"), &format!("{form}&reason=outage"))
}

fn length(site: &Site) -> i64 {
    site.client().ok("XLEN dead").integer()
}

#[test]
fn letters_are_shown_by_sender_under_their_sources_masks_and_rights() {
    let (site, letters) = start(&ana("console-read = 'dead'"));
    site.client().ok("XADD dead * note <script>");
    let ana = site.signed_in("ana", "secret");
    let page = ana.follow(&ana.get("/dead-letters?stream=dead"));
    page.expect(200, "Counted the whole stream: 5 entries").expect(200, "may not view: 1.");
    page.expect(200, "Not dead letters: 1.").expect(200, ">tea<").expect(200, ">shipping<");
    page.lacks("4111-").lacks("payroll").lacks("clerks").lacks("<dialog");
    assert_eq!(page.between("data-label=\"Letters\">", "<"), ["2", "1"]);
    assert_eq!(page.ids(), letters[..2]);
    let hidden = ana.get("/dead-letters?stream=dead&source=payroll&group=clerks");
    hidden.expect(200, "“view” right").lacks("9000");
    ana.get("/dead-letters?stream=orders").expect(200, "“read contents” right");
}

#[test]
fn a_redrive_returns_letters_to_their_own_group_even_after_a_trim() {
    let (site, letters) = start("");
    let (visitor, mut client) = (site.visitor(), site.client());
    client.ok("XTRIM orders MAXLEN 0");
    let ids = format!("ids={}+{}", letters[0], letters[2]);
    let preview = act(&visitor, "redrive/preview", &ids);
    preview.expect(200, "1 entry will go back to “billing” on “orders”").expect(200, "Not among");
    let outcome =
        visitor.follow(&act(&visitor, "redrive", &format!("{ids}&{}", preview.hidden_fields())));
    outcome.expect(200, "Sent 1 of 2 entries back").expect(200, "dead letters: 1 entry");
    assert_eq!(length(&site), 3);
    visitor.get("/audit?match=orders").expect(200, "Redrive").expect(200, "outage");

    // The group has its own copy, so the console must not call it gone, or drop it in a claim.
    let pending = visitor.get("/pending?stream=orders&group=billing");
    assert_eq!(pending.expect(200, "due now").between("Only its ID is still", ">").len(), 1);
    visitor.preview(("/pending/claim", "ids=1-0&min-idle=60"), "Will be claimed");
    let read = client.ok("XREADGROUP GROUP billing worker STREAMS orders >");
    assert_eq!(read[0][1][0][0].text(), "1-0");
    assert_eq!(read[0][1][0][1][3].text(), "4111-1");
    assert_eq!(client.ok("XPENDING orders shipping")[0].integer(), 0);
}

#[test]
fn a_letter_that_cannot_go_back_stays_and_says_why() {
    let (site, letters) = start("");
    let (visitor, mut client) = (site.visitor(), site.client());
    let ids = format!("ids={}", letters[0]);
    client.ok("XCLAIM orders billing worker 0 1-0 FORCE");
    act(&visitor, "redrive/preview", &ids).expect(200, "the group has it pending");
    visitor.follow(&act(&visitor, "redrive", &ids)).expect(200, "the group has them pending");
    client.ok("XGROUP DESTROY orders billing");
    act(&visitor, "redrive/preview", &ids).expect(200, "its group is gone");
    visitor.follow(&act(&visitor, "redrive", &ids)).expect(200, "because the group is gone");
    assert_eq!(length(&site), 4);
    visitor.follow(&act(&visitor, "discard", &ids)).expect(200, "Discarded 1 of 1");
}

#[test]
fn both_actions_need_rights_on_the_source_and_on_the_letters() {
    let (mut site, letters) = start(&ana(""));
    let (visitor, ids) = (site.signed_in("ana", "secret"), format!("ids={}", letters[0]));
    for (rights, refusal) in [
        ("console-read = '*'\nconsole-write = 'dead'", "“write” right on “orders”"),
        ("console-read = '*'\nconsole-write = 'orders'", "“write” right on “dead”"),
        ("console-write = '*'", "“read contents” right on “dead”"),
    ] {
        site.reload(&ana(rights));
        site.assert_unchanged_by(|| {
            for action in ["redrive", "discard", "redrive/preview", "discard/preview"] {
                let form = format!("token={}&{ids}&reason=x", visitor.token());
                let address = format!("/dead-letters/{action}?{BILLING}");
                visitor.send("POST", &address, &form).expect(403, refusal);
            }
        });
    }
    // Naming a source that one may write to gives no hold on another's letters.
    site.reload(&ana("console-read = '*'\nconsole-write = '*'"));
    for action in ["redrive", "discard"] {
        let response = act(&visitor, action, &format!("ids={}", letters[3]));
        visitor.follow(&response).expect(200, " 0 of 1 entry");
    }
    assert_eq!(length(&site), 4);
}

#[test]
fn a_write_takes_only_the_letters_that_its_preview_named() {
    let (site, letters) = start("");
    let (visitor, mut client) = (site.visitor(), site.client());
    let batch = act(&visitor, "discard/preview", "count=100");
    let form = batch.expect(200, "2 entries will be deleted, and 2 will stay").hidden_fields();
    client.ok("XNACK orders billing FATAL IDS 1 3-0");
    visitor.post(&format!("/dead-letters/discard?{BILLING}"), &form).expect(400, "Give a reason");

    let ids = format!("ids={}", letters[0]);
    let redrive = format!("{ids}&{}", act(&visitor, "redrive/preview", &ids).hidden_fields());
    client.ok("DEL orders");
    client.ok("XGROUP CREATE orders billing $ MKSTREAM");
    site.assert_unchanged_by(|| {
        act(&visitor, "redrive", &redrive).expect(409, "a new one");
    });

    let outcome = visitor.follow(&act(&visitor, "discard", &form));
    assert_eq!(outcome.expect(200, "Discarded 2 of 2").ids().len(), 1);
    assert_eq!(length(&site), 3);
}

#[test]
fn a_long_stream_is_counted_and_listed_in_parts() {
    let site = Site::start("");
    let letter = |n: u32| {
        let group = if n > 50_000 { "late" } else { "billing" };
        format!(
            "XADD dead {n}-0 a b dead-letter-stream orders dead-letter-id {n}-1 \
             dead-letter-group {group} dead-letter-consumer c dead-letter-deliveries 3"
        )
    };
    let mut client = site.client();
    for thousand in 0..51 {
        client.pipeline((1..=1000).map(|n| letter(thousand * 1000 + n)));
    }
    let visitor = site.visitor();
    let first = visitor.get(&format!("/dead-letters?{BILLING}"));
    first.expect(200, "Counted 50,000 of the stream’s 51,000 entries").lacks(">late<");
    assert_eq!(visitor.get(&first.link("Next letters").unwrap()).ids()[0], "101-0");
    let second = visitor.get(&first.link("Count the next part").unwrap());
    second.expect(200, "Counted 1,000 of the stream’s 51,000 entries").expect(200, ">late<");
    assert_eq!(visitor.get("/dead-letters?stream=dead&source=orders&group=late").ids().len(), 100);

    act(&visitor, "redrive/preview", "count=1001").expect(400, "from 1 to 1,000");
    let batch = act(&visitor, "redrive/preview", "count=1000");
    let form = batch.expect(200, "stops before 1001-0").hidden_fields();
    visitor.follow(&act(&visitor, "redrive", &form)).expect(200, "Sent 1,000 of 1,000");
    assert_eq!(client.ok("XPENDING orders billing")[0].integer(), 1003);
}
