//! The constant tables of a plan in one array, and the parts of its scratch buffer.

use super::numbers::{Role, numbers};
use super::{Digits, Pass, Plan, Stage};

/// Bytes in a cell, the unit of the kernels' offsets.
pub const CELL_BYTES: u64 = 16;

/// The cells at which the tables start.
pub struct TableLayout {
    pub width: u64,
    pub mirror: u64,
    pub weights: u64,
    pub height: u64,
    pub own: u64,
    pub middle: u64,
    pub end: u64,
}

/// The scratch buffer starts with words; these are the cells at which its other parts start. Between
/// the middle pass and the product, a multiplier takes the place of the words and the carries.
pub struct ScratchLayout {
    pub carries: u64,
    pub borders: u64,
    pub roundoff: u64,
    pub end: u64,
}

/// In whole cache lines.
fn cells(bytes: u64) -> u64 {
    bytes.next_multiple_of(128) / CELL_BYTES
}

/// Hands out consecutive places, each on a cache line.
#[derive(Default)]
struct Cursor(u64);

impl Cursor {
    fn take(&mut self, bytes: u64) -> u64 {
        let start = self.0;
        self.0 += cells(bytes);
        start
    }
}

impl Stage {
    pub fn common_factors(&self) -> u32 {
        u32::from(self.has_common) * self.loaded_powers().count() as u32 * self.twiddles()
    }

    pub fn own_factors(&self) -> u32 {
        u32::from(self.has_own)
            * self.loaded_powers().count() as u32
            * if self.has_common { 1 } else { self.blocks }
    }
}

impl Plan {
    /// The odd factor of the size, where the weights cannot undo it; else 1.
    pub fn odd_scale(&self) -> u64 {
        let words = self.size().words;
        if numbers(self.arithmetic).is_unitary() { 1 } else { words >> words.trailing_zeros() }
    }

    /// Whether a pass's tables are followed by those of its inverse.
    pub fn has_inverse_tables(&self, pass: Pass) -> bool {
        pass == Pass::Height && self.odd_scale() > 1
    }

    pub fn table_layout(&self) -> TableLayout {
        let factors = |count: u32| u64::from(count) * numbers(self.arithmetic).factor_cells() * CELL_BYTES;
        let of_stages = |pass: Pass, count: fn(&Stage) -> u32| {
            factors(self.line(pass).stages(pass).iter().map(count).sum())
                * directions(self, pass).count() as u64
        };
        let mut cursor = Cursor::default();
        TableLayout {
            width: cursor.take(of_stages(Pass::Width, Stage::common_factors)),
            mirror: cursor.take(4 * u64::from(self.column_length() / self.bands())),
            weights: cursor.take(24 * u64::from(self.width.threads + 2 * self.columns())),
            height: cursor.take(of_stages(Pass::Height, Stage::common_factors)),
            own: cursor
                .take(of_stages(Pass::Height, Stage::own_factors) * u64::from(self.rows() * self.middle)),
            middle: cursor.take(factors(2 * (self.middle - 1) * self.rows())),
            end: cursor.0,
        }
    }

    /// The cell of a register at which its copy of the tables starts.
    pub fn tables_at(&self) -> u64 {
        cells(self.spectrum_bytes())
    }

    pub fn register_bytes(&self) -> u64 {
        (self.tables_at() + self.table_layout().end) * CELL_BYTES
    }

    pub fn largest_buffer(&self) -> u64 {
        self.register_bytes().max(self.scratch_layout().end * CELL_BYTES)
    }

    /// The size of all words.
    pub fn word_bytes(&self) -> u64 {
        self.size().words * u64::from(self.arithmetic.word_bytes())
    }

    pub fn scratch_layout(&self) -> ScratchLayout {
        let word_bytes = self.word_bytes();
        let mut cursor = Cursor::default();
        cursor.take(word_bytes);
        let carries = cursor.take(word_bytes / 2);
        if self.middle > 1 {
            cursor.take(self.spectrum_bytes().saturating_sub(cursor.0 * CELL_BYTES));
        }
        ScratchLayout {
            carries,
            borders: cursor.take(4 * u64::from(self.columns())),
            roundoff: cursor.take(4 * u64::from(self.columns())),
            end: cursor.0,
        }
    }

    /// Device memory for a PRP test, which has four registers.
    pub fn device_bytes(&self) -> u64 {
        4 * self.register_bytes()
            + self.word_bytes()
            + (self.table_layout().end + self.scratch_layout().end) * CELL_BYTES
    }

