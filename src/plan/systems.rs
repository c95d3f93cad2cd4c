//! The number system of each form of size.

use super::field::{P31, Roots};
use super::fp64::Fp64;
use super::ntt::{Fp32, Ntt};
use super::primes::Primes;
use super::{Arithmetic, Numbers, Plan};
use std::sync::LazyLock;

impl Plan {
    pub fn numbers(&self) -> &'static dyn Numbers {
        static EXACT: LazyLock<Ntt<Roots<P31>>> = LazyLock::new(|| Ntt::beside(Roots::new()));
        static HYBRID: LazyLock<Ntt<Fp32>> = LazyLock::new(|| Ntt::beside(Fp32));
        match self.arithmetic {
            Arithmetic::Fp64 => &Fp64,
            Arithmetic::Ntt if self.primes > 0 => Primes::of(self.size()),
            Arithmetic::Ntt if self.hybrid => &*HYBRID,
            Arithmetic::Ntt => &*EXACT,
        }
    }
}
