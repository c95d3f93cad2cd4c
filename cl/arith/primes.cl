// Transforms in GF(p^2) for two or three primes p of up to 29 bits, which give a product modulo those, beside one
// in fp32.cl, which supplies the rest. src/plan/primes.rs chooses the primes for each size. fp64.cl defines
// the same types and functions.
//
// A residue is a signed 32-bit number, so a sum is one instruction. One "of size k" is within k * p of zero. Sizes up to
// 5.38 fit, or 12.48 with small primes. Products take any size and give size 1 at most. Those with a table's factor or
// with other data follow Montgomery (1985) and divide by R = 2^32; those with a constant follow Shoup. The functions
// give their results' sizes, which src/transform/reductions.rs and the butterflies' writer track through a squaring.

// A real and an imaginary part for each prime, and then those of the floats.
typedef struct {
  uint2 part[PRIMES + 1];
} Value;

// Its residues are multiplied by R, and are of size 1/2 in a table.
typedef Value Factor;
#define FACTORS_ARE_VALUES 1
#define WAITS_FOR_MEMORY 0
#define STAGGERED 1

#define FLOATS PRIMES
#define EACH_PRIME UNROLL for (uint k = 0; k < PRIMES; ++k)

// ---- One residue. All that is computed here from constants, the compiler computes.

typedef int4 Residues;

INLINE Residues residues(int a, int b, int c) { return (Residues)(a, b, c, 0); }
INLINE int residue(Residues of, uint k) { return k == 0 ? of.x : k == 1 ? of.y : of.z; }
INLINE int prime(uint k) { return residue(MODULI, k); }

// x / R, of size 1/2 + |x| / (p * R).
INLINE uint over_r(ulong x, uint k) { return halves(mad_wide_signed(halves(x).x * (prime(k) + 2), prime(k), x)).y; }

INLINE uint product(uint a, uint b, uint k) { return over_r(mul_wide_signed(a, b), k); }
INLINE ulong dot_wide(uint a, uint x, uint b, uint y) { return mad_wide_signed(a, x, mul_wide_signed(b, y)); }

// A residue w within p / 2 of zero, and w * R / p, rounded.
typedef uint2 Multiplier;

INLINE Multiplier constant_multiplier(int w, uint k) { return (Multiplier)(w, (w * (1l << 32) + (w < 0 ? -prime(k) : prime(k)) / 2) / prime(k)); }

// The multiplier for w / R. Its quotient is off by as much as the size of w.
INLINE Multiplier multiplier_over_r(uint w, uint k) { return (Multiplier)(over_r(as_int(w), k), w * (prime(k) + 2)); }

// sum + x * w. The product has size 3/4 at most if the quotient is off by 1/2.
INLINE uint add_multiple(uint sum, uint x, Multiplier w, uint k) {
  return mad_low(halves(mad_wide_signed(x, w.y, 1ul << 31)).y, -prime(k), x * w.x + sum);
}

INLINE uint times(uint x, Multiplier w, uint k) { return add_multiple(0, x, w, k); }

// Of size 0.64. The top byte gives the quotient closely enough.
INLINE uint reduced(uint x, uint k) {
  int ratio = ((1l << 34) + prime(k) / 2) / prime(k);
  return mad_low(mad_top_byte(x, ratio, 512 + ratio / 2) >> 10, -prime(k), x);
}

// x / 2, of size (1 + that of x) / 2.
INLINE uint halved(uint x, uint k) { return mad_low(x & 1, prime(k) / 2 + 1, as_int(x) >> 1); }

// ---- Values

INLINE Value zero(void) {
  Value a;
  EACH_PRIME a.part[k] = (uint2)(0, 0);
  a.part[FLOATS] = (uint2)(SMALL_ZERO, SMALL_ZERO);
  return a;
}

#define ZERO zero()

// Defines a function of a and b, by what it does to each part of them with `plus` and `minus`.
#define PARTWISE(name, real, imaginary) \
  INLINE uint2 name##_pair(uint2 a, uint2 b, uint k) { return (uint2)(real, imaginary); } \
  BULKY Value name(Value a, Value b) { \
    UNROLL for (uint k = 0; k <= FLOATS; ++k) a.part[k] = name##_pair(a.part[k], b.part[k], k); \
    return a; \
  }

INLINE uint plus(uint a, uint b, uint k) { return k == FLOATS ? small_add(a, b) : a + b; }
INLINE uint minus(uint a, uint b, uint k) { return k == FLOATS ? small_sub(a, b) : a - b; }

