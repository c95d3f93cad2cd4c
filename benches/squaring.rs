//! The bare squaring on device 0, without checks. `cargo bench -- 136279841` picks one exponent.

use criterion::{Criterion, criterion_group, criterion_main};
use std::time::Instant;

fn squaring(criterion: &mut Criterion) {
    for exponent in [2_976_221, 20_996_011, 136_279_841] {
        // Opened at the first use, so that exponents left out by a filter cost nothing.
        let mut opened = None;
        criterion.bench_function(&format!("square/{exponent}"), |bencher| {
            let square = opened.get_or_insert_with(|| owl::unstable::squarer(exponent).expect("device 0"));
            bencher.iter_custom(|count| {
                let began = Instant::now();
                square(count).expect("the squarings");
                began.elapsed()
            });
        });
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10);
    targets = squaring
}
criterion_main!(benches);
