//! The checks that reach from one dispatch or copy to another.

use crate::hsa::*;
use crate::{NUMBER, assert_says, exec};

fn copy(gpu: &Gpu, to: u64, from: u64, size: u64, after: &[u64]) -> u64 {
    let done = signal(1);
    let awaited = if after.is_empty() { 0 } else { after.as_ptr() as u64 };
    ok("hsa_amd_memory_async_copy", &[to, gpu.agent, from, gpu.agent, size, after.len() as u64, awaited, done]);
    done
}

fn fetch(gpu: &Gpu, from: u64) -> [u32; 4] {
    let mut words = [0; 4];
    wait(copy(gpu, words.as_mut_ptr() as u64, from, 16, &[]), EQUAL, 0);
    words
}

/// Waits in a way that the runtime cannot see, so that work is over and yet not ordered.
fn peek_until_done(signal: u64) {
    while std::hint::black_box(read(std::hint::black_box(signal + 8))) != [0] {
        std::thread::yield_now();
    }
}

#[test]
fn two_queues_race_even_if_one_is_over_first() {
    let (outcome, _) = exec("--check", 1, || {
        let (first, second) = (Gpu::open(), Gpu::open());
        let [data, out] = [16; 2].map(|size| first.allocate(size));
        peek_until_done(first.dispatch(NUMBER, 4, [data, 0]));
        second.run("copy.kd", 4, [data, out]);
    });
    assert_says(
        &outcome.stderr,
        &["which `number(unsigned int*, unsigned int*)` on another stream writes", "[stream-race]"],
    );
}

#[test]
fn a_kernel_races_with_a_copy_that_it_does_not_wait_for() {
    let (outcome, _) = exec("--check", 1, || {
        let (gpu, words) = (Gpu::open(), [1u32; 4]);
        let [data, out] = [16; 2].map(|size| gpu.allocate(size));
        peek_until_done(copy(&gpu, data, words.as_ptr() as u64, 16, &[]));
        gpu.run("copy.kd", 4, [data, out]);
    });
    assert_says(&outcome.stderr, &["which an asynchronous copy or fill writes", "[stream-race]"]);
}

#[test]
fn barrier_packets_dependencies_and_the_hosts_waits_give_order() {
    exec("--check", 0, || {
        let (first, second) = (Gpu::open(), Gpu::open());
        let [a, b, c] = [16; 3].map(|size| first.allocate(size));
        let numbered = first.dispatch(NUMBER, 4, [a, 0]);
        second.submit([BARRIER_AND, numbered, 0, 0, 0, 0, 0, 0]);
        let copied = second.dispatch("copy.kd", 4, [a, b]);
        wait(copy(&first, c, b, 16, &[copied]), EQUAL, 0);
        first.run("accumulate.kd", 4, [c, b]);
        assert_eq!(fetch(&first, b), [0, 2, 4, 6]);

        // These share a line and read the same bytes, but write none in common.
        peek_until_done(first.dispatch("copy.kd", 2, [a, c]));
        second.run("copy.kd", 2, [a, c + 8]);
    });
}

#[test]
fn unwritten_memory_may_be_copied_and_computed_with() {
    exec("--check", 0, || {
        let gpu = Gpu::open();
        let [padded, copied, garbage] = [16; 3].map(|size| gpu.allocate(size));
        gpu.run(NUMBER, 3, [padded, 0]);
        gpu.run("copy.kd", 4, [padded, copied]);
        gpu.run("accumulate.kd", 4, [copied, garbage]);
        gpu.run("scatter.kd", 3, [copied, garbage]);
        assert_eq!(fetch(&gpu, copied)[..3], [0, 1, 2]);
    });
}

#[test]
fn unwritten_memory_is_followed_through_copies_to_an_address() {
    let (outcome, _) = exec("--check", 1, || {
        let gpu = Gpu::open();
        let [a, b, c] = [16; 3].map(|size| gpu.allocate(size));
        gpu.run(NUMBER, 3, [a, 0]);
        gpu.run("copy.kd", 4, [a, b]);
        wait(copy(&gpu, c, b, 16, &[]), EQUAL, 0);
        gpu.run("scatter.kd", 4, [c, a]);
    });
    assert_says(&outcome.stderr, &["depends on some of device memory", "[uninitialized-address]", "lane 3"]);
}

#[test]
fn a_sum_that_was_never_cleared_is_found_when_the_host_gets_it() {
    let (outcome, _) = exec("--check", 1, || {
        let gpu = Gpu::open();
        let [terms, sums, copied] = [16; 3].map(|size| gpu.allocate(size));
        gpu.run(NUMBER, 4, [terms, 0]);
        gpu.run("accumulate.kd", 4, [terms, sums]);
        gpu.run("copy.kd", 4, [sums, copied]);
        fetch(&gpu, copied);
    });
    assert_says(&outcome.stderr, &["[uninitialized-result]", "in `accumulate`", "global_load_dword v3"]);
}

#[test]
fn fills_and_the_hosts_own_stores_count_as_writing() {
    exec("--check", 0, || {
        let gpu = Gpu::open();
        let [terms, sums] = [16; 2].map(|size| gpu.allocate(size));
        write(terms, &[0u32, 1, 0, 3]);
        ok("hsa_amd_memory_fill", &[sums, 0, 4]);
        gpu.run("accumulate.kd", 4, [terms, sums]);
        assert_eq!(fetch(&gpu, sums), [0, 1, 0, 3]);
    });
}
