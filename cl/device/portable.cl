// Plain OpenCL C 1.2. The few lines under AMD_GPU only steer LLVM's use of registers on AMD's cards.

#if AMD && defined(__AMDGCN__)
#define AMD_GPU 1
#else
#define AMD_GPU 0
#endif

#if AMD_GPU
// Leaves registers for the groups that the plan counts on, over a compute unit's four SIMDs.
#define WAVES ((GROUP + AMD - 1) / AMD * RESIDENT)
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1), amdgpu_waves_per_eu((WAVES + 3) / 4))) void
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#endif

// Has a variable computed here, and as written. LLVM would put that off, and spill what it needs until then.
#if AMD_GPU
#define SETTLE(x) __asm__ volatile("" : "+v"(x))
#define OPAQUE(x) __asm__("" : "+v"(x))
#else
#define SETTLE(x)
#define OPAQUE(x)
#endif

// Oclgrind 21.10 cannot follow a cast here.
INLINE ulong from_halves(uint2 x) { return upsample(x.y, x.x); }

// Oclgrind 21.10 takes plain vector stores for uninitialised values.
#define STORE_PAIR(p, pair) (((volatile global Word *)(p))[0] = (pair).x, ((volatile global Word *)(p))[1] = (pair).y)
INLINE void store_data16(global ulong2 *p, ulong2 x) { vstore2(x, 0, (global ulong *)p); }
INLINE void store_streaming16(global ulong2 *p, ulong2 x) { store_data16(p, x); }
INLINE void store_local16(local ulong2 *p, ulong2 x) { vstore2(x, 0, (local ulong *)p); }
INLINE void store_local_halves(local ulong2 *p, uint2 x, uint2 y) { store_local16(p, (ulong2)(from_halves(x), from_halves(y))); }

INLINE ulong2 load_data16(global const ulong2 *p) { return *p; }
INLINE ulong2 load_streaming16(global const ulong2 *p) { return *p; }
INLINE ulong load_data8(global const ulong *p) { return *p; }
INLINE ulong2 load_table16(global const ulong2 *p) { return *p; }

// Without OPAQUE, LLVM reorders the sums and masks in 64 bits, which takes a fifth more instructions.
#define MAD_WIDE(name, Wide, as_narrow) \
  INLINE ulong name(uint a, uint b, ulong c) { \
    OPAQUE(a); \
    c += (Wide)as_narrow(a) * as_narrow(b); \
    OPAQUE(c); \
    return c; \
  }
MAD_WIDE(mad_wide, ulong, as_uint)
MAD_WIDE(mad_wide_signed, long, as_int)

INLINE ulong mul_wide_signed(uint a, uint b) { return mad_wide_signed(a, b, 0); }
INLINE ulong cross_wide(uint a, uint x, uint b, uint y) { return mad_wide_signed(a, x, mul_wide_signed(b, -y)); }

INLINE int mad_top_byte(uint x, int by, int c) { return mad24(as_int(x) >> 24, by, c); }
INLINE uint mad_low(uint a, uint b, uint c) { return a * b + c; }
INLINE uint add_three(uint a, uint b, bool less_b, uint c, bool less_c) { return a + (less_b ? -b : b) + (less_c ? -c : c); }
INLINE uint2 add_with_carry(uint a, uint b) { return (uint2)(a + b, a + b < a); }
INLINE uint less_if_below(uint x, uint a, uint b) { return x - (a < b); }
INLINE uint with_bits(uint x, uint y, uint mask) { return (x & ~mask) | (y & mask); }
INLINE uint larger_magnitude(uint most, uint x) { return max(most, x & INT_MAX); }

INLINE ulong shift_left(ulong x, uint bits) { return x << bits; }
INLINE ulong shift_right(ulong x, uint bits) { return x >> bits; }
INLINE long shift_right_signed(long x, uint bits) { return x >> bits; }
INLINE uint funnel_left(uint low, uint high, uint bits) { return from_halves((uint2)(low, high)) << bits % 32 >> 32; }
INLINE uint funnel_right(uint low, uint high, uint bits) { return from_halves((uint2)(low, high)) >> bits % 32; }
INLINE int sign_extend(uint x, uint bits) { return as_int(x << (32 - bits)) >> (32 - bits); }
INLINE void prefetch_near(global const void *p) {}
INLINE void prefetch_far(global const void *p) {}
INLINE void prefetch_vectors(global const ulong2 *p, uint count, uint thread) {}
INLINE void prefetch_streaming(global const ulong2 *p, uint count) {}
INLINE void nap(uint nanoseconds) {}
INLINE void wait_cycles(uint cycles) {}
INLINE global const ulong2 *as_base(global const ulong2 *p) { return p; }
INLINE global const ulong2 *not_before(global const ulong2 *p, uint x) { return p; }

// Hides a value from the optimiser, so that what follows from it is computed again, not held.
INLINE uint afresh(uint x) {
  SETTLE(x);
#if IS_GPU && !AMD_GPU
  volatile uint hidden = x;
  x = hidden;
#endif
  return x;
}

// Stands before a branch that leads to different barriers. PoCL 3.1 miscompiles one that follows
// code in which threads diverge.
INLINE void converge(void) { barrier(CLK_LOCAL_MEM_FENCE); }

INLINE void team_barrier(uint team) { barrier(CLK_LOCAL_MEM_FENCE); }
