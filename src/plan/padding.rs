//! Gaps in local memory that keep a line's threads off each other's banks.
//!
//! The banks are 128 bytes across, so eight neighbouring threads move 16-byte parts at once, and
//! sixteen move 8-byte parts. Each kind of part has its own gaps.

use super::{LinePlan, Pass, Plan, Stage};

/// One unused place after `every` values, and `gap` more after each `period`.
#[derive(Clone, Copy, Debug)]
pub struct Padding {
    pub every: u32,
    pub period: u32,
    pub gap: u32,
}

impl Padding {
    pub fn place(self, position: u32) -> u32 {
        position + position / self.every + position / self.period * self.gap
    }
}

impl LinePlan {
    /// The values of one last butterfly, or of two short ones.
    pub fn pad_every(&self, pass: Pass) -> u32 {
        match (pass, self.last_radix()) {
            (Pass::Width, 4) => 8,
            (Pass::Width, radix) => radix,
            (Pass::Height, radix) => 2 * radix,
        }
    }
}

impl Stage {
    /// The bit of a butterfly's number that is swapped with the one worth 8, or that one. Where
    /// eight threads take one block, the next eight should take the block 128 values on.
    pub fn swapped_bit(&self, threads: u32) -> u32 {
        let bit = 128 / self.radix;
        let whole_runs =
            [self.butterflies(), 32 * self.butterflies().div_ceil(threads)].map(|count| count % (2 * bit));
        if self.stride == 8 && [4, 8].contains(&self.radix) && self.blocks > 1 && whole_runs == [0, 0] {
            bit
        } else {
            8
        }
    }
}

impl Plan {
    /// In the height pass, the second gap puts the columns of a tile on different banks.
    pub fn wide_padding(&self, pass: Pass) -> Padding {
        let (line, period) = (self.line(pass), 2 * self.apart());
        let every = line.pad_every(pass);
        let tiled = pass == Pass::Height && self.tiles.are_apart() && line.whole;
        Padding { every, period, gap: if tiled { (12 - (period + period / every) % 8) % 8 } else { 0 } }
    }

    /// It never needs more room than the wide padding.
    pub fn narrow_padding(&self, pass: Pass) -> Padding {
        let (line, period) = (self.line(pass), 2 * self.apart());
        match (pass, &line.radices[line.radices.len() - 2..]) {
            (Pass::Width, [8, 4]) => Padding { every: 16, period: 32, gap: 2 },
            (Pass::Width, [_, 8]) => Padding { every: 16, period, gap: 0 },
            (Pass::Height, [before, 4]) if before % 2 == 0 => {
                Padding { every: 16, period, gap: if period.is_multiple_of(256) { 8 } else { 0 } }
            }
            _ => Padding { every: line.pad_every(pass), period, gap: 0 },
        }
    }

    pub fn padded_length(&self, pass: Pass) -> u32 {
        self.wide_padding(pass).place(self.line(pass).length(pass)).next_multiple_of(2)
    }
}
