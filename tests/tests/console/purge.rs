//! What a purge does to the audit trail.

use std::path::Path;
use std::process::Command;

use thalweg::unstable::holds_trace;
use thalweg_tests::{output_of, tool_binary};

use crate::support::{Site, WRITES};

fn is_in_files(path: &Path, name: &str) -> bool {
    match path.read_dir() {
        Ok(mut entries) => entries.any(|it| is_in_files(&it.expect("a name").path(), name)),
        Err(_) => holds_trace(&std::fs::read(path).unwrap_or_default(), name.as_bytes()),
    }
}

#[test]
fn names_leave_the_trail_as_their_bearers_go_and_the_records_stay() {
    let ana = "[[user]]\nname = 'ana'\npassword = 'secret'\nconsole-view = 'orders'";
    let mut site = Site::start(&format!("requirepass = 'owner'\n{ana}"));
    let (owner, mut client) = (site.signed_in("default", "owner"), site.client());
    owner.write(WRITES[0]).expect(303, "");
    owner.write(("/pending/policy", "maxdeliveries=3&deadletter=graveyard")).expect(303, "");
    owner.write(("/pending/return", "ids=2-0&mode=FATAL")).expect(303, "");
    let letter = client.ok("XRANGE graveyard - +")[0][0].text().to_owned();
    let redrive = "/dead-letters/redrive?stream=graveyard&source=orders&group=billing";
    owner.post(redrive, &format!("ids={letter}&reason=billing+is+back")).expect(303, "");
    owner.write(WRITES[5]).expect(303, "");
    let whole = owner.get("/audit").between("<tbody>", "</tbody>");
    client.ok("PURGE");
    assert_eq!(owner.get("/audit").between("<tbody>", "</tbody>"), whole);

    let steps = [
        (&["XGROUP DELCONSUMER orders billing rescuer"][..], "rescuer"),
        (&["XGROUP DESTROY orders billing", "DEL graveyard"], "billing"),
        (&[], "graveyard"),
    ];
    for (lines, name) in steps {
        assert_eq!(is_in_files(site.daemon.dir(), name), !lines.is_empty(), "{name}");
        lines.iter().for_each(|line| _ = client.ok(line));
        client.ok("PURGE");
        assert!(!is_in_files(site.daemon.dir(), name), "{name}");
    }
    site.signed_in("ana", "secret").get("/audit").expect(200, "Claimed 1 of 1 entry for “…”");

    client.ok("DEL orders");
    site.daemon.terminate();
    output_of(Command::new(tool_binary()).arg("purge").arg(site.daemon.dir()));
    assert!(!is_in_files(site.daemon.dir(), "orders"));
    site.daemon.restart();
    let trail = site.signed_in("default", "owner").get("/audit");
    assert_eq!(trail.body.matches("<td><bdi>default</bdi>").count(), 5);
    assert_eq!(trail.body.matches(">purged<").count(), 5);
    trail.expect(200, "Removed 2 entries").expect(200, "… is back").expect(200, "Sent 1 of 1");
    site.signed_in("ana", "secret").get("/audit").expect(200, "No records");
}
