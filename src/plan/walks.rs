//! Deals the columns to the groups of a carry pass. `cl/lib/walk.cl` explains a walk.

use super::Plan;
use std::cmp::Reverse;

/// An H100 starts its first 8 groups on multiprocessors that then get a full share of the rest, so
/// these get short walks. A card that starts groups in plain turns loses nothing by that.
const STARTED_ASIDE: usize = 8;

/// The kernels' record of a group: its first column, the columns in each of its walks, and the group
/// that goes on from its last column.
pub type Dealt = [u32; 4];

impl Plan {
    /// Runs of columns that no walk crosses.
    pub fn runs(&self) -> u32 {
        self.columns() / if self.tiles.are_apart() { self.apart() } else { self.span() }
    }

    /// The walks of about `at_once` groups, in the order of the launch. The longer ones come first,
    /// so that no compute unit gets two of them while another has none.
    pub fn walks(&self, at_once: u32) -> Vec<Dealt> {
        let (runs, lines, odd) = (self.runs(), self.width.lines, self.odd());
        // Two runs that share tiles are divided alike, and start together.
        let together = if self.tiles.are_apart() { 2 } else { 1 };
        let groups = at_once.clamp(runs, self.column_groups()) / together * together;
        let run_length = self.columns() / runs;
        let deal = |group: u32| {
            let (turn, piece) = (group % runs, group / runs);
            let run = if odd > 1 { turn / together + turn % together * odd } else { turn };
            let pieces = (groups - turn).div_ceil(runs);
            let (each, extra) = (run_length / lines / pieces, run_length / lines % pieces);
            (run * run_length + (piece * each + piece.min(extra)) * lines, each + u32::from(piece < extra))
        };
        let mut walks: Vec<(u32, u32)> = (0..groups).map(deal).collect();
        walks.sort_by_key(|&(_, columns)| Reverse(columns));
        walks.rotate_right(STARTED_ASIDE.min(groups as usize));
        let mut starter = vec![0; self.columns() as usize];
        for (group, &(first, _)) in (0..).zip(&walks) {
            starter[first as usize] = group;
        }
        let next = |first: u32, columns: u32| starter[((first + columns * lines) % self.columns()) as usize];
        walks.iter().map(|&(first, columns)| [first, columns, next(first, columns), 0]).collect()
    }
}
