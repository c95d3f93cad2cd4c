//! The constants of each arithmetic, laid out as its file in `cl/arith/` reads them.
//!
//! A root `(k, n)` is the k-th power of the forward n-th root of unity, e^(-2 pi i / n).

use super::field::{Element, P31, P61, Roots};
use super::{Arithmetic, fixed};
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

pub trait Numbers: Sync {
    /// Whether the roots of odd order have their conjugates as inverses. If not, they are real.
    fn is_unitary(&self) -> bool;
    /// Vectors of 16 bytes in a `Factor`.
    fn factor_vectors(&self) -> u64;
    /// Appends a `Factor`.
    fn push_root(&self, table: &mut Vec<u64>, k: u64, n: u64, role: Role);
    /// The first two fields of a `Weight` for 2^(r/n), its inverse divided by `scale`. Only
    /// a `leading` weight is the first argument of `weight_product`.
    fn weight(&self, r: u64, n: u64, scale: u64, leading: bool) -> [u64; 2];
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

pub fn numbers(arithmetic: Arithmetic) -> &'static dyn Numbers {
    static NTT: LazyLock<Ntt> = LazyLock::new(|| Ntt { big: Roots::new(), small: Roots::new() });
    match arithmetic {
        Arithmetic::Fp64 => &Fp64,
        Arithmetic::Ntt => &*NTT,
    }
}

struct Fp64;

/// A double as an exact literal.
fn hexadecimal(x: f64) -> String {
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

    fn weight(&self, r: u64, n: u64, scale: u64, _: bool) -> [u64; 2] {
        [fixed::exp2(r as i64, n).to_f64().to_bits(), fixed::exp2(-(r as i64), n).divided_by(scale).to_bits()]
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
        let term = |&(k, times): &(u64, i64)| {
            let (cos, sin) = fixed::cos_sin(k, n);
            times as f64 * if wave == Wave::Cosine { cos } else { sin }.to_f64()
        };
        hexadecimal(terms.iter().map(term).sum::<f64>() / over as f64)
    }
}

struct Ntt {
    big: Roots<P61>,
    small: Roots<P31>,
}

fn in_role<const P: u64>(roots: &Roots<P>, k: u64, n: u64, role: Role) -> Element<P> {
    match role {
        Role::Forward | Role::Correction => roots.get(k, n),
        Role::Divided(by) => roots.get(k, n).times(Element::inverse_of(by)),
    }
}

fn waves_in<const P: u64>(roots: &Roots<P>, wave: Wave, terms: &[(u64, i64)], n: u64, over: u64) -> u64 {
    let (real, sign) = (|k: u64| i128::from(roots.get(k, n).real), if wave == Wave::Cosine { 1 } else { -1 });
    let sum: i128 =
        terms.iter().map(|&(k, times)| i128::from(times) * (real(k) + sign * real(n - k % n))).sum();
    Element::<P>::of(sum.rem_euclid(P.into()) as u64).times(Element::inverse_of(2 * over)).real
}

impl Numbers for Ntt {
    fn is_unitary(&self) -> bool {
        false
    }

    fn factor_vectors(&self) -> u64 {
        2
    }

    fn push_root(&self, table: &mut Vec<u64>, k: u64, n: u64, role: Role) {
        let (big, small) = (in_role(&self.big, k, n, role), in_role(&self.small, k, n, role));
        // A `Multiplier`, whose parts are less by those of the offset.
        let parts = |x: u64, offset: u64| {
            let x = (x + offset) % P61;
            let part = |shift: u32| ((x >> shift & P31) as u32).wrapping_sub((offset >> shift & P31) as u32);
            u64::from(part(0)) | u64::from(part(31)) << 32
        };
        let twice = |x: u64| (2 * (x + (x >> 30))) % (1 << 32);
        table.extend([
            parts(big.real + P61 - big.imaginary, 0),
            parts(big.real + big.imaginary, 0),
            parts(big.imaginary, 1 << 30 | 1 << 60),
            twice(small.real) | twice(small.imaginary) << 32,
        ]);
    }

    fn weight(&self, r: u64, n: u64, scale: u64, leading: bool) -> [u64; 2] {
        // Two has order 61 or 31, so its n-th root is the power 1/n modulo that order.
        let power = |order: u64| (0..order).find(|shift| shift * n % order == r % order).unwrap_or(0);
        let forward = |order: u64| (order - power(order)) % order;
        let inverse = |order: u64| (2 * order - power(order) - u64::from(scale.trailing_zeros())) % order;
        // The Chinese remainder step wants twice the small residue.
        [forward(61) | forward(31) << 32, inverse(61) | ((inverse(31) + u64::from(leading)) % 31) << 32]
    }

    fn roundoff(&self, worst: u32) -> f64 {
        (f64::from(worst) / P31 as f64).min(0.5)
    }

    fn turn(&self, k: u64, n: u64) -> String {
        format!("{:#x}ul, {:#x}u", self.big.get(k, n).real, self.small.get(k, n).real)
    }

    fn waves(&self, wave: Wave, terms: &[(u64, i64)], n: u64, over: u64) -> String {
        format!(
            "{:#x}ul, {:#x}u",
            waves_in(&self.big, wave, terms, n, over),
            waves_in(&self.small, wave, terms, n, over)
        )
    }
}
