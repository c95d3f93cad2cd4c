//! The constants of `cl/arith/primes.cl`: a size's primes, and the floats beside them.
//!
//! Each prime p is one short of a multiple of N / 2. So the numbers of norm 1 in GF(p^2), of which there are
//! p + 1, hold every root of unity that the transform needs. Two is a square modulo p, and its order
//! shares no factor with N, so it has an N-th root for the weights.

use super::ntt::{Fp32, Small, float_literal};
use super::numbers::{Growth, Numbers, Role, Room, Share, Wave, joined};
use super::{Size, fixed};
use itertools::Itertools;
use parking_lot::Mutex;
use rug::Integer;
use rug::integer::IsPrime;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

/// With larger primes, a butterfly of radix 8 would need more reductions to stay within 32 bits. Smaller
/// ones would waste their registers.
const USUAL: Range<u64> = 1 << 28..399_000_000;
/// These leave room to square the output of a butterfly as it is. Still smaller ones would save few reductions more.
const SMALL: Range<u64> = 112_000_000..172_000_000;
/// Montgomery's factor.
const R: u64 = 1 << 32;
/// The floats are held this many bits too small, so that their squares do not overflow.
const FLOAT_BITS: i32 = 32;
const DIGIT_BITS: u32 = 12;

pub struct Primes {
    words: u64,
    range: Range<u64>,
    /// A multiple of N / 2 that divides each p + 1.
    order: u64,
    moduli: Vec<u64>,
    /// Made when they are first needed: the ladder only asks for the primes.
    fields: OnceLock<Vec<Field>>,
}

/// A real and an imaginary part.
type Element = [u64; 2];

struct Field {
    p: u64,
    order: u64,
    /// The powers of a root of that order, by the low and the high digit of the exponent.
    roots: [Vec<Element>; 2],
    root_of_two: u64,
}

fn times(p: u64, [a, b]: Element, [c, d]: Element) -> Element {
    [(a * c + b * (p - d)) % p, (a * d + b * c) % p]
}

fn power(p: u64, base: Element, exponent: u64) -> Element {
    (0..u64::BITS - exponent.leading_zeros()).rev().fold([1, 0], |power, bit| {
        let square = times(p, power, power);
        if exponent >> bit & 1 == 1 { times(p, square, base) } else { square }
    })
}

impl Field {
    /// Takes a root whose fourth root of unity is -i, as in the complex numbers.
    fn new(p: u64, order: u64, words: u64) -> Self {
        let has_order = |&root: &Element| {
            let mut factors = [3, 5, 7].into_iter().filter(|&factor| order.is_multiple_of(factor));
            power(p, root, order / 4) == [0, p - 1]
                && factors.all(|factor| power(p, root, order / factor) != [1, 0])
        };
        let mut candidates = (1..p).map(|real| power(p, [real, 1], (p - 1) * ((p + 1) / order)));
        let root = candidates.find(has_order).unwrap_or([1, 0]);
        let powers = |by: Element, count: u64| {
            std::iter::successors(Some([1, 0]), |&last| Some(times(p, last, by)))
                .take(count as usize)
                .collect()
        };
        let high = powers(power(p, root, 1 << DIGIT_BITS), (order >> DIGIT_BITS) + 1);
        let exponent = Integer::from(words).invert(&(p / 2).into()).unwrap_or_default().to_u64_wrapping();
        Self {
            p,
            order,
            roots: [powers(root, 1 << DIGIT_BITS), high],
            root_of_two: power(p, [2, 0], exponent)[0],
        }
    }

    /// The k-th power of the n-th root of unity.
    fn root(&self, k: u64, n: u64) -> Element {
        let exponent = (k % n * self.order / n) as usize;
        times(self.p, self.roots[0][exponent % (1 << DIGIT_BITS)], self.roots[1][exponent >> DIGIT_BITS])
    }

    fn product(&self, factors: &[u64]) -> u64 {
        factors.iter().fold(1, |product, factor| product * (factor % self.p) % self.p)
    }

    fn inverse(&self, x: u64) -> u64 {
        power(self.p, [x % self.p, 0], self.p - 2)[0]
    }

    /// Within p / 2 of zero.
    fn balanced(&self, x: u64) -> i32 {
        x as i32 - if 2 * x > self.p { self.p as i32 } else { 0 }
    }

    /// A `Multiplier`, for a product by Shoup's method.
    fn multiplier(&self, x: u64) -> [u32; 2] {
        [self.balanced(x) as u32, ((x * R + self.p / 2) / self.p) as u32]
    }

    /// For a product by Montgomery's method.
    fn factor(&self, x: u64) -> u32 {
        self.balanced(self.product(&[x, R])) as u32
    }
}

