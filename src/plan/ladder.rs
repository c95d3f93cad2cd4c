//! The sizes of transform, and the exponents that each can take. `docs/engine.md` gives the method.

use super::primes::Primes;
use super::{Arithmetic, MAX_EXPONENT, MIN_EXPONENT};
use crate::residue::Exponent;
use std::fmt;
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Size {
    pub arithmetic: Arithmetic,
    /// An NTT that takes a product's high bits from a transform in FP32.
    pub hybrid: bool,
    /// How many primes of up to 29 bits a hybrid has in place of 2^61 - 1: none, two or three.
    pub primes: u32,
    /// Three primes of 27 bits hold less, but leave sums so much room that few need a reduction.
    pub small_primes: bool,
    pub words: u64,
}

/// Standard deviations of a product that must fit: one word in 10^17 lies beyond.
const DEVIATIONS: f64 = 8.6;

/// Larger transforms have a third pass on most cards. That is bound by memory, which longer words save.
const MOST_HYBRID_WORDS: u64 = 16 << 20;
/// Larger sizes have few primes to choose from, and so shorter words.
const MOST_WORDS_OF_THREE_PRIMES: u64 = 10 << 20;
/// Beyond this, three primes need narrower groups for the same exponents.
const MOST_WORDS_OF_TWO_PRIMES: u64 = 5 << 20;

impl Size {
    /// So many words without FP32.
    pub fn plain(arithmetic: Arithmetic, words: u64) -> Self {
        Self { arithmetic, hybrid: false, primes: 0, small_primes: false, words }
    }

    /// The sizes that can run `exponent`, smallest first.
    pub fn all_for(exponent: Exponent, arithmetic: Arithmetic) -> Vec<Self> {
        ladder(arithmetic).into_iter().filter(|size| size.exponents().contains(&exponent.get())).collect()
    }

    /// The base-2 logarithm of the largest product to expect of random words of no bits.
    ///
    /// A word of the square sums N/2 doubled products of weighted words, each word with a variance
    /// of 2.16 / 12 * 4^bits.
    fn product_bits(self) -> f64 {
        (DEVIATIONS * 2.16 / 12.0 * (2.0 * self.words as f64).sqrt()).log2()
    }

    pub fn numbers_name(self) -> String {
        let primes = if self.primes > 0 { self.primes.to_string() } else { String::new() };
        let small = if self.small_primes { "s" } else { "" };
        format!("{}{primes}{small}{}", self.arithmetic, if self.hybrid { "+fp32" } else { "" })
    }

    /// Few primes suit a large size, and there may be too few.
    pub fn has_its_primes(self) -> bool {
        self.primes == 0 || Primes::of(self).count() == self.primes
    }

    /// Bytes of a `Value`.
    pub fn value_bytes(self) -> u32 {
        match (self.arithmetic, self.primes) {
            (Arithmetic::Fp64, _) => 16,
            (Arithmetic::Ntt, 3) => 32,
            (Arithmetic::Ntt, _) => 24,
        }
    }

    pub fn max_bits_per_word(self) -> f64 {
        let by_roundoff = |at_4m: f64| at_4m - 0.28 * ((self.words as f64).log2() - 22.0);
        // These scatter more about that line.
        let small = self.words < 1 << 21;
        match self.arithmetic {
            Arithmetic::Fp64 => {
                // Radix 7 rounds worse.
                let margin = if small || self.words.is_multiple_of(7) { 0.1 } else { 0.0 };
                (by_roundoff(18.42) - margin).min(31.0 - self.product_bits())
            }
            Arithmetic::Ntt if self.hybrid => {
                let beside_61_bits = by_roundoff(34.5) - if small { 0.1 } else { 0.0 };
                // The kernels convert no longer words to floats.
                match self.primes {
                    0 => beside_61_bits.min(36.0),
                    _ => beside_61_bits.min(37.0) + (Primes::of(self).bits() - 61.0) / 2.0,
                }
            }
            // The two primes hold 92 bits, of which the run-time watch allows a share.
            Arithmetic::Ntt => (92.0 + crate::engine::ROUNDOFF_LIMIT.log2() - self.product_bits()) / 2.0,
        }
    }

