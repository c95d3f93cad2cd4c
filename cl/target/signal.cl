// How one group tells another, within a launch, that its writes are there: a release and an acquire
// at the scope of the device. OpenCL C 1.2 has neither, so this file needs PTX or OpenCL C 2.0.
//
// One thread does each for its whole group. A barrier before the release and another after the
// acquire extend the order to the others, since it is transitive in both memory models.
//
//   announce  releases the group's reads and writes, sets the flag and returns what it held
//   peek      reads the flag, and orders nothing
//   acquire   follows either, if it met the other group's value; that group's writes are then seen

#if NVIDIA >= 70

// The patterns of the PTX manual's "Memory Consistency Model": a releasing atomic synchronises with
// a strong read of its value that a fence follows.
INLINE uint announce(volatile global uint *flag, uint value) {
  uint old;
  __asm__ volatile("atom.release.gpu.global.exch.b32 %0, [%1], %2;" : "=r"(old) : "l"(flag), "r"(value) : "memory");
  return old;
}

INLINE uint peek(volatile global uint *flag) {
  uint value;
  __asm__ volatile("ld.relaxed.gpu.global.b32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}

INLINE void acquire(void) { __asm__ volatile("fence.acq_rel.gpu;" ::: "memory"); }

#elif NVIDIA

// Before Volta the fence of device scope is membar.gl. It leaves L1 as it is, so what is handed
// over must be read as volatile.
INLINE void acquire(void) { __asm__ volatile("membar.gl;" ::: "memory"); }

INLINE uint announce(volatile global uint *flag, uint value) {
  acquire();
  return atomic_xchg(flag, value);
}

INLINE uint peek(volatile global uint *flag) { return *flag; }

#else

INLINE uint announce(volatile global uint *flag, uint value) {
  return atomic_exchange_explicit((volatile global atomic_uint *)flag, value, memory_order_release, memory_scope_device);
}

INLINE uint peek(volatile global uint *flag) {
  return atomic_load_explicit((volatile global atomic_uint *)flag, memory_order_relaxed, memory_scope_device);
}

INLINE void acquire(void) { atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device); }

#endif
