//! What a number system tells the kernels: its constants, laid out as its file in `cl/arith/` reads them.
//!
//! A root `(k, n)` is the k-th power of the forward n-th root of unity, e^(-2 pi i / n).

use super::fixed;

/// What a table entry is for.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Forward,
    /// The second argument of `corrected`.
    Correction,
    /// The root over an odd number.
    Divided(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wave {
    /// `(w + 1/w) / 2`
    Cosine,
    /// `(w - 1/w) / 2`, divided by -i if the arithmetic is unitary.
    Sine,
}

impl Wave {
    /// The sum of real cosines or sines, each the `(k, times)` of a root of order n.
    pub fn sum(self, terms: &[(u64, i64)], n: u64) -> f64 {
        let term = |&(k, times): &(u64, i64)| {
            let (cos, sin) = fixed::cos_sin(k, n);
            times as f64 * if self == Self::Cosine { cos } else { sin }.to_f64()
        };
        terms.iter().map(term).sum()
    }
}

/// A word's weight is the product of these three, in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Share {
    Thread,
    /// Its inverse also divides by `scale`, after the transforms of a product or of one number.
    Column {
        scale: u64,
        of_product: bool,
    },
    Step,
}

impl Share {
    pub fn scale(self) -> u64 {
        if let Self::Column { scale, .. } = self { scale } else { 1 }
    }
}

/// What happens to a number as terms are added to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Growth {
    Unbounded,
    /// It has to stay positive, as in `cl/arith/gf61.cl`.
    Lifted,
    /// It has to stay near zero, as in `cl/arith/primes.cl`.
    Signed(Room),
}

/// Sizes of a signed residue: how many times its prime it may be from zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Room {
    /// What 32 bits hold.
    pub most: f64,
    /// What `reduce` leaves.
    pub reduced: f64,
}

impl Room {
    /// The size of the complex product of two values, by Montgomery's method.
    pub fn of_product(self, a: f64, b: f64) -> f64 {
        0.5 + a * b / self.most
    }
}

pub trait Numbers: Sync {
    fn growth(&self) -> Growth;
    /// The macros that its file needs, with their values.
    fn macros(&self) -> Vec<(&'static str, String)> {
        Vec::new()
    }
    /// Whether the roots of odd order have their conjugates as inverses. If not, they are real.
    fn is_unitary(&self) -> bool;
    /// Vectors of 16 bytes in a `Factor`.
    fn factor_vectors(&self) -> u64;
    /// Appends a `Factor`.
    fn push_root(&self, table: &mut Vec<u64>, k: u64, n: u64, role: Role);
    /// The `Weight` for 2^(r/n), with its `phase`.
    fn weight(&self, r: u64, n: u64, share: Share, phase: u32) -> Vec<u32>;
    fn weight_bytes(&self) -> u64 {
        24
    }
    /// What the kernels' `worst` means, where 0.5 loses the result.
    fn roundoff(&self, worst: u32) -> f64;

    /// The arguments of `turn` for a root, which must be real unless the arithmetic is unitary.
    fn turn(&self, k: u64, n: u64) -> String;
    /// The arguments of `scale` for 1 / `count`.
    fn reciprocal(&self, count: u64) -> String {
        self.waves(Wave::Cosine, &[(0, 1)], 1, count)
    }
    /// The arguments of `scale` for a sum of waves, each the `(k, times)` of a root of odd order n,
    /// divided by `over`.
    fn waves(&self, wave: Wave, terms: &[(u64, i64)], n: u64, over: u64) -> String;
}

/// A double as an exact literal.
pub fn hexadecimal(x: f64) -> String {
    let (sign, bits) = (if x < 0.0 { "-" } else { "" }, x.abs().to_bits());
    format!("{sign}0x1.{:013x}p{}", bits % (1 << 52), (bits >> 52) as i64 - 1023)
}

/// Two halves as they lie in memory.
pub fn joined([low, high]: [u32; 2]) -> u64 {
    u64::from(low) | u64::from(high) << 32
}
