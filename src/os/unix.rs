//! Signals and process exit on Linux, macOS and the BSDs.

use std::io;

/// Calls `handler`, on a thread of its own, for each SIGINT, SIGTERM and SIGHUP.
///
/// A SIGHUP that is ignored, as under `nohup`, stays ignored. SIGXFSZ becomes ignored, so that a
/// limit on file size fails one write and does not end the process.
pub fn on_stop_request(handler: fn()) -> io::Result<()> {
    ignore(libc::SIGXFSZ);
    let under_nohup = ignore(libc::SIGHUP);
    ctrlc::set_handler(handler).map_err(io::Error::other)?;
    if under_nohup {
        ignore(libc::SIGHUP);
    }
    Ok(())
}

/// Ignores `signal`, and tells whether it was ignored already.
fn ignore(signal: libc::c_int) -> bool {
    // SAFETY: SIG_IGN runs no code of ours, and the callers pass valid signal numbers.
    unsafe { libc::signal(signal, libc::SIG_IGN) == libc::SIG_IGN }
}

/// Ends the process without the exit handlers of a driver, which may be busy or hung.
pub fn exit_now(code: u8) -> ! {
    // SAFETY: `_exit` has no preconditions, and owl keeps no buffered output.
    unsafe { libc::_exit(code.into()) }
}
