//! Checks that the tests of every type share.
//!
//! A *script* has a command on each line, then `=>` and its reply in [`Value`]'s one-line form.
//! A line without `=>` must only succeed. `''` is an empty argument. If the reply differs on
//! RESP3 in more than its nulls, that form follows ` | `.

use thalweg_tests::{Client, Daemon, Redis, Value};

pub const WRONG_TYPE: &str = "-WRONGTYPE Operation against a key holding the wrong kind of value";
pub const OOM: &str = "-OOM command not allowed when used memory > 'maxmemory'.";

/// For each type, a command that creates the key `k`.
const CREATORS: &[(&str, &str)] = &[
    ("string", "SET k 1"),
    ("hash", "HSET k a 1"),
    ("list", "RPUSH k a"),
    ("set", "SADD k a"),
    ("zset", "ZADD k 1 a"),
    ("stream", "XADD k 1 a 1"),
];

/// The server under test.
pub enum Server {
    Thalweg(Daemon),
    Redis(Redis),
}

impl Server {
    pub fn start() -> Self {
        match std::env::var_os("THALWEG_VALUES_ON_REDIS") {
            Some(_) => Self::Redis(Redis::start(&[])),
            None => Self::Thalweg(Daemon::start(&[])),
        }
    }

    pub fn client(&self) -> Client {
        match self {
            Self::Thalweg(daemon) => daemon.client(),
            Self::Redis(redis) => redis.client(),
        }
    }
}

fn lines(script: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let lines = script.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.map(|line| match line.split_once("=>") {
        Some((command, expected)) => (command.trim(), Some(expected.trim())),
        None => (line, None),
    })
}

#[track_caller]
fn run(client: &mut Client, command: &str) -> Value {
    let words = command.split_whitespace().map(|word| if word == "''" { "" } else { word });
    client.call(&Vec::from_iter(words))
}

/// Runs a script on a RESP2 connection.
#[track_caller]
pub fn play(client: &mut Client, script: &str) {
    play_as(client, script, |forms| forms.split(" | ").next().unwrap_or(forms).to_owned());
}

#[track_caller]
fn play_as(client: &mut Client, script: &str, choose_form: fn(&str) -> String) {
    let mut faults = String::new();
    for (command, expected) in lines(script) {
        let (reply, expected) = (run(client, command), expected.map(choose_form));
        if expected.as_ref().map_or(reply.is_error(), |it| *it != reply.to_string()) {
            let expected = expected.as_deref().unwrap_or("no error");
            faults += &format!("\n{command}\n  expected {expected}\n       got {reply}");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

/// Runs a script on an empty store, once for each protocol.
#[track_caller]
pub fn check_replies(script: &str) {
    let server = Server::start();
    play(&mut server.client(), script);
    server.client().ok("FLUSHALL");
    play_as(&mut server.client().resp3(), script, |forms| match forms.split_once(" | ") {
        Some((_, resp3)) => resp3.to_owned(),
        None if forms.starts_with('-') => forms.to_owned(),
        None => forms.replace("nil-array", "null").replace("nil", "null"),
    });
}

/// Checks that each command, one to a line, is refused when `k` holds any type but `own_type`,
/// and that stream commands refuse a key of that type.
#[track_caller]
pub fn check_wrong_types(own_type: &str, commands: &str) {
    const ON_STREAMS: &str =
        "XADD k * a 1 \n XLEN k \n XRANGE k - + \n XREAD STREAMS k 0 \n XREAD STREAMS k $";
    let server = Server::start();
    let mut client = server.client();
    for &(key_type, creator) in CREATORS {
        let commands = if key_type == own_type { ON_STREAMS } else { commands };
        let refusals = lines(commands).map(|(command, _)| format!("{command} => {WRONG_TYPE}\n"));
        let refusals: String = refusals.collect();
        play(&mut client, &format!("FLUSHALL \n {creator} \n {refusals} TYPE k => +{key_type}"));
    }
}

/// Runs commands, one to a line. After `=>` come the keyspace events that the command must raise,
/// as in `new k, set k`. The events of a line without `=>` are not checked.
#[track_caller]
pub fn check_events(script: &str) {
    const PREFIX: &str = "__keyevent@0__:";
    let server = Server::start();
    let (mut client, mut subscriber) = (server.client(), server.client());
    client.ok("CONFIG SET notify-keyspace-events EAmnoc");
    subscriber.ok(&format!("PSUBSCRIBE {PREFIX}*"));
    let mut faults = String::new();
    for (command, expected) in lines(script) {
        run(&mut client, command);
        client.ok(&format!("PUBLISH {PREFIX}end mark"));
        let messages = std::iter::repeat_with(|| subscriber.read());
        let events =
            messages.map(|it| format!("{} {}", &it[2].text()[PREFIX.len()..], it[3].text()));
        let events = Vec::from_iter(events.take_while(|event| event != "end mark")).join(", ");
        if let Some(expected) = expected.filter(|expected| *expected != events) {
            faults += &format!("\n{command}\n  expected {expected}\n       got {events}");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

/// Runs the script `writes`, and checks that the script `reads` passes then and after a kill -9.
/// It does so with no checkpoint, and with one after each line of `writes` in turn.
#[track_caller]
pub fn check_survival(writes: &str, reads: &str) {
    let writes = Vec::from_iter(writes.lines().filter(|line| !line.trim().is_empty()));
    let mut daemon = Daemon::start(&["--checkpoint-interval", "1h", "--log-file-bytes", "1MiB"]);
    for checkpoint in 0..=writes.len() {
        let (stored, logged) = writes.split_at(checkpoint);
        let script = format!("FLUSHALL \n {} \n SAVE \n {}", stored.join("\n"), logged.join("\n"));
        play(&mut daemon.client(), &script);
        play(&mut daemon.client(), reads);
        daemon.restart();
        play(&mut daemon.client(), reads);
    }
}
