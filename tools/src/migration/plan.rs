//! Decides what to do about a key, from what both sides hold and what the ledger says.

use thalweg::Name;

use super::Result;
use super::comparison::difference;
use super::ledger::Note;
use super::model::{Found, Held, Outline, draft_of};
use super::search::{self, Search};
use super::sides::{Origin, Side};
use super::status::Status;

const CHANGED_SINCE: &str = "it has been changed on the target since it was copied";
const RESTARTED: &str = "the source has restarted since this was copied, and has lost or replaced \
                         it; delete the copy if that is meant";
const EMPTIED: &str = "the source has no keys left, so this may be the only copy; delete it if \
                       that is meant";

/// How a source is related to the one that a copy was made from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kinship {
    Same,
    /// It is at the same address, but may have lost its data in between.
    Restarted,
    Stranger,
}

impl Kinship {
    pub fn between(source: Origin, note: Option<&Note>) -> Self {
        match note.map(|it| it.origin) {
            Some(origin) if origin.instance == source.instance => Self::Same,
            Some(origin) if origin.address == source.address => Self::Restarted,
            _ => Self::Stranger,
        }
    }
}

/// All that is known of a key before anything is written.
pub struct Facts {
    pub key: Name,
    /// `None` if the source no longer has it.
    pub original: Option<Held>,
    pub copy: Found,
    pub draft: Found,
    pub note: Option<Note>,
    pub kinship: Kinship,
    /// Whether the source lists no keys at all, and this run has never seen this one there.
    pub is_source_emptied: bool,
    /// Whether this run has already written or compared the stream's entries.
    pub is_compared: bool,
    /// Whether the copy may lose what the source no longer has.
    pub may_discard: bool,
}

pub enum Plan {
    /// Nothing is written. An equal key counts as skipped.
    Leave(Status),
    /// Whatever an earlier move made of the key is removed.
    Remove,
    /// That is removed too, and the key is copied from the start.
    Create,
    /// The stream's copy becomes a draft, and is brought up to date.
    ContinueCopy,
    ContinueDraft,
}

impl Facts {
    /// A draft that a move has left.
    pub fn own_draft(&self) -> Option<&Held> {
        self.draft.held().filter(|it| it.is_draft(&draft_of(&self.key)))
    }

    /// Whether the target has a copy from this source, which nothing has changed since.
    pub fn has_own_copy(&self) -> bool {
        self.kinship != Kinship::Stranger
            && self.note.zip(self.copy.held()).is_some_and(|(note, copy)| note.stamp.fits(copy))
    }

    /// The stream on the target that `plan` builds on or takes for equal, and its key.
    pub fn base(&self, plan: &Plan) -> Option<(Name, &Outline)> {
        match plan {
            Plan::ContinueDraft => Some((draft_of(&self.key), self.draft.stream()?)),
            Plan::ContinueCopy | Plan::Leave(Status::Skipped) => {
                Some((self.key.clone(), self.copy.stream()?))
            }
            _ => None,
        }
    }

    /// Whether samples stand in for a comparison of every entry. Reading a long stream again would
    /// take as long as copying it did, and this very source has been copied from before.
    pub fn is_sampled(&self, plan: &Plan) -> bool {
        !self.is_compared
            && self.kinship == Kinship::Same
            && (matches!(plan, Plan::ContinueDraft) || self.has_own_copy())
            && self.base(plan).is_some_and(|(_, outline)| outline.is_long())
    }

