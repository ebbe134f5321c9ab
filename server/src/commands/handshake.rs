//! The arguments of HELLO and AUTH, and HELLO's reply. The Sentinel port has them too.

use super::client_line::printable_name;
use crate::REDIS_VERSION;
use crate::acl::{DEFAULT_USER, Users};
use crate::protocol::error::{CommandError, CommandResult, integer_or};
use crate::resp::{Args, Encoder, Protocol};
use crate::state::ClientHandle;

pub const NO_HELLO: CommandError = CommandError::new(
    "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO \
     <proto> AUTH <user> <pass> option can be used to authenticate the client and select the RESP \
     protocol version at the same time",
);

/// The user and the password that AUTH names.
pub fn auth_credentials<'a>(users: &Users, args: Args<'a>) -> CommandResult<(&'a [u8], &'a [u8])> {
    match args.len() {
        2 if users.default_account().user().takes_any_password() => Err(CommandError::new(
            "ERR AUTH <password> called without any password configured for the default user. Are \
             you sure your configuration is correct?",
        )),
        2 => Ok((DEFAULT_USER, args.at(1))),
        3 => Ok((args.at(1), args.at(2))),
        _ => Err(CommandError::SYNTAX),
    }
}

pub struct Hello<'a> {
    pub credentials: Option<(&'a [u8], &'a [u8])>,
    protocol: Protocol,
    name: Option<String>,
}

impl<'a> Hello<'a> {
    pub fn parse(args: Args<'a>, current: Protocol) -> CommandResult<Self> {
        const BAD_VERSION: &str = "ERR Protocol version is not an integer or out of range";
        let protocol = match args.get(1).map(|arg| integer_or(arg, BAD_VERSION)).transpose()? {
            None => current,
            Some(2) => Protocol::Resp2,
            Some(3) => Protocol::Resp3,
            Some(_) => return Err(CommandError::new("NOPROTO unsupported protocol version")),
        };
        let (mut credentials, mut name) = (None, None);
        let mut options = args.skip(2);
        while let Some(option) = options.get(0) {
            if options.is(0, "AUTH") && options.len() > 2 {
                credentials = Some((options.at(1), options.at(2)));
                options = options.skip(3);
            } else if options.is(0, "SETNAME") && options.len() > 1 {
                name = Some(printable_name(options.at(1), b"Client names")?);
                options = options.skip(2);
            } else {
                let template = "ERR Syntax error in HELLO option '{}'";
                return Err(CommandError::quoting(template, &[option]));
            }
        }
        Ok(Self { credentials, protocol, name })
    }

    /// Gives a client that is signed in its name and protocol, and describes the server.
    pub fn answer(
        self,
        client: &ClientHandle,
        reply: &mut Encoder,
        mode: &str,
        role: Option<&str>,
    ) {
        let mut profile = client.profile();
        if let Some(name) = self.name {
            profile.name = name;
        }
        profile.protocol = self.protocol;
        reply.set_protocol(self.protocol);
        reply.map(6 + usize::from(role.is_some()));
        for text in ["server", "redis", "version", REDIS_VERSION, "proto"] {
            reply.bulk(text);
        }
        reply.integer(self.protocol as i64);
        reply.bulk("id");
        reply.count(client.id);
        let role = role.into_iter().flat_map(|role| ["role", role]);
        for text in ["mode", mode].into_iter().chain(role).chain(["modules"]) {
            reply.bulk(text);
        }
        reply.array(0);
    }
}
