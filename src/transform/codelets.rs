//! Writes straight-line butterflies in terms of an arithmetic's operations.
//!
//! The integer arithmetics let sums grow before they reduce them (`cl/arith/gf61.cl` and
//! `cl/arith/primes.cl`), so each term's range is tracked here. A butterfly takes lifted numbers of
//! size 1, or signed ones of the sizes that it is told, and may leave any size.

use super::threes::{Sum, in_threes};
use crate::plan::{Growth, Numbers, Wave};
use std::collections::BTreeSet;

const MAX_SIZE: u32 = 7;

/// How many numbers of size 1 were added, and how many subtracted, to give a real or imaginary part.
#[derive(Clone, Copy)]
struct Range {
    added: u32,
    subtracted: u32,
}

impl Range {
    /// The multiple of the prime that makes the part positive. Size 1 is a little more than the prime.
    fn lift(self) -> u32 {
        self.subtracted + self.subtracted.min(1)
    }

    fn negated(self) -> Self {
        Self { added: self.subtracted, subtracted: self.added }
    }

    fn plus(self, other: Self) -> Self {
        Self { added: self.added + other.added, subtracted: self.subtracted + other.subtracted }
    }
}

const REDUCED: [Range; 2] = [Range { added: 1, subtracted: 0 }; 2];

/// `name * (-i)^quarters`. The quarter turns cost nothing once an addition absorbs them.
#[derive(Clone)]
struct Term {
    name: String,
    quarters: u64,
    /// Of the real and the imaginary part of `name`.
    ranges: [Range; 2],
    /// For [`Growth::Signed`]: how many times its prime either part may be from zero.
    size: f64,
}

impl Term {
    fn turned(&self, quarters: u64) -> Self {
        Self { quarters: (self.quarters + quarters) % 4, ..self.clone() }
    }

    fn spread(&self) -> u32 {
        self.ranges[0].added + self.ranges[0].subtracted
    }
}

struct Writer {
    numbers: &'static dyn Numbers,
    expressions: Vec<String>,
    sums: Vec<Sum>,
    /// The terms that something other than a sum takes.
    needed: BTreeSet<String>,
}

/// The forward transform of the first values of an array `v`, in place.
pub struct Butterfly {
    body: String,
    /// Of its outputs.
    pub sizes: Vec<f64>,
    /// How many terms it reduces.
    pub reductions: usize,
}

impl Butterfly {
    pub fn function(&self, name: &str) -> String {
        format!("INLINE void {name}(Value *v) {}", self.body)
    }
}

/// The butterfly for inputs of these sizes.
pub fn butterfly(numbers: &'static dyn Numbers, sizes: impl Iterator<Item = f64>) -> Butterfly {
    let mut writer = Writer::new(numbers);
    let input = |(i, size)| Term { size, ..writer.emit(format!("v[{i}]"), REDUCED) };
    let inputs: Vec<Term> = sizes.enumerate().map(input).collect();
    let outputs = writer.dft(&inputs);
    Butterfly {
        sizes: outputs.iter().map(|term| term.size).collect(),
        reductions: writer.expressions.iter().filter(|expression| expression.starts_with("reduce")).count(),
        body: writer.finish(&outputs),
    }
}

/// `spread(v, w)`: sets `v[k]` to w times the k-th root of unity of order `radix`.
pub fn spread(numbers: &'static dyn Numbers, radix: u32) -> String {
    let mut writer = Writer::new(numbers);
    let w = writer.emit("w".to_owned(), REDUCED);
    let outputs: Vec<Term> = (0..radix.into()).map(|k| writer.rotate(&w, k, radix.into())).collect();
    format!("INLINE void spread(Value *v, Value w) {}", writer.finish(&outputs))
}

/// The term's name, made positive.
fn lifted(a: &Term) -> String {
    match a.ranges.map(Range::lift) {
        [0, 0] => a.name.clone(),
        [x, y] => format!("lift({}, {x}, {y})", a.name),
    }
}

impl Writer {
    fn new(numbers: &'static dyn Numbers) -> Self {
        Self { numbers, expressions: Vec::new(), sums: Vec::new(), needed: BTreeSet::new() }
    }

    fn emit(&mut self, expression: String, ranges: [Range; 2]) -> Term {
        let known = self.expressions.iter().position(|known| *known == expression);
        let index = known.unwrap_or_else(|| {
            self.expressions.push(expression);
            self.expressions.len() - 1
        });
        Term { name: format!("t{index}"), quarters: 0, ranges, size: 1.0 }
    }

