//! Writes sums and products in terms of an arithmetic's operations, and puts off what a later step can absorb.
//!
//! The integer arithmetics let sums grow before they reduce them (`cl/arith/gf61.cl` and `cl/arith/primes.cl`), so
//! each term's range is tracked here. In FP64 a product waits for the next sum, and one instruction does both. Not
//! every compiler would see to that, and on most of AMD's cards these instructions are all that counts.

use super::threes::{Sum, in_threes};
use crate::plan::{Fixed, Growth, Numbers, Wave, cos_sin, hexadecimal};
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

/// `name * (-i)^quarters * factor * w[twiddle]`. The first two cost nothing once a sum absorbs them.
#[derive(Clone)]
pub struct Term {
    name: String,
    quarters: u64,
    /// This and the next are put off only in FP64.
    factor: Fixed,
    twiddle: Option<usize>,
    /// Of the real and the imaginary part of `name`.
    ranges: [Range; 2],
    /// For [`Growth::Signed`]: how many times its prime either part may be from zero.
    pub size: f64,
}

impl Term {
    pub fn turned(&self, quarters: u64) -> Self {
        Self { quarters: (self.quarters + quarters) % 4, ..self.clone() }
    }

    /// For FP64: the term times the cosine or the sine of k / n turns.
    pub fn times_wave(&self, wave: Wave, k: u64, n: u64) -> Self {
        let (cos, sin) = cos_sin(k, n);
        Self { factor: self.factor.times(if wave == Wave::Cosine { cos } else { sin }), ..self.clone() }
    }

    fn plain(name: String, ranges: [Range; 2], size: f64) -> Self {
        Self { name, quarters: 0, factor: Fixed::ONE, twiddle: None, ranges, size }
    }

    fn spread(&self) -> u32 {
        self.ranges[0].added + self.ranges[0].subtracted
    }
}

pub struct Writer {
    pub numbers: &'static dyn Numbers,
    expressions: Vec<String>,
    sums: Vec<Sum>,
    /// The terms that something other than a sum takes.
    needed: BTreeSet<String>,
}

/// The term's name, made positive.
fn lifted(a: &Term) -> String {
    match a.ranges.map(Range::lift) {
        [0, 0] => a.name.clone(),
        [x, y] => format!("lift({}, {x}, {y})", a.name),
    }
}

impl Writer {
    pub fn new(numbers: &'static dyn Numbers) -> Self {
        Self { numbers, expressions: Vec::new(), sums: Vec::new(), needed: BTreeSet::new() }
    }

    fn emit(&mut self, expression: String, ranges: [Range; 2]) -> Term {
        let known = self.expressions.iter().position(|known| *known == expression);
        let index = known.unwrap_or_else(|| {
            self.expressions.push(expression);
            self.expressions.len() - 1
        });
        Term::plain(format!("t{index}"), ranges, 1.0)
    }

    pub fn input(&mut self, name: String, size: f64, twiddle: Option<usize>) -> Term {
        Term { size, twiddle, ..self.emit(name, REDUCED) }
    }

    pub fn reductions(&self) -> usize {
        self.expressions.iter().filter(|expression| expression.starts_with("reduce")).count()
    }

