//! What a write would do with each pending entry, and the check that it does no worse than it said.

use thalweg::{Group, Id, Name, PendingEntry, Stream};

use super::agreed::{changed, check_entries, digest_of};
use crate::console::address::Parameters;
use crate::console::problem::Problem;
use crate::console::rows::{self, DeadLetterPolicy, ShownRow};
use crate::console::text::label;

/// What becomes of one entry. Its letter stands for it in a form.
#[derive(Clone, Copy, PartialEq)]
#[repr(u8)]
pub(super) enum Fate {
    Settled = b'-',
    Busy = b'b',
    BackingOff = b'w',
    Claimed = b'c',
    Returned = b'r',
    Dropped = b'g',
    Acknowledged = b'a',
    /// Acknowledged, and kept in the stream because a group still needs it.
    Spared = b's',
    DeadLettered = b'l',
    Deleted = b'd',
}

impl Fate {
    pub fn text(self) -> &'static str {
        match self {
            Self::Settled => "No longer pending",
            Self::Busy => "Not idle long enough",
            Self::BackingOff => "Waiting out a back-off",
            Self::Claimed => "Will be claimed",
            Self::Returned => "Will be returned",
            Self::Dropped => "Will be dropped",
            Self::Acknowledged => "Will only be acknowledged",
            Self::Spared => "Will stay: a group needs it",
            Self::DeadLettered => "Will be a dead letter",
            Self::Deleted => "Will be deleted",
        }
    }

    /// Whether someone who confirmed the fate with the letter `shown` has agreed to this one.
    fn is_agreed(self, shown: u8, allows_more: bool) -> bool {
        match self {
            Self::Deleted => shown == self as u8 || (allows_more && shown == Self::Spared as u8),
            Self::DeadLettered => shown == self as u8,
            Self::Acknowledged | Self::Spared => shown != Self::Settled as u8,
            // These lose no entry. Refusing them would leave a busy group with no way to recover.
            Self::Settled
            | Self::Busy
            | Self::BackingOff
            | Self::Claimed
            | Self::Returned
            | Self::Dropped => true,
        }
    }
}

pub(super) struct FatedRow {
    pub id: Id,
    /// `None` if it is not pending.
    pub row: Option<ShownRow>,
    pub fate: Fate,
}

/// The fates of an action's IDs, in order. Its preview and its write find them in the same way.
pub(super) struct Fates {
    stream: Stream,
    pub rows: Vec<FatedRow>,
    /// Where the dead letters among them go, if there are any.
    pub target: Option<Name>,
}

impl Fates {
    const FIELD: &str = "fates";
    const TARGET_FIELD: &str = "dead-letter-target";

    /// `fate` says what the action would do with a pending entry.
    pub fn of(
        group: &Group,
        ids: &[Id],
        fate: impl Fn(&PendingEntry, &ShownRow) -> Fate,
    ) -> thalweg::Result<Self> {
        let policy = DeadLetterPolicy::of(group)?;
        let judge = |&id: &Id| {
            let Some(pending) = rows::find(group, id)? else {
                return Ok(FatedRow { id, row: None, fate: Fate::Settled });
            };
            let row = ShownRow::new(group, &pending, policy.as_ref());
            Ok(FatedRow { id, fate: fate(&pending, &row), row: Some(row) })
        };
        let rows: Vec<_> = ids.iter().map(judge).collect::<thalweg::Result<_>>()?;
        let has_dead_letters = rows.iter().any(|it| it.fate == Fate::DeadLettered);
        let target = policy.filter(|_| has_dead_letters).map(|policy| policy.target);
        Ok(Self { stream: group.stream().clone(), rows, target })
    }

    /// The IDs that meet one of `fates`.
    pub fn ids(&self, fates: &[Fate]) -> Vec<Id> {
        self.rows.iter().filter(|it| fates.contains(&it.fate)).map(|it| it.id).collect()
    }

    /// The hidden fields that [`check`](Self::check) reads: a letter for each ID, and the target.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, String)> {
        let letters = self.rows.iter().map(|it| char::from(it.fate as u8)).collect();
        let target = self.target.as_ref().map(|target| (Self::TARGET_FIELD, digest_of(target)));
        [(Self::FIELD, letters)].into_iter().chain(target)
    }

    /// Refuses fates that the form's preview did not show. A script's form may have no preview.
    pub fn check(&self, form: &Parameters) -> Result<(), Problem> {
        let Some(shown) = form.get(Self::FIELD) else {
            return Ok(());
        };
        if shown.len() != self.rows.len() {
            return Err(Problem::invalid("The form's preview is of other entries."));
        }
        let mut live = self.rows.iter().filter(|it| it.row.as_ref().is_some_and(|it| !it.is_gone));
        if let Some(last) = live.next_back() {
            check_entries(&self.stream, last.id, form)?;
        }
        let allows_more = form.is_ticked("allow-more");
        for (FatedRow { id, fate, .. }, shown) in self.rows.iter().zip(shown) {
            if !fate.is_agreed(*shown, allows_more) {
                return Err(changed(&format!("the fate of {id} is now “{}”", fate.text())));
            }
        }
        match &self.target {
            Some(target) if form.get(Self::TARGET_FIELD) != Some(digest_of(target).as_bytes()) => {
                Err(changed(&format!("dead letters now go to “{}”", label(target))))
            }
            _ => Ok(()),
        }
    }
}
