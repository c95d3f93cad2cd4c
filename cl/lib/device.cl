// What differs between drivers. NVIDIA is that vendor's compute capability times ten, or 0 for
// the portable baseline, which is plain OpenCL C 1.2.

#define INLINE static inline __attribute__((always_inline))

// For long functions with many calls. A CPU gains nothing from copies, and compiles them slowly.
#if IS_GPU
#define BULKY INLINE
#else
#define BULKY static __attribute__((noinline))
#endif

#define UNROLL _Pragma("unroll")

// Conditions on the plan's constants are meant.
#pragma clang diagnostic ignored "-Wconstant-logical-operand"

INLINE uint2 halves(ulong x) { return (uint2)((uint)x, (uint)(x >> 32)); }
INLINE ulong from_halves(uint2 x) { return x.x | (ulong)x.y << 32; }

#if NVIDIA

// With a required group size this driver ignores its register cap, and fewer groups fit.
#define KERNEL kernel void

// The data is read once per pass: keep it out of L1, which holds the twiddles.
INLINE ulong2 load_data16(global const ulong2 *p) {
  ulong x, y;
  asm volatile("ld.global.cg.v2.u64 {%0, %1}, [%2];" : "=l"(x), "=l"(y) : "l"(p));
  return (ulong2)(x, y);
}

#define STORE_PAIR(p, pair) (*(p) = (pair))
INLINE void store_data16(global ulong2 *p, ulong2 x) { *p = x; }
INLINE void store_local16(local ulong2 *p, ulong2 x) { *p = x; }

// For numbers that were computed by halves, which the compiler would copy before a plain store.
INLINE void store_local_halves(local ulong2 *p, uint2 x, uint2 y) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" :: "r"((uint)(size_t)p), "r"(x.x), "r"(x.y), "r"(y.x), "r"(y.y) : "memory");
}

INLINE ulong load_data8(global const ulong *p) {
  ulong x;
  asm volatile("ld.global.cg.u64 %0, [%1];" : "=l"(x) : "l"(p));
  return x;
}

// Volatile and coherent, or the compiler loads every twiddle at the start, keeps it for the inverse
// transform, and spills.
INLINE ulong2 load_table16(global const ulong2 *p) {
  ulong x, y;
  asm volatile("ld.global.ca.v2.u64 {%0, %1}, [%2];" : "=l"(x), "=l"(y) : "l"(p));
  return (ulong2)(x, y);
}

// In this form it stays one instruction; in others the compiler widens the product or splits off the sum.
#define MAD_WIDE(name, type) \
  INLINE ulong name(uint a, uint b, ulong c) { \
    asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0;" \
        "  mad.lo.cc." type " low, %1, %2, low; madc.hi." type " high, %1, %2, high; mov.b64 %0, {low, high}; }" \
        : "+l"(c) : "r"(a), "r"(b)); \
    return c; \
  }
MAD_WIDE(mad_wide, "u32")
MAD_WIDE(mad_wide_signed, "s32")

// Shifts by less than 64 bits. OpenCL's own take an instruction more, to mask the count.
#define SHIFT(name, Type, instruction) \
  INLINE Type name(Type x, uint bits) { \
    asm(instruction " %0, %0, %1;" : "+l"(x) : "r"(bits)); \
    return x; \
  }
SHIFT(shift_left, ulong, "shl.b64")
SHIFT(shift_right, ulong, "shr.u64")
SHIFT(shift_right_signed, long, "shr.s64")

