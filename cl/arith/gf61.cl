// GF(p^2) for p = 2^61 - 1, as pairs (real, imaginary).
//
// Sums are not reduced at once. A number "of size k" is at most k * (p + 2^40), and sizes up to 7
// fit. Products accept any size and give size 1.

#define P61 0x1ffffffffffffffful

INLINE ulong fold61(ulong x) { return (x & P61) + (x >> 61); }

// `slack` must exceed the size of b, and is added to the size of a.
INLINE ulong sub61(ulong a, ulong b, uint slack) { return a + slack * P61 - b; }

// x * 2^bits, for bits in 0..61. The result is below 2^61 + 2^(bits + 3).
INLINE ulong shift61(ulong x, uint bits) { return ((x << bits) & P61) + (x >> (61 - bits)); }

// A number as low + high * 2^30, with low below 2^30 + 8 and high below 2^31.
typedef uint2 Limbs;

INLINE Limbs limbs(ulong x) { return (Limbs)(((uint)x & 0x3fffffff) + (uint)(x >> 61), (uint)(x >> 30) & 0x7fffffff); }

// A number up to p as low + high * 2^31. A complement negates it.
typedef struct {
  uint low, high, twice_high;
} Multiplier;

INLINE Multiplier multiplier_of(uint low, uint high) {
  Multiplier w = {low, high, high + high};
  return w;
}

// For x of size 1, which one more fold brings to p at most.
INLINE Multiplier multiplier(ulong x) {
  ulong least = fold61(x);
  return multiplier_of((uint)least & 0x7fffffff, (uint)(least >> 31));
}

INLINE Multiplier negated(Multiplier w) {
  Multiplier minus = {w.low ^ 0x7fffffff, w.high ^ 0x3fffffff, w.twice_high ^ 0x7ffffffe};
  return minus;
}

INLINE ulong joined(Multiplier w) { return w.low + ((ulong)w.high << 31); }

// The terms of a product at 2^30, and those at 2^0 and 2^61. Those of two products fit 64 bits,
// with room in the second kind for the first, where 2^62 counts as 2.
INLINE ulong inner(ulong sum, Limbs a, Multiplier w) { return mad_wide(a.x, w.twice_high, mad_wide(a.y, w.low, sum)); }
INLINE ulong outer(ulong sum, Limbs a, Multiplier w) { return mad_wide(a.x, w.low, mad_wide(a.y, w.high, sum)); }

INLINE ulong total(ulong outer_terms, ulong inner_terms) {
  uint2 parts = halves(inner_terms);
  return fold61(mad_wide(parts.x, 1 << 30, mad_wide(parts.y, 2, outer_terms)));
}

INLINE ulong scale61(ulong a, Multiplier by) { return total(outer(0, limbs(a), by), inner(0, limbs(a), by)); }

// a*x + b*y
INLINE ulong dot61(Limbs a, Multiplier x, Limbs b, Multiplier y) {
  return total(outer(outer(0, a, x), b, y), inner(inner(0, a, x), b, y));
}

INLINE ulong2 mul61(ulong2 a, Multiplier real, Multiplier imaginary) {
  Limbs x = limbs(a.x), y = limbs(a.y);
  return (ulong2)(dot61(x, real, y, negated(imaginary)), dot61(x, imaginary, y, real));
}

// A multiplier that is not to be negated may exceed p a little.
INLINE Multiplier loose_multiplier(ulong x) {
  return multiplier_of(((uint)x & 0x7fffffff) + (uint)(x >> 61), (uint)(x >> 31) & 0x3fffffff);
}

// For a of size 3 at most.
INLINE ulong2 sqr61(ulong2 a) {
  return (ulong2)(scale61(a.x + a.y, loose_multiplier(sub61(a.x, a.y, 4))), scale61(a.x + a.x, loose_multiplier(a.y)));
}