    /// All tables. The twiddles are in the order in which `cl/lib/stage.cl` reads them.
    pub fn tables(&self, digits: Digits) -> Vec<u64> {
        let (mirror, last) = (mirror(self), self.width.radices.len() - 1);
        // The frequencies of one band's rows, and then of all rows.
        let mut band: Vec<u32> =
            mirror.iter().step_by(2).map(|&block| self.width.frequency(last, block)).collect();
        band.push(mirror.len() as u32 / 2);
        let rows: Vec<u64> = (0..self.bands())
            .flat_map(|index| band.iter().map(move |low| (index, low)))
            .map(|(index, low)| u64::from(low + index * mirror.len() as u32))
            .collect();
        let layout = self.table_layout();
        let mut all = vec![0u64; 2 * layout.end as usize];
        let mut put =
            |cell: u64, table: &[u64]| all[2 * cell as usize..][..table.len()].copy_from_slice(table);
        put(layout.width, &common(self, Pass::Width, &band));
        put(layout.mirror, &bytemuck::pod_collect_to_vec(&mirror));
        put(layout.weights, &digits.weights(self));
        put(layout.height, &common(self, Pass::Height, &[]));
        put(layout.own, &own(self, &rows));
        put(layout.middle, &middle(self, &rows));
        all
    }
}

/// The blocks before the last width stage, each next to that of the opposite frequency. The two
/// that are their own opposites come first.
fn mirror(plan: &Plan) -> Vec<u32> {
    let (last, blocks) = (plan.width.radices.len() - 1, plan.column_length() / plan.bands());
    let mut block_of = vec![0; blocks as usize];
    for block in 0..blocks {
        block_of[plan.width.frequency(last, block) as usize] = block;
    }
    let opposite = |block: u32| block_of[((blocks - plan.width.frequency(last, block)) % blocks) as usize];
    let pairs =
        (0..blocks).filter(|&block| block < opposite(block)).flat_map(|block| [block, opposite(block)]);
    [0, block_of[blocks as usize / 2]].into_iter().chain(pairs).collect()
}

fn directions(plan: &Plan, pass: Pass) -> impl Iterator<Item = bool> {
    [false, true].into_iter().take(1 + usize::from(plan.has_inverse_tables(pass)))
}

fn common(plan: &Plan, pass: Pass, band: &[u32]) -> Vec<u64> {
    let (line, mut table) = (plan.line(pass), Vec::new());
    for inverse in directions(plan, pass) {
        let role = if inverse { Role::Inverse { over: 1 } } else { Role::Forward };
        for (index, stage) in line.stages(pass).iter().enumerate().filter(|(_, stage)| stage.has_common) {
            for power in stage.loaded_powers() {
                for block in 0..stage.twiddles() {
                    let frequency =
                        if stage.mirrored { band[block as usize] } else { line.frequency(index, block) };
                    let order = u64::from(stage.blocks * stage.radix);
                    numbers(plan.arithmetic).push_root(&mut table, (power * frequency).into(), order, role);
                }
            }
        }
    }
    table
}

/// Line by line. A line's transform evaluates it at the roots of order N whose exponents are its
/// own frequency plus the multiples of the number of lines' frequencies.
fn own(plan: &Plan, rows: &[u64]) -> Vec<u64> {
    let (stages, words, mut table) = (plan.height.stages(Pass::Height), plan.size().words, Vec::new());
    let (width, over) = (u64::from(plan.column_length()), plan.odd_scale());
    let spacing = width * u64::from(plan.middle);
    for twist in (0..plan.middle).flat_map(|piece| rows.iter().map(move |row| row + width * u64::from(piece)))
    {
        for inverse in directions(plan, Pass::Height) {
            for (index, stage) in stages.iter().enumerate() {
                let role = match (inverse, stage.has_common) {
                    (true, _) => Role::Inverse { over: if index == 0 { over } else { 1 } },
                    (false, true) => Role::Nudge,
                    (false, false) => Role::Forward,
                };
                for power in stage.loaded_powers() {
                    for block in 0..if stage.has_common { 1 } else { stage.blocks } {
                        let frequency = twist + spacing * u64::from(plan.height.frequency(index, block));
                        let k = u64::from(power * stage.stride) * frequency;
                        numbers(plan.arithmetic).push_root(&mut table, k, words, role);
                    }
                }
            }
        }
    }
    table
}

fn middle(plan: &Plan, rows: &[u64]) -> Vec<u64> {
    let (order, mut table) = (u64::from(plan.column_length() * plan.middle), Vec::new());
    for role in [Role::Forward, Role::Inverse { over: 1 }] {
        for power in 1..u64::from(plan.middle) {
            for row in rows {
                numbers(plan.arithmetic).push_root(&mut table, power * row, order, role);
            }
        }
    }
    table
}
