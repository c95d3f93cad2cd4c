//! The `owl` program: arguments in, exit code out.

fn main() -> std::process::ExitCode {
    owl::main()
}