    fn finish(mut self, outputs: &[Term]) -> String {
        let outputs: Vec<Term> = outputs.iter().map(|term| self.settle(term)).collect();
        self.needed.extend(outputs.iter().map(|term| term.name.clone()));
        let store = |(i, term): (usize, &Term)| format!("  v[{i}] = {};\n", lifted(term));
        let stores: String = outputs.iter().enumerate().map(store).collect();
        let threes = in_threes(if self.is_signed() { &self.sums } else { &[] }, &self.needed);
        let define = |(index, expression)| match threes.get(format!("t{index}").as_str()) {
            Some(terms) => format!("  Value t{index} = as_three({expression}, {terms});\n"),
            None => format!("  Value t{index} = {expression};\n"),
        };
        let terms: String = self.expressions.iter().enumerate().map(define).collect();
        format!("{{\n{terms}{stores}}}\n")
    }

    /// The term without pending quarter turns.
    fn settle(&mut self, a: &Term) -> Term {
        if a.quarters == 0 {
            return a.clone();
        }
        // Negative zero vanishes from a sum; positive zero would not.
        let ranges = [Range { added: 0, subtracted: 0 }; 2];
        self.add(&Term { name: "ZERO".to_owned(), quarters: 0, ranges, size: 0.0 }, a)
    }

    /// Applies an operation that takes any size, with its further arguments. A lifted number then has size 1,
    /// and a signed one the size that `cl/arith/primes.cl` gives.
    fn apply(&mut self, operation: &str, a: &Term, arguments: &[&str]) -> Term {
        self.needed.insert(a.name.clone());
        let arguments = [&[lifted(a).as_str()], arguments].concat().join(", ");
        let mut result = self.emit(format!("{operation}({arguments})"), REDUCED).turned(a.quarters);
        if let Growth::Signed(room) = self.numbers.growth() {
            let product = 0.5 + 0.25 * a.size / room.most;
            result.size = match operation {
                "turn" => room.of_product(a.size, 0.5),
                "eighth_turn" => 2.0 * product,
                "halve" => 0.5 + 0.5 * a.size,
                "reduce" => room.reduced,
                _ => product,
            };
        }
        result
    }

    fn has_room(&self, a: &Term, b: &Term) -> bool {
        match self.numbers.growth() {
            Growth::Unbounded => true,
            // One size is kept free for the lift.
            Growth::Lifted => a.spread() + b.spread() < MAX_SIZE,
            Growth::Signed(room) => a.size + b.size <= room.most,
        }
    }

    fn is_signed(&self) -> bool {
        matches!(self.numbers.growth(), Growth::Signed(_))
    }

    fn add(&mut self, a: &Term, b: &Term) -> Term {
        let (mut a, mut b) = (a.clone(), b.clone());
        while !self.has_room(&a, &b) {
            let first = if self.is_signed() { a.size > b.size } else { a.spread() > b.spread() };
            let wider = if first { &mut a } else { &mut b };
            *wider = self.apply("reduce", wider, &[]);
        }
        let quarters = (4 + b.quarters - a.quarters) % 4;
        let operation = ["add", "sub_i", "sub", "add_i"][quarters as usize];
        let [x, y] = (0..quarters).fold(b.ranges, |[x, y], _| [y, x.negated()]);
        let ranges = [a.ranges[0].plus(x), a.ranges[1].plus(y)];
        let sum = self.emit(format!("{operation}({}, {})", a.name, b.name), ranges);
        self.sums.push(Sum { name: sum.name.clone(), first: a.name, second: b.name, quarters });
        Term { size: a.size + b.size, ..sum.turned(a.quarters) }
    }

    fn sum(&mut self, first: &Term, rest: &[Term]) -> Term {
        rest.iter().fold(first.clone(), |sum, term| self.add(&sum, term))
    }

    fn scale(&mut self, a: &Term, by: &str) -> Term {
        self.apply("scale", a, &[by])
    }

    /// The term times the k-th root of order n: the nearest quarter turn, and what is left.
    fn rotate(&mut self, a: &Term, k: u64, n: u64) -> Term {
        if (8 * k).is_multiple_of(n) {
            let eighths = 8 * k / n;
            if eighths.is_multiple_of(2) {
                return a.turned(eighths / 2);
            }
            if self.is_signed() {
                return self.apply("eighth_turn", a, &[]).turned(eighths / 2);
            }
            let diagonal = self.add(a, &a.turned(1));
            return self.apply("times_root_half", &diagonal, &[]).turned(eighths / 2);
        }
        // The integers' other roots are real as they are.
        let quarters = if self.numbers.is_unitary() { (8 * k + n) / (2 * n) } else { 0 };
        let rest = self.numbers.turn(4 * k + 4 * n - quarters % 4 * n, 4 * n);
        self.apply("turn", a, &[&rest]).turned(quarters)
    }

    fn dft(&mut self, x: &[Term]) -> Vec<Term> {
        match x.len() {
            2 => vec![self.add(&x[0], &x[1]), self.add(&x[0], &x[1].turned(2))],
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
