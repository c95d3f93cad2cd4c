//! What was measured on a device: storing it, and taking it up again.

mod file;
mod recall;
mod store;
mod timing;
mod tuned;

pub use recall::recall;
pub use store::TuningStore;
pub use timing::time;
pub use tuned::Tuned;
