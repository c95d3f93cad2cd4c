//! Lists the plans that fit an exponent, a request and a device, the likely fastest first.

use super::shape::radices;
use super::{Arithmetic, Carry, Code, FftSpec, Fit, LinePlan, MAX_EXPONENT, Pass, Plan, Size, Tiles, cost};
use crate::residue::Exponent;

/// What the planner knows of a device.
#[derive(Clone, Copy, Debug)]
pub struct Hardware {
    pub max_group: u32,
    /// The most local memory that one group may take.
    pub group_local: u64,
    /// The local memory that the groups on one compute unit share.
    pub unit_local: u64,
    /// What the driver takes of that for each group.
    pub reserved_local: u64,
    /// The most groups, and the most threads, that a compute unit holds.
    pub unit_groups: u32,
    pub unit_threads: u32,
    /// 32-bit registers in a compute unit.
    pub unit_registers: u32,
    /// The fewest registers with which its compiler does well for a thread, in each [`Pass`].
    pub least_registers: [u32; 2],
    pub compute_units: u32,
    /// Whether its last cache is known to outlast the work of a group.
    pub large_cache: bool,
    /// Whether the low half of a product costs far less than all of it.
    pub cheap_low_products: bool,
    /// Whether a twiddle in FP64 is far dearer to compute than to load.
    pub slow_fp64: bool,
    /// Whether its compiler is told how many registers a thread may have.
    pub caps_registers: bool,
}

impl Hardware {
    /// The groups of a line that a compute unit has room for, registers aside.
    pub fn room_for(&self, line: &LinePlan, pass: Pass, size: Size) -> u32 {
        let by_local = self.unit_local / (line.local_bytes(pass, size) + self.reserved_local);
        let by_threads = self.unit_threads / line.group().next_multiple_of(32);
        by_local.min(by_threads.min(self.unit_groups).into()).max(1) as u32
    }
}

/// How wide the work-groups are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// Filled with lines up to this many threads.
    Filled(u32),
    /// As few lines to a group as will do.
    Narrow,
}

/// The sizes that may run `exponent`, in the ladder's order, or why there is none.
pub fn sizes(
    exponent: Exponent,
    arithmetic: Arithmetic,
    spec: Option<&FftSpec>,
) -> Result<Vec<Size>, String> {
    if exponent.get() > MAX_EXPONENT {
        return Err(format!("exponent {exponent} is above the maximum of {MAX_EXPONENT}"));
    }
    let fitting = Size::all_for(exponent, arithmetic);
    let words = match spec.map(|spec| spec.fit(exponent, arithmetic)) {
        None | Some(Fit::Void) => return Ok(fitting),
        Some(Fit::Sizes(forced)) => return Ok(forced),
        Some(Fit::TooSmall(words)) => words,
    };
    let mut names = fitting;
    names.sort_by_key(|size| size.words);
    names.dedup_by_key(|size| size.words);
    let names: Vec<String> = names.iter().map(Size::to_string).collect();
    Err(format!(
        "-fft {} is unsafe for exponent {exponent}, at {:.2} bits a word; the {arithmetic} sizes that fit are {}",
        Size::plain(arithmetic, words),
        exponent.get() as f64 / words as f64,
        names.join(", ")
    ))
}

/// Those of `sizes` that are worth comparing with the first. A slightly larger one may have a much better shape.
pub fn close_sizes(sizes: &[Size]) -> impl Iterator<Item = Size> {
    let count = if sizes.first().is_some_and(|size| size.arithmetic == Arithmetic::Ntt) { 16 } else { 8 };
    sizes.iter().copied().take(count).filter(|size| size.capacity() * 3 <= sizes[0].capacity() * 4)
}

