// NVIDIA's own driver, from compute capability 5.0, with instructions in PTX. The macro PTX is the version
// of that language which the driver takes, times ten.

// With a required group size this driver ignores its register cap, and fewer groups fit.
#define KERNEL kernel void

#define SETTLE(x)

INLINE ulong from_halves(uint2 x) { return as_ulong(x); }

// The data is read once per pass: keep it out of L1, which holds the twiddles.
INLINE ulong2 load_data16(global const ulong2 *p) {
  ulong x, y;
  __asm__ volatile("ld.global.cg.v2.u64 {%0, %1}, [%2];" : "=l"(x), "=l"(y) : "l"(p));
  return (ulong2)(x, y);
}

INLINE ulong2 load_streaming16(global const ulong2 *p) {
  ulong x, y;
  __asm__ volatile("ld.global.cs.v2.u64 {%0, %1}, [%2];" : "=l"(x), "=l"(y) : "l"(p));
  return (ulong2)(x, y);
}

#define STORE_PAIR(p, pair) (*(p) = (pair))
INLINE void store_data16(global ulong2 *p, ulong2 x) { *p = x; }
INLINE void store_local16(local ulong2 *p, ulong2 x) { *p = x; }

INLINE void store_streaming16(global ulong2 *p, ulong2 x) {
  __asm__ volatile("st.global.cs.v2.u64 [%0], {%1, %2};" :: "l"(p), "l"(x.x), "l"(x.y) : "memory");
}

// For numbers that were computed by halves, which the compiler would copy before a plain store.
INLINE void store_local_halves(local ulong2 *p, uint2 x, uint2 y) {
  __asm__ volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" :: "r"((uint)(size_t)p), "r"(x.x), "r"(x.y), "r"(y.x), "r"(y.y) : "memory");
}

INLINE ulong load_data8(global const ulong *p) {
  ulong x;
  __asm__ volatile("ld.global.cg.u64 %0, [%1];" : "=l"(x) : "l"(p));
  return x;
}

// Volatile and coherent, or the compiler loads every twiddle at the start, keeps it for the inverse
// transform, and spills.
INLINE ulong2 load_table16(global const ulong2 *p) {
  ulong x, y;
  __asm__ volatile("ld.global.ca.v2.u64 {%0, %1}, [%2];" : "=l"(x), "=l"(y) : "l"(p));
  return (ulong2)(x, y);
}

// In this form it stays one instruction; in others the compiler widens the product or splits off the sum.
#define MAD_WIDE(name, type) \
  INLINE ulong name(uint a, uint b, ulong c) { \
    __asm__("{ .reg .b32 low, high; mov.b64 {low, high}, %0;" \
        "  mad.lo.cc." type " low, %1, %2, low; madc.hi." type " high, %1, %2, high; mov.b64 %0, {low, high}; }" \
        : "+l"(c) : "r"(a), "r"(b)); \
    return c; \
  }
MAD_WIDE(mad_wide, "u32")
MAD_WIDE(mad_wide_signed, "s32")

