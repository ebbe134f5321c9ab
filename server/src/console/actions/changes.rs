//! What an edit changes in a policy, and the check that it changes just what its preview listed.

use super::agreed::{changed, digest_of};
use super::impact::{self, Impact};
use super::preview::Preview;
use crate::console::address::Parameters;
use crate::console::problem::Problem;
use crate::console::settings::Setting;

const FIELD: &str = "limits";

pub(super) struct Changes {
    /// One for each limit that changes.
    lines: Vec<String>,
    /// Of every limit, before and after. Those that stay decide what the others do.
    digest: String,
}

impl Changes {
    pub fn between(before: &[Setting], after: &[Setting]) -> Self {
        let pairs = || before.iter().zip(after);
        let line = |(old, new): (&Setting, &Setting)| {
            format!("{}: {} → {}", old.title, old.in_words(), new.in_words())
        };
        Self {
            lines: pairs().filter(|(old, new)| old != new).map(line).collect(),
            digest: digest_of(Vec::from_iter(pairs().map(line)).join("\n").as_bytes()),
        }
    }

    /// Lists the changes, and holds the preview's write to them and to their `impacts`.
    pub fn show(&self, preview: &mut Preview, impacts: &[Impact]) {
        preview.fields.push((FIELD, self.digest.clone()));
        if self.lines.is_empty() {
            preview.headline = "Nothing is changed yet.".to_owned();
        } else {
            preview.notes.splice(..0, self.lines.iter().cloned());
            impact::promise(preview, impacts);
        }
    }

    /// Refuses an edit that the form's preview does not describe, or that changes nothing.
    pub fn check(&self, form: &Parameters, impacts: &[Impact]) -> Result<(), Problem> {
        if form.get(FIELD).is_some_and(|shown| shown != self.digest.as_bytes()) {
            return Err(changed("the policy or the config’s rules are not as they were"));
        }
        if self.lines.is_empty() {
            return Err(Problem::invalid("This would change no limit."));
        }
        impact::check(form, impacts)
    }

    pub fn detail(&self) -> String {
        self.lines.join("; ")
    }
}
