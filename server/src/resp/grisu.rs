//! The digits of a double, by Loitsch's Grisu2 algorithm.
//!
//! The standard library finds the shortest digits that read back as the same double. Redis uses
//! Grisu2, which for about one double in a thousand finds longer ones, and replies must match.

/// A positive number, as its digits times `10^exponent`.
pub struct Decimal {
    digits: [u8; 20],
    len: usize,
    pub exponent: i32,
}

/// The powers of ten that doubles are scaled by are `10^FIRST_POWER` and every eighth after it.
const FIRST_POWER: i32 = -348;
const POWERS: [(u64, i32); 87] = powers_of_ten();

/// Each as a 64-bit mantissa and a binary exponent. Working with 120 bits makes the rounding right.
const fn powers_of_ten() -> [(u64, i32); 87] {
    let mut powers = [(0, 0); 87];
    let (mut mantissa, mut exponent, mut power) = (1u128 << 123, -123, 0);
    while power > FIRST_POWER {
        let shift = (mantissa / 10).leading_zeros() - 4;
        (mantissa, exponent, power) =
            ((mantissa << shift) / 10, exponent - shift as i32, power - 1);
    }
    let mut step = 0;
    while step < 8 * powers.len() {
        if step % 8 == 0 {
            powers[step / 8] = (((mantissa + (1 << 59)) >> 60) as u64, exponent + 60);
        }
        let shift = 4 - (mantissa * 10).leading_zeros();
        (mantissa, exponent, step) = ((mantissa * 10) >> shift, exponent + shift as i32, step + 1);
    }
    powers
}

impl Decimal {
    /// `value` must be finite and above zero.
    pub fn new(value: f64) -> Self {
        let (field, fraction) = ((value.to_bits() >> 52) as i32, value.to_bits() & ((1 << 52) - 1));
        let mantissa = if field == 0 { fraction } else { fraction | 1 << 52 };
        // Every number between the midpoints to the two neighbours reads back as this double.
        let shift = mantissa.leading_zeros();
        let exponent = field.max(1) - 1075 - shift as i32;
        let (middle, above) = (mantissa << shift, 1 << (shift - 1));
        let below = if mantissa == 1 << 52 { above / 2 } else { above };

        let index = power_for(exponent);
        let (power, power_exponent) = POWERS[index];
        let scale = |it: u64| ((u128::from(it) * u128::from(power) + (1 << 63)) >> 64) as u64;
        // Scaling may be off by one, so the interval is narrowed by as much.
        let (low, high) = (scale(middle - below) + 1, scale(middle + above) - 1);
        let mut decimal =
            Self { digits: [0; 20], len: 0, exponent: -(FIRST_POWER + 8 * index as i32) };
        let fraction_bits = (exponent + power_exponent + 64).unsigned_abs();
        decimal.generate(high, high - low, high - scale(middle), fraction_bits);
        decimal
    }

    pub fn digits(&self) -> &[u8] {
        &self.digits[..self.len]
    }

    /// Takes digits from the fixed-point number `high` until what is left of it is within `width`.
    /// Then it lowers the last digit towards the double, which lies `distance` below `high`.
    fn generate(&mut self, high: u64, width: u64, distance: u64, fraction_bits: u32) {
        let [mut rest, mut width, mut distance] = [high, width, distance].map(u128::from);
        let mut place = (high >> fraction_bits).ilog10() as i32;
        let mut unit = 10u128.pow(place as u32) << fraction_bits;
        loop {
            self.digits[self.len] = b'0' + (rest / unit) as u8;
            self.len += 1;
            rest %= unit;
            if rest < width || (rest == width && place >= 0) {
                break;
            }
            if place > 0 {
                unit /= 10;
            } else {
                [rest, width, distance] = [rest * 10, width * 10, distance * 10];
            }
            place -= 1;
        }
        self.exponent += place;
        while rest < distance && rest + unit <= width && 2 * rest + unit < 2 * distance {
            self.digits[self.len - 1] -= 1;
            rest += unit;
        }
    }
}

/// The power that leaves a number with this binary exponent 32 to 60 bits after the point. Two may
/// do so, and the estimate decides between them as Redis's does.
fn power_for(exponent: i32) -> usize {
    let estimate = (f64::from(-exponent - 87) * std::f64::consts::LOG10_2) as i32;
    let mut index = ((estimate - FIRST_POWER) / 8) as usize;
    loop {
        match -(exponent + POWERS[index].1 + 64) {
            61.. => index += 1,
            ..32 => index -= 1,
            _ => return index,
        }
    }
}