PARTWISE(add, plus(a.x, b.x, k), plus(a.y, b.y, k))
PARTWISE(sub, minus(a.x, b.x, k), minus(a.y, b.y, k))
PARTWISE(add_i, minus(a.x, b.y, k), plus(a.y, b.x, k))
PARTWISE(sub_i, plus(a.x, b.y, k), minus(a.y, b.x, k))

// The same value as `sum`, with its residues formed anew as a + b * (-i)^b_turns + c * (-i)^c_turns.
BULKY Value as_three(Value sum, Value a, Value b, uint b_turns, Value c, uint c_turns) {
  // AMD's cards can add three numbers, but subtract none of them.
  if (AMD) return sum;
  EACH_PRIME {
    uint2 x = a.part[k], y = b_turns % 2 ? b.part[k].yx : b.part[k], z = c_turns % 2 ? c.part[k].yx : c.part[k];
    sum.part[k] = (uint2)(add_three(x.x, y.x, b_turns >= 2, z.x, c_turns >= 2), add_three(x.y, y.y, b_turns % 3, z.y, c_turns % 3));
  }
  return sum;
}

INLINE Value lift(Value a, uint x, uint y) { return a; }
INLINE Value reduce_imaginary(Value a) { return a; }

INLINE Value conjugate_if(Value a, bool flip) {
  EACH_PRIME a.part[k] = (uint2)(a.part[k].x, mad_low(a.part[k].y, flip ? -1 : 1, 0));
  a.part[FLOATS] = (uint2)(a.part[FLOATS].x, small_negate_if(a.part[FLOATS].y, flip));
  return a;
}

BULKY Value reduce(Value a) {
  EACH_PRIME a.part[k] = (uint2)(reduced(a.part[k].x, k), reduced(a.part[k].y, k));
  return a;
}

// These two give size 3/4.
BULKY Value scale(Value a, Residues by, SmallConstant small) {
  EACH_PRIME {
    Multiplier w = constant_multiplier(residue(by, k), k);
    a.part[k] = (uint2)(times(a.part[k].x, w, k), times(a.part[k].y, w, k));
  }
  a.part[FLOATS] = small_scale(a.part[FLOATS], small);
  return a;
}

INLINE Value quarter(Value a) { return scale(a, (MODULI + 1) / 4, (SmallConstant)(0.25f, 0)); }

BULKY Value halve(Value a) {
  EACH_PRIME a.part[k] = (uint2)(halved(a.part[k].x, k), halved(a.part[k].y, k));
  a.part[FLOATS] = small_scale(a.part[FLOATS], (SmallConstant)(0.5f, 0));
  return a;
}

// a * (1 - i) / sqrt(2), of size 3/2. The residues are multiplied first, since their sums might not fit.
BULKY Value eighth_turn(Value a) {
  EACH_PRIME {
    Multiplier w = constant_multiplier(residue(ROOT_HALF, k), k);
    uint real = times(a.part[k].x, w, k), sum = add_multiple(real, a.part[k].y, w, k);
    a.part[k] = (uint2)(sum, sum - real - real);
  }
  uint2 floats = a.part[FLOATS];
  a.part[FLOATS] = (uint2)(small_root_half(small_add(floats.x, floats.y)), small_root_half(small_sub(floats.y, floats.x)));
  return a;
}

// ---- Products

INLINE Factor as_factor(Value a) { return a; }
INLINE Value as_value(Factor w) { return w; }

BULKY Value mul(Value a, Factor w) {
  EACH_PRIME {
    uint2 z = a.part[k], by = w.part[k];
    a.part[k] = (uint2)(over_r(cross_wide(z.x, by.x, z.y, by.y), k), over_r(dot_wide(z.x, by.y, z.y, by.x), k));
  }
  a.part[FLOATS] = small_mul(a.part[FLOATS], w.part[FLOATS]);
  return a;
}

BULKY Value mul_conjugate(Value a, Factor w) {
  EACH_PRIME {
    uint2 z = a.part[k], by = w.part[k];
    a.part[k] = (uint2)(over_r(dot_wide(z.x, by.x, z.y, by.y), k), over_r(cross_wide(z.y, by.x, z.x, by.y), k));
  }
  a.part[FLOATS] = small_mul_conjugate(a.part[FLOATS], w.part[FLOATS]);
  return a;
}

