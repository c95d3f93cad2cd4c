// Complex arithmetic in double precision. ntt.cl defines the same types, and the same functions for the kernels.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef double2 Value;
typedef double2 Factor;
#define FACTORS_ARE_VALUES 1
#define STAGGERED 0
#define STAGGERED_ROWS 0
#define WAITS_FOR_MEMORY 1

#define ZERO ((Value)(-0.0, -0.0))

// ---- Values. Nothing here can overflow, so `lift` and `reduce` do nothing.

INLINE Value add(Value a, Value b) { return a + b; }
INLINE Value sub(Value a, Value b) { return a - b; }
INLINE Value add_i(Value a, Value b) { return (Value)(a.x - b.y, a.y + b.x); }
INLINE Value sub_i(Value a, Value b) { return (Value)(a.x + b.y, a.y - b.x); }
INLINE Value lift(Value a, uint x, uint y) { return a; }
INLINE Value reduce(Value a) { return a; }
INLINE Value reduce_imaginary(Value a) { return a; }

INLINE Value conjugate_if(Value a, bool flip) {
  return (Value)(a.x, as_double(as_ulong(a.y) ^ (ulong)flip << 63));
}

INLINE Value scale(Value a, double by) { return a * by; }

// a + b * by * (-i)^quarters
INLINE Value add_multiple(Value a, Value b, double by, uint quarters) {
  Value turned = quarters % 2 ? (Value)(b.y, -b.x) : b;
  if (quarters >= 2) by = -by;
  return (Value)(fma(turned.x, by, a.x), fma(turned.y, by, a.y));
}

// A rotation, but for its cosine, which a later sum absorbs (Linzer and Feig, 1993).
INLINE Value turn(Value a, double tangent) { return add_multiple(a, a, tangent, 3); }

// ---- Products

INLINE Factor as_factor(Value a) { return a; }
INLINE Value as_value(Factor w) { return w; }

INLINE Value mul(Value a, Factor w) {
  return (Value)(fma(a.x, w.x, -a.y * w.y), fma(a.x, w.y, a.y * w.x));
}

INLINE Value add_product(Value a, Value b, Factor w) { return add_multiple(add_multiple(a, b, w.x, 0), b, w.y, 3); }
INLINE Value twice_less(Value a, Value b) { return (Value)(fma(a.x, 2.0, -b.x), fma(a.y, 2.0, -b.y)); }

INLINE Value mul_conjugate(Value a, Factor w) { return mul(a, (Factor)(w.x, -w.y)); }
INLINE Value sqr(Value a) { return (Value)(fma(a.x, a.x, -a.y * a.y), (a.x + a.x) * a.y); }

INLINE Value sqr_sub_product(Value a, Value b, Factor w) {
  Value less = mul(b, w);
  return (Value)(fma(a.x, a.x, fma(-a.y, a.y, -less.x)), fma(a.x + a.x, a.y, -less.y));
}

// w times a root close to 1. The table holds that root minus 1, which keeps its low bits.
INLINE Factor corrected(Value w, Factor by) { return w + mul(w, by); }

INLINE Value quarter(Value a) { return a * 0.25; }
INLINE Value add_quarter(Value a) { return (Value)(a.x + 0.25, a.y); }

// ---- Memory

#define PLANES 1
#define FACTOR_VECTORS 1
#define TWIDDLES_AHEAD POINTS

INLINE Factor load_factor(global const ulong2 *table, size_t at, uint planes) { return as_double2(load_table16(table + at)); }
INLINE global const ulong2 *after_use(global const ulong2 *table, Value a, uint planes) { return table; }
INLINE Value load_value(global const ulong2 *data, size_t at, uint planes) { return as_double2(load_data16(data + at)); }
INLINE void prefetch_value(global const ulong2 *data, size_t at) { prefetch_far(data + at); }
INLINE void prefetch_values(global const ulong2 *data, size_t at, uint count, uint thread) { prefetch_vectors(data + at, count, thread); }

// Stage 2 of P-1 reads its operands once. Where they outgrow the cache, they should leave it first.
INLINE Value load_operand(global const ulong2 *data, size_t at, uint planes) {
  return APART > 1 ? as_double2(load_streaming16(data + at)) : load_value(data, at, planes);
}

