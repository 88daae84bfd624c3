fn main() -> std::process::ExitCode {
    redotap::cli::main()
}
