//! The constants of `cl/arith/fp64.cl`.

use super::fixed;
use super::numbers::{Growth, Numbers, Role, Share, Wave, hexadecimal};

pub struct Fp64;

impl Numbers for Fp64 {
    fn growth(&self) -> Growth {
        Growth::Unbounded
    }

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

    fn weight(&self, r: u64, n: u64, share: Share, phase: u32) -> Vec<u32> {
        // A column's weight is half a step too large, as `weight_product` needs. A product has that twice.
        let (more, undone) = match share {
            Share::Column { of_product, .. } => (1, 1 + i64::from(of_product)),
            Share::Thread | Share::Step => (0, 0),
        };
        let power = |halves: i64, sign: i64| fixed::exp2(sign * (2 * r as i64 + halves), 2 * n);
        let (forward, inverse) = (power(more, 1).to_f64(), power(undone, -1).divided_by(share.scale()));
        bytemuck::pod_collect_to_vec(&[forward.to_bits(), inverse.to_bits(), phase.into()])
    }

    fn roundoff(&self, worst: u32) -> f64 {
        // `min` drops a NaN.
        f64::from_bits(u64::from(worst) << 32).abs().min(0.5)
    }

    fn turn(&self, k: u64, n: u64) -> String {
        let (cos, sin) = fixed::cos_sin(n - k % n, n);
        hexadecimal(sin.over(cos))
    }

    fn waves(&self, wave: Wave, terms: &[(u64, i64)], n: u64, over: u64) -> String {
        hexadecimal(wave.sum(terms, n) / over as f64)
    }
}
