//! The constants of each arithmetic, laid out as its file in `cl/arith/` reads them.
//!
//! A root `(k, n)` is the k-th power of the forward n-th root of unity, e^(-2 pi i / n).

use super::field::{P31, Roots};
use super::ntt::{Fp32, Ntt};
use super::{Arithmetic, Plan, fixed};
use std::sync::LazyLock;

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

pub trait Numbers: Sync {
    /// Whether the roots of odd order have their conjugates as inverses. If not, they are real.
    fn is_unitary(&self) -> bool;
    /// Vectors of 16 bytes in a `Factor`.
    fn factor_vectors(&self) -> u64;
    /// Appends a `Factor`.
    fn push_root(&self, table: &mut Vec<u64>, k: u64, n: u64, role: Role);
    /// The first two fields of a `Weight` for 2^(r/n).
    fn weight(&self, r: u64, n: u64, share: Share) -> [u64; 2];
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

impl Plan {
    pub fn numbers(&self) -> &'static dyn Numbers {
        static EXACT: LazyLock<Ntt<Roots<P31>>> = LazyLock::new(|| Ntt::beside(Roots::new()));
        static HYBRID: LazyLock<Ntt<Fp32>> = LazyLock::new(|| Ntt::beside(Fp32));
        match (self.arithmetic, self.hybrid) {
            (Arithmetic::Fp64, _) => &Fp64,
            (Arithmetic::Ntt, false) => &*EXACT,
            (Arithmetic::Ntt, true) => &*HYBRID,
        }
    }
}

struct Fp64;

/// A double as an exact literal.
pub fn hexadecimal(x: f64) -> String {
    let (sign, bits) = (if x < 0.0 { "-" } else { "" }, x.abs().to_bits());
    format!("{sign}0x1.{:013x}p{}", bits % (1 << 52), (bits >> 52) as i64 - 1023)
}

impl Numbers for Fp64 {
    fn is_unitary(&self) -> bool {
        true
    }

    fn factor_vectors(&self) -> u64 {
        1
    }

    fn push_root(&self, table: &mut Vec<u64>, k: u64, n: u64, role: Role) {
        let (cos, sin) = fixed::cos_sin(n - k % n, n);
        let cos = if matches!(role, Role::Correction) { cos.minus_one() } else { cos };
        table.extend([cos.to_f64().to_bits(), sin.to_f64().to_bits()]);
    }

    fn weight(&self, r: u64, n: u64, share: Share) -> [u64; 2] {
        // A column's weight is half a step too large, as `weight_product` needs. A product has that twice.
        let (more, undone) = match share {
            Share::Column { of_product, .. } => (1, 1 + i64::from(of_product)),
            Share::Thread | Share::Step => (0, 0),
        };
        let power = |halves: i64, sign: i64| fixed::exp2(sign * (2 * r as i64 + halves), 2 * n);
        [power(more, 1).to_f64(), power(undone, -1).divided_by(share.scale())].map(f64::to_bits)
    }

    fn roundoff(&self, worst: u32) -> f64 {
        // `min` drops a NaN.
        f64::from_bits(u64::from(worst) << 32).abs().min(0.5)
    }

    fn turn(&self, k: u64, n: u64) -> String {
        let (cos, sin) = fixed::cos_sin(n - k % n, n);
        format!("{}, {}", hexadecimal(cos.to_f64()), hexadecimal(sin.over(cos)))
    }

    fn waves(&self, wave: Wave, terms: &[(u64, i64)], n: u64, over: u64) -> String {
        hexadecimal(wave.sum(terms, n) / over as f64)
    }
}
