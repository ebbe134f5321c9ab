//! Chooses a frame of reference: the base, the step and the width in which a sequence is packed.
//!
//! Items are 64-bit two's complement, and all arithmetic on them wraps. A poor choice costs only
//! space, because an item that is outside the frame is stored as an exception.

use super::bits::width_for;

/// How many items stand for a sequence. One with no more than this gets no exceptions.
pub(super) const SAMPLE: usize = 16;
/// How many of a sample's lowest and of its highest items may be outliers.
const TRIMMED: usize = 2;
/// About what an exception takes.
const EXCEPTION_BITS: usize = 24;

/// The items `base + step * n`, for `n` up to `highest`.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub base: u64,
    pub step: u64,
    pub highest: u64,
    /// The inverse of the step's odd part, modulo 2^64.
    inverse: u64,
}

/// What most items of a sequence look like.
pub(super) struct Sample {
    items: [i64; SAMPLE],
    count: usize,
    /// The bounds of the items that are not taken for outliers.
    lowest: i64,
    highest: i64,
}

impl Sample {
    /// Samples a sequence of `count` items, which must not be 0.
    #[inline]
    pub fn of(count: usize, item: impl Fn(usize) -> u64) -> Self {
        let mut items = [0; SAMPLE];
        if count <= SAMPLE {
            (0..count).for_each(|at| items[at] = item(at).cast_signed());
            let (lowest, highest) = bounds(items[..count].iter().copied());
            return Self { items, count, lowest, highest };
        }
        // The extremes are kept in order without a branch, which is several times quicker than a
        // sort.
        let (mut low, mut high) = ([i64::MAX; TRIMMED + 1], [i64::MIN; TRIMMED + 1]);
        for (at, sampled) in items.iter_mut().enumerate() {
            // Samples are taken at uneven steps, or a periodic sequence could show the same phase
            // in each.
            let index = (at * count + count / SAMPLE * (at * 7 % SAMPLE)) / SAMPLE;
            *sampled = item(index).cast_signed();
            let (mut rising, mut falling) = (*sampled, *sampled);
            for (low, high) in low.iter_mut().zip(&mut high) {
                (*low, rising) = (rising.min(*low), rising.max(*low));
                (*high, falling) = (falling.max(*high), falling.min(*high));
            }
        }
        Self { items, count: SAMPLE, lowest: low[TRIMMED], highest: high[TRIMMED] }
    }

    pub fn spread(&self) -> u64 {
        self.highest.abs_diff(self.lowest)
    }

    fn frame(&self) -> Frame {
        let usual =
            self.items[..self.count].iter().map(|it| self.lowest.max(*it).min(self.highest));
        Frame::around(usual, (self.lowest, self.highest))
    }
}

impl Frame {
    fn new(base: u64, step: u64, highest: u64) -> Self {
        // Each round of Newton's method doubles the number of correct bits, of which there are 3.
        let odd = step >> step.trailing_zeros();
        let refine = |it: u64, _| it.wrapping_mul(2_u64.wrapping_sub(odd.wrapping_mul(it)));
        Self { base, step, highest, inverse: (0..5).fold(odd, refine) }
    }

    /// A frame in which `items`, which `sample` is of, take little space.
    pub fn choose(items: &[u64], sample: &Sample) -> Self {
        if items.len() <= SAMPLE {
            return sample.frame();
        }
        let (fitted, exceptions) = sample.frame().widened().fitted_to(items);
        let exception_bits = exceptions * EXCEPTION_BITS;
        if exception_bits <= items.len() {
            return fitted;
        }
        let signed = items.iter().map(|it| it.cast_signed());
        let all = Self::around(signed.clone(), bounds(signed));
        let bits = |frame: &Self| items.len() * frame.width() as usize;
        if bits(&all) <= bits(&fitted) + exception_bits { all } else { fitted }
    }

    /// The tightest frame that has all of `items`, which have these bounds.
    fn around(items: impl Iterator<Item = i64>, (lowest, highest): (i64, i64)) -> Self {
        let spread = highest.abs_diff(lowest);
        let mut step = spread.max(1);
        for item in items {
            if step == 1 {
                break;
            }
            step = greatest_common_divisor(item.abs_diff(lowest), step);
        }
        Self::new(lowest.cast_unsigned(), step, spread / step)
    }

    /// This frame with as much again on each side, for the items that a sample missed.
    fn widened(self) -> Self {
        let base = self.base.wrapping_sub(self.step * self.highest);
        Self { base, highest: self.highest.saturating_mul(3).min(u64::MAX / self.step), ..self }
    }

    /// The part of this frame that `items` use, and how many of them are outside it.
    fn fitted_to(self, items: &[u64]) -> (Self, usize) {
        let (mut lowest, mut highest, mut outside) = (self.highest, 0, 0);
        for &item in items {
            match self.place_of(item) {
                Some(place) => (lowest, highest) = (lowest.min(place), highest.max(place)),
                None => outside += 1,
            }
        }
        let base = self.base.wrapping_add(self.step * lowest);
        (Self { base, highest: highest.saturating_sub(lowest), ..self }, outside)
    }

    pub fn width(&self) -> u32 {
        width_for(self.highest)
    }

    /// The `n` of an item that is in the frame.
    ///
    /// Multiplying by the inverse divides a multiple of the step exactly, and turns any other
    /// number into one above `u64::MAX / step`, which `highest` never is.
    #[inline]
    pub fn place_of(&self, item: u64) -> Option<u64> {
        let product = item.wrapping_sub(self.base).wrapping_mul(self.inverse);
        Some(product.rotate_right(self.step.trailing_zeros())).filter(|it| *it <= self.highest)
    }
}

fn bounds(items: impl Iterator<Item = i64>) -> (i64, i64) {
    items.fold((i64::MAX, i64::MIN), |(lowest, highest), it| (lowest.min(it), highest.max(it)))
}

fn greatest_common_divisor(mut one: u64, mut other: u64) -> u64 {
    while other != 0 {
        (one, other) = (other, one % other);
    }
    one
}
