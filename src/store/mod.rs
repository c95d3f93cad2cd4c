//! What a test keeps on disk: savefiles and proofs.

pub mod durable;
