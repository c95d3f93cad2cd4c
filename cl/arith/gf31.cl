// GF(p^2) for p = 2^31 - 1, as pairs (real, imaginary). Every number is in 0..=p.

#define P31 0x7fffffffu

// From 0..=2p.
INLINE uint fold31(uint x) { return min(x, x - P31); }
INLINE uint add31(uint a, uint b) { return fold31(a + b); }

INLINE uint sub31(uint a, uint b) {
  uint difference = a - b;
  return min(difference, difference + P31);
}

// x * 2^bits and x / 2^bits, for bits in 0..31.
INLINE uint left31(uint x, uint bits) { return funnel_left(x + x, x, bits) & P31; }
INLINE uint right31(uint x, uint bits) { return funnel_right(x + x, x, bits + 1) & P31; }

// Multipliers are held times two, so that the halves of a product are its 31-bit digits.
INLINE uint negated31(uint twice) { return twice ^ 2 * P31; }

INLINE uint scale31(uint a, uint twice) {
  ulong x = mad_wide(a, twice, 0);
  return add31((uint)x >> 1, x >> 32);
}

// a*x + b*y
INLINE uint dot31(uint a, uint twice_x, uint b, uint twice_y) {
  ulong x = mad_wide(a, twice_x, mad_wide(b, twice_y, 0));
  return add31((uint)x >> 1, fold31(x >> 32));
}

INLINE uint2 mul31(uint2 a, uint2 twice) {
  return (uint2)(dot31(a.x, twice.x, a.y, negated31(twice.y)), dot31(a.x, twice.y, a.y, twice.x));
}

INLINE uint2 sqr31(uint2 a) {
  return (uint2)(scale31(add31(a.x, a.y), 2 * sub31(a.x, a.y)), scale31(add31(a.x, a.x), 2 * a.y));
}
