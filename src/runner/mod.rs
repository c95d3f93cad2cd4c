//! Takes one job to its end: checkpoints, recovery and proof.
