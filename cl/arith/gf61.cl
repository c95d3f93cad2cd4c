// GF(p^2) for p = 2^61 - 1, as pairs (real, imaginary).
//
// Sums are not reduced at once. A number "of size k" is at most k * (p + 8), and sizes up to 7
// fit. Products accept any size and give size 1.

#define P61 0x1ffffffffffffffful

INLINE ulong fold61(ulong x) { return (x & P61) + (x >> 61); }

// `slack` must exceed the size of b, and is added to the size of a.
INLINE ulong sub61(ulong a, ulong b, uint slack) { return a + slack * P61 - b; }

// x * 2^bits, for bits in 0..61. The result is of size 1 + 2^(bits - 61) * (the size of x).
INLINE ulong shift61(ulong x, uint bits) { return ((x << bits) & P61) + (x >> (61 - bits)); }

// A number as low + high * 2^31, with high below 2^30. Four products of limbs add up within 64
// bits. Low is below 2^31 + 8; in a multiplier it is below 2^31, so a complement negates it.
typedef uint2 Limbs;

INLINE Limbs limbs(ulong x) { return (Limbs)(((uint)x & 0x7fffffff) + (uint)(x >> 61), (uint)(x >> 31) & 0x3fffffff); }

// For x of size 1, which one more fold brings to p at most.
INLINE Limbs multiplier_limbs(ulong x) {
  ulong least = fold61(x);
  return (Limbs)((uint)least & 0x7fffffff, (uint)(least >> 31));
}

INLINE Limbs negated(Limbs w) { return w ^ (Limbs)(0x7fffffff, 0x3fffffff); }
INLINE ulong joined(Limbs w) { return w.x + ((ulong)w.y << 31); }

// The terms of a product at 2^0, where 2^62 counts as 2, and at 2^31.
INLINE ulong outer(ulong sum, Limbs a, Limbs w) { return mad_wide(a.x, w.x, mad_wide(a.y, w.y + w.y, sum)); }
INLINE ulong inner(ulong sum, Limbs a, Limbs w) { return mad_wide(a.x, w.y, mad_wide(a.y, w.x, sum)); }

INLINE ulong scale61(ulong a, Limbs by) {
  return fold61(outer(shift61(inner(0, limbs(a), by), 31), limbs(a), by));
}

// a*x + b*y
INLINE ulong dot61(Limbs a, Limbs x, Limbs b, Limbs y) {
  return fold61(outer(outer(shift61(inner(inner(0, a, x), b, y), 31), a, x), b, y));
}

INLINE ulong2 mul61(ulong2 a, Limbs real, Limbs imaginary) {
  Limbs x = limbs(a.x), y = limbs(a.y);
  return (ulong2)(dot61(x, real, y, negated(imaginary)), dot61(x, imaginary, y, real));
}

// For a of size 3 at most.
INLINE ulong2 sqr61(ulong2 a) {
  return (ulong2)(scale61(a.x + a.y, limbs(sub61(a.x, a.y, 4))), scale61(a.x + a.x, limbs(a.y)));
}
