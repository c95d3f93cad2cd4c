//! One piece of work.