/// The best plan for each shape of each size, the likely fastest first.
pub fn plans(
    sizes: impl Iterator<Item = Size>,
    hardware: Hardware,
    grouping: Grouping,
    carry: Carry,
) -> Vec<Plan> {
    let shapes = |size: Size| Search { size, hardware, grouping }.shapes(carry);
    let mut found: Vec<(f64, Plan)> =
        sizes.flat_map(shapes).map(|plan| (cost::of_plan(&plan, hardware), plan)).collect();
    // A group size is honoured wherever the transform can fill it, in both passes if possible.
    let unfilled = |plan: &Plan| match grouping {
        Grouping::Filled(group) => {
            (group - plan.width.group(), plan.middle > 1, plan.height.group() * 2 <= group)
        }
        Grouping::Narrow => (0, false, false),
    };
    found.sort_by(|a, b| unfilled(&a.1).cmp(&unfilled(&b.1)).then(a.0.total_cmp(&b.0)));
    found.into_iter().map(|(_, plan)| plan).collect()
}

struct Search {
    size: Size,
    hardware: Hardware,
    grouping: Grouping,
}

impl Search {
    fn shapes(&self, carry: Carry) -> Vec<Plan> {
        let (words, mut found) = (self.size.words, Vec::new());
        for column_length in
            (5..=12).map(|bits| 1u32 << bits).filter(|&length| words.is_multiple_of(2 * u64::from(length)))
        {
            let row_length = (words / u64::from(column_length)) as u32;
            let Some(width) = self.best_line(Pass::Width, column_length, row_length / 2) else { continue };
            let middles = [1].iter().chain(radices(self.size.arithmetic, self.size.hybrid));
            for &middle in middles.filter(|&&middle| row_length.is_multiple_of(2 * middle)) {
                let rows = (column_length / 2 + 1) * middle;
                let Some(height) = self.best_line(Pass::Height, row_length / middle, rows) else { continue };
                let mut plan = Plan {
                    arithmetic: self.size.arithmetic,
                    hybrid: self.size.hybrid,
                    primes: self.size.primes,
                    small_primes: self.size.small_primes,
                    width: width.clone(),
                    middle,
                    height,
                    tiles: Tiles::None,
                    carry,
                    code: Code::default(),
                };
                if plan.odd() == 1 && plan.height.coprime_stages() > 0 {
                    plan.height.own_stages = 2;
                    plan.height.choose_loads(Pass::Height, self.hardware.slow_fp64);
                }
                let tiled = Tiles::ALL.map(|tiles| Plan { tiles, ..plan.clone() });
                found.extend(
                    tiled.into_iter().find(|plan| plan.is_sound() && cost::suits_tiles(plan, self.hardware)),
                );
            }
        }
        found
    }

