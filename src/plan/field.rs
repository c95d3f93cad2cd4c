//! GF(p^2) for the Mersenne primes 2^31 - 1 and 2^61 - 1, and its roots of unity.

pub const P31: u64 = (1 << 31) - 1;
pub const P61: u64 = (1 << 61) - 1;

const DIGIT_BITS: u32 = 12;

/// `real + i * imaginary` modulo P.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element<const P: u64> {
    pub real: u64,
    pub imaginary: u64,
}

impl<const P: u64> Element<P> {
    pub fn of(real: u64) -> Self {
        Self { real: real % P, imaginary: 0 }
    }

    pub fn times(self, other: Self) -> Self {
        let dot = |a: u64, x: u64, b: u64, y: u64| {
            let sum = u128::from(a) * u128::from(x) + u128::from(b) * u128::from(y);
            ((sum as u64 & P) + (sum >> P.count_ones()) as u64) % P
        };
        Self {
            real: dot(self.real, other.real, self.imaginary, P - other.imaginary),
            imaginary: dot(self.real, other.imaginary, self.imaginary, other.real),
        }
    }

    fn power(self, exponent: u128) -> Self {
        (0..128).rev().fold(Self::of(1), |power, bit| {
            let square = power.times(power);
            if exponent >> bit & 1 == 1 { square.times(self) } else { square }
        })
    }

    /// For a small number: some multiple of P is one short of a multiple of it.
    pub fn inverse_of(real: u64) -> Self {
        let (real, above) = (u128::from(real), |times| times * u128::from(P) + 1);
        Self::of((0..real).map(above).find(|sum| sum % real == 0).map_or(0, |sum| (sum / real) as u64))
    }
}

/// The powers of one root of order [`Self::ORDER`], by digits of the exponent.
pub struct Roots<const P: u64>([Vec<Element<P>>; 3]);

impl<const P: u64> Roots<P> {
    /// Roots of order 2^k have their conjugates as inverses; those of odd order are real.
    const ORDER: u64 = if P == P61 { 315 << 27 } else { 63 << 27 };

    /// Takes the root whose eighth root of unity is (1 - i) / sqrt(2), as in the complex numbers.
    pub fn new() -> Self {
        let sqrt_half = 1 << (P.count_ones() / 2);
        let eighth = Element { real: sqrt_half, imaginary: P - sqrt_half };
        let has_order = |root: &Element<P>| {
            root.power((Self::ORDER / 8).into()) == eighth
                && [3, 5, 7]
                    .into_iter()
                    .filter(|&prime| Self::ORDER.is_multiple_of(prime))
                    .all(|prime| root.power((Self::ORDER / prime).into()) != Element::of(1))
        };
        let cofactor = (u128::from(P) * u128::from(P) - 1) / u128::from(Self::ORDER);
        let mut real = 1;
        let mut step = loop {
            let root = Element { real, imaginary: 1 }.power(cofactor);
            if has_order(&root) {
                break root;
            }
            real += 1;
        };
        Self(std::array::from_fn(|_| {
            let by = step;
            step = by.power(1 << DIGIT_BITS);
            std::iter::successors(Some(Element::of(1)), |power| Some(power.times(by)))
                .take(1 << DIGIT_BITS)
                .collect()
        }))
    }

    /// The k-th power of the n-th root of unity, for an n that divides [`Self::ORDER`].
    pub fn get(&self, k: u64, n: u64) -> Element<P> {
        let exponent = k % n * (Self::ORDER / n);
        let digit = |place: u32| {
            self.0[place as usize][(exponent >> (place * DIGIT_BITS)) as usize % (1 << DIGIT_BITS)]
        };
        digit(0).times(digit(1)).times(digit(2))
    }
}
