// GF(p^2) for p = 2^31 - 1, as pairs (real, imaginary).
//
// A number is signed, in -p..=p. Sums first make their arguments positive, and products take them
// as they are, so the last sums of a butterfly cost one instruction each.

#define P31 0x7fffffffu

INLINE uint positive31(uint x) { return min(x, x + P31); }

// For x below p.
INLINE uint negative31(uint x) { return max(x, x - P31); }

INLINE uint add31(uint a, uint b) { return positive31(a) + positive31(b) - P31; }
INLINE uint sub31(uint a, uint b) { return positive31(a) - positive31(b); }

// x * 2^bits and x / 2^bits, for a positive x and bits in 0..31.
INLINE uint left31(uint x, uint bits) { return funnel_left(x + x, x, bits) & P31; }
INLINE uint right31(uint x, uint bits) { return funnel_right(x + x, x, bits + 1) & P31; }

// Multipliers are held within p/2 of zero and times two, so that the halves of a product are its
// 31-bit digits.
INLINE uint twice31(uint x) { return 2 * (positive31(x) + (positive31(x) >> 30)); }
INLINE uint half31(uint twice) { return as_int(twice) >> 1; }
INLINE uint digit_sum(ulong twice) { return (halves(twice).x >> 1) + negative31(halves(twice).y); }

INLINE uint scale31(uint a, uint twice) { return digit_sum(mad_wide_signed(a, twice, 0)); }

// a*x + b*y
INLINE uint dot31(uint a, uint twice_x, uint b, uint twice_y) {
  return digit_sum(mad_wide_signed(a, twice_x, mad_wide_signed(b, twice_y, 0)));
}

INLINE uint2 mul31(uint2 a, uint2 twice) {
  return (uint2)(dot31(a.x, twice.x, a.y, -twice.y), dot31(a.x, twice.y, a.y, twice.x));
}

INLINE uint product31(uint a, uint b) {
  uint2 x = halves(mad_wide_signed(a, b, 0));
  return (x.x & P31) + negative31(funnel_right(x.x, x.y, 31));
}

INLINE uint2 sqr31(uint2 a) { return (uint2)(product31(add31(a.x, a.y), sub31(a.x, a.y)), product31(add31(a.x, a.x), a.y)); }
