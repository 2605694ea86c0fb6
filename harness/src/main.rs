fn main() -> std::process::ExitCode {
    phizz::internals::main()
}
