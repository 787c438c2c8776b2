//! The `host` binary.

fn main() -> std::process::ExitCode {
    outform::main()
}
