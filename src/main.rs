fn main() -> std::process::ExitCode {
    tracedive::cli::main()
}
