#[global_allocator]
static ALLOCATOR: phizz_process::CachingAllocator = phizz_process::CachingAllocator;

fn main() -> std::process::ExitCode {
    ALLOCATOR.keep_large_blocks();
    phizz::internals::main()
}
