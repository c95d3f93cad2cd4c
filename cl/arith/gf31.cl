// GF(p^2) for p = 2^31 - 1, as pairs (real, imaginary). Every number is in 0..=p.

#define P31 0x7fffffffu

// From 0..=2p.
INLINE uint fold31(uint x) { return min(x, x - P31); }
INLINE uint add31(uint a, uint b) { return fold31(a + b); }

INLINE uint sub31(uint a, uint b) {
  uint difference = a - b;
  return min(difference, difference + P31);
}

// From 0..=2p^2.
INLINE uint fold31_wide(ulong x) { return add31((uint)x & P31, fold31((uint)(x >> 31))); }

// x * 2^bits, for bits in 0..31.
INLINE uint shift31(uint x, uint bits) { return ((x << bits) & P31) | (x >> (31 - bits)); }

INLINE uint scale31(uint a, uint by) {
  ulong x = mad_wide(a, by, 0);
  return add31((uint)x & P31, (uint)(x >> 31));
}

// a*x + b*y
INLINE uint dot31(uint a, uint x, uint b, uint y) { return fold31_wide(mad_wide(a, x, mad_wide(b, y, 0))); }

INLINE uint2 mul31(uint2 a, uint2 w) {
  return (uint2)(dot31(a.x, w.x, a.y, w.y ^ P31), dot31(a.x, w.y, a.y, w.x));
}

INLINE uint2 sqr31(uint2 a) {
  return (uint2)(scale31(add31(a.x, a.y), sub31(a.x, a.y)), scale31(add31(a.x, a.x), a.y));
}
