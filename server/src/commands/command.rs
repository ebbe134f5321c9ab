//! A command as its area declares it: a description and a handler.

use thalweg::Database;
use thalweg::collections::Run;

use super::context::Context;
use crate::protocol::error::CommandResult;
use crate::protocol::spec::{Category, Channels, Flag, KeySpec, Pass, Search, Spec};
use crate::resp::{Args, OwnedArgs};

/// Runs a command whose arity and permissions have been checked.
///
/// It may be run a second time after `WouldBlock`, so it makes at most one
/// changing engine call, and changes nothing else before that call.
pub type Handler = fn(&mut Context<'_>, Args<'_>) -> CommandResult;

/// Adds to a run the write that the command's handler would make. Returns false, having added
/// nothing, for a request that is wrong or has a form that only the handler knows.
pub type Preparer = fn(&mut Preparation, Args<'_>) -> bool;

/// A run that is being put together.
#[derive(Default)]
pub struct Preparation {
    pub run: Run,
    /// The arguments between the key and the fields of the XADD whose options the run has.
    pub append_options: OwnedArgs,
}

impl Preparation {
    /// Arguments of more than this are not kept for the next run.
    const KEPT_BYTES: usize = 256;

    pub fn begin(&mut self, database: &Database) {
        database.begin_run(&mut self.run);
        self.forget_append_options();
    }

    pub fn forget_append_options(&mut self) {
        self.append_options.clear(Self::KEPT_BYTES);
    }
}

#[derive(Clone, Copy)]
pub struct Command {
    pub spec: Spec,
    /// None for a container that does nothing without a subcommand.
    pub handler: Option<Handler>,
    pub preparer: Option<Preparer>,
    pub subcommands: &'static [Command],
}

impl Command {
    pub const fn new(name: &'static str, arity: i32, handler: Handler) -> Self {
        let mut command = Self::container(name, &[]);
        command.spec.arity = arity;
        command.handler = Some(handler);
        command
    }

    /// The HELP subcommand of a container.
    pub const fn help(name: &'static str, since: &'static str) -> Self {
        Self::new(name, 2, |ctx, args| ctx.help(args.at(0)))
            .flags(&[Flag::Loading, Flag::Stale])
            .long_reply()
            .docs(since, "", "Lists the subcommands.")
    }

    pub const fn container(name: &'static str, subcommands: &'static [Command]) -> Self {
        let spec = Spec {
            name,
            arity: -2,
            flags: 0,
            categories: 0,
            keys: &[],
            channels: Channels::None,
            has_long_reply: false,
            search: None,
            pass: None,
            tips: &[],
            since: "",
            summary: "",
            syntax: "",
        };
        Self { spec, handler: None, preparer: None, subcommands }
    }

    pub const fn flags(mut self, mut flags: &[Flag]) -> Self {
        while let [flag, rest @ ..] = flags {
            self.spec.flags |= flag.bit();
            flags = rest;
        }
        self
    }

    /// Adds a category that the flags do not imply.
    pub const fn category(mut self, category: Category) -> Self {
        self.spec.categories |= category.bit();
        self
    }

    pub const fn keys(mut self, keys: &'static [KeySpec]) -> Self {
        self.spec.keys = keys;
        self
    }

    pub const fn channels(mut self, channels: Channels) -> Self {
        self.spec.channels = channels;
        self
    }

    /// For a command whose reply can be far longer than its request, and that changes nothing.
    /// These are the commands that the limit on a transaction's replies can stop.
    pub const fn long_reply(mut self) -> Self {
        self.spec.has_long_reply = true;
        self
    }

    /// For a command that may look at many things and reply with few, if `search` says so.
    pub const fn search(mut self, search: fn(Args<'_>) -> Option<Search>) -> Self {
        self.spec.search = Some(search);
        self
    }

    /// For a command that may go through whole keys and reply with little, if `pass` says so.
    pub const fn pass(mut self, pass: fn(Args<'_>) -> Option<Pass>) -> Self {
        self.spec.pass = Some(pass);
        self
    }

    /// For a plain write that pipelines send in bulk, and that can join a run.
    pub const fn in_runs(mut self, preparer: Preparer) -> Self {
        self.preparer = Some(preparer);
        self
    }

    pub const fn tips(mut self, tips: &'static [&'static str]) -> Self {
        self.spec.tips = tips;
        self
    }

    pub const fn subcommands(mut self, subcommands: &'static [Command]) -> Self {
        self.subcommands = subcommands;
        self
    }

    pub const fn docs(
        mut self,
        since: &'static str,
        syntax: &'static str,
        summary: &'static str,
    ) -> Self {
        self.spec.since = since;
        self.spec.syntax = syntax;
        self.spec.summary = summary;
        self
    }
}
