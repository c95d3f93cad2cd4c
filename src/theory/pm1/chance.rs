//! The chance that P-1 finds a factor, by Dickman's function.
//!
//! M has on average 1/b prime factors of b bits, and the k of each is taken to be a random number.

use super::Bounds;
use crate::residue::Exponent;
use std::sync::LazyLock;

const STEPS: usize = 256;
/// Beyond this argument the function is below 10^-14.
const LARGEST: usize = 12;
/// Points of the integral over the prime of stage 2.
const POINTS: u32 = 16;

/// The share of the numbers near x that have no prime above x^(1/u).
fn rho(u: f64) -> f64 {
    // u * rho(u) is the integral of rho from u - 1 to u, here by trapezoids.
    static TABLE: LazyLock<Vec<f64>> = LazyLock::new(|| {
        let mut table = vec![1.0; STEPS + 1];
        for at in STEPS + 1..=STEPS * LARGEST {
            let known = table[at - STEPS] / 2.0 + table[at - STEPS + 1..].iter().sum::<f64>();
            table.push(known / (at as f64 - 0.5));
        }
        table
    });
    let place = u.max(0.0) * STEPS as f64;
    let Some(&[below, above]) = TABLE.get(place as usize..place as usize + 2) else { return 0.0 };
    below + (above - below) * place.fract()
}

/// The chances of a factor in stage 1, and in either stage, if M has none below 2^`depth`.
pub fn chances(exponent: Exponent, depth: u32, bounds: Bounds) -> (f64, f64) {
    let [b1, start, b2] = [bounds.b1, bounds.b2_start, bounds.b2].map(|bound| (bound as f64).log2());
    let known = (2.0 * exponent.get() as f64).log2();
    let (mut in_first, mut in_second) = (0.0, 0.0);
    let mut bits = f64::from(depth).max(known) + 0.5;
    while bits - known < LARGEST as f64 * b1 + b2 && bits < exponent.get() as f64 / 2.0 {
        let k = bits - known;
        in_first += rho(k / b1) / bits;
        let step = (b2.min(k) - start).max(0.0) / f64::from(POINTS);
        let primes = (0..POINTS).map(|point| start + (f64::from(point) + 0.5) * step);
        in_second += primes.map(|prime| rho((k - prime) / b1) / prime).sum::<f64>() * step / bits;
        bits += 1.0;
    }
    let at_least_one = |expected: f64| -(-expected).exp_m1();
    (at_least_one(in_first), at_least_one(in_first + in_second))
}
