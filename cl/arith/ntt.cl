// Exact arithmetic in GF((2^31 - 1)^2) and GF((2^61 - 1)^2) side by side, joined by the Chinese
// remainder theorem when words are taken. docs/engine.md lists what an arithmetic must define.

typedef struct {
  ulong2 big;
  uint2 small;
} Value;

typedef struct {
  Multiplier real, imaginary;
  uint2 twice_small;
} Factor;

INLINE Value value(ulong big_x, ulong big_y, uint small_x, uint small_y) {
  Value a = {(ulong2)(big_x, big_y), (uint2)(small_x, small_y)};
  return a;
}

#define ZERO value(0, 0, 0, 0)

// ---- Values. Sizes and `slack` are those of gf61.cl.

BULKY Value add(Value a, Value b) {
  return value(a.big.x + b.big.x, a.big.y + b.big.y, add31(a.small.x, b.small.x), add31(a.small.y, b.small.y));
}

BULKY Value sub(Value a, Value b, uint slack) {
  return value(sub61(a.big.x, b.big.x, slack), sub61(a.big.y, b.big.y, slack),
               sub31(a.small.x, b.small.x), sub31(a.small.y, b.small.y));
}

BULKY Value add_i(Value a, Value b, uint slack) {
  return value(sub61(a.big.x, b.big.y, slack), a.big.y + b.big.x,
               sub31(a.small.x, b.small.y), add31(a.small.y, b.small.x));
}

BULKY Value sub_i(Value a, Value b, uint slack) {
  return value(a.big.x + b.big.y, sub61(a.big.y, b.big.x, slack),
               add31(a.small.x, b.small.y), sub31(a.small.y, b.small.x));
}

INLINE Value reduce(Value a) { return value(fold61(a.big.x), fold61(a.big.y), a.small.x, a.small.y); }

INLINE Value conjugate_if(Value a, bool flip) {
  // The complement of y is 7 - y, since 2^64 counts as 8.
  ulong mask = flip ? ~0ul : 0;
  return value(a.big.x, fold61((a.big.y + (mask & 7)) ^ mask), a.small.x, a.small.y ^ (flip ? P31 : 0));
}

INLINE Value conjugate(Value a) { return conjugate_if(reduce(a), true); }

INLINE Value shifted(Value a, uint big, uint small) {
  return value(shift61(a.big.x, big), shift61(a.big.y, big), shift31(a.small.x, small), shift31(a.small.y, small));
}

BULKY Value scale(Value a, ulong big, uint small) {
  Multiplier by = multiplier(big);
  return value(scale61(a.big.x, by), scale61(a.big.y, by), scale31(a.small.x, 2 * small), scale31(a.small.y, 2 * small));
}

// Times (1 - i) / sqrt(2), for a of size 3 at most. The square root of 1/2 is a power of two.
BULKY Value turn_eighth(Value a) { return shifted(sub_i(a, a, 4), 30, 15); }

// ---- Products

// For a of size 1.
INLINE Factor as_factor(Value a) {
  Factor w = {multiplier(a.big.x), multiplier(a.big.y), a.small + a.small};
  return w;
}

INLINE Value as_value(Factor w) {
  return value(joined(w.real), joined(w.imaginary), w.twice_small.x / 2, w.twice_small.y / 2);
}

BULKY Value mul(Value a, Factor w) {
  Value product = {mul61(a.big, w.real, w.imaginary), mul31(a.small, w.twice_small)};
  return product;
}

INLINE Value mul_conjugate(Value a, Factor w) {
  Factor conjugate = {w.real, negated(w.imaginary), (uint2)(w.twice_small.x, negated31(w.twice_small.y))};
  return mul(a, conjugate);
}

INLINE Value turn(Value a, ulong big_x, ulong big_y, uint small_x, uint small_y) {
  return mul(a, as_factor(value(big_x, big_y, small_x, small_y)));
}

BULKY Value sqr(Value a) {
  Value square = {sqr61(a.big), sqr31(a.small)};
  return square;
}

INLINE Value sqr_sub(Value a, Value less) { return reduce(sub(sqr(a), less, 2)); }
INLINE Factor nudge(Factor w, Factor by) { return as_factor(mul(as_value(w), by)); }
INLINE Value quarter(Value a) { return reduce(shifted(a, 59, 29)); }
INLINE Value add_quarter(Value a) { return value(a.big.x + (1ul << 59), a.big.y, add31(a.small.x, 1 << 29), a.small.y); }

// ---- Memory. The two fields lie in separate planes.

#define FACTOR_CELLS 2

INLINE Factor load_factor(global const ulong2 *table, size_t at) {
  ulong2 big = load_table16(table + 2 * at), others = load_table16(table + 2 * at + 1);
  uint2 real = halves(big.x), imaginary = halves(big.y), twice_high = halves(others.y);
  Factor w = {{real.x, real.y, twice_high.x}, {imaginary.x, imaginary.y, twice_high.y}, halves(others.x)};
  return w;
}

