//! A running daemon as the destination. Its clients go on meanwhile.

use std::collections::BTreeSet;
use std::time::Duration;

use thalweg::rdb::{GroupState, Page};
use thalweg::{GroupLimits, Limit, Name, References, StreamLimits};

use super::destination::{Destination, Finished, Refusal, TAKEN};
use crate::migration::Result;
use crate::migration::client::{Reply, Server, Wire, pipeline};
use crate::migration::model::{Outline, draft_of};
use crate::migration::server::ServerTarget;
use crate::migration::sides::{Step, Target};
use crate::outcome::Failure;

const NO_RETENTION: &str = "MAXAGE 0 MAXBYTES 0 MAXLEN 0";
const NO_GROUP_TIMERS: &str = "MAXDELIVERIES 0 CONSUMERIDLE 0 ACKWAIT 0";
const PLACEHOLDERS_AT_ONCE: usize = 4096;

/// Refuses a server that is not a Thalweg daemon of this release or a later one.
pub fn connect(mut server: Server) -> Result<ServerTarget> {
    // A command without arguments does nothing, and its error tells whether it is known.
    match server.try_call(&["XPREPEND"])? {
        Reply::Error(it) if it.contains("wrong number of arguments") => ServerTarget::new(server),
        _ => Err(Failure::Usage(format!(
            "{} is not a Thalweg daemon that `restore` can write to, as it lacks the internal \
             command XPREPEND; `export` copies a backup to any Redis server",
            server.label
        ))),
    }
}

/// A command's words.
#[derive(Default)]
struct Request(Vec<Vec<u8>>);

impl Request {
    fn new(words: &str, key: &[u8]) -> Self {
        Self::default().words(words).name(key)
    }

    fn words(mut self, words: &str) -> Self {
        self.0.extend(words.split_whitespace().map(Vec::from));
        self
    }

    fn name(mut self, name: &[u8]) -> Self {
        self.0.push(name.into());
        self
    }

    fn option(self, name: &str, limit: &Option<Limit<u64>>) -> Self {
        limit.iter().fold(self, |all, it| all.words(&format!("{name} {}", it.value)))
    }

    fn time(self, name: &str, limit: &Option<Limit<Duration>>) -> Self {
        limit.iter().fold(self, |all, it| all.words(&format!("{name} {}", it.value.as_millis())))
    }

    fn borrowed(&self) -> Vec<&[u8]> {
        self.0.iter().map(|it| &**it).collect()
    }
}

impl Destination for ServerTarget {
    fn takes_redriven_entries(&self) -> bool {
        false
    }

    /// The daemon's policy rules may match the draft's name. They would trim it and release its
    /// pending entries before it is read back, so they are turned off before it has either. Then,
    /// as in [`Step::Create`], placeholders let entries be pending that the stream no longer has.
    fn create(&mut self, key: &Name, groups: &[GroupState]) -> Result<()> {
        let draft = draft_of(key);
        self.apply(key, Step::Create(&[]))?;
        let unlimited = Request::new("XPOLICY SET", &draft).words(NO_RETENTION).words("QUOTA 0");
        self.send(key, &unlimited.borrowed())?;
        let ids = BTreeSet::from_iter(groups.iter().flat_map(|it| &it.pending).map(|row| row.id));
        for ids in Vec::from_iter(ids).chunks(PLACEHOLDERS_AT_ONCE) {
            let mut page = Page::default();
            ids.iter().for_each(|id| page.push(*id, [("", "")]));
            self.apply(key, Step::Append(&page))?;
        }
        for group in groups {
            let on_group = |words| Request::new(words, &draft).name(&group.name);
            self.send(key, &on_group("XGROUP CREATE").words("0").borrowed())?;
            self.send(key, &on_group("XPOLICY SETGROUP").words(NO_GROUP_TIMERS).borrowed())?;
            self.apply(key, Step::PutGroup { group, is_new: false })?;
        }
        self.apply(key, Step::Trim(None))?;
        self.apply(key, Step::SetCounters(&Outline::default()))
    }

    fn publish(&mut self, drafts: &[Finished]) -> Result<Vec<Refusal>> {
        let transactions = drafts.iter().map(publishing).collect::<Result<Vec<_>>>()?;
        let replies = run(self, &transactions)?.into_iter();
        let refusal = |last| (last == Reply::Integer(0)).then(|| TAKEN.to_owned());
        Ok(replies.map(|it| it.map_or_else(Some, refusal)).collect())
    }

    fn prepend(&mut self, key: &Name, count: u64, persists: bool) -> Result<Refusal> {
        let mut requests = Vec::new();
        if persists {
            requests.push(Request::new("XPOLICY SET", key).words(NO_RETENTION));
            requests.push(Request::new("PERSIST", key));
        }
        requests.push(Request::new("XPREPEND", key).name(&draft_of(key)).words(&count.to_string()));
        let refusal = run(self, &[requests])?.into_iter().find_map(|it| it.err());
        // A transaction is not rolled back.
        let caveat =
            if persists { "; its retention and expiry may be off all the same" } else { "" };
        Ok(refusal.map(|it| it + caveat))
    }

