//! Finds the sums of a butterfly that need not be formed where one instruction adds three numbers.
//!
//! A compiler leaves out a sum that is used once. One that is used twice can go too, if each of its users takes
//! its two terms instead. That saves a quarter of the sums in a butterfly of radix 4 or 8.

use std::collections::{BTreeMap, BTreeSet};

/// `name = first + second * (-i)^quarters`
pub struct Sum {
    pub name: String,
    pub first: String,
    pub second: String,
    pub quarters: u64,
}

/// For each sum that takes three terms, the last arguments of `as_three` in `cl/arith/primes.cl`. The sums are
/// in the order of the code, and those that are `needed` serve as more than a term of others.
pub fn in_threes<'a>(sums: &'a [Sum], needed: &BTreeSet<String>) -> BTreeMap<&'a str, String> {
    let (mut threes, mut left_out) = (BTreeMap::new(), BTreeSet::new());
    for inner in sums.iter().rev().filter(|sum| !needed.contains(&sum.name)) {
        let users = || sums.iter().filter(|user| user.first == inner.name || user.second == inner.name);
        if users().any(|user| left_out.contains(&user.name) || threes.contains_key(user.name.as_str())) {
            continue;
        }
        left_out.insert(&inner.name);
        // No two users begin with the same pair of terms, which the compiler would form after all.
        for user in users() {
            let terms = if user.first == inner.name {
                format!(
                    "{}, {}, {}, {}, {}",
                    inner.first, user.second, user.quarters, inner.second, inner.quarters
                )
            } else {
                let quarters = (user.quarters + inner.quarters) % 4;
                format!("{}, {}, {}, {}, {quarters}", user.first, inner.first, user.quarters, inner.second)
            };
            threes.insert(user.name.as_str(), terms);
        }
    }
    threes
}
