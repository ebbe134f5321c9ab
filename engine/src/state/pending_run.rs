//! A run of pending rows: rows that were delivered together, and so share an owner, a time and a
//! delivery count. IDs and order numbers both rise within a run.

use std::ops::Range;

use super::pending_row::{DeliveryOrder, Least, Marks, PendingRow};
use super::sorted::Keyed;
use crate::types::Id;

/// No run has ever had more rows than this, which bounds the cost of changing or splitting one.
pub(super) const MAX_RUN_ROWS: usize = 128;

/// What a row does not share with the rest of its run.
#[derive(Debug, Clone, Copy)]
struct Member {
    id: Id,
    /// How far its order number is past the base's.
    step: u8,
    marks: Marks,
}

#[derive(Debug)]
pub(super) struct PendingRun {
    /// The row that the run began with. Indexes know the run by this row even after it has left,
    /// so that an acknowledgement need not touch them.
    base: PendingRow,
    /// Without these, `base` is the only row. A lone row so needs no allocation.
    #[expect(clippy::box_collection, reason = "it costs a lone row 8 bytes instead of 24")]
    members: Option<Box<Vec<Member>>>,
}

impl Keyed for PendingRun {
    type Key = Id;

    fn key(&self) -> Id {
        self.base.id
    }
}

impl Member {
    fn row(self, base: PendingRow) -> PendingRow {
        let order = base.order + u64::from(self.step);
        PendingRow { id: self.id, order, marks: self.marks, ..base }
    }
}

impl PendingRun {
    pub fn lone(row: PendingRow) -> Self {
        Self { base: row, members: None }
    }

    /// Rows like `like` for at most [`MAX_RUN_ROWS`] rising IDs, with order numbers from its on.
    pub fn of(like: PendingRow, ids: &[Id]) -> Option<Self> {
        let member =
            |(step, id): (usize, &Id)| Member { id: *id, step: step as u8, marks: like.marks };
        Self::based_anew(like, ids.iter().enumerate().map(member).collect())
    }

    /// The run of some members of `base`'s, if there are any.
    fn based_anew(base: PendingRow, mut members: Vec<Member>) -> Option<Self> {
        let first = *members.first()?;
        let members = (members.len() > 1).then(|| {
            members.iter_mut().for_each(|it| it.step -= first.step);
            members.shrink_to_fit();
            Box::new(members)
        });
        Some(Self { base: first.row(base), members })
    }

    pub fn len(&self) -> usize {
        self.members.as_ref().map_or(1, |members| members.len())
    }

    pub fn owner(&self) -> u32 {
        self.base.owner
    }

    pub fn least(&self) -> Least {
        self.base.least()
    }

    pub fn delivery_order(&self) -> DeliveryOrder {
        self.base.delivery_order()
    }

    pub fn row(&self, slot: usize) -> PendingRow {
        self.members.as_ref().map_or(self.base, |members| members[slot].row(self.base))
    }

    pub fn last(&self) -> PendingRow {
        self.row(self.len() - 1)
    }

    /// How many of its rows are below `id`.
    fn slot_of(&self, id: Id) -> usize {
        match &self.members {
            Some(members) => members.partition_point(|it| it.id < id),
            None => usize::from(self.base.id < id),
        }
    }

    pub fn rows_from(&self, id: Id) -> impl Iterator<Item = PendingRow> + use<'_> {
        (self.slot_of(id)..self.len()).map(|slot| self.row(slot))
    }

    /// As [`rows_from`](Self::rows_from), each with its marks to change.
    pub fn marks_from(&mut self, id: Id) -> impl Iterator<Item = (PendingRow, &mut Marks)> {
        let (base, slot) = (self.base, self.slot_of(id));
        let (lone, members) = match &mut self.members {
            Some(members) => (None, &mut members[slot..]),
            None => ((slot == 0).then_some((base, &mut self.base.marks)), &mut [][..]),
        };
        lone.into_iter().chain(members.iter_mut().map(move |it| (it.row(base), &mut it.marks)))
    }

    /// The slots of the neighbouring rows whose IDs `ids` begins with.
    pub fn leading(&self, ids: &[Id]) -> Range<usize> {
        let first = ids.first().map_or(0, |id| self.slot_of(*id));
        let count = match &self.members {
            Some(members) => {
                members[first..].iter().zip(ids).take_while(|(it, id)| it.id == **id).count()
            }
            None => usize::from(ids.first() == Some(&self.base.id)),
        };
        first..first + count
    }

    /// Adds a row whose ID is above all of its own, if that was delivered right after its last.
    pub fn try_push(&mut self, row: PendingRow) -> bool {
        let step = row.order.wrapping_sub(self.base.order);
        if step >= MAX_RUN_ROWS as u64 || !self.last().is_followed_by(&row) {
            return false;
        }
        let lone = Member { id: self.base.id, step: 0, marks: self.base.marks };
        let members = self.members.get_or_insert_with(|| Box::new(vec![lone]));
        if members.len() == members.capacity() {
            members.reserve_exact(1 + members.len() / 4);
        }
        members.push(Member { id: row.id, step: step as u8, marks: row.marks });
        true
    }

    /// Removes rows if that leaves several, and says whether it does. The run keeps its base.
    pub fn try_remove(&mut self, slots: Range<usize>) -> bool {
        let Some(members) = self.members.as_mut().filter(|it| it.len() > slots.len() + 1) else {
            return false;
        };
        members.drain(slots);
        if members.len() * 2 <= members.capacity() {
            members.shrink_to_fit();
        }
        true
    }

    /// The runs of its rows below `id`, and of the others.
    pub fn split(self, id: Id) -> [Option<Self>; 2] {
        let slot = self.slot_of(id);
        self.around(slot..slot)
    }

    /// The runs of its rows before `slots` and after them.
    pub fn around(self, slots: Range<usize>) -> [Option<Self>; 2] {
        let Some(mut members) = self.members else {
            return [slots.start > 0, slots.end == 0].map(|has| has.then(|| Self::lone(self.base)));
        };
        let after = members.split_off(slots.end);
        members.truncate(slots.start);
        [*members, after].map(|members| Self::based_anew(self.base, members))
    }
}
