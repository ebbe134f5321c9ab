//! Hints to the processor's cache.

#![allow(unsafe_code)]

use crate::format::Block;

const LINE_BYTES: usize = 64;

/// Starts to load `items` into the cache, and does not wait for them.
///
/// An ordinary load would do the same, but nothing after it could retire until it had arrived, so
/// few of them would overlap.
#[inline(always)]
pub(super) fn prefetch<T>(items: &[T]) {
    let bytes = items.as_ptr_range();
    let mut line = bytes.start.cast::<i8>().map_addr(|it| it & !(LINE_BYTES - 1));
    while line < bytes.end.cast() {
        prefetch_line(line);
        line = line.wrapping_add(LINE_BYTES);
    }
}

/// Starts to load the memory that a short append to `items` would write.
#[inline(always)]
pub(super) fn prefetch_after<T>(items: &[T]) {
    let end = items.as_ptr_range().end.cast::<i8>();
    prefetch_line(end);
    prefetch_line(end.wrapping_add(LINE_BYTES));
}

/// Starts to load the memory that the next append to `block` will write.
#[inline(always)]
pub(super) fn prefetch_for_append(block: &Block) {
    let (data, ids, slots) = block.buffers();
    prefetch_after(data);
    prefetch_after(ids);
    prefetch_after(slots);
}

#[inline(always)]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), expect(unused_variables))]
fn prefetch_line(line: *const i8) {
    // SAFETY: every x86-64 processor has SSE, and a prefetch never faults, whatever its address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(line);
    }
    // SAFETY: a prefetch never faults, whatever its address, and changes no register.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
    }
}