    /// The cheapest way to transform `count` lines of `length` values.
    fn best_line(&self, pass: Pass, length: u32, count: u32) -> Option<LinePlan> {
        let points: &[u32] =
            if self.size.arithmetic == Arithmetic::Fp64 { &[8, 12, 16, 18] } else { &[8, 9, 10] };
        let mut schedules = Vec::new();
        let product = if pass == Pass::Height { length / 2 } else { length };
        self.factor(product, &mut Vec::new(), &mut schedules);
        let lines = schedules.iter().flat_map(|radices| {
            // On an H200 these were 3 to 10% faster than the shapes of their sizes with a coprime stage.
            let twenty = self.grouping == Grouping::Narrow && matches!(radices[..], [10, 14 | 16, 8]);
            let points = if twenty { &[20] } else { points };
            points.iter().filter_map(|&points| self.line(pass, radices, points, count))
        });
        let rank = |line: LinePlan| {
            let filled = pass == Pass::Height || self.grouping == Grouping::Filled(line.group());
            (!filled, cost::of_line(&line, pass, self.size, count, self.hardware), line)
        };
        lines.map(rank).min_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1))).map(|best| best.2)
    }

    /// Every way to write `product` as two to four radices.
    fn factor(&self, product: u32, start: &mut Vec<u32>, found: &mut Vec<Vec<u32>>) {
        if product == 1 && start.len() >= 2 {
            found.push(start.clone());
        }
        if start.len() < 4 {
            for &radix in radices(self.size.arithmetic, self.size.hybrid)
                .iter()
                .filter(|&&radix| product.is_multiple_of(radix))
            {
                start.push(radix);
                self.factor(product / radix, start, found);
                start.pop();
            }
        }
    }

    /// The line with these radices in which a thread holds at most `points` values, if it fits.
    fn line(&self, pass: Pass, radices: &[u32], points: u32, count: u32) -> Option<LinePlan> {
        let last = radices.len() - 1;
        let odd: u32 = radices.iter().take_while(|&radix| radix % 2 == 1).product();
        let even = radices.iter().product::<u32>() / odd;
        let mut line = LinePlan {
            radices: radices.to_vec(),
            loads: vec![LinePlan::ALL_TWIDDLES; radices.len()],
            own_stages: match self.size.arithmetic {
                // Coprime blocks share their twiddles, which keeps full tables for each row small.
                _ if odd > 1 && even.is_power_of_two() && even <= 512 => last + 1,
                Arithmetic::Fp64 => last.min(2),
                Arithmetic::Ntt => last,
            } as u32,
            threads: 1,
            lines: 1,
            whole: true,
            resident: 1,
        };
        if self.size.arithmetic == Arithmetic::Fp64 {
            line.choose_loads(pass, self.hardware.slow_fp64);
        }
        if self.size.arithmetic == Arithmetic::Ntt
            && !(odd * even).is_power_of_two()
            && line.coprime_stages() == 0
        {
            return None;
        }
        for stage in line.stages(pass) {
            let rounds = Some(points / (stage.radix * stage.twins)).filter(|&rounds| rounds > 0)?;
            line.threads = line.threads.max(stage.butterflies().div_ceil(rounds));
        }
        if pass == Pass::Width && (radices[0] != points || ![points, points / 2].contains(&radices[last])) {
            return None;
        }
        line.threads = if line.threads > 32 {
            line.threads.next_multiple_of(32)
        } else {
            line.threads.next_power_of_two()
        };
        let (widest, wanted) = match self.grouping {
            Grouping::Filled(group) => (group, group),
            Grouping::Narrow => (512, line.threads.max(32)),
        };
        if line.threads > widest.min(self.hardware.max_group) {
            return None;
        }
        let most_lines = (wanted.min(self.hardware.max_group) / line.threads).min(count);
        let usable =
            |lines: &u32| pass == Pass::Height || lines.is_power_of_two() && count.is_multiple_of(*lines);
        (1..=most_lines)
            .rev()
            .filter(usable)
            .find_map(|lines| self.fit(LinePlan { lines, ..line.clone() }, pass, count))
    }

    /// Settles the use of local memory and registers. Exchanging whole values instead of parts saves 5% on
    /// an H100, so long as no fewer groups fit. With FP32, three groups of whole rows still beat four by 5%.
    fn fit(&self, mut line: LinePlan, pass: Pass, count: u32) -> Option<LinePlan> {
        let groups = count.div_ceil(line.lines * self.hardware.compute_units);
        let registers =
            cost::registers(&line, pass, self.size, groups).max(self.hardware.least_registers[pass as usize]);
        // A small transform cannot fill a unit. Its integer kernels gain 7% on an H200 from the room that is left.
        let most = if self.size.arithmetic == Arithmetic::Ntt { groups.min(32) } else { 32 };
        let by_registers =
            (self.hardware.unit_registers / (registers * line.group().next_multiple_of(32))).clamp(1, most);
        let whole_bytes = line.local_bytes(pass, self.size);
        let wanted = match (pass, self.size.primes) {
            // Rows of radix 7 leave a warp idle, so there a third group is worth more than whole planes.
            (Pass::Height, 3) if line.radices[0] != 7 => by_registers.min(512u32.div_ceil(line.group())),
            (Pass::Height, 0) if self.size.hybrid && by_registers == 4 => 3,
            _ => by_registers,
        };
        line.whole = whole_bytes <= self.hardware.group_local
            && (whole_bytes + self.hardware.reserved_local) * u64::from(wanted) <= self.hardware.unit_local;
        let bytes = line.local_bytes(pass, self.size);
        line.resident = by_registers.min(self.hardware.room_for(&line, pass, self.size));
        (bytes <= self.hardware.group_local).then_some(line)
    }
}