INLINE Value turn(Value a, Residues real, Residues imaginary, SmallConstant small) {
  Factor w;
  EACH_PRIME w.part[k] = (uint2)(residue(real, k), residue(imaginary, k));
  w.part[FLOATS] = bits_of(small.x, small.y);
  return mul(a, w);
}

// For an a whose two parts can be added. This and the next may give more than size 1.
BULKY Value sqr(Value a) {
  EACH_PRIME {
    uint2 z = a.part[k];
    a.part[k] = (uint2)(product(z.x + z.y, z.x - z.y, k), product(z.x + z.x, z.y, k));
  }
  a.part[FLOATS] = small_sqr(a.part[FLOATS]);
  return a;
}

BULKY Value sqr_sub_product(Value a, Value b, Factor w) {
  EACH_PRIME {
    uint2 z = a.part[k], less = b.part[k], by = w.part[k];
    ulong real = cross_wide(less.y, by.y, less.x, by.x), imaginary = dot_wide(less.x, by.y, less.y, by.x);
    a.part[k] = (uint2)(over_r(mad_wide_signed(z.x + z.y, z.x - z.y, real), k), over_r(mul_wide_signed(z.x + z.x, z.y) - imaginary, k));
  }
  uint2 square = small_sqr(a.part[FLOATS]), less = small_mul(b.part[FLOATS], w.part[FLOATS]);
  a.part[FLOATS] = sub_pair(square, less, FLOATS);
  return a;
}

// Of size 0.55, so a product with it may have size 1.05.
INLINE Factor corrected(Value w, Factor by) {
  Factor exact = mul(w, by);
  exact.part[FLOATS] = small_corrected(w.part[FLOATS], by.part[FLOATS]);
  return exact;
}

// For a factor, whose size grows by 1/2.
INLINE Factor add_quarter(Factor w) {
  EACH_PRIME w.part[k] = (uint2)(w.part[k].x + ((1 << 30) + prime(k) / 2) % prime(k) - prime(k) / 2, w.part[k].y);
  w.part[FLOATS] = (uint2)(small_add(w.part[FLOATS].x, as_uint(0.25f)), w.part[FLOATS].y);
  return w;
}

// ---- Memory. The first two parts lie in one plane, and the others in a second.

// The parts never meet in the height pass, so with three primes it takes one plane after the other. That
// leaves registers for a third group, which saves 3 to 8% of that pass on an H100. The width pass gains nothing
// from planes, nor does a group for each plane, or one that goes on from row to row.
#define PLANES (PRIMES - 1)
#define FACTOR_VECTORS 2
#define TWIDDLES_AHEAD 2

INLINE bool takes(uint planes, uint plane) { return planes >> plane & 1; }

// What is not loaded is zero, and the compiler drops all that follows from it, since that is not stored.
INLINE Value of_planes(ulong2 first, ulong2 second) {
  Value a;
  UNROLL for (uint k = 0; k <= FLOATS; ++k) a.part[k] = halves(k == 0 ? first.x : k == 1 ? first.y : k == 2 ? second.x : second.y);
  return a;
}

INLINE Factor load_factor(global const ulong2 *table, size_t at, uint planes) {
  ulong2 first = 0, second = 0;
  if (takes(planes, 0)) first = load_table16(table + 2 * at);
  if (takes(planes, PLANES - 1)) second = load_table16(table + 2 * at + 1);
  return of_planes(first, second);
}

// A table that is not read before `a` is known.
INLINE global const ulong2 *after_use(global const ulong2 *table, Value a, uint planes) {
  return not_before(table, takes(planes, 0) ? a.part[1].y : a.part[2].y);
}

INLINE Value load_value(global const ulong2 *data, size_t at, uint planes) {
  ulong2 first = 0, second = 0;
  if (takes(planes, 0)) first = load_data16(data + at);
  if (PRIMES == 2) second = (ulong2)(load_data8((global const ulong *)(data + DATA_VALUES) + at), 0);
  else if (takes(planes, 1)) second = load_data16(data + DATA_VALUES + at);
  return of_planes(first, second);
}

// Where the cache cannot keep the data for the next pass, saying so saves 1% on an H100.
INLINE void store_parts(global ulong2 *to, uint2 first, uint2 second) {
  ulong2 both = (ulong2)(from_halves(first), from_halves(second));
  if (PRIMES == 3 && DATA_VALUES > 1 << 20) store_streaming16(to, both);
  else store_data16(to, both);
}

