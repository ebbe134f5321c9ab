//! One entry, as readers see it.

use std::any::type_name;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::format::{Block, PackedFields, Pairs};
use crate::types::{DeadLetterSource, Id, Name};

/// An entry: an ID and its fields. It shares the decoded block that it came
/// from, so cloning is cheap, and keeping it keeps that block in memory.
#[derive(Clone)]
pub struct Entry {
    block: Arc<Block>,
    index: usize,
}

impl Entry {
    /// The entry at `ordinal`, which `block` holds.
    #[inline]
    pub(crate) fn new(block: Arc<Block>, ordinal: u64) -> Self {
        Self { index: block.index_of(ordinal), block }
    }

    /// The size of its names and values, with their lengths.
    pub(super) fn packed_bytes(&self) -> usize {
        self.block.fields(self.index).bytes()
    }

    /// The entry's ID.
    #[inline]
    pub fn id(&self) -> Id {
        self.block.ids()[self.index]
    }

    /// The names and values, in the order they were appended. A name may repeat.
    #[inline]
    pub fn fields(&self) -> Fields<'_> {
        Fields::of(&self.block, self.index)
    }

    /// The value of the first field called `name`.
    pub fn get(&self, name: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.fields().find(|(field, _)| *field == name.as_ref()).map(|(_, value)| value)
    }

    /// As [`get`](Self::get), as text; `None` also if the value is not UTF-8.
    pub fn get_str(&self, name: impl AsRef<[u8]>) -> Option<&str> {
        str::from_utf8(self.get(name)?).ok()
    }

    /// As [`get`](Self::get), for a field that must be there: fails with [`Error::MissingField`].
    pub fn bytes(&self, name: impl AsRef<[u8]>) -> Result<&[u8]> {
        self.get(&name).ok_or_else(|| Error::MissingField { id: self.id(), field: Name::new(name) })
    }

    /// As [`bytes`](Self::bytes), as text: fails with [`Error::InvalidField`] unless it is UTF-8.
    pub fn text(&self, name: impl AsRef<[u8]>) -> Result<&str> {
        str::from_utf8(self.bytes(&name)?).map_err(|cause| self.invalid(name, "text", cause))
    }

    /// The value of the first field called `name`, as a number, a `bool`, an [`Id`] or any
    /// other type that parses from text. It fails with [`Error::MissingField`] or
    /// [`Error::InvalidField`], which name the entry and the field.
    ///
    /// ```
    /// use thalweg::{Error, fields};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let orders = thalweg::Store::open(&folder)?.stream("orders");
    /// let id = orders.append(fields! { "item" => "tea", "quantity" => 2 })?;
    /// let order = orders.get(id)?.expect("it was just appended");
    /// let quantity: u32 = order.parse("quantity")?;
    /// let discount: f64 = order.parse_optional("discount")?.unwrap_or(0.0);
    /// assert_eq!((quantity, discount), (2, 0.0));
    /// assert!(matches!(order.parse::<u32>("item"), Err(Error::InvalidField { .. })));
    /// # Ok(())
    /// # }
    /// ```
    pub fn parse<T: FromStr>(&self, name: impl AsRef<[u8]>) -> Result<T>
    where
        T::Err: fmt::Display,
    {
        self.text(&name)?.parse().map_err(|cause| self.invalid(name, short_name::<T>(), cause))
    }

    /// As [`parse`](Self::parse), for a field that may be missing. One that is there must be valid.
    pub fn parse_optional<T: FromStr>(&self, name: impl AsRef<[u8]>) -> Result<Option<T>>
    where
        T::Err: fmt::Display,
    {
        self.get(&name).map(|_| self.parse(name)).transpose()
    }

    fn invalid(&self, name: impl AsRef<[u8]>, expected: &str, cause: impl fmt::Display) -> Error {
        let reason = format!("expected {expected} ({cause})").into();
        Error::InvalidField { id: self.id(), field: Name::new(name), reason }
    }

    /// The fields that a [dead letter](crate::GroupPolicy::dead_letter) was first appended with:
    /// all but those of its [sources](Self::dead_letter_sources), however often it was moved.
    /// For any other entry these are all its fields.
    ///
    /// ```
    /// use thalweg::{GroupPolicy, References, Release, Start, Wait};
    ///
    /// # fn main() -> thalweg::Result<()> {
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = thalweg::Store::open(&folder)?;
    /// let (orders, failed) = (store.stream("orders"), store.stream("failed"));
    /// # let billing = orders.create_group("billing", Start::End)?;
    /// # billing.update_policy(&GroupPolicy::new().dead_letter(3, "failed"))?;
    /// # let id = orders.append([("item", "tea")])?;
    /// # billing.consumer("worker-1").read(1, Wait::No)?;
    /// # billing.release([id], Release::Fatal)?;
    /// // Submits the failed orders again, as new entries.
    /// let mut batch = store.batch();
    /// for letter in failed.first(.., 100)? {
    ///     let letter = letter?;
    ///     batch.append(&orders, letter.original_fields());
    ///     batch.delete(&failed, [letter.id()], References::Keep);
    /// }
    /// batch.commit()?;
    /// # assert_eq!((orders.len()?, failed.len()?), (2, 0));
    /// # Ok(())
    /// # }
    /// ```
    pub fn original_fields(&self) -> Fields<'_> {
        let count = DeadLetterSource::own_fields_in(&Vec::from_iter(self.fields()));
        Fields(PackedFields { count, ..self.packed() }.pairs())
    }

    /// Where a [dead letter](crate::GroupPolicy::dead_letter) came from: one source
    /// for each time it was moved, the latest first. Other entries have none.
    ///
    /// The store writes these fields after the entry's own, so a producer cannot
    /// hide or alter a true source. It can make up further ones.
    pub fn dead_letter_sources(&self) -> Vec<DeadLetterSource> {
        DeadLetterSource::all_in(&Vec::from_iter(self.fields()))
    }

    /// When it was appended, in Unix seconds.
    pub(crate) fn second(&self) -> u64 {
        self.block.second(self.index)
    }

    pub(crate) fn packed(&self) -> PackedFields<'_> {
        self.block.fields(self.index)
    }
}

