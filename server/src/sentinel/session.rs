//! One connection to the Sentinel port: its handshake, its subscriptions and its dispatch.

use std::sync::Arc;

use thalweg::Name;

use super::Sentinel;
use crate::acl::SignIn;
use crate::commands::handshake::{Hello, NO_HELLO, auth_credentials};
use crate::commands::printable_name;
use crate::protocol::error::{CommandError, CommandResult, abridged};
use crate::protocol::reply::Reply;
use crate::resp::Args;
use crate::state::{ClientHandle, Subscriptions, Topic};

/// A Sentinel has a few dozen channels.
const MAX_SUBSCRIPTIONS: usize = 128;

pub struct Session {
    sentinel: Arc<Sentinel>,
    pub handle: Arc<ClientHandle>,
    pub reply: Reply,
    /// While this waits, the request must be run again afterwards.
    pub sign_in: SignIn,
    pub is_authenticated: bool,
    pub is_closing: bool,
    subscriptions: Subscriptions,
}

impl Session {
    pub fn new(sentinel: Arc<Sentinel>, handle: Arc<ClientHandle>) -> Self {
        Self {
            is_authenticated: sentinel.users.are_open(),
            sentinel,
            handle,
            reply: Reply::default(),
            sign_in: SignIn::default(),
            is_closing: false,
            subscriptions: Subscriptions::default(),
        }
    }

    pub fn is_subscribed(&self) -> bool {
        !self.subscriptions.is_empty()
    }

    pub fn write_messages(&mut self) {
        self.subscriptions.write_messages(self.handle.take_deliveries(), &mut self.reply);
    }

    pub fn run(&mut self, args: Args<'_>) {
        let command = String::from_utf8_lossy(abridged(args.at(0))).to_ascii_lowercase();
        match self.dispatch(&command, args) {
            Err(error) if !self.sign_in.is_waiting() => {
                self.reply.error(&error.into_line(&command))
            }
            _ => {}
        }
    }

    fn dispatch(&mut self, command: &str, args: Args<'_>) -> CommandResult {
        // In RESP2 a subscriber could not tell other replies from messages.
        let is_subscriber = self.is_subscribed() && !self.reply.is_resp3();
        match (command, args.len()) {
            ("quit", _) => {
                self.is_closing = true;
                self.reply.ok();
            }
            ("subscribe" | "psubscribe", 2..) | ("unsubscribe" | "punsubscribe", _)
                if self.is_authenticated =>
            {
                self.change_subscriptions(command, args)?;
            }
            ("ping", 1 | 2) if is_subscriber => self.reply.bulks([b"pong", args.at(1)].into_iter()),
            _ if is_subscriber => {
                let template = "ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / \
                                PING / QUIT / RESET are allowed in this context";
                return Err(CommandError::quoting(template, &[command.as_bytes()]));
            }
            ("auth", 2..) => {
                self.authenticate(auth_credentials(&self.sentinel.users, args)?)?;
                self.reply.ok();
            }
            ("hello", _) => self.hello(args)?,
            _ if !self.is_authenticated => {
                return Err(CommandError::new("NOAUTH Authentication required."));
            }
            ("ping", 1) => self.reply.status("PONG"),
            ("ping", 2) => self.reply.bulk(args.at(1)),
            ("sentinel", 2..) => self.sentinel.query(args, &mut self.reply)?,
            ("role", 1) => self.sentinel.role(&mut self.reply),
            ("info", _) => self.sentinel.info(args, &mut self.reply),
            ("client", 2..) => self.client(args)?,
            ("auth" | "ping" | "sentinel" | "role" | "client" | "subscribe" | "psubscribe", _) => {
                return Err(CommandError::WrongArity);
            }
            _ => {
                let template = "ERR unknown command '{}': this is the Sentinel port";
                return Err(CommandError::quoting(template, &[abridged(args.at(0))]));
            }
        }
        Ok(())
    }

    fn authenticate(&mut self, (user, password): (&[u8], &[u8])) -> CommandResult {
        self.sign_in.check(&self.sentinel.users, self.handle.peer.source, user, password)?;
        self.is_authenticated = true;
        Ok(())
    }

    fn hello(&mut self, args: Args<'_>) -> CommandResult {
        let hello = Hello::parse(args, self.reply.protocol())?;
        if let Some(credentials) = hello.credentials {
            self.authenticate(credentials)?;
        }
        if !self.is_authenticated {
            return Err(NO_HELLO);
        }
        hello.answer(&self.handle, &mut self.reply, "sentinel", None);
        Ok(())
    }

    fn client(&mut self, args: Args<'_>) -> CommandResult {
        let mut profile = self.handle.profile();
        match args.len() {
            2 if args.is(1, "ID") => self.reply.count(self.handle.id),
            2 if args.is(1, "GETNAME") => {
                self.reply.bulk_or_null(Some(&profile.name).filter(|it| !it.is_empty()));
            }
            3 if args.is(1, "SETNAME") => {
                profile.name = printable_name(args.at(2), b"Client names")?;
                self.reply.ok();
            }
            // This port has no CLIENT LIST that could show it.
            4 if args.is(1, "SETINFO") => self.reply.ok(),
            _ => return Err(CommandError::subcommand_syntax("CLIENT", args.at(1))),
        }
        Ok(())
    }

    fn change_subscriptions(&mut self, command: &str, args: Args<'_>) -> CommandResult {
        let topic = if command.starts_with('p') { Topic::Pattern } else { Topic::Channel };
        let (pubsub, own) = (&self.sentinel.pubsub, &mut self.subscriptions);
        let is_adding = !command.ends_with("unsubscribe");
        let mut names = Vec::from_iter(args.skip(1).iter().map(Name::new));
        if is_adding && own.len() + names.len() > MAX_SUBSCRIPTIONS {
            let text = format!("ERR this port allows {MAX_SUBSCRIPTIONS} subscriptions at most");
            return Err(CommandError::formatted(text));
        }
        if names.is_empty() {
            names.extend(own.names(topic).iter().cloned());
        }
        if names.is_empty() {
            own.confirm(command.as_bytes(), topic, None, &mut self.reply);
        }
        for name in names {
            if is_adding {
                pubsub.subscribe(&self.handle, own, topic, name.clone());
            } else {
                pubsub.unsubscribe(self.handle.id, own, topic, &name);
            }
            own.confirm(command.as_bytes(), topic, Some(&name), &mut self.reply);
        }
        Ok(())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.sentinel.pubsub.unsubscribe_all(self.handle.id, &mut self.subscriptions);
        self.sentinel.clients.remove(self.handle.id);
    }
}
