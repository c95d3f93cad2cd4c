//! What a finished job reports.
