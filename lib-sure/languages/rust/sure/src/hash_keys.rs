//! Gives each clone of a snapshot its own keys for new `HashMap`s.
//!
//! The standard library draws a thread's keys once, and adds 1 to the first for each map. It has no
//! way to draw again, so that word is found by watching which one in thread-local storage counts.

use std::arch::{asm, x86_64::_rdrand64_step};
use std::ffi::c_ulong;
use std::hash::RandomState;
use std::hint::black_box;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::{ptr, slice};

const AT_PHDR: c_ulong = 3;
const AT_PHNUM: c_ulong = 5;
const PT_TLS: u32 = 7;

/// `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    _before: [u32; 9],
    memory_size: usize,
    _alignment: usize,
}

extern "C" {
    fn getauxval(kind: c_ulong) -> c_ulong;
}

static KEY: AtomicPtr<u64> = AtomicPtr::new(ptr::null_mut());

/// On x86-64 the executable's thread-local storage ends at the thread pointer.
unsafe fn thread_local_words() -> Vec<*mut u64> {
    let segments = getauxval(AT_PHDR) as *const Segment;
    let segments = slice::from_raw_parts(segments, getauxval(AT_PHNUM) as usize);
    let storage = segments.iter().find(|segment| segment.kind == PT_TLS);
    let count = storage.map_or(0, |segment| segment.memory_size.div_ceil(8));
    let end: *mut u64;
    asm!("mov {}, fs:0", out(reg) end);
    (1..=count).map(|n| end.sub(n)).collect()
}

/// In assembly, since to Rust the word may be padding, or another's.
unsafe fn peek(word: *mut u64) -> u64 {
    let value;
    asm!("mov {}, [{}]", out(reg) value, in(reg) word);
    value
}

pub unsafe fn find() {
    black_box(RandomState::new());
    let mut words: Vec<_> = thread_local_words().into_iter().map(|word| (word, 0)).collect();
    for maps in [1, 3] {
        words.iter_mut().for_each(|(word, old)| *old = peek(*word));
        for _ in 0..maps {
            black_box(RandomState::new());
        }
        words.retain(|&(word, old)| peek(word) == old.wrapping_add(maps));
    }
    match words[..] {
        [(key, _)] => KEY.store(key, Relaxed),
        _ => eprintln!("with this version of Rust, instances may share the keys of HashMap"),
    }
}

/// From the processor, as `getrandom` is here, but without a system call in each cold start.
#[inline]
#[target_feature(enable = "rdrand")]
pub unsafe fn renew() {
    if let Some(key) = KEY.load(Relaxed).as_mut() {
        while _rdrand64_step(key) == 0 {}
    }
}