/// A type's name without its parameters, and without its path, which may be private.
fn short_name<T>() -> &'static str {
    let path = type_name::<T>().split('<').next().unwrap_or_default();
    path.rsplit("::").next().unwrap_or(path)
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id() && self.fields().eq(other.fields())
    }
}

impl Eq for Entry {}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.id(), self.fields())
    }
}

/// An iterator over an [`Entry`]'s names and values.
#[derive(Clone)]
pub struct Fields<'a>(Pairs<'a>);

impl<'a> Fields<'a> {
    #[inline(always)]
    pub(super) fn of(block: &'a Block, index: usize) -> Self {
        Self(block.pairs(index))
    }
}

/// For a caller that does the work on names once for all the entries that share them.
#[cfg(feature = "collections")]
impl<'a> Fields<'a> {
    /// Bytes that stand for the remaining names. Fields that have equal bytes here, and equal
    /// lengths, have the same names.
    #[inline]
    pub fn names_key(&self) -> &'a [u8] {
        self.0.packed_names()
    }

    /// Each value's length, and bytes that start with it and may go on. A short value can then be
    /// copied at a fixed size, which needs no call.
    #[inline]
    pub fn open_ended_values(self) -> impl Iterator<Item = (usize, &'a [u8])> {
        self.0.open_ended_values()
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = (&'a [u8], &'a [u8]);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.0.next()
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Fields<'_> {}

impl fmt::Debug for Fields<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |bytes| String::from_utf8_lossy(bytes);
        f.debug_map().entries(self.clone().map(|(name, value)| (text(name), text(value)))).finish()
    }
}