INLINE void store_value(global ulong2 *data, size_t at, Value a, uint planes) {
  if (takes(planes, 0)) store_parts(data + at, a.part[0], a.part[1]);
  if (PRIMES == 2) ((global ulong *)(data + DATA_VALUES))[at] = from_halves(a.part[FLOATS]);
  else if (takes(planes, 1)) store_parts(data + DATA_VALUES + at, a.part[2], a.part[FLOATS]);
}

INLINE void prefetch_value(global const ulong2 *data, size_t at) {
  prefetch_far(data + at);
  prefetch_far((global const ulong *)(data + DATA_VALUES) + at * (PRIMES - 1));
}

INLINE void prefetch_values(global const ulong2 *data, size_t at, uint count, uint thread) {
  prefetch_vectors(data + at, count, thread);
  prefetch_vectors(data + DATA_VALUES + at * (PRIMES - 1) / 2, count * (PRIMES - 1) / 2, thread);
}

INLINE Value load_operand(global const ulong2 *data, size_t at, uint planes) { return load_value(data, at, planes); }
INLINE void prefetch_operand(global const ulong2 *data, size_t at, uint count, uint thread) {}

#if WHOLE_EXCHANGE
// A value of three primes is too large to go whole, and goes a plane at a time.
#define PARTS PLANES
INLINE void put_part(local ulong2 *lds, Place at, Value *a, uint part) {
  store_local_halves(lds + at.wide, a->part[2 * part], a->part[2 * part + 1]);
  if (PRIMES == 2) ((local ulong *)(lds + PADDED_LENGTH))[at.narrow] = from_halves(a->part[FLOATS]);
}
INLINE void get_part(local ulong2 *lds, Place at, Value *a, uint part) {
  ulong2 both = lds[at.wide];
  a->part[2 * part] = halves(both.x);
  a->part[2 * part + 1] = halves(both.y);
  if (PRIMES == 2) a->part[FLOATS] = halves(((local ulong *)(lds + PADDED_LENGTH))[at.narrow]);
}
#else
#define PARTS (PRIMES + 1)
INLINE void put_part(local ulong2 *lds, Place at, Value *a, uint part) { ((local ulong *)lds)[at.narrow] = from_halves(a->part[part]); }
INLINE void get_part(local ulong2 *lds, Place at, Value *a, uint part) { a->part[part] = halves(((local ulong *)lds)[at.narrow]); }
#endif

// ---- Weights. Where the phases wrap, a weight should be halved. A residue is doubled where they do not, and
// a column's inverse makes up for that. It also divides by the other primes, as `add_part` needs.

typedef struct {
  uint2 part[PRIMES + 1]; // the weight and its inverse
  uint phase, unused;
} Weight;

INLINE Weight weight_product(Weight a, Weight b) {
  uint2 phase = add_with_carry(a.phase, b.phase);
  EACH_PRIME a.part[k] = (uint2)(product(a.part[k].x << (1 - phase.y), b.part[k].x, k), product(a.part[k].y << phase.y, b.part[k].y, k));
  a.part[FLOATS] = (uint2)(small_weight_product(a.part[FLOATS].x, b.part[FLOATS].x, phase.y, false),
                           small_weight_product(a.part[FLOATS].y, b.part[FLOATS].y, phase.y, true));
  a.phase = phase.x;
  return a;
}

// Without padding, so that `Digits` fits the 1024 bytes of arguments that every device takes.
typedef struct {
  uint forward[PRIMES][2], inverse[PRIMES][2]; // multipliers
  uint forward_small, inverse_small, phase;
} Step;

INLINE Multiplier stored_multiplier(const uint *both) { return (Multiplier)(both[0], both[1]); }

// Multiplying by both factors in turn costs less than forming their product.
typedef struct {
  Weight first;
  Step step;
  uint phase, wraps;
} WordWeight;

INLINE WordWeight word_weight(Weight first, Step step) {
  uint2 phase = add_with_carry(first.phase, step.phase);
  WordWeight both = {first, step, phase.x, phase.y};
  return both;
}

// ---- Words and carries

typedef long Word;
typedef long2 Words;
typedef long Carry;

// A product's word: low + high * 2^64.
typedef struct {
  ulong low;
  long high;
} Sum;

INLINE Sum start_sum(Carry carry) {
  Sum sum = {carry, carry >> 63};
  return sum;
}

INLINE Carry carry_of(Sum sum) { return sum.low; }
INLINE uint overflow_of(Sum sum) { return 0; }

// The signed 32-bit digits of a constant.
INLINE int low_digit(long x) { return x; }
INLINE long above_low_digit(long x) { return (x - low_digit(x)) >> 32; }

