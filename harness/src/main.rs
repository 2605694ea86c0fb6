#[global_allocator]
static ALLOCATOR: phizz_sandbox::CachingAllocator = phizz_sandbox::CachingAllocator;

fn main() -> std::process::ExitCode {
    phizz::internals::main()
}
