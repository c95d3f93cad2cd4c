//! Console events and process exit on Windows.

use std::io;
use std::sync::OnceLock;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, TerminateProcess};
use windows_sys::core::BOOL;

static HANDLER: OnceLock<fn()> = OnceLock::new();

/// Calls `handler`, on a thread of its own, for Ctrl-C, Ctrl-Break, a closed console and a shutdown.
pub fn on_stop_request(handler: fn()) -> io::Result<()> {
    HANDLER.get_or_init(|| handler);
    // SAFETY: `on_console_event` has the required signature and lives as long as the process.
    match unsafe { SetConsoleCtrlHandler(Some(on_console_event), 1) } {
        0 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

extern "system" fn on_console_event(event: u32) -> BOOL {
    if let Some(handler) = HANDLER.get() {
        handler();
    }
    if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        return 1;
    }
    // For the other events Windows ends the process when this returns. Staying here gives the
    // workers its grace period, about five seconds, to save and exit.
    loop {
        std::thread::park();
    }
}

/// Ends the process without unloading a driver, which may be busy or hung.
pub fn exit_now(code: u8) -> ! {
    // SAFETY: the handle of the current process is always valid, and owl keeps no buffered output.
    unsafe { TerminateProcess(GetCurrentProcess(), code.into()) };
    std::process::exit(code.into())
}
