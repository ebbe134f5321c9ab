//! Which connections CLIENT KILL and CLIENT LIST mean.

use crate::commands::context::Context;
use crate::protocol::error::{CommandError, CommandResult, integer_or};
use crate::resp::{Args, parse_integer};
use crate::state::{ClientHandle, Clients};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Normal,
    Subscriber,
    /// A client type that Redis knows, but that no connection here can have.
    Replication,
}

impl Kind {
    pub fn parse(name: &[u8]) -> CommandResult<Self> {
        match name.to_ascii_lowercase().as_slice() {
            b"normal" => Ok(Self::Normal),
            b"pubsub" => Ok(Self::Subscriber),
            b"master" | b"replica" | b"slave" => Ok(Self::Replication),
            _ => Err(CommandError::quoting("ERR Unknown client type '{}'", &[name])),
        }
    }

    pub fn of(client: &ClientHandle) -> Self {
        if client.profile().is_subscribed() {
            return Self::Subscriber;
        }
        Self::Normal
    }
}

#[derive(Default)]
pub struct Filter<'a> {
    id: Option<u64>,
    kind: Option<Kind>,
    user: Option<&'a [u8]>,
    address: Option<&'a [u8]>,
    local_address: Option<&'a [u8]>,
    min_age_seconds: u64,
    spared: Option<u64>,
}

impl<'a> Filter<'a> {
    /// Reads either a lone address, or pairs of criterion and value.
    pub fn parse(ctx: &Context<'_>, options: Args<'a>) -> CommandResult<Self> {
        let mut filter = Self::default();
        if options.len() == 1 {
            filter.address = options.get(0);
            return Ok(filter);
        }
        let caller = ctx.client.handle.id;
        filter.spared = Some(caller);
        for at in (0..options.len()).step_by(2) {
            let value = options.get(at + 1).ok_or(CommandError::SYNTAX)?;
            match options.at(at).to_ascii_lowercase().as_slice() {
                b"id" => {
                    let id = parse_integer(value).unwrap_or(0);
                    filter.id = Some(positive(id, "ERR client-id should be greater than 0")?);
                }
                b"maxage" => {
                    let age = integer_or(value, "ERR maxage is not an integer or out of range")?;
                    filter.min_age_seconds = positive(age, "ERR maxage should be greater than 0")?;
                }
                b"type" => filter.kind = Some(Kind::parse(value)?),
                b"addr" => filter.address = Some(value),
                b"laddr" => filter.local_address = Some(value),
                b"user" if ctx.server.users.get(value).is_some() => filter.user = Some(value),
                b"user" => return Err(CommandError::quoting("ERR No such user '{}'", &[value])),
                b"skipme" if options.is(at + 1, "YES") => filter.spared = Some(caller),
                b"skipme" if options.is(at + 1, "NO") => filter.spared = None,
                _ => return Err(CommandError::SYNTAX),
            }
        }
        Ok(filter)
    }

    /// Visits the clients that match.
    pub fn for_each(&self, clients: &Clients, mut visit: impl FnMut(&ClientHandle)) {
        let mut offer = |client: &ClientHandle| {
            if self.matches(client) {
                visit(client);
            }
        };
        let ids = match (self.id, self.address) {
            (Some(id), _) => vec![id],
            (None, Some(address)) => clients.ids_at(address),
            (None, None) => return clients.for_each(offer),
        };
        ids.into_iter().filter_map(|id| clients.get(id)).for_each(|client| offer(&client));
    }

    fn matches(&self, client: &ClientHandle) -> bool {
        let peer = &client.peer;
        self.spared != Some(client.id)
            && self.id.is_none_or(|id| id == client.id)
            && self.kind.is_none_or(|kind| kind == Kind::of(client))
            && self.user.is_none_or(|user| user == client.profile().user)
            && self.address.is_none_or(|address| address == peer.address.as_bytes())
            && self.local_address.is_none_or(|address| address == peer.local_address.as_bytes())
            && client.connected_at.elapsed().as_secs() >= self.min_age_seconds
    }
}

/// Whether a filter's options name one connection, so that no other is looked at. All clients of
/// a Unix socket have the same address, with port 0.
pub fn names_one(options: Args<'_>) -> bool {
    let is_own = |address: &[u8]| !address.ends_with(b":0");
    let last = |name| (1..options.len()).step_by(2).rev().find(|at| options.is(at - 1, name));
    let address = if options.len() == 1 { Some(0) } else { last("ADDR") };
    last("ID").is_some() || address.is_some_and(|at| is_own(options.at(at)))
}

fn positive(value: i64, error: &'static str) -> CommandResult<u64> {
    let value = u64::try_from(value).ok().filter(|&value| value > 0);
    value.ok_or(CommandError::new(error))
}
