// How one group tells another, within a launch, that its writes are there: a release and an acquire
// at the scope of the device. OpenCL C 1.2 has neither, so this file needs PTX or OpenCL C 2.0.
//
// One thread does each for its whole group. A barrier before the release and another after the
// acquire extend the order to the others, since it is transitive in both memory models.
//
//   announce  releases the group's reads and writes, sets the flag and returns what it held
//   observe   reads the flag and acquires; the writes of every group that has set it are then seen

#if NVIDIA >= 70

// By the PTX manual's "Memory Consistency Model", a releasing atomic synchronises with an acquiring
// load of its value, or of that of a later atomic.
INLINE uint announce(volatile global uint *flag, uint value) {
  uint old;
  __asm__ volatile("atom.release.gpu.global.exch.b32 %0, [%1], %2;" : "=r"(old) : "l"(flag), "r"(value) : "memory");
  return old;
}

INLINE uint observe(volatile global uint *flag) {
  uint value;
  __asm__ volatile("ld.acquire.gpu.global.b32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
}

#elif NVIDIA

// Before Volta the fence of device scope is membar.gl. It leaves L1 as it is, so what is handed
// over must be read as volatile.
INLINE void device_fence(void) { __asm__ volatile("membar.gl;" ::: "memory"); }

INLINE uint announce(volatile global uint *flag, uint value) {
  device_fence();
  return atomic_xchg(flag, value);
}

INLINE uint observe(volatile global uint *flag) {
  uint value = *flag;
  device_fence();
  return value;
}

#else

INLINE uint announce(volatile global uint *flag, uint value) {
  return atomic_exchange_explicit((volatile global atomic_uint *)flag, value, memory_order_release, memory_scope_device);
}

INLINE uint observe(volatile global uint *flag) {
  return atomic_load_explicit((volatile global atomic_uint *)flag, memory_order_acquire, memory_scope_device);
}

#endif