impl Primes {
    /// The largest primes that suit a size. A huge one may have fewer than it needs.
    pub fn of(size: Size) -> &'static Self {
        static KNOWN: Mutex<BTreeMap<(u64, u32, bool), &Primes>> = Mutex::new(BTreeMap::new());
        let Size { words, primes: count, small_primes, .. } = size;
        KNOWN.lock().entry((words, count, small_primes)).or_insert_with(|| {
            let range = if small_primes { SMALL } else { USUAL };
            // From 2^16 on, p + 2 is the negative inverse of p modulo 2^32.
            let order = (words / 2) << 16u32.saturating_sub((words / 2).trailing_zeros());
            let candidates =
                (range.start / order + 1..=range.end / order).rev().map(|multiple| multiple * order - 1);
            let primes = candidates.filter(|&p| Integer::from(p).is_probably_prime(24) != IsPrime::No);
            let moduli = primes.take(count as usize).collect();
            Box::leak(Box::new(Self { words, range, order, moduli, fields: OnceLock::new() }))
        })
    }

    pub fn count(&self) -> u32 {
        self.moduli.len() as u32
    }

    /// The base-2 logarithm of their product.
    pub fn bits(&self) -> f64 {
        self.product().log2()
    }

    fn product(&self) -> f64 {
        self.moduli.iter().map(|&p| u128::from(p)).product::<u128>() as f64
    }

    fn fields(&self) -> &[Field] {
        self.fields
            .get_or_init(|| self.moduli.iter().map(|&p| Field::new(p, self.order, self.words)).collect())
    }

    /// The low bits that a doubled word loses when it becomes a float. The rest fit an `int`.
    fn dropped_bits(&self) -> i32 {
        match self.count() {
            3 if self.range == SMALL => 18,
            3 => 20,
            _ => 6,
        }
    }

    /// The kernels' `Residues` of a number.
    fn residues(&self, residue: impl Fn(&Field) -> u64) -> String {
        let mut all = self.fields().iter().map(|field| field.balanced(residue(field))).pad_using(3, |_| 0);
        format!("residues({})", all.join(", "))
    }
}

impl Numbers for Primes {
    fn growth(&self) -> Growth {
        // `reduced` rounds its quotient, which it takes from a top byte and a ratio of eight bits.
        let reduced = 0.5 + f64::from(1 << 23) / self.range.start as f64 + 1.0 / 16.0;
        Growth::Signed(Room { most: f64::from(i32::MAX) / self.range.end as f64, reduced })
    }

    fn macros(&self) -> Vec<(&'static str, String)> {
        let primes = self.moduli.iter().copied().pad_using(3, |_| 1).join(", ");
        vec![
            ("PRIMES", self.count().to_string()),
            ("MODULI", format!("residues({primes})")),
            ("ROOT_HALF", self.residues(|field| field.root(1, 8)[0])),
            ("DROPPED_BITS", self.dropped_bits().to_string()),
        ]
    }

    fn is_unitary(&self) -> bool {
        true
    }

    fn factor_vectors(&self) -> u64 {
        2
    }

    fn push_root(&self, table: &mut Vec<u64>, k: u64, n: u64, role: Role) {
        let exact = self.fields().iter().map(|field| field.root(k, n).map(|part| field.factor(part)));
        table.extend(exact.chain([Fp32.root(k, n, role)]).map(joined).pad_using(4, |_| 0));
    }

    fn weight(&self, r: u64, n: u64, share: Share, phase: u32) -> Vec<u32> {
        // How often the scale of a weighted word is in what the inverse transform gives.
        let degree = match share {
            Share::Column { of_product, .. } => 1 + i32::from(of_product),
            Share::Thread | Share::Step => 0,
        };
        let both_ways = |field: &Field| {
            let weight = power(field.p, [field.root_of_two, 0], r)[0];
            // A word is weighted with 4 times too much, and a product is divided by R.
            let word_scale = 4;
            let others: Vec<u64> = self.moduli.iter().copied().filter(|&other| other != field.p).collect();
            let of_number = field.product(&[word_scale, share.scale(), field.product(&others)]);
            let undone = [1, of_number, field.product(&[of_number, word_scale, field.inverse(R)])];
            [weight, field.inverse(field.product(&[weight, undone[degree as usize]]))]
        };
        let mut all: Vec<u32> = if share == Share::Step {
            let of_way = |way: usize| {
                self.fields().iter().flat_map(move |field| field.multiplier(both_ways(field)[way]))
            };
            of_way(0).chain(of_way(1)).collect()
        } else {
            self.fields().iter().flat_map(|field| both_ways(field).map(|x| field.factor(x))).collect()
        };
        let weight = fixed::exp2(r as i64, n).to_f64();
        let (up, down) = match degree {
            0 => (1.0, 1.0),
            _ => (
                2f64.powi(self.dropped_bits() - 1 - FLOAT_BITS),
                2f64.powi(degree * FLOAT_BITS) / self.product() / share.scale() as f64,
            ),
        };
        all.extend([weight * up, down / weight].map(|x| (x as f32).to_bits()));
        all.push(phase);
        all.extend((share != Share::Step).then_some(0));
        all
    }

    fn weight_bytes(&self) -> u64 {
        8 * u64::from(self.count() + 2)
    }

    fn roundoff(&self, worst: u32) -> f64 {
        // `min` drops a NaN.
        Fp32.roundoff(worst).min(0.5)
    }

    fn turn(&self, k: u64, n: u64) -> String {
        let [real, imaginary] =
            [0, 1].map(|part| self.residues(|field| field.product(&[field.root(k, n)[part], R])));
        format!("{real}, {imaginary}, {}", Fp32.turn(k, n))
    }

    fn waves(&self, wave: Wave, terms: &[(u64, i64)], n: u64, over: u64) -> String {
        let exact = self.residues(|field| {
            // The forward root is the cosine less i times the sine.
            let (part, sign) = if wave == Wave::Cosine { (0, 1) } else { (1, -1) };
            let sum: i64 = terms.iter().map(|&(k, times)| sign * times * field.root(k, n)[part] as i64).sum();
            field.product(&[sum.rem_euclid(field.p as i64) as u64, field.inverse(over)])
        });
        format!("{exact}, {}", float_literal([wave.sum(terms, n) / over as f64, 0.0]))
    }
}