INLINE Value load_value(global const ulong2 *data, size_t at) {
  Value a = {load_data16(data + at), halves(load_data8((global const ulong *)(data + DATA_VALUES) + at))};
  return a;
}

INLINE void store_value(global ulong2 *data, size_t at, Value a) {
  store_data16(data + at, a.big);
  ((global ulong *)(data + DATA_VALUES))[at] = from_halves(a.small);
}

INLINE void prefetch_value(global const ulong2 *data, size_t at) {
  prefetch_far(data + at);
  prefetch_far((global const ulong *)(data + DATA_VALUES) + at);
}

#if WHOLE_EXCHANGE
#define PARTS 1
INLINE void put_part(local ulong2 *cells, size_t at, Value a, uint part) {
  store_local16(cells + at, a.big);
  ((local ulong *)(cells + PADDED_LENGTH))[at] = from_halves(a.small);
}
INLINE void get_part(local ulong2 *cells, size_t at, Value *a, uint part) {
  a->big = cells[at];
  a->small = halves(((local ulong *)(cells + PADDED_LENGTH))[at]);
}
#else
#define PARTS 3
INLINE void put_part(local ulong2 *cells, size_t at, Value a, uint part) {
  ((local ulong *)cells)[at] = part == 0 ? a.big.x : part == 1 ? a.big.y : from_halves(a.small);
}
INLINE void get_part(local ulong2 *cells, size_t at, Value *a, uint part) {
  ulong x = ((local ulong *)cells)[at];
  if (part == 0) a->big.x = x;
  if (part == 1) a->big.y = x;
  if (part == 2) a->small = halves(x);
}
#endif

// ---- Weights. Every root of two is a power of two here, so a weight is a shift in each field.

typedef struct {
  uint forward_big, forward_small, inverse_big, inverse_small;
  uint phase, unused;
} Weight;

// From 0..2*period to 0..period.
INLINE uint wrap_shift(uint bits, uint period) { return min(bits, bits - period); }

// The forward shifts of b are stored one less, so that no sum is negative.
INLINE Weight weight_product(Weight a, Weight b) {
  uint phase = a.phase + b.phase;
  uint wrapped = phase < a.phase;
  Weight product = {wrap_shift(a.forward_big + b.forward_big + !wrapped, 61),
                    wrap_shift(a.forward_small + b.forward_small + !wrapped, 31),
                    wrap_shift(a.inverse_big + b.inverse_big + wrapped, 61),
                    wrap_shift(a.inverse_small + b.inverse_small + wrapped, 31), phase, 0};
  return product;
}

// ---- Words and carries

typedef long Word;
typedef long2 Words;
typedef long Carry;

// low + high * 2^61
typedef struct {
  long low;
  int high;
} Sum;

INLINE Sum start_sum(Carry carry) {
  Sum sum = {carry, 0};
  return sum;
}

INLINE Carry end_sum(Sum sum, uint *worst) { return sum.low; }

// Adds the unweighted real (0) or imaginary (1) part of `a`. That number is big + high * P61, and
// as P61 is -1/2 in the small field, high is 2 * (big - small) there. `worst` is the largest
// |high|; at 2^30 the number would be mistaken for another.
INLINE Sum add_part(Sum sum, Value a, uint part, Weight weight, uint *worst) {
  ulong big = fold61(shift61(part ? a.big.y : a.big.x, weight.inverse_big));
  uint small = shift31(part ? a.small.y : a.small.x, weight.inverse_small);
  uint difference = sub31(add31((uint)big & P31, (uint)(big >> 31)), small);
  uint twice = add31(difference, difference);
  int high = twice - (twice >> 30 ? P31 : 0);
  *worst = max(*worst, abs(high));
  sum.low += (long)big - high;
  sum.high = high;
  return sum;
}

INLINE Sum add_word(Sum sum, Word word) { return start_sum(sum.low + word); }
INLINE Word take_all(Sum sum) { return as_long(sum.low + ((ulong)sum.high << 61)); }

// Takes a balanced word of `bits` bits off the low end of the sum.
INLINE Word take_word(Sum *sum, uint bits) {
  long word = as_long((ulong)sum->low << (64 - bits)) >> (64 - bits);
  *sum = start_sum(as_long(((sum->low - word) >> bits) + ((ulong)sum->high << (61 - bits))));
  return word;
}

// A word is below 2^44 in size. Its 61-bit ones' complement is its residue, and a weight rotates that.
INLINE ulong weigh_big(Word word, Weight weight) {
  ulong x = (word - (word < 0)) & P61;
  return ((x << weight.forward_big) & P61) | x >> (61 - weight.forward_big);
}

INLINE uint weigh_small(Word word, Weight weight) {
  ulong positive = word + ((ulong)P31 << 14);
  return shift31(add31((uint)positive & P31, (uint)(positive >> 31)), weight.forward_small);
}

INLINE Value weigh(Words words, Weight even, Weight odd) {
  return value(weigh_big(words.x, even), weigh_big(words.y, odd), weigh_small(words.x, even), weigh_small(words.y, odd));
}
