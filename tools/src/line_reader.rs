//! Reads the lines of `load` as entries, in whichever of the two forms the first line has.

use thalweg::Id;

use crate::entry_line::Parsed;
use crate::plain_line::{Field, Members};

pub struct LineReader<'a> {
    /// The member of an ordinary line that gives its ID.
    id_field: Option<&'a str>,
    /// Whether `dump` wrote the lines, once that is known.
    is_dump: Option<bool>,
    last: Id,
}

impl<'a> LineReader<'a> {
    pub fn new(id_field: Option<&'a str>) -> Self {
        Self { id_field, is_dump: None, last: Id::MIN }
    }

    /// The entry's ID, if the line has one, and its fields. The error is a message for the user.
    pub fn read(&mut self, line: &[u8]) -> Result<(Option<Id>, Vec<Field>), String> {
        let (id, fields) = match self.is_dump {
            Some(true) => Parsed::from_line(line).map(|it| (Some(it.id), it.into_fields()))?,
            _ => {
                let members = Members::from_line(line)?;
                if members.is_dumped() && self.is_dump.is_none() {
                    self.is_dump = Some(true);
                    return self.read(line);
                } else if members.is_dumped() {
                    return Err("this is a line of `dump`, and those before it are not".into());
                }
                self.is_dump = Some(false);
                let id = self.id_field.map(|name| members.id(name)).transpose()?;
                (id.map(|it| it.after(self.last)), members.fields()?)
            }
        };
        if let Some(id) = id {
            if id <= self.last {
                return Err(format!("the ID {id} is not above {}, the one before it", self.last));
            }
            self.last = id;
        }
        Ok((id, fields))
    }
}