    pub fn finish(mut self, outputs: &[Term]) -> String {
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

    /// The term without a pending factor or quarter turns.
    fn settle(&mut self, a: &Term) -> Term {
        let mut a = a.clone();
        if a.factor != Fixed::ONE {
            a = Term { factor: Fixed::ONE, ..self.scale(&a, &hexadecimal(a.factor.to_f64())) };
        }
        // Negative zero vanishes from a sum; positive zero would not.
        let zero = Term::plain("ZERO".to_owned(), [Range { added: 0, subtracted: 0 }; 2], 0.0);
        if a.quarters == 0 { a } else { self.add(&zero, &a) }
    }

    /// An input without a pending twiddle.
    pub fn twiddled(&mut self, a: &Term) -> Term {
        a.twiddle.map_or_else(|| a.clone(), |i| self.apply("mul", a, &[&format!("w[{i}]")]))
    }

    /// Of two terms that may be inputs. The sum absorbs the second one's twiddle, and the difference follows from it.
    pub fn sum_and_difference(&mut self, a: &Term, b: &Term) -> (Term, Term) {
        let a = self.twiddled(a);
        let Some(i) = b.twiddle else { return (self.add(&a, b), self.add(&a, &b.turned(2))) };
        let sum = self.emit(format!("add_product({}, {}, w[{i}])", a.name, b.name), REDUCED);
        let difference = self.emit(format!("twice_less({}, {})", a.name, sum.name), REDUCED);
        (sum, difference)
    }

    /// Applies an operation that takes any size, with its further arguments. A lifted number then has size 1,
    /// and a signed one the size that `cl/arith/primes.cl` gives.
    pub fn apply(&mut self, operation: &str, a: &Term, arguments: &[&str]) -> Term {
        self.needed.insert(a.name.clone());
        let arguments = [&[lifted(a).as_str()], arguments].concat().join(", ");
        let mut result = self.emit(format!("{operation}({arguments})"), REDUCED).turned(a.quarters);
        result.factor = a.factor;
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

    pub fn is_signed(&self) -> bool {
        matches!(self.numbers.growth(), Growth::Signed(_))
    }

    pub fn add(&mut self, a: &Term, b: &Term) -> Term {
        let (mut a, mut b) = (a.clone(), b.clone());
        while !self.has_room(&a, &b) {
            let first = if self.is_signed() { a.size > b.size } else { a.spread() > b.spread() };
            let wider = if first { &mut a } else { &mut b };
            *wider = self.apply("reduce", wider, &[]);
        }
        // The sum keeps the larger factor, which is 1 in the end.
        if b.factor.to_f64().abs() > a.factor.to_f64().abs() {
            std::mem::swap(&mut a, &mut b);
        }
        let quarters = (4 + b.quarters - a.quarters) % 4;
        let operation = ["add", "sub_i", "sub", "add_i"][quarters as usize];
        let [x, y] = (0..quarters).fold(b.ranges, |[x, y], _| [y, x.negated()]);
        let ranges = [a.ranges[0].plus(x), a.ranges[1].plus(y)];
        let expression = if a.factor == b.factor {
            format!("{operation}({}, {})", a.name, b.name)
        } else {
            format!(
                "add_multiple({}, {}, {}, {quarters})",
                a.name,
                b.name,
                hexadecimal(b.factor.over(a.factor))
            )
        };
        let sum = self.emit(expression, ranges);
        self.sums.push(Sum { name: sum.name.clone(), first: a.name, second: b.name, quarters });
        Term { size: a.size + b.size, factor: a.factor, ..sum.turned(a.quarters) }
    }

    pub fn sum(&mut self, first: &Term, rest: &[Term]) -> Term {
        rest.iter().fold(first.clone(), |sum, term| self.add(&sum, term))
    }

    pub fn scale(&mut self, a: &Term, by: &str) -> Term {
        self.apply("scale", a, &[by])
    }

    /// The term times the k-th root of order n: the nearest quarter turn, and what is left.
    pub fn rotate(&mut self, a: &Term, k: u64, n: u64) -> Term {
        let is_fp64 = self.numbers.growth() == Growth::Unbounded;
        if (8 * k).is_multiple_of(n) {
            let eighths = 8 * k / n;
            if eighths.is_multiple_of(2) {
                return a.turned(eighths / 2);
            }
            if self.is_signed() {
                return self.apply("eighth_turn", a, &[]).turned(eighths / 2);
            }
            let diagonal = self.add(a, &a.turned(1)).turned(eighths / 2);
            return if is_fp64 {
                diagonal.times_wave(Wave::Cosine, 1, 8)
            } else {
                self.apply("times_root_half", &diagonal, &[])
            };
        }
        // The integers' other roots are real as they are.
        let quarters = if self.numbers.is_unitary() { (8 * k + n) / (2 * n) } else { 0 };
        let rest = 4 * k + 4 * n - quarters % 4 * n;
        let turned = self.apply("turn", a, &[&self.numbers.turn(rest, 4 * n)]).turned(quarters);
        if is_fp64 { turned.times_wave(Wave::Cosine, rest, 4 * n) } else { turned }
    }
}
