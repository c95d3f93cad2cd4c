//! Straight-line butterflies. One takes lifted numbers of size 1, or signed ones of the sizes that it is told,
//! and may leave any size.

mod threes;
mod writer;

use crate::plan::{Growth, Numbers, Wave};
use writer::{Term, Writer};

/// The forward transform of the first values of an array `v`, in place.
pub struct Butterfly {
    body: String,
    /// Whether it first multiplies them by the twiddles in an array `w`. Otherwise it ignores those.
    pub takes_twiddles: bool,
    /// Of its outputs.
    pub sizes: Vec<f64>,
    /// How many terms it reduces.
    pub reductions: usize,
}

impl Butterfly {
    pub fn function(&self, name: &str) -> String {
        format!("INLINE void {name}(Value *v, const Factor *w) {}", self.body)
    }
}

/// The butterfly for inputs of these sizes.
pub fn butterfly(numbers: &'static dyn Numbers, sizes: impl Iterator<Item = f64>) -> Butterfly {
    write(numbers, sizes, false)
}

/// For FP64, which saves an instruction for each value that way.
pub fn butterfly_with_twiddles(numbers: &'static dyn Numbers, radix: u32) -> Butterfly {
    write(numbers, (0..radix).map(|_| 1.0), true)
}

fn write(numbers: &'static dyn Numbers, sizes: impl Iterator<Item = f64>, takes_twiddles: bool) -> Butterfly {
    let mut writer = Writer::new(numbers);
    let input = |(i, size)| writer.input(format!("v[{i}]"), size, (takes_twiddles && i > 0).then_some(i));
    let inputs: Vec<Term> = sizes.enumerate().map(input).collect();
    let outputs = writer.dft(&inputs);
    Butterfly {
        takes_twiddles,
        sizes: outputs.iter().map(|term| term.size).collect(),
        reductions: writer.reductions(),
        body: writer.finish(&outputs),
    }
}

/// `spread(v, w)`: sets `v[k]` to w times the k-th root of unity of order `radix`.
pub fn spread(numbers: &'static dyn Numbers, radix: u32) -> String {
    let mut writer = Writer::new(numbers);
    let w = writer.input("w".to_owned(), 1.0, None);
    let outputs: Vec<Term> = (0..radix.into()).map(|k| writer.rotate(&w, k, radix.into())).collect();
    format!("INLINE void spread(Value *v, Value w) {}", writer.finish(&outputs))
}

impl Writer {
    fn dft(&mut self, x: &[Term]) -> Vec<Term> {
        match x.len() {
            2 => <[Term; 2]>::from(self.sum_and_difference(&x[0], &x[1])).into(),
            3 if self.is_signed() => self.three_by_halves(x),
            3 if !self.numbers.is_unitary() => self.three(x),
            5 if self.numbers.growth() != Growth::Unbounded => self.five(x),
            7 if self.numbers.growth() != Growth::Unbounded => self.seven(x),
            3 | 5 | 7 | 11 | 13 => self.odd_prime(x),
            // In this order the integer sums need fewer reductions; in the other, FP64 fuses more.
            8 if !self.numbers.is_unitary() => self.composite(x, 4),
            12 | 16 => self.composite(x, 4),
            9 | 15 => self.composite(x, 3),
            _ => self.composite(x, 2),
        }
    }

    /// For FP64. Opposite inputs share a cosine and a sine, and so do opposite outputs.
    fn odd_prime(&mut self, x: &[Term]) -> Vec<Term> {
        let (n, first) = (x.len(), self.twiddled(&x[0]));
        let (sums, differences): (Vec<Term>, Vec<Term>) =
            (1..=n / 2).map(|j| self.sum_and_difference(&x[j], &x[n - j])).unzip();
        let mut y = vec![self.sum(&first, &sums); n];
        for k in 1..=n / 2 {
            let times = |terms: &[Term], wave| -> Vec<Term> {
                (1..).zip(terms).map(|(j, term)| term.times_wave(wave, j * k as u64, n as u64)).collect()
            };
            let (even, odd) = (times(&sums, Wave::Cosine), times(&differences, Wave::Sine));
            let even = self.sum(&first, &even);
            let odd = self.sum(&odd[0], &odd[1..]);
            (y[k], y[n - k]) = self.opposite_outputs(&even, &odd);
        }
        y
    }

    /// As `odd_prime`, in one product instead of two: the three roots add up to zero.
    fn three(&mut self, x: &[Term]) -> Vec<Term> {
        let difference = self.add(&x[1], &x[2].turned(2));
        let product = self.rotate(&difference, 1, 3);
        vec![
            self.sum(&x[0], &x[1..]),
            self.sum(&x[0], &[x[2].turned(2), product.clone()]),
            self.sum(&x[0], &[x[1].turned(2), product.turned(2)]),
        ]
    }

    /// As `odd_prime` for unitary roots, where halving is cheaper than a product.
    fn three_by_halves(&mut self, x: &[Term]) -> Vec<Term> {
        let (sum, difference) = (self.add(&x[1], &x[2]), self.add(&x[1], &x[2].turned(2)));
        let half = self.apply("halve", &sum, &[]);
        let even = self.add(&x[0], &half.turned(2));
        let odd = self.scale(&difference, &self.numbers.waves(Wave::Sine, &[(1, 1)], 3, 1));
        let (first, second) = self.opposite_outputs(&even, &odd);
        vec![self.add(&x[0], &sum), first, second]
    }

