//! The program: command line, queue loop and output.

pub fn main() -> std::process::ExitCode {
    std::process::ExitCode::FAILURE
}
