//! Allocation and prefetching for tables and buffers that are far larger than the processor's caches.

use memmap2::MmapMut;

use super::error::{IoContext, Result};

const HUGE_PAGE: usize = 2 << 20;

/// An array of slots of four words each, aligned so that no slot straddles a cache line. The memory is an anonymous
/// mapping, so the kernel supplies it already zeroed.
#[derive(Default)]
pub struct CacheLines {
    map: Option<MmapMut>,
    /// The number of bytes of `map` that are in use.
    bytes: usize,
}

impl CacheLines {
    /// Allocates `len` slots, all zero.
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = len * size_of::<[u64; 4]>();
        // Linux aligns a mapping for huge pages only if it is a whole number of them, which is worth a little waste.
        let padded = Some(bytes.next_multiple_of(HUGE_PAGE)).filter(|padded| padded - bytes <= bytes / 4);
        let map = MmapMut::map_anon(padded.unwrap_or(bytes)).io_context("get memory for", "a table of keys")?;
        // The pages are populated at once, since one that is read before it is written would fault twice.
        #[cfg(target_os = "linux")]
        for advice in [memmap2::Advice::HugePage, memmap2::Advice::PopulateWrite] {
            drop(map.advise(advice));
        }
        Ok(Self { map: Some(map), bytes })
    }

    #[inline]
    pub fn get(&self) -> &[[u64; 4]] {
        self.map.as_ref().map_or(&[], |map| bytemuck::cast_slice(&map[..self.bytes]))
    }

    #[inline]
    pub fn get_mut(&mut self) -> &mut [[u64; 4]] {
        self.map.as_mut().map_or(&mut [], |map| bytemuck::cast_slice_mut(&mut map[..self.bytes]))
    }
}

/// Asks for the cache line that holds `value`, without waiting for it.
#[inline(always)]
#[allow(unsafe_code)]
pub fn prefetch<T>(value: &T) {
    let address = std::ptr::from_ref(value);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch changes nothing that a program can see.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags, readonly));
    }
    let _ = address;
}

/// Returns an empty vector of the given capacity, and asks for huge pages wherever its allocation spans a whole one.
pub fn with_huge_pages<T>(capacity: usize) -> Vec<T> {
    let mut vector = Vec::with_capacity(capacity);
    use_huge_pages(&mut vector);
    vector
}

/// Asks the kernel to back the vector's allocation with huge pages. With small pages, each random access misses the TLB
/// as well as the cache.
#[allow(unsafe_code)]
pub fn use_huge_pages<T>(vector: &mut Vec<T>) {
    #[cfg(target_os = "linux")]
    {
        let start = vector.as_mut_ptr().cast::<u8>();
        let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let len = (vector.capacity() * size_of::<T>()).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
        if len > 0 {
            // SAFETY: the range is within the vector's allocation, and this advice changes none of its contents.
            _ = unsafe { rustix::mm::madvise(start.add(skipped).cast(), len, rustix::mm::Advice::LinuxHugepage) };
        }
    }
}

/// Has the allocator give each large block back to the system when it is freed. Call this before any thread starts.
///
/// Left to itself, glibc raises its threshold to the largest block that it has seen freed, up to 32 MiB. Every thread's
/// heap then keeps the room of several huge records.
#[allow(unsafe_code)]
pub fn return_large_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for (parameter, bytes) in [(libc::M_MMAP_THRESHOLD, 4 << 20), (libc::M_TRIM_THRESHOLD, 8 << 20)] {
        // SAFETY: these parameters decide only where later blocks come from, and when free ones are given back.
        unsafe { libc::mallopt(parameter, bytes) };
    }
}
