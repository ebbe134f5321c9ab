//! Going through a value of any type and size without copying it.

use super::Key;
use crate::error::Result;
use crate::offline::Element;
use crate::ops::verbatim::Captured;
use crate::state::Value;

impl Key {
    /// Visits the elements of its string or collection as they are now, outside the store's lock.
    /// A stream is an error.
    pub fn for_each_element(&self, mut visit: impl FnMut(Element)) -> Result<()> {
        match self.session.run(|op| op.capture_value(&self.key))? {
            None => {}
            Some(Captured::Short(string)) => visit(Element::String(&string)),
            Some(Captured::Shared(value)) => match value {
                Value::LongString(string) => visit(Element::String(&string)),
                Value::List(list) => {
                    list.iter().enumerate().for_each(|(index, it)| visit(Element::Item(index, it)));
                }
                Value::Set(set) => set.iter().for_each(|it| visit(Element::Member(it.0))),
                Value::Hash(hash) => hash.iter().for_each(|it| visit(Element::Field(it.0, it.1))),
                Value::SortedSet(set) => {
                    set.iter().for_each(|it| visit(Element::Scored(it.0, it.1)))
                }
            },
        }
        Ok(())
    }
}
