//! When housekeeping must next look at each stream. Timers are not stored.

use std::num::NonZero;

use super::policies::Policies;
use super::store::State;
use super::stream::Stream;
use crate::types::time::Millis;

impl State {
    /// Has housekeeping look at the stream no later than `due`.
    pub fn schedule(&mut self, number: u64, due: Millis) {
        let Some(stream) = self.objects.stream_mut(number) else {
            return;
        };
        let due = NonZero::new(due).unwrap_or(NonZero::<Millis>::MIN);
        if stream.timer.is_none_or(|timer| due < timer) {
            if let Some(timer) = stream.timer.replace(due) {
                self.timers.remove(&(timer.get(), number));
            }
            self.timers.insert((due.get(), number));
        }
    }

    /// Makes the timers of up to `count` streams due now, from the stream number `from` on,
    /// and has their policies applied. Returns where to go on, unless no stream is left.
    pub fn expire_timers(&mut self, from: u64, count: usize, now: Millis) -> Option<u64> {
        let streams = self.streams_from(from).take(count);
        // A back-off sets no timer until a reader waits for it, but it too goes by the clock.
        let is_timed = |it: &Stream| it.timer.is_some() || it.policies.is_some();
        let streams = Vec::from_iter(streams.map(|it| (it.number(), is_timed(it))));
        for &(number, _) in streams.iter().filter(|(_, is_timed)| *is_timed) {
            self.schedule(number, now);
            self.schedule_policies(number, now);
            if let Some(policies) = self.policies_mut(number) {
                policies.future_dated = None;
            }
        }
        streams.last().map(|(number, _)| number + 1)
    }

    pub fn clear_timer(&mut self, number: u64) {
        if let Some(timer) = self.objects.stream_mut(number).and_then(|stream| stream.timer.take())
        {
            self.timers.remove(&(timer.get(), number));
        }
    }

    /// When housekeeping next has work.
    #[inline]
    pub fn next_due(&self) -> Option<Millis> {
        let streams = self.next_expiry.iter().chain(self.timers.first());
        streams.map(|(due, _)| *due).chain(self.values.next_expiry()).min()
    }

    /// Has housekeeping apply the stream's policies no later than `due`.
    pub fn schedule_policies(&mut self, number: u64, due: Millis) {
        if let Some(policies) = self.policies_mut(number) {
            let due = policies.due.map_or(due, |set| set.min(due));
            policies.due = Some(due);
            self.schedule(number, due);
        }
    }

    /// Notes that the policies have been applied, and when they next need to be.
    pub fn reschedule_policies(&mut self, number: u64, due: Option<Millis>) {
        if let Some(policies) = self.policies_mut(number) {
            policies.due = due;
        }
    }

    pub(super) fn policies_mut(&mut self, number: u64) -> Option<&mut Policies> {
        self.objects.stream_mut(number)?.policies.as_deref_mut()
    }
}