INLINE long other_primes(uint k) { return (long)prime((k + 1) % 3) * prime((k + 2) % 3); }

// Adds the unweighted real (0) or imaginary (1) part of `a` to a carry. By the Chinese remainder theorem that
// is the sum of each residue times the other primes, and of the multiple of all primes that the float asks for.
INLINE Sum add_part(Sum sum, Value a, uint part, WordWeight weight, uint *worst) {
  ulong low = sum.low, middle = 0;
  EACH_PRIME {
    uint x = times(part ? a.part[k].y : a.part[k].x, multiplier_over_r(weight.first.part[k].y, k), k);
    x = times(x << weight.wraps, stored_multiplier(weight.step.inverse[k]), k);
    low = mad_wide_signed(x, low_digit(other_primes(k)), low);
    if (PRIMES == 3) middle = mad_wide_signed(x, above_low_digit(other_primes(k)), middle);
  }
  float share = as_int(halves(PRIMES == 3 ? middle : low).y) * ((PRIMES == 3 ? 0x1p64f : 0x1p32f) / other_primes(0) / prime(0));
  uint inverse = small_weight_product(weight.first.part[FLOATS].y, weight.step.inverse_small, weight.wraps, true);
  uint multiple = round_less(part ? a.part[FLOATS].y : a.part[FLOATS].x, inverse, share, worst) - as_uint(ROUNDER);

  long all_low = (long)low_digit(other_primes(0)) * prime(0);
  long all_above = above_low_digit(all_low) + above_low_digit(other_primes(0)) * prime(0);
  low = mad_wide_signed(multiple, low_digit(all_low), low);
  middle = mad_wide_signed(multiple, low_digit(all_above), middle + as_int(halves(low).y));
  long high = as_int(halves(middle).y);
  Sum whole = {from_halves((uint2)(halves(low).x, halves(middle).x)), PRIMES == 3 ? mad_wide_signed(multiple, above_low_digit(all_above), high) : high};
  return whole;
}

INLINE Sum add_word(Sum sum, Word word) { return start_sum(sum.low + word); }
INLINE Word take_all(Sum sum) { return sum.low; }

// Takes a balanced word of `bits` bits off the low end of the sum.
INLINE Word take_word(Sum *sum, uint bits) {
  if (PRIMES == 3) {
    // A word is longer than 32 bits.
    uint2 low = halves(sum->low), high = halves(sum->high);
    uint top = sign_extend(low.y, bits - 32);
    *sum = start_sum(from_halves((uint2)(funnel_right(low.y, high.x, bits - 32), funnel_right(high.x, high.y, bits - 32))) + (top >> 31));
    return from_halves((uint2)(low.x, top));
  }
  long word = shift_right_signed(as_long(shift_left(sum->low, 64 - bits)), 64 - bits);
  *sum = start_sum(as_long(shift_right(sum->low, bits) + (halves(word).y >> 31) + shift_left(sum->high, 64 - bits)));
  return word;
}

// Of size 1. A word's quotient has under 22 bits, so a float gives it, with the bits of ROUNDER added. Those
// times a prime are their own negative, since it is one short of a multiple of 2^16.
INLINE uint residue_of(ulong word, float top, uint k) {
  uint quotient = as_uint(top * ((float)(1 << DROPPED_BITS) / prime(k)) + ROUNDER);
  return mad_low(quotient, -prime(k), halves(word).x - as_uint(ROUNDER));
}

INLINE Value weigh(Words words, WordWeight even, WordWeight odd) {
  uint parts[2][PRIMES + 1];
  UNROLL for (uint side = 0; side < 2; ++side) {
    WordWeight weight = side ? odd : even;
    ulong word = shift_left(side ? words.y : words.x, 1 - weight.wraps);
    float top = as_int(funnel_right(halves(word).x, halves(word).y, DROPPED_BITS));
    EACH_PRIME {
      uint x = times(residue_of(word, top, k), stored_multiplier(weight.step.forward[k]), k);
      parts[side][k] = times(x, multiplier_over_r(weight.first.part[k].x, k), k);
    }
    parts[side][FLOATS] = as_uint(top * as_float(weight.first.part[FLOATS].x) * as_float(weight.step.forward_small));
  }
  Value a;
  UNROLL for (uint k = 0; k <= FLOATS; ++k) a.part[k] = (uint2)(parts[0][k], parts[1][k]);
  return a;
}
