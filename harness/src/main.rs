#[global_allocator]
static ALLOCATOR: phizz_sandbox::CachingAllocator = phizz_sandbox::CachingAllocator;

fn main() -> std::process::ExitCode {
    ALLOCATOR.keep_large_blocks();
    phizz::internals::main()
}