INLINE void prefetch_operand(global const ulong2 *data, size_t at, uint count, uint thread) {
  if (APART > 1 && thread == 0) prefetch_streaming(data + at, count);
}

// Where the cache cannot keep the data for the next pass, saying so saves 2% on an H100.
INLINE void store_value(global ulong2 *data, size_t at, Value a, uint planes) {
  if (APART > 1) store_streaming16(data + at, as_ulong2(a));
  else store_data16(data + at, as_ulong2(a));
}

#if WHOLE_EXCHANGE
#define PARTS 1
INLINE void put_part(local ulong2 *lds, Place at, Value *a, uint part) { store_local16(lds + at.wide, as_ulong2(*a)); }
INLINE void get_part(local ulong2 *lds, Place at, Value *a, uint part) { *a = as_double2(lds[at.wide]); }
#else
#define PARTS 2
INLINE void put_part(local ulong2 *lds, Place at, Value *a, uint part) {
  ((local double *)lds)[at.narrow] = part ? (*a).y : (*a).x;
}
INLINE void get_part(local ulong2 *lds, Place at, Value *a, uint part) {
  double x = ((local double *)lds)[at.narrow];
  *a = part ? (Value)((*a).x, x) : (Value)(x, (*a).y);
}
#endif

// ---- Weights: 2^(phase / 2^32) and its inverse, with the transform's scale in the inverse.

typedef struct {
  double forward, inverse;
  uint phase, unused;
} Weight;

INLINE double with_high_half(double x, uint high) { return as_double(from_halves((uint2)(halves(as_ulong(x)).x, high))); }
INLINE uint high_half(double x) { return halves(as_ulong(x)).y; }

// Where the phases wrap, the weight is halved and its inverse doubled. The weight then has the exponent
// of 1. All are half a step too large, so that none comes within rounding of 1 or 2.
INLINE Weight weight_product(Weight a, Weight b) {
  uint2 phase = add_with_carry(a.phase, b.phase);
  double forward = a.forward * b.forward, inverse = a.inverse * b.inverse;
  Weight product = {with_high_half(forward, with_bits(high_half(forward), high_half(1.0), 0xfff00000)),
                    with_high_half(inverse, mad_low(phase.y, 1 << 20, high_half(inverse))), phase.x, 0};
  return product;
}

typedef Weight Step, WordWeight;

INLINE WordWeight word_weight(Weight first, Step step) { return weight_product(first, step); }

// ---- Words and carries. A carry fits 32 bits; the limits of each size see to that. A tripled one may not.

typedef int Word;
typedef int2 Words;
typedef long Sum;
#if TRIPLES
typedef long Carry;
#else
typedef int Carry;
#endif

// The spacing of doubles is 1 here: adding this rounds, and leaves the integer in the low bits.
#define ROUNDER 0x1.8p52

INLINE Sum start_sum(Carry carry) { return carry; }
INLINE Carry carry_of(Sum sum) { return sum; }

// Has bits set if the carry does not fit.
INLINE uint overflow_of(Sum sum) { return TRIPLES ? 0 : halves(sum).y + (halves(sum).x >> 31); }

// Adds the unweighted real (0) or imaginary (1) part of `a`, rounded to a whole number. `worst` is the
// high half of the largest rounding error, and NaN raises it most.
INLINE Sum add_part(Sum sum, Value a, uint part, Weight weight, uint *worst) {
  double x = part ? a.y : a.x;
  double rounded = fma(x, weight.inverse, ROUNDER);
  *worst = larger_magnitude(*worst, high_half(fma(x, weight.inverse, ROUNDER - rounded)));
  return as_long(as_ulong(rounded) - as_ulong(ROUNDER) + sum);
}

INLINE Sum add_word(Sum sum, Word word) { return sum + word; }
INLINE Word take_all(Sum sum) { return sum; }

// Takes a balanced word of `bits` bits off the low end of the sum.
INLINE Word take_word(Sum *sum, uint bits) {
  Word word = sign_extend(*sum, bits);
  *sum = shift_right_signed(*sum, bits) + (as_uint(word) >> 31);
  return word;
}

INLINE Value weigh(Words words, Weight even, Weight odd) { return (Value)(words.x * even.forward, words.y * odd.forward); }