INLINE ulong mul_wide_signed(uint a, uint b) {
  ulong product;
  __asm__("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
  return product;
}

// a*x - b*y, with signs. In this form the assembler negates one product as it adds it to the other.
INLINE ulong cross_wide(uint a, uint x, uint b, uint y) { return mul_wide_signed(a, x) - mul_wide_signed(b, y); }

// The signed top byte of x times a number below 256, plus c.
INLINE int mad_top_byte(uint x, int by, int c) {
#if NVIDIA >= 61
  __asm__("dp4a.s32.u32 %0, %1, %2, %0;" : "+r"(c) : "r"(x), "r"((uint)by << 24));
  return c;
#else
  return (as_int(x) >> 24) * by + c;
#endif
}

// This and the next four keep the compiler from a longer sequence, with copies and selections.
INLINE uint mad_low(uint a, uint b, uint c) {
  __asm__("mad.lo.u32 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;
}

// The assembler makes one instruction of this. The compiler would regroup plain sums, to share a part of them.
#define ADD_THREE(first, second) \
  __asm__("{ .reg .b32 two; " first ".s32 two, %1, %2; " second ".s32 %0, two, %3; }" : "=r"(sum) : "r"(a), "r"(b), "r"(c))

INLINE uint add_three(uint a, uint b, bool less_b, uint c, bool less_c) {
  uint sum;
  if (less_b && less_c) ADD_THREE("sub", "sub");
  else if (less_b) ADD_THREE("sub", "add");
  else if (less_c) ADD_THREE("add", "sub");
  else ADD_THREE("add", "add");
  return sum;
}

// The sum, and its carry.
INLINE uint2 add_with_carry(uint a, uint b) {
  uint sum, carry;
  __asm__("add.cc.u32 %0, %2, %3; addc.u32 %1, 0, 0;" : "=r"(sum), "=r"(carry) : "r"(a), "r"(b));
  return (uint2)(sum, carry);
}

// x - (a < b)
INLINE uint less_if_below(uint x, uint a, uint b) {
  __asm__("{ .reg .b32 unused; sub.cc.u32 unused, %1, %2; subc.u32 %0, %0, 0; }" : "+r"(x) : "r"(a), "r"(b));
  return x;
}

// The bits of y in `mask`, and elsewhere those of x.
INLINE uint with_bits(uint x, uint y, uint mask) {
  __asm__("lop3.b32 %0, %0, %1, %2, 0xd8;" : "+r"(x) : "r"(y), "r"(mask));
  return x;
}

// Of two floats held as their bits, the larger magnitude, or else a NaN. `most` has no sign.
INLINE uint larger_magnitude(uint most, uint x) {
#if NVIDIA >= 80
  float larger = as_float(most);
  __asm__("{ .reg .f32 size; abs.f32 size, %1; max.NaN.f32 %0, %0, size; }" : "+f"(larger) : "f"(as_float(x)));
  return as_uint(larger);
#else
  return max(most, x & INT_MAX);
#endif
}

// Shifts by less than 64 bits. OpenCL's own take an instruction more, to mask the count.
#define SHIFT(name, Type, instruction) \
  INLINE Type name(Type x, uint bits) { \
    __asm__(instruction " %0, %0, %1;" : "+l"(x) : "r"(bits)); \
    return x; \
  }
SHIFT(shift_left, ulong, "shl.b64")
SHIFT(shift_right, ulong, "shr.u64")
SHIFT(shift_right_signed, long, "shr.s64")

// The high half of a pair shifted left, and the low half of one shifted right, by less than 32 bits.
INLINE uint funnel_left(uint low, uint high, uint bits) {
  __asm__("shf.l.wrap.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(bits));
  return low;
}

INLINE uint funnel_right(uint low, uint high, uint bits) {
  __asm__("shf.r.wrap.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(bits));
  return low;
}

INLINE int sign_extend(uint x, uint bits) {
  int low;
#if NVIDIA >= 70 && PTX >= 76
  __asm__("szext.wrap.s32 %0, %1, %2;" : "=r"(low) : "r"(x), "r"(bits));
#else
  __asm__("bfe.s32 %0, %1, 0, %2;" : "=r"(low) : "r"(x), "r"(bits));
#endif
  return low;
}

INLINE void prefetch_near(global const void *p) { __asm__ volatile("prefetch.global.L1 [%0];" :: "l"(p)); }
INLINE void prefetch_far(global const void *p) { __asm__ volatile("prefetch.global.L2 [%0];" :: "l"(p)); }

// All THREADS of a line call this.
INLINE void prefetch_vectors(global const ulong2 *p, uint count, uint thread) {
#if NVIDIA == 90 && PTX >= 80
  if (thread == 0) __asm__ volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" :: "l"(p), "r"(16 * count));
#else
  UNROLL for (uint done = 0; done < count; done += 4 * THREADS) {
    if (done + 4 * thread < count) prefetch_far(p + done + 4 * thread);
  }
#endif
}

// Fetches vectors into L2, as the first to leave it. Without that hint an H100 is faster with no fetch at all.
INLINE void prefetch_streaming(global const ulong2 *p, uint count) {
#if NVIDIA == 90 && PTX >= 80
  __asm__ volatile("{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy, 1.0;"
      " cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, policy; }" :: "l"(p), "r"(16 * count));
#endif
}

INLINE void nap(uint nanoseconds) {
#if NVIDIA >= 70
  __asm__ volatile("nanosleep.u32 %0;" :: "r"(nanoseconds));
#endif
}

INLINE void wait_cycles(uint cycles) {
#if NVIDIA >= 70
  uint start, now;
  __asm__ volatile("mov.u32 %0, %%clock;" : "=r"(start));
  for (now = start; now - start < cycles;) __asm__ volatile("nanosleep.u32 100; mov.u32 %0, %%clock;" : "=r"(now));
#endif
}

// Hides a value from the optimiser, so that what follows from it is computed again, not held.
INLINE uint afresh(uint x) {
  __asm__ volatile("" : "+r"(x));
  return x;
}

// Keeps a large offset apart from the small ones that follow, which fit into their loads.
INLINE global const ulong2 *as_base(global const ulong2 *p) {
  __asm__("" : "+l"(p));
  return p;
}

// Holds back the loads through p until x is known, or the assembler moves them far ahead and spills.
// It does not know that every launch has one row of groups, so that this adds no bit.
INLINE global const ulong2 *not_before(global const ulong2 *p, uint x) {
  __asm__("{ .reg .b32 low, high, none; mov.u32 none, %%nctaid.y; sub.u32 none, none, 1;"
      "  mov.b64 {low, high}, %0; lop3.b32 low, low, %1, none, 0xf8; mov.b64 %0, {low, high}; }"
      : "+l"(p) : "r"(x));
  return p;
}

INLINE void converge(void) {}

#define TEAM_WAITS_AT(n) \
  if (n < BARRIERS) __asm__ volatile("{ .reg .pred own; setp.eq.u32 own, %0, " #n "; @own bar.sync " #n ", %1; }" :: "r"(number), "r"(team) : "memory")

// Orders local memory within each team of neighbouring threads. The group may claim so many BARRIERS, as
// src/plan/teams.rs explains. One whose number is in a register claims all 16, so fewer are spelled out.
INLINE void team_barrier(uint team) {
  uint number = (uint)get_local_id(0) / team + 1;
  if (team == 32) __asm__ volatile("bar.warp.sync 0xffffffff;" ::: "memory");
  else if (BARRIERS == 1) barrier(CLK_LOCAL_MEM_FENCE);
  else if (BARRIERS == 16) __asm__ volatile("bar.sync %0, %1;" :: "r"(number), "r"(team) : "memory");
  else {
    TEAM_WAITS_AT(1); TEAM_WAITS_AT(2); TEAM_WAITS_AT(3); TEAM_WAITS_AT(4);
    TEAM_WAITS_AT(5); TEAM_WAITS_AT(6); TEAM_WAITS_AT(7); TEAM_WAITS_AT(8);
  }
}
