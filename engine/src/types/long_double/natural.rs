//! Natural numbers of any size, with just what exact conversions of floats need.

use std::fmt;

/// Limbs from the least significant up. The last is never zero.
#[derive(Clone, Default)]
pub(super) struct Natural(Vec<u64>);

impl From<u64> for Natural {
    fn from(value: u64) -> Self {
        let mut number = Self::default();
        number.multiply_add(1, value);
        number
    }
}

impl Natural {
    /// Reads digits in a radix of at most 16.
    pub fn parse(digits: &[u8], radix: u32) -> Option<Self> {
        let mut number = Self::default();
        for chunk in digits.chunks(15) {
            let value = chunk.iter().try_fold(0, |value, &byte| {
                Some(value * u64::from(radix) + u64::from(char::from(byte).to_digit(radix)?))
            })?;
            number.multiply_add(u64::from(radix).pow(chunk.len() as u32), value);
        }
        Some(number)
    }

    /// Multiplies by `5^count`.
    pub fn multiply_by_fives(&mut self, count: u32) {
        const PER_LIMB: u32 = 27;
        for _ in 0..count / PER_LIMB {
            self.multiply_add(5u64.pow(PER_LIMB), 0);
        }
        self.multiply_add(5u64.pow(count % PER_LIMB), 0);
    }

    /// Multiplies a number that is not zero by `2^bits`.
    pub fn shift_left(&mut self, bits: u32) {
        self.multiply_add(1 << (bits % 64), 0);
        self.0.splice(..0, std::iter::repeat_n(0, bits as usize / 64));
    }

    /// The quotient of two numbers that are not zero, as a significand and a power of two. The
    /// significand has bits to spare for rounding it to 64, and is odd if it is not exact.
    pub fn divide(mut self, mut divisor: Self) -> (u128, i32) {
        const BITS: i32 = 67;
        let scale = self.bits() - divisor.bits();
        let shorter = if scale < 0 { &mut self } else { &mut divisor };
        shorter.shift_left(scale.unsigned_abs());
        let mut quotient = 0;
        for _ in 0..BITS {
            quotient = quotient << 1 | u128::from(self.subtract_if_possible(&divisor));
            self.multiply_add(2, 0);
        }
        (quotient << 1 | u128::from(!self.0.is_empty()), scale - BITS)
    }

    fn bits(&self) -> i32 {
        self.0.last().map_or(0, |top| 64 * self.0.len() as i32 - top.leading_zeros() as i32)
    }

    fn multiply_add(&mut self, factor: u64, mut carry: u64) {
        for limb in &mut self.0 {
            (*limb, carry) = limb.carrying_mul(factor, carry);
        }
        if carry != 0 {
            self.0.push(carry);
        }
    }

    fn subtract_if_possible(&mut self, other: &Self) -> bool {
        let by_limbs = || self.0.iter().rev().cmp(other.0.iter().rev());
        if self.0.len().cmp(&other.0.len()).then_with(by_limbs).is_lt() {
            return false;
        }
        let mut borrow = false;
        for (index, limb) in self.0.iter_mut().enumerate() {
            (*limb, borrow) = limb.borrowing_sub(other.0.get(index).copied().unwrap_or(0), borrow);
        }
        self.trim();
        true
    }

    /// Divides, and returns the remainder.
    fn divide_by_limb(&mut self, divisor: u64) -> u64 {
        let mut remainder = 0;
        for limb in self.0.iter_mut().rev() {
            let dividend = u128::from(remainder) << 64 | u128::from(*limb);
            let divisor = u128::from(divisor);
            (*limb, remainder) = ((dividend / divisor) as u64, (dividend % divisor) as u64);
        }
        self.trim();
        remainder
    }

    fn trim(&mut self) {
        while self.0.pop_if(|limb| *limb == 0).is_some() {}
    }
}

impl fmt::Display for Natural {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut rest, mut groups) = (self.clone(), Vec::new());
        while !rest.0.is_empty() {
            groups.push(rest.divide_by_limb(10u64.pow(19)));
        }
        write!(f, "{}", groups.pop().unwrap_or(0))?;
        groups.iter().rev().try_for_each(|group| write!(f, "{group:019}"))
    }
}