// The high half of a pair shifted left, and the low half of one shifted right, by less than 32 bits.
INLINE uint funnel_left(uint low, uint high, uint bits) {
  asm("shf.l.wrap.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(bits));
  return low;
}

INLINE uint funnel_right(uint low, uint high, uint bits) {
  asm("shf.r.wrap.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(bits));
  return low;
}

INLINE int sign_extend(uint x, uint bits) {
  int low;
  asm("szext.wrap.s32 %0, %1, %2;" : "=r"(low) : "r"(x), "r"(bits));
  return low;
}

INLINE void prefetch_near(global const void *p) { asm volatile("prefetch.global.L1 [%0];" :: "l"(p)); }
INLINE void prefetch_far(global const void *p) { asm volatile("prefetch.global.L2 [%0];" :: "l"(p)); }

// Hides a value from the optimiser, so that what follows from it is computed again, not held.
INLINE uint afresh(uint x) {
  asm volatile("" : "+r"(x));
  return x;
}

// Keeps a large offset apart from the small ones that follow, which fit into their loads.
INLINE global const ulong2 *as_base(global const ulong2 *p) {
  asm("" : "+l"(p));
  return p;
}

// One thread's release after a barrier covers the whole group. What it publishes is read with
// volatile loads, which pass L1 by; a full fence would empty L1 of every group's twiddles.
INLINE void fence_own_writes(void) {}

INLINE uint announce(volatile global uint *flag, uint value) {
  uint old;
  asm volatile("atom.release.gpu.global.exch.b32 %0, [%1], %2;" : "=r"(old) : "l"(flag), "r"(value) : "memory");
  return old;
}

INLINE void converge(void) {}

// Orders local memory among 32 neighbouring threads.
INLINE void barrier_of_32(void) { asm volatile("bar.warp.sync 0xffffffff;" ::: "memory"); }

#else

#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void

// Oclgrind 21.10 takes plain vector stores for uninitialised values.
#define STORE_PAIR(p, pair) (((volatile global Word *)(p))[0] = (pair).x, ((volatile global Word *)(p))[1] = (pair).y)
INLINE void store_data16(global ulong2 *p, ulong2 x) { vstore2(x, 0, (global ulong *)p); }
INLINE void store_local16(local ulong2 *p, ulong2 x) { vstore2(x, 0, (local ulong *)p); }
INLINE void store_local_halves(local ulong2 *p, uint2 x, uint2 y) { store_local16(p, (ulong2)(from_halves(x), from_halves(y))); }

INLINE ulong2 load_data16(global const ulong2 *p) { return *p; }
INLINE ulong load_data8(global const ulong *p) { return *p; }
INLINE ulong2 load_table16(global const ulong2 *p) { return *p; }
INLINE ulong mad_wide(uint a, uint b, ulong c) { return (ulong)a * b + c; }
INLINE ulong mad_wide_signed(uint a, uint b, ulong c) { return (long)as_int(a) * as_int(b) + c; }
INLINE ulong shift_left(ulong x, uint bits) { return x << bits; }
INLINE ulong shift_right(ulong x, uint bits) { return x >> bits; }
INLINE long shift_right_signed(long x, uint bits) { return x >> bits; }
INLINE uint funnel_left(uint low, uint high, uint bits) { return from_halves((uint2)(low, high)) << bits % 32 >> 32; }
INLINE uint funnel_right(uint low, uint high, uint bits) { return from_halves((uint2)(low, high)) >> bits % 32; }
INLINE int sign_extend(uint x, uint bits) { return as_int(x << (32 - bits)) >> (32 - bits); }
INLINE void prefetch_near(global const void *p) {}
INLINE void prefetch_far(global const void *p) {}
INLINE uint afresh(uint x) { return x; }
INLINE global const ulong2 *as_base(global const ulong2 *p) { return p; }
INLINE void fence_own_writes(void) { mem_fence(CLK_GLOBAL_MEM_FENCE); }
INLINE uint announce(volatile global uint *flag, uint value) { return atomic_xchg(flag, value); }

// Stands before a branch that leads to different barriers. PoCL 3.1 miscompiles one that follows
// code in which threads diverge.
INLINE void converge(void) { barrier(CLK_LOCAL_MEM_FENCE); }

INLINE void barrier_of_32(void) { barrier(CLK_LOCAL_MEM_FENCE); }

#endif
