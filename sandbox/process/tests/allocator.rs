//! Tests the caching allocator, by running this whole test program on it.

#[global_allocator]
static ALLOCATOR: phizz_process::CachingAllocator = phizz_process::CachingAllocator;

#[test]
fn blocks_keep_their_contents_as_they_grow_shrink_and_change_threads() {
    let churn = |mut buffers: Vec<Vec<u8>>| {
        for step in 0..20_000_usize {
            let (index, length) = (step * 7 % buffers.len(), (step * step % 1021) << (step % 8));
            let buffer = &mut buffers[index];
            assert!(buffer.iter().all(|&byte| byte == index as u8));
            buffer.resize(length, index as u8);
            buffer.shrink_to_fit();
            assert!(vec![0_u8; length].iter().all(|&byte| byte == 0));
        }
        buffers
    };
    let buffers = churn(vec![Vec::new(); 50]);
    assert_eq!(std::thread::spawn(move || churn(buffers)).join().unwrap().len(), 50);
}