    /// The outputs k and -k, from their sum of cosines and their sum of sines.
    fn opposite_outputs(&mut self, even: &Term, odd: &Term) -> (Term, Term) {
        let odd = odd.turned(self.numbers.is_unitary().into());
        (self.add(even, &odd), self.add(even, &odd.turned(2)))
    }

    /// As `odd_prime`, in 4 products instead of 8 (Winograd, 1978): the two cosines add up to -1/2.
    fn five(&mut self, x: &[Term]) -> Vec<Term> {
        let numbers = self.numbers;
        let sines = |a: i64, b: i64| numbers.waves(Wave::Sine, &[(1, a), (2, b)], 5, 1);
        let [a, b] = [1, 2].map(|j| self.add(&x[j], &x[5 - j]));
        let [u, v] = [1, 2].map(|j| self.add(&x[j], &x[5 - j].turned(2)));
        let (total, apart, both) = (self.add(&a, &b), self.add(&a, &b.turned(2)), self.add(&u, &v));
        let total = if self.is_signed() { total } else { self.apply("reduce", &total, &[]) };
        let quarter = self.apply("quarter", &total, &[]);
        let base = self.add(&x[0], &quarter.turned(2));
        let swing = self.scale(&apart, &numbers.waves(Wave::Cosine, &[(1, 1), (2, -1)], 5, 2));
        let shared = self.scale(&both, &sines(0, 1));
        let halves = [
            (swing.clone(), self.scale(&u, &sines(1, -1))),
            (swing.turned(2), self.scale(&v, &sines(-1, -1))),
        ];
        let mut y = vec![self.add(&x[0], &total); 5];
        for (k, (swing, own)) in (1..).zip(halves) {
            let (even, odd) = (self.add(&base, &swing), self.add(&shared, &own));
            (y[k], y[5 - k]) = self.opposite_outputs(&even, &odd);
        }
        y
    }

    /// As `odd_prime`, in 8 products instead of 18, for an arithmetic in which they cost far more
    /// than sums. In the order 1, 2, 4 both halves are cyclic convolutions (Rader, 1968).
    fn seven(&mut self, x: &[Term]) -> Vec<Term> {
        const ORDER: [usize; 3] = [1, 2, 4];
        let sums = ORDER.map(|j| self.add(&x[j], &x[7 - j]));
        let differences = ORDER.map(|j| self.add(&x[j], &x[7 - j].turned(2)));
        let (total, even) = self.convolve(Wave::Cosine, &sums, Some(&x[0]));
        let (_, odd) = self.convolve(Wave::Sine, &differences, None);
        let mut y = vec![self.add(&x[0], &total); 7];
        for (k, (even, odd)) in ORDER.into_iter().zip(even.iter().zip(&odd)) {
            (y[k], y[7 - k]) = self.opposite_outputs(even, odd);
        }
        y
    }

    /// The sum of x, and for k = 1, 2, 4 that of `offset` and each x times the wave at k, 2k, 4k.
    /// With the waves' mean taken out, the three results add up to zero, and two share a product.
    fn convolve(&mut self, wave: Wave, x: &[Term; 3], offset: Option<&Term>) -> (Term, [Term; 3]) {
        let numbers = self.numbers;
        let thirds = |[a, b, c]: [i64; 3]| numbers.waves(wave, &[(1, a), (2, b), (4, c)], 7, 3);
        let total = self.sum(&x[0], &x[1..]);
        let mean = self.scale(&total, &thirds([1, 1, 1]));
        let base = self.sum(&mean, offset.map_or(&[], std::slice::from_ref));
        let (u, v) = (self.add(&x[0], &x[2].turned(2)), self.add(&x[1], &x[2].turned(2)));
        let both = self.add(&u, &v);
        let shared = self.scale(&both, &thirds([-1, 2, -1]));
        let (of_u, of_v) = (self.scale(&u, &thirds([3, -3, 0])), self.scale(&v, &thirds([0, -3, 3])));
        let (first, second) = (self.add(&shared, &of_u), self.add(&shared, &of_v));
        let third = self.add(&first, &second).turned(2);
        (total, [first, second, third].map(|part| self.add(&base, &part)))
    }

    /// `outer` transforms of the other factor, then transforms of length `outer` across them.
    /// Coprime factors need no twiddles (Good's prime-factor map); others are Cooley and Tukey's.
    fn composite(&mut self, x: &[Term], outer: usize) -> Vec<Term> {
        let (n, inner) = (x.len(), x.len() / outer);
        let coprime = !inner.is_multiple_of(outer) && !outer.is_multiple_of(inner);
        let input = |i: usize, j: usize| x[(j * outer + if coprime { i * inner } else { i }) % n].clone();
        let parts: Vec<Vec<Term>> =
            (0..outer).map(|i| self.dft(&(0..inner).map(|j| input(i, j)).collect::<Vec<_>>())).collect();
        let mut y = x.to_vec();
        for low in 0..inner {
            let turn = |i: usize| if coprime { 0 } else { (i * low) as u64 };
            let across: Vec<Term> = parts
                .iter()
                .enumerate()
                .map(|(i, part)| self.rotate(&part[low], turn(i), n as u64))
                .collect();
            let outputs = self.dft(&across);
            for k in (low..n).step_by(inner) {
                y[k] = outputs[if coprime { k % outer } else { k / inner }].clone();
            }
        }
        y
    }
}