    /// The plan as far as it follows without reading any entries.
    fn first_plan(&self) -> Plan {
        let conflict = |reason: &str| Plan::Leave(Status::Conflict(reason.into()));
        if let Found::Hidden(reason) = &self.copy {
            return Plan::Leave(Status::Refused(format!("the target refuses it: {reason}")));
        }
        let Some(original) = &self.original else {
            return match &self.copy {
                Found::Nothing if self.own_draft().is_none() => Plan::Remove,
                Found::Held(_) | Found::Foreign { .. } if !self.has_own_copy() => {
                    conflict(CHANGED_SINCE)
                }
                _ if self.kinship != Kinship::Same => conflict(RESTARTED),
                _ if self.is_source_emptied => conflict(EMPTIED),
                _ => Plan::Remove,
            };
        };
        match self.copy.held().map(|copy| difference(original, copy)) {
            Some(None) => return Plan::Leave(Status::Skipped),
            Some(Some(_)) if self.has_own_copy() => {}
            Some(Some(_)) if self.kinship != Kinship::Stranger => return conflict(CHANGED_SINCE),
            Some(Some(part)) => return conflict(&part),
            None if matches!(self.copy, Found::Nothing) => {}
            None => return conflict("type"),
        }
        let draft = self.own_draft();
        match (&self.draft, original.stream()) {
            (Found::Hidden(reason), _) => {
                let draft = draft_of(&self.key);
                Plan::Leave(Status::Refused(format!("the target refuses {draft:?}: {reason}")))
            }
            (Found::Held(_) | Found::Foreign { .. }, _) if draft.is_none() => {
                conflict(&format!("{:?} is taken", draft_of(&self.key)))
            }
            (_, Some(_)) if draft.is_some_and(|it| it.stream().is_some()) && self.may_replace() => {
                Plan::ContinueDraft
            }
            (_, Some(_)) if self.copy.stream().is_some() => Plan::ContinueCopy,
            _ => self.replace(),
        }
    }

    /// A restart may have cost the source a stream, whose copy is then the only one.
    fn may_replace(&self) -> bool {
        self.kinship == Kinship::Same || self.copy.stream().is_none_or(|it| it.length == 0)
    }

    fn replace(&self) -> Plan {
        if self.may_replace() {
            Plan::Create
        } else {
            Plan::Leave(Status::Conflict(RESTARTED.into()))
        }
    }
}

/// A stream is continued only if the source's entries are the copy's, wherever both should have them.
pub fn decide(source: &mut dyn Side, target: &mut dyn Side, all: &[Facts]) -> Result<Vec<Plan>> {
    let mut plans = Vec::from_iter(all.iter().map(Facts::first_plan));
    let unequal = || Plan::Leave(Status::Conflict("entries".into()));

    let ends = search_bases(source, target, all, &plans, |_, _| Some(Search::ends))?;
    for (index, search) in ends {
        let facts = &all[index];
        let is_continued = !search.is_mismatched && (search.common > 0 || facts.may_replace());
        match plans[index] {
            _ if is_continued => {}
            Plan::Leave(_) => plans[index] = unequal(),
            _ => plans[index] = facts.replace(),
        }
    }

    let middles =
        search_bases(source, target, all, &plans, |facts, plan| match facts.is_compared {
            true => None,
            false if facts.is_sampled(plan) => Some(Search::samples),
            false => Some(Search::everything),
        })?;
    for (index, _) in middles.into_iter().filter(|it| it.1.is_mismatched) {
        // A stamp does not cover the middle of a stream, so either side may be the one that changed.
        let is_draft = matches!(plans[index], Plan::ContinueDraft);
        plans[index] = if is_draft { Plan::Create } else { unequal() };
    }
    Ok(plans)
}

type NewSearch = fn(search::Named, search::Named) -> Search;

/// Runs the search that `choose` picks for each plan that has a base.
fn search_bases(
    source: &mut dyn Side,
    target: &mut dyn Side,
    all: &[Facts],
    plans: &[Plan],
    choose: impl Fn(&Facts, &Plan) -> Option<NewSearch>,
) -> Result<Vec<(usize, Search)>> {
    let searches = all.iter().zip(plans).enumerate().filter_map(|(index, (facts, plan))| {
        let (original, (base_key, base)) = (facts.original.as_ref()?.stream()?, facts.base(plan)?);
        Some((index, choose(facts, plan)?((&facts.key, original), (&base_key, base))))
    });
    let (indexes, mut searches): (Vec<_>, Vec<_>) = searches.unzip();
    search::run(source, target, &mut searches)?;
    Ok(indexes.into_iter().zip(searches).collect())
}
