//! Number theory over an engine. Nothing here sees a device or a file.
//!
//! Notation: M = 2^E - 1, and x[k] is the start value squared k times modulo M.

pub mod finding;
pub mod gerbicz;
pub mod ll;
pub mod machine;
pub mod proof;
pub mod shift;
pub mod trial;
