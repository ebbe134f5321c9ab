//! Writes streams to a Redis server, in pipelines.

use std::mem;

use redis::{Cmd, Pipeline, Value, cmd, pipe};

use super::Result;
use super::connection::{Server, is_absence};
use super::model::{Key, Source, Step, Target, UNFINISHED};
use super::reply::Reply;

/// A pipeline is sent once it has this many commands, or bytes of entries.
const BATCH_COMMANDS: usize = 1000;
const BATCH_BYTES: usize = 1 << 20;

pub struct ServerTarget {
    server: Server,
    has_xnack: bool,
    /// Steps for the selected database.
    batch: Pipeline,
    batch_bytes: usize,
}

impl ServerTarget {
    pub fn new(mut server: Server) -> Result<Self> {
        let described = server.call(cmd("COMMAND").arg("INFO").arg("XNACK"))?;
        Ok(Self {
            has_xnack: *Reply(&described).at(0)?.0 != Value::Nil,
            server,
            batch: pipe(),
            batch_bytes: 0,
        })
    }

    fn flush(&mut self) -> Result<()> {
        self.batch_bytes = 0;
        let batch = mem::replace(&mut self.batch, pipe());
        self.server.call_all(&batch).map(drop)
    }

    /// Sends the buffered steps, selects the key's database and returns the server.
    fn settled(&mut self, key: &Key) -> Result<&mut Server> {
        self.flush()?;
        self.server.select(key.database)?;
        Ok(&mut self.server)
    }

    /// Adds a command, whose name may be two words, to the batch.
    fn queue(&mut self, name: &str, key: &Key) -> &mut Pipeline {
        let mut command = Cmd::new();
        command.arg(Vec::from_iter(name.split(' '))).arg(&*key.name);
        self.batch.add_command(command)
    }
}

impl Target for ServerTarget {
    fn has_database(&mut self, database: u64) -> Result<bool> {
        self.flush()?;
        self.server.try_select(database)
    }

    fn can_release(&self) -> bool {
        self.has_xnack
    }

    fn has(&mut self, key: &Key) -> Result<bool> {
        let count = self.settled(key)?.call(cmd("EXISTS").arg(&*key.name))?;
        Ok(Reply(&count).number()? > 0)
    }

    fn is_unfinished(&mut self, key: &Key) -> Result<bool> {
        // Asking for the group by name could give an error that quotes the key, and
        // the client cannot read an error that is not UTF-8.
        let server = self.settled(key)?;
        let Some(groups) = server.call_if_there(cmd("XINFO").arg("GROUPS").arg(&*key.name))? else {
            return Ok(false);
        };
        let mut names = Reply(&groups).items()?.map(|it| it.field("name")?.name());
        Ok(names.any(|name| name.is_ok_and(|name| name == *UNFINISHED)))
    }

    fn apply(&mut self, key: &Key, step: Step) -> Result<()> {
        if self.batch.is_empty() {
            self.server.select(key.database)?;
        }
        match step {
            Step::CreateGroup(group) => {
                let create = self.queue("XGROUP CREATE", key);
                create.arg(group).arg(&["0", "MKSTREAM"])
            }
            Step::CreateConsumer(group, consumer) => {
                let create = self.queue("XGROUP CREATECONSUMER", key);
                create.arg(&**group).arg(&**consumer)
            }
            Step::AppendPlaceholder(id) => {
                self.queue("XADD", key).arg(id.to_string()).arg(&["", ""])
            }
            Step::MakePending(group, id, row) => {
                let make_pending = match &row.owner {
                    Some(owner) => {
                        let claim = self.queue("XCLAIM", key).arg(&**group).arg(&**owner);
                        claim.arg(0).arg(id.to_string());
                        claim.arg(&["JUSTID", "TIME"]).arg(row.delivered_at)
                    }
                    None => {
                        let release = self.queue("XNACK", key).arg(&**group);
                        release.arg(&["FAIL", "IDS", "1"]).arg(id.to_string())
                    }
                };
                make_pending.arg(&["FORCE", "RETRYCOUNT"]).arg(row.deliveries)
            }
            Step::Rewind => {
                self.queue("XTRIM", key).arg(&["MAXLEN", "0"]);
                self.queue("XSETID", key).arg("0-0")
            }
            Step::Append(id, fields) => {
                self.batch_bytes += fields.iter().map(|it| it.0.len() + it.1.len()).sum::<usize>();
                let append = self.queue("XADD", key).arg(id.to_string());
                (fields.iter()).fold(append, |append, (name, value)| append.arg(name).arg(value))
            }
            Step::SetCounters(metadata) => {
                let set = self.queue("XSETID", key).arg(metadata.last_id.to_string());
                set.arg("ENTRIESADDED").arg(metadata.entries_added);
                set.arg("MAXDELETEDID").arg(metadata.max_deleted.to_string())
            }
            Step::SetCursor(name, group) => {
                let entries_read = group.entries_read.map_or(-1, u64::cast_signed);
                let set = self.queue("XGROUP SETID", key).arg(&**name);
                set.arg(group.cursor.to_string());
                set.arg("ENTRIESREAD").arg(entries_read)
            }
        };
        if self.batch.len() >= BATCH_COMMANDS || self.batch_bytes >= BATCH_BYTES {
            self.flush()?;
        }
        Ok(())
    }

    fn publish(&mut self, key: &Key, expires_at: Option<u64>) -> Result<bool> {
        let (draft, mut finish) = (key.draft().name, pipe());
        finish.atomic().cmd("XGROUP").arg("DESTROY");
        finish.arg(&*draft).arg(UNFINISHED).ignore();
        // The expiry is set on the draft, because another client may have taken the final key.
        if let Some(time) = expires_at {
            finish.cmd("PEXPIREAT").arg(&*draft).arg(time).ignore();
        }
        finish.cmd("RENAMENX").arg(&*draft).arg(&*key.name);
        finish.cmd("UNLINK").arg(&*draft).ignore();
        match self.settled(key)?.call_all(&finish) {
            // Its time had passed, so it expired before the rename.
            Err(error) if is_absence(&error) => Ok(true),
            replies => Ok(Reply(&replies?).at(0)?.number()? == 1),
        }
    }

    fn remove(&mut self, key: &Key) -> Result<()> {
        let server = self.settled(key)?;
        server.call(cmd("UNLINK").arg(&*key.name)).map(drop)
    }

    fn reader(&mut self) -> Result<Box<dyn Source>> {
        self.flush()?;
        Ok(Box::new(self.server.connect_again()?))
    }
}
