// GF(p^2) for p = 2^61 - 1, as pairs (real, imaginary).
//
// Sums are not reduced at once. A number "of size k" is at most k * (p + 2^40), and sizes up to 7
// fit. A difference may wrap below zero, until a multiple of p lifts it. Folds and products accept
// any 64 bits and give size 1.

#define P61 0x1ffffffffffffffful

INLINE ulong fold61(ulong x) { return (x & P61) + (x >> 61); }

// x * 2^bits, for bits in 0..61. The result is below 2^61 + 2^(bits + 3).
INLINE ulong left61(ulong x, uint bits) { return (shift_left(x, bits) & P61) + shift_right(x, 61 - bits); }

// x / 2^bits, for x up to p.
INLINE ulong right61(ulong x, uint bits) { return (shift_left(x, 61 - bits) & P61) | shift_right(x, bits); }

INLINE ulong quarter61(ulong x) { return (x >> 2) + ((x & 3) << 59); }

// x * 2^30
INLINE ulong root_half61(ulong x) { return mad_wide((uint)x & 0x7fffffff, 1 << 30, x >> 31); }

// A number as low + high * 2^30, with low below 2^30 + 8 and high below 2^31.
typedef uint2 Limbs;

INLINE Limbs limbs(ulong x) {
  return (Limbs)((halves(x).x & 0x3fffffff) + (halves(x).y >> 29), halves(x >> 30).x & 0x7fffffff);
}

// A number as low + high * 2^31.
typedef struct {
  uint low, high, twice_high;
} Multiplier;

INLINE Multiplier multiplier_of(uint low, uint high) {
  Multiplier w = {low, high, high + high};
  return w;
}

// Its low part is below 2^31 + 8, and its high part below 2^30.
INLINE Multiplier multiplier(ulong x) {
  return multiplier_of((halves(x).x & 0x7fffffff) + (halves(x).y >> 29), halves(x >> 31).x & 0x3fffffff);
}

// A multiplier with signed parts of half that size, for x of size 7 at most.
INLINE Multiplier balanced(ulong x) {
  Multiplier w = multiplier(x + (1ul << 30) + (1ul << 60));
  return multiplier_of(w.low - (1 << 30), w.high - (1 << 29));
}

// From either kind, between -p and a little over p.
INLINE ulong joined(Multiplier w) { return w.low + ((ulong)w.high << 31); }
INLINE ulong joined_signed(Multiplier w) { return as_int(w.low) + (long)as_int(w.high) * (1l << 31); }

// The terms of a product at 2^30, and those at 2^0 and 2^61. Those of two products fit 64 bits,
// with room in the second kind for the first, where 2^62 counts as 2.
INLINE ulong inner(ulong sum, Limbs a, Multiplier w) { return mad_wide(a.x, w.twice_high, mad_wide(a.y, w.low, sum)); }
INLINE ulong outer(ulong sum, Limbs a, Multiplier w) { return mad_wide(a.x, w.low, mad_wide(a.y, w.high, sum)); }

INLINE ulong total(ulong outer_terms, ulong inner_terms) {
  uint2 parts = halves(inner_terms);
  return fold61(mad_wide(parts.x, 1 << 30, mad_wide(parts.y, 2, outer_terms)));
}

// sum + a*by, for a sum of size 2 at most.
INLINE ulong mad61(ulong sum, Limbs a, Multiplier by) { return total(outer(sum, a, by), inner(0, a, by)); }

// (a*x + k, b*y + k) with k = t*d, for a balanced d and signed limbs t. Each kind of term of k is
// within 1.6 p of zero, so that 2p lifts it and all sums fit as they do for two unsigned products.
INLINE ulong2 three_products(Limbs a, Multiplier x, Limbs b, Multiplier y, Limbs t, Multiplier d) {
  ulong k_inner = mad_wide_signed(t.x, d.twice_high, mad_wide_signed(t.y, d.low, 2 * P61));
  ulong k_outer = mad_wide_signed(t.x, d.low, mad_wide_signed(t.y, d.high, 2 * P61));
  return (ulong2)(total(outer(k_outer, a, x), inner(k_inner, a, x)), total(outer(k_outer, b, y), inner(k_inner, b, y)));
}

// The limbs of x are those of a multiplier 2x.
INLINE Multiplier twice(Limbs x) { return multiplier_of(x.x + x.x, x.y); }

// sum + a^2, for a of size 3 and a sum of size 2 at most.
INLINE ulong2 sqr61(ulong2 sum, ulong2 a) {
  return (ulong2)(mad61(sum.x, limbs(a.x + a.y), multiplier(a.x + 4 * P61 - a.y)), mad61(sum.y, limbs(a.x), twice(limbs(a.y))));
}

// ---- Weights. Every root of two is a power of two here, so a weight is a rotation: to the right
// going forward, and to the left for the inverse.

// There is one more where the phases wrap.
INLINE uint add_rotations(uint a, uint b, uint wraps, uint period) { return min(a + b + wraps, a + b + wraps - period); }

// ---- Words

// A product's word: low + high * 2^61.
typedef struct {
  long low;
  int high;
} Sum;

// Its low 61 bits are a word's residue.
INLINE ulong ones_complement(long word) { return word + (word >> 63); }
INLINE ulong weigh61(long word, uint forward) { return right61(ones_complement(word) & P61, forward); }
