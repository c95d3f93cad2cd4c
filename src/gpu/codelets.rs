//! Writes straight-line butterflies in terms of an arithmetic's operations.
//!
//! The integer arithmetic lets sums grow before it reduces them (`cl/arith/gf61.cl`), so each
//! term's size is tracked here. A butterfly takes values of size 1 and may leave any size.

use crate::plan::{Numbers, Wave};

const MAX_SIZE: u32 = 7;

/// `name * (-i)^quarters`. The quarter turns cost nothing once an addition absorbs them.
#[derive(Clone)]
struct Term {
    name: String,
    quarters: u64,
    size: u32,
}

impl Term {
    fn turned(&self, quarters: u64) -> Self {
        Self { quarters: (self.quarters + quarters) % 4, ..self.clone() }
    }
}

struct Writer {
    numbers: &'static dyn Numbers,
    lines: Vec<String>,
}

/// `dft<radix>(v)`: the forward transform of `v[0..radix]`, in place.
pub fn butterfly(numbers: &'static dyn Numbers, radix: u32) -> String {
    let mut writer = Writer { numbers, lines: Vec::new() };
    let inputs: Vec<Term> = (0..radix).map(|i| writer.emit(format!("v[{i}]"), 1)).collect();
    let outputs = writer.dft(&inputs);
    writer.finish(&format!("dft{radix}(Value *v)"), &outputs)
}

/// `spread(v, w)`: sets `v[k]` to w times the k-th root of unity of order `radix`.
pub fn spread(numbers: &'static dyn Numbers, radix: u32) -> String {
    let mut writer = Writer { numbers, lines: Vec::new() };
    let w = writer.emit("w".to_owned(), 1);
    let outputs: Vec<Term> = (0..radix.into()).map(|k| writer.rotate(&w, k, radix.into())).collect();
    writer.finish("spread(Value *v, Value w)", &outputs)
}

impl Writer {
    fn emit(&mut self, expression: String, size: u32) -> Term {
        let name = format!("t{}", self.lines.len());
        self.lines.push(format!("  Value {name} = {expression};\n"));
        Term { name, quarters: 0, size }
    }

    fn finish(mut self, signature: &str, outputs: &[Term]) -> String {
        let settled: Vec<Term> = outputs.iter().map(|term| self.settle(term)).collect();
        let stores: String =
            settled.iter().enumerate().map(|(i, term)| format!("  v[{i}] = {};\n", term.name)).collect();
        format!("INLINE void {signature} {{\n{}{stores}}}\n", self.lines.concat())
    }

    /// The term without pending quarter turns.
    fn settle(&mut self, a: &Term) -> Term {
        if a.quarters == 0 {
            return a.clone();
        }
        // Negative zero vanishes from a sum; positive zero would not.
        self.add(&Term { name: "ZERO".to_owned(), quarters: 0, size: 0 }, a)
    }

    fn at_most(&mut self, a: &Term, size: u32) -> Term {
        if a.size <= size {
            a.clone()
        } else {
            self.emit(format!("reduce({})", a.name), 1).turned(a.quarters)
        }
    }

    fn add(&mut self, a: &Term, b: &Term) -> Term {
        // Every form but the plain sum subtracts, which takes one size more.
        let (mut a, mut b) = (a.clone(), b.clone());
        while a.size + b.size + 1 > MAX_SIZE {
            let larger = if a.size > b.size { &mut a } else { &mut b };
            *larger = self.at_most(larger, 1);
        }
        let slack = b.size + 1;
        let sum = match (4 + b.quarters - a.quarters) % 4 {
            0 => self.emit(format!("add({}, {})", a.name, b.name), a.size + b.size),
            quarters => {
                let operation = ["sub_i", "sub", "add_i"][quarters as usize - 1];
                self.emit(format!("{operation}({}, {}, {slack})", a.name, b.name), a.size + slack)
            }
        };
        sum.turned(a.quarters)
    }

    fn sum(&mut self, first: &Term, rest: &[Term]) -> Term {
        rest.iter().fold(first.clone(), |sum, term| self.add(&sum, term))
    }

    fn scale(&mut self, a: &Term, by: &str) -> Term {
        self.emit(format!("scale({}, {by})", a.name), 1).turned(a.quarters)
    }

    /// The term times the k-th root of order n: the nearest quarter turn, and what is left.
    fn rotate(&mut self, a: &Term, k: u64, n: u64) -> Term {
        if (8 * k).is_multiple_of(n) {
            let eighths = 8 * k / n;
            if eighths.is_multiple_of(2) {
                return a.turned(eighths / 2);
            }
            let small = self.at_most(a, 3);
            return self.emit(format!("turn_eighth({})", small.name), 1).turned(a.quarters + eighths / 2);
        }
        let quarters = (8 * k + n) / (2 * n);
        let rest = self.numbers.turn(4 * k + 4 * n - quarters % 4 * n, 4 * n);
        self.emit(format!("turn({}, {rest})", a.name), 1).turned(a.quarters + quarters)
    }

    fn dft(&mut self, x: &[Term]) -> Vec<Term> {
        match x.len() {
            2 => vec![self.add(&x[0], &x[1]), self.add(&x[0], &x[1].turned(2))],
            7 if !self.numbers.is_unitary() => self.seven(x),
            3 | 5 | 7 | 11 | 13 => self.odd_prime(x),
            // In this order the integer sums need fewer reductions; in the other, FP64 fuses more.
            8 if !self.numbers.is_unitary() => self.composite(x, 4),
            12 | 16 => self.composite(x, 4),
            9 | 15 => self.composite(x, 3),
            _ => self.composite(x, 2),
        }
    }

    /// Opposite inputs share a cosine and a sine, and so do opposite outputs.
    fn odd_prime(&mut self, x: &[Term]) -> Vec<Term> {
        let n = x.len();
        let sums: Vec<Term> = (1..=n / 2).map(|j| self.add(&x[j], &x[n - j])).collect();
        let differences: Vec<Term> = (1..=n / 2).map(|j| self.add(&x[j], &x[n - j].turned(2))).collect();
        let mut y = vec![self.sum(&x[0], &sums); n];
        for k in 1..=n / 2 {
            let (mut even, mut odd) = (Vec::new(), Vec::new());
            for j in 1..=n / 2 {
                even.push(self.scale(
                    &sums[j - 1],
                    &self.numbers.waves(Wave::Cosine, &[((j * k) as u64, 1)], n as u64, 1),
                ));
                odd.push(self.scale(
                    &differences[j - 1],
                    &self.numbers.waves(Wave::Sine, &[((j * k) as u64, 1)], n as u64, 1),
                ));
            }
            let even = self.sum(&x[0], &even);
            let odd = self.sum(&odd[0], &odd[1..]).turned(self.numbers.is_unitary().into());
            (y[k], y[n - k]) = (self.add(&even, &odd), self.add(&even, &odd.turned(2)));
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
            (y[k], y[7 - k]) = (self.add(even, odd), self.add(even, &odd.turned(2)));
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