    /// At the start of a walk a carry is spread over two words only, and leaves about
    /// sqrt(N) / 4 in the second. Below this many bits that would outgrow the words.
    pub fn min_bits_per_word(self) -> f64 {
        let by_carries = (self.words as f64).log2() / 2.0 + 2.0;
        // `take_word` in `cl/arith/primes.cl` takes no shorter words of three primes.
        if self.primes == 3 { 34.0 } else { by_carries }
    }

    pub fn exponents(self) -> RangeInclusive<u64> {
        let smallest = (self.min_bits_per_word() * self.words as f64).ceil() as u64;
        smallest.max(MIN_EXPONENT)..=self.capacity().min(MAX_EXPONENT)
    }

    /// The most bits that its words hold.
    pub fn capacity(self) -> u64 {
        (self.max_bits_per_word() * self.words as f64) as u64
    }
}

/// Every size, by the largest exponent that it takes. The NTT has sizes of all its forms.
pub fn ladder(arithmetic: Arithmetic) -> Vec<Size> {
    let mut sizes = of_form(Size::plain(arithmetic, 0));
    if arithmetic == Arithmetic::Ntt {
        let hybrid =
            |(primes, small_primes)| Size { arithmetic, hybrid: true, primes, small_primes, words: 0 };
        sizes.extend(
            [(0, false), (2, false), (3, false), (3, true)].map(hybrid).into_iter().flat_map(of_form),
        );
    }
    sizes.sort_by_cached_key(|size| size.capacity());
    sizes
}

/// The sizes that differ from `form` only in their words, to one beyond the first that reaches [`MAX_EXPONENT`].
fn of_form(form: Size) -> Vec<Size> {
    let Size { arithmetic, hybrid, primes, .. } = form;
    // The odd factors in use, and the size from which each is.
    let factors: &[(u64, &[u64])] = match arithmetic {
        Arithmetic::Fp64 => &[
            (1 << 9, &[1]),
            (1 << 13, &[3]),
            (1 << 17, &[5, 7]),
            (1 << 20, &[9, 13, 15, 21, 25, 27, 33, 35, 45, 75]),
        ],
        Arithmetic::Ntt if primes == 2 => &[(1 << 20, &[1, 3]), (1 << 21, &[5, 9])],
        Arithmetic::Ntt if primes == 3 => &[(1 << 18, &[7]), (1 << 20, &[3, 5, 9]), (1 << 21, &[1])],
        Arithmetic::Ntt if hybrid => &[(1 << 14, &[1]), (1 << 17, &[3, 5, 7, 9]), (1 << 20, &[15, 21])],
        Arithmetic::Ntt => &[(1 << 9, &[1]), (1 << 13, &[3]), (1 << 16, &[7, 9]), (1 << 18, &[21])],
    };
    let mut sizes = Vec::new();
    for &(from, odd_factors) in factors {
        let all = odd_factors.iter().flat_map(|odd| (0..28).map(move |twos| odd << twos));
        sizes.extend(all.filter(|&words| words >= from).map(|words| Size { words, ..form }));
    }
    let most_words = match primes {
        0 => MOST_HYBRID_WORDS,
        2 => MOST_WORDS_OF_TWO_PRIMES,
        _ => MOST_WORDS_OF_THREE_PRIMES,
    };
    sizes.retain(|size| !hybrid || size.words <= most_words && size.has_its_primes());
    sizes.sort_by_key(|size| size.words);
    sizes.truncate(sizes.iter().take_while(|size| size.capacity() < MAX_EXPONENT).count() + 2);
    sizes
}

impl fmt::Display for Size {
    /// In K or M, exactly, so that `-fft` reads it back.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.words {
            words if words >= 1 << 20 && words.is_multiple_of(1 << 17) => {
                write!(f, "{}M", words as f64 / 1_048_576.0)
            }
            words => write!(f, "{}K", words as f64 / 1024.0),
        }
    }
}