    /// The daemon counts a restored entry's age from now, so no limit on age is passed.
    fn is_over_limits(&mut self, key: &Name, length: u64) -> Result<bool> {
        let server = self.settled()?;
        let mut ask = |words| server.try_call(&Request::new(words, key).0);
        // A client may have deleted the key since.
        let limits @ Reply::Array(_) = ask("XPOLICY GET")? else { return Ok(false) };
        let limit = |name| limits.field(name)?.at(0)?.number();
        let (max_len, max_bytes) = (limit("maxlen")?, limit("maxbytes")?);
        let mut figure = |words| ask(words).map(|it| it.number().unwrap_or(0));
        // Retention may trim the stream at any moment. The length is asked for after the size, so
        // either the size is still too large or the length has fallen.
        let is_too_large =
            max_bytes > 0 && (figure("MEMORY USAGE")? > max_bytes || figure("XLEN")? < length);
        Ok(is_too_large || (1..length).contains(&max_len))
    }
}

fn publishing(finished: &Finished) -> Result<Vec<Request>> {
    let (draft, mut requests) = (draft_of(finished.key), Vec::new());
    if let Some(original) = &finished.original {
        let limits = original.limits()?;
        requests.push(Request::new("XPOLICY RESET", &draft));
        requests.extend(with_limits(Request::new("XPOLICY SET", &draft), &limits));
        if finished.persists {
            requests.push(Request::new("XPOLICY SET", &draft).words(NO_RETENTION));
        }
        for (group, limits) in &limits.groups {
            let on_group = |words| Request::new(words, &draft).name(group);
            requests.push(on_group("XPOLICY RESET"));
            requests.extend(with_group_limits(on_group("XPOLICY SETGROUP"), limits));
        }
    }
    requests.push(match finished.expires_at {
        Some(at) => Request::new("PEXPIREAT", &draft).words(&at.to_string()),
        None => Request::new("PERSIST", &draft),
    });
    let rename = if finished.may_replace { "RENAME" } else { "RENAMENX" };
    requests.push(Request::new(rename, &draft).name(finished.key));
    Ok(requests)
}

/// `None` if there is no limit to set. The backup is open without rules, so all are its own.
fn with_limits(request: Request, limits: &StreamLimits) -> Option<Request> {
    let bare = request.0.len();
    let references = limits.references.as_ref().map_or("", |it| match it.value {
        References::Delete => "DELREF",
        References::Acked => "ACKED",
        _ => "KEEPREF",
    });
    let request = (request.time("MAXAGE", &limits.max_age))
        .option("MAXBYTES", &limits.max_bytes)
        .option("MAXLEN", &limits.max_len)
        .option("QUOTA", &limits.quota)
        .words(references);
    (request.0.len() > bare).then_some(request)
}

fn with_group_limits(request: Request, limits: &GroupLimits) -> Option<Request> {
    let bare = request.0.len();
    let mut request = request.option("MAXDELIVERIES", &limits.max_deliveries);
    if let Some(target) = &limits.dead_letter {
        request = request.words("DEADLETTER").name(&target.value);
    }
    if let Some(Limit { value: waits, .. }) = &limits.backoff {
        let (first, longest) = (waits.first.as_millis(), waits.longest.as_millis());
        request = request.words(&format!("BACKOFF {first} {longest}"));
    }
    let request = (request.time("CONSUMERIDLE", &limits.consumer_idle))
        .time("ACKWAIT", &limits.ack_wait)
        .option("MAXPENDING", &limits.max_pending);
    (request.0.len() > bare).then_some(request)
}

/// Runs each list of requests as a transaction, and gives its first error or its last reply.
fn run(
    target: &mut ServerTarget,
    transactions: &[Vec<Request>],
) -> Result<Vec<std::result::Result<Reply, String>>> {
    let ask = |wire: &mut Wire, requests: &Vec<Request>| {
        wire.queue(&[b"MULTI"]);
        requests.iter().for_each(|it| wire.queue(&it.borrowed()));
        wire.queue(&[b"EXEC"]);
    };
    let read = |wire: &mut Wire, requests: &Vec<Request>| {
        let refused =
            (0..=requests.len()).try_fold(None, |first, _| wire.skip().map(|it| first.or(it)))?;
        let replies = match Reply::read(wire)? {
            Reply::Array(replies) => replies,
            other => vec![other],
        };
        let failed = replies.iter().find_map(|it| match it {
            Reply::Error(message) => Some(message.clone()),
            _ => None,
        });
        Ok(refused
            .or(failed)
            .map_or_else(|| Ok(replies.last().cloned().unwrap_or(Reply::Nil)), Err))
    };
    pipeline(&mut target.settled()?.wire, transactions, ask, read)
}
