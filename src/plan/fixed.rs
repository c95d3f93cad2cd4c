//! Sines, cosines and powers of two in 62-bit fixed point, so that they round to the nearest
//! double but for about one case in a hundred, whatever the platform's mathematics library does.
//!
//! `rug::Float` would round every case, but it needs MPFR: a second C library to compile in every
//! build, to cross-build for Windows and to ship notices for. A near miss here costs a fraction of
//! the last bit, far less than the transform's own rounding.

const ONE: i128 = 1 << 62;
const QUARTER_PI: i128 = 0x3243_f6a8_885a_308d;
const LN_2: i128 = 0x2c5c_85fd_f473_de6b;

/// A number times 2^62.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fixed(i128);

impl Fixed {
    pub const ONE: Self = Self(ONE);

    pub fn times(self, other: Self) -> Self {
        Self(product(self.0, other.0))
    }

    pub fn to_f64(self) -> f64 {
        self.0 as f64 / ONE as f64
    }

    pub fn minus_one(self) -> Self {
        Self(self.0 - ONE)
    }

    /// The nearest double to `self / divisor`.
    pub fn over(self, divisor: Self) -> f64 {
        Self((self.0 << 62) / divisor.0).to_f64()
    }

    /// The nearest double to `self / count`.
    pub fn divided_by(self, count: u64) -> f64 {
        Self((self.0 << 32) / i128::from(count)).to_f64() / 2f64.powi(32)
    }
}

fn product(a: i128, b: i128) -> i128 {
    (a * b + ONE / 2) >> 62
}

/// `1 + x/d1 * (1 + x/d2 * (...))` for the divisors d, innermost first.
fn series(x: i128, divisors: impl Iterator<Item = i64>) -> i128 {
    divisors.fold(ONE, |sum, divisor| ONE + i128::from(product(x, sum) as i64 / divisor))
}

/// The cosine and sine of `k / n` turns.
pub fn cos_sin(k: u64, n: u64) -> (Fixed, Fixed) {
    let (octant, rest) = (k % n * 8 / n, k % n * 8 % n);
    let from_axis = if octant % 2 == 0 { rest } else { n - rest };
    let angle = QUARTER_PI * i128::from(from_axis) / i128::from(n);
    let minus_square = -product(angle, angle);
    let cos = series(minus_square, (1..=10).rev().map(|j| (2 * j - 1) * 2 * j));
    let sin = product(angle, series(minus_square, (1..=10).rev().map(|j| 2 * j * (2 * j + 1))));
    let (x, y) = if (octant + 1) % 4 < 2 { (cos, sin) } else { (sin, cos) };
    (Fixed(if (2..6).contains(&octant) { -x } else { x }), Fixed(if octant >= 4 { -y } else { y }))
}

/// 2^(k/n), for k between -n and n.
pub fn exp2(k: i64, n: u64) -> Fixed {
    Fixed(series(LN_2 * i128::from(k) / i128::from(n), (1..=20).rev()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2, TAU};

    #[test]
    fn known_values_round_correctly() {
        assert_eq!(cos_sin(1, 8).0.to_f64(), FRAC_1_SQRT_2);
        assert_eq!(cos_sin(7, 12).1.to_f64(), -0.5);
        assert_eq!(cos_sin(1, 12).0.to_f64(), 3f64.sqrt() / 2.0);
        assert_eq!(exp2(1, 2).to_f64(), SQRT_2);
        assert_eq!(exp2(-1, 2).divided_by(4), FRAC_1_SQRT_2 / 4.0);
    }

    #[test]
    fn every_octant_has_its_signs() {
        for k in 0..=105 {
            let ((cos, sin), angle) = (cos_sin(k, 105), TAU * k as f64 / 105.0);
            assert!((cos.to_f64() - angle.cos()).abs() + (sin.to_f64() - angle.sin()).abs() < 1e-14, "{k}");
        }
    }
}
