// One stage of a line's transform. This file is included once for each stage, with that stage's
// constants; HERE(name) and BEFORE(name) are the functions of this stage and the one before.
//
// A line is a polynomial. Before this stage it has been split into blocks of RADIX * STRIDE
// values, each its remainder by some x^(RADIX * STRIDE) - w^RADIX. A butterfly takes the values
// i * STRIDE apart, multiplies them by w^i and transforms them, which splits the block RADIX ways.
// Everything stays in place, so the result is in digit-reversed order and the inverse, which
// retraces the steps, needs no reordering. A coprime stage splits off an odd factor of the length
// instead, as layout.cl explains: it has no twiddles, and its blocks share those of later stages.
//
// A thread does ROUNDS butterflies. With TWINS = 2 each covers both twins, one after the other.
// With RUNS_OF_32, each 32 threads take neighbouring butterflies in all their rounds, so that a TEAM
// of threads keeps its values from one stage to the next; src/plan/teams.rs forms those.

#define FIRST_STAGE (STAGE == 0)
#define BUTTERFLIES (LENGTH / (RADIX * TWINS))
#define ROUNDS ((BUTTERFLIES + THREADS - 1) / THREADS)
#define PER_BLOCK (STRIDE / TWINS)

enum { HERE(radix) = RADIX, HERE(stride) = STRIDE, HERE(rounds) = ROUNDS, HERE(held) = ROUNDS * TWINS * RADIX };

INLINE uint HERE(butterfly_number)(Line line, uint round) {
  uint number = line.thread + (RUNS_OF_32 ? line.thread / 32 * 32 * (ROUNDS - 1) + round * 32 : round * THREADS);
  // Swaps two bits, so that 16 neighbouring threads take blocks whose banks differ.
  return SWAPPED_BIT > 8 ? (number & ~(SWAPPED_BIT | 8)) | (number & 8) * (SWAPPED_BIT / 8) | (number & SWAPPED_BIT) / (SWAPPED_BIT / 8) : number;
}

INLINE bool HERE(busy)(Line line, uint round) {
  if (RUNS_OF_32 && BUTTERFLIES % (32 * ROUNDS) == 0) return ROUNDS * THREADS <= BUTTERFLIES || line.thread < BUTTERFLIES / ROUNDS;
  return (RUNS_OF_32 ? ROUNDS : round + 1) * THREADS <= BUTTERFLIES || HERE(butterfly_number)(line, round) < BUTTERFLIES;
}

// The position of a butterfly's first value.
INLINE uint HERE(position)(Line line, uint round) {
  uint number = HERE(butterfly_number)(line, round);
  if (MIRRORED) return (round ? line.mirror.y : line.mirror.x) * RADIX;
  // The height pass starts with its threads in the order of memory.
  if (TILED) return (STRIDE > 4 * APART ? number / (4 * APART) * (2 * APART) : 0) + number / 4 * 2 + number % 2 + (number & 2) * APART;
  if (FIRST_STAGE) return number;
  return number / PER_BLOCK * (RADIX * STRIDE - PER_BLOCK) + number;
}

// In a tiled stage over two runs of columns, a thread's butterflies may lie a fixed step apart, both in memory and between
// the gaps. No compiler sees that, and working out each address anew takes 5% more instructions in a height pass of 3M words.
enum {
  HERE(steps_evenly) = TILED && STRIDE == 4 * APART && !RUNS_OF_32 && THREADS % 8 == 0 &&
                       THREADS / 2 % WIDE_EVERY == 0 && THREADS / 2 % NARROW_EVERY == 0,
  HERE(round_step) = HERE(steps_evenly) ? THREADS / 2 : 0
};

// A butterfly's position, less a step for each earlier round.
INLINE uint HERE(start)(Line line, uint round) { return HERE(position)(line, HERE(steps_evenly) ? 0 : round); }

// The block that takes a butterfly's output. A stage that PAIRS_BLOCKS puts each next to its mirror.
INLINE uint HERE(block_of)(uint i) { return !PAIRS_BLOCKS || 2 * i < RADIX ? i << PAIRS_BLOCKS : 2 * (RADIX - i) % RADIX + 1; }

// Moves one part of each value between the thread's registers and local memory.
INLINE void HERE(transfer)(Value *u, Line line, uint part, bool out) {
  UNROLL for (uint round = 0; round < ROUNDS; ++round) {
    if (!HERE(busy)(line, round)) continue;
    Place first = padded(HERE(start)(line, round));
    UNROLL for (uint j = 0; j < TWINS * RADIX; ++j) {
      Place offset = padded(round * HERE(round_step) + HERE(block_of)(j % RADIX) * STRIDE + j / RADIX);
      Place at = {first.wide + offset.wide, first.narrow + offset.narrow};
      Value *a = u + round * TWINS * RADIX + j;
      if (out) put_part(line.lds, at, a, part);
      else get_part(line.lds, at, a, part);
    }
  }
}

#define TWIDDLED (HAS_COMMON || HAS_OWN)

// Sets w[i] to that power of w, given the lower ones. Those in the mask LOADED come from tables, the
// others are products. A table is common to all lines, or the line's own, or a common one is corrected
// by the line's own factor. A stage that RESCALES has a second own table, for its inverse.
INLINE void HERE(twiddle)(Factor *w, uint i, Line line, uint round, bool inverse) {
  if (!TWIDDLED || i >= RADIX) return;
  uint number = HERE(butterfly_number)(line, round), loaded = popcount(LOADED & ((1u << i) - 2));
  uint block = MIRRORED ? band_row(number) : FIRST_STAGE ? 0 : ODD > 1 ? number / PER_BLOCK % BLOCKS : number / PER_BLOCK;
  size_t own = OWN_AT + (RESCALES && inverse ? RADIX - 1 : 0);
  if (LOADED >> i & 1) {
    size_t common = (size_t)COMMON_AT + loaded * BLOCKS + block;
    if (!HAS_OWN) w[i] = load_factor(line.common, common, line.planes);
    else if (!HAS_COMMON) w[i] = load_factor(line.own, own + loaded * BLOCKS + block, line.planes);
    else w[i] = corrected(as_value(load_factor(line.common, common, line.planes)), load_factor(line.own, own + loaded, line.planes));
  } else {
    uint j = i > 4 && i % 4 ? i / 4 * 4 : i / 2;
    w[i] = as_factor(2 * j == i ? sqr(as_value(w[j])) : mul(as_value(w[j]), w[i - j]));
  }
}

INLINE void HERE(twiddles)(Factor *w, Line line, uint round, bool inverse) {
  UNROLL for (uint i = 1; i < RADIX; ++i) HERE(twiddle)(w, i, line, round, inverse);
}

// Values without a twiddle are reduced as src/transform/reductions.rs decides, by a mask for each direction.
INLINE void HERE(split)(Value *v, const Factor *w) {
  UNROLL for (uint i = 0; i < RADIX && !TAKES_TWIDDLES; ++i) {
    v[i] = TWIDDLED && i ? mul(v[i], w[i]) : REDUCED_BEFORE >> i & 1 ? reduce(v[i]) : v[i];
  }
  HERE(dft)(v, w);
}

INLINE void HERE(inverse_transform)(Value *v) {
  Value reversed[RADIX];
  UNROLL for (uint i = 0; i < RADIX; ++i) reversed[i] = v[(RADIX - i) % RADIX];
  HERE(dft_back)(reversed, 0);
  UNROLL for (uint i = 0; i < RADIX; ++i) v[i] = reversed[i];
}

INLINE Value HERE(untwiddled)(const Value *v, const Factor *w, uint i) {
  if (i == 0 && RESCALES) return RESCALE(v[0]);
  return TWIDDLED && i ? mul_conjugate(v[i], w[i]) : REDUCED_AFTER >> i & 1 ? reduce(v[i]) : v[i];
}

// Undoes `split`, but for a factor RADIX.
INLINE void HERE(merge)(Value *v, const Factor *w) {
  HERE(inverse_transform)(v);
  UNROLL for (uint i = 0; i < RADIX; ++i) v[i] = HERE(untwiddled)(v, w, i);
}

// One of this thread's butterflies. A second twin is the conjugate of the mirror block.
INLINE void HERE(butterfly)(Value *u, Line line, uint round, bool inverse) {
  Factor w[RADIX];
  HERE(twiddles)(w, line, round, inverse);
  UNROLL for (uint twin = 0; twin < TWINS; ++twin) {
    Value *v = u + (round * TWINS + twin) * RADIX;
    if (inverse) HERE(merge)(v, w);
    UNROLL for (uint i = 0; i < RADIX && MIRRORED; ++i) {
      v[i] = conjugate_if(v[i], twin_of(HERE(butterfly_number)(line, round)));
      if (inverse) v[i] = reduce_imaginary(v[i]);
    }
    if (!inverse) HERE(split)(v, w);
  }
}

INLINE void HERE(butterflies)(Value *u, Line line, bool inverse) {
  UNROLL for (uint round = 0; round < ROUNDS; ++round) {
    if (HERE(busy)(line, round)) HERE(butterfly)(u, line, round, inverse);
  }
}

#if FIRST_STAGE

INLINE void HERE(enter)(Value *u, Line line) {}
INLINE void HERE(leave)(Value *u, Line line) {}

#else

INLINE void HERE(wait)(void) {
  if (TEAM) team_barrier(TEAM);
  else barrier(CLK_LOCAL_MEM_FENCE);
}

// Hands the values over between the stage before and this one. A thread first writes the places
// that it read last, so only later parts must wait for the readers of the earlier ones.
INLINE void HERE(exchange)(Value *u, Line line, bool inverse) {
  // Or else what an earlier stage left there is kept, in case this thread gets nothing in its place.
  UNROLL for (uint i = inverse ? HERE(held) : BEFORE(held); i < POINTS; ++i) u[i] = ZERO;
  UNROLL for (uint part = 0; part < PARTS; ++part) {
    if (!takes_part(line, part)) continue;
    if (part && takes_part(line, part - 1)) HERE(wait)();
    if (inverse) HERE(transfer)(u, line, part, true);
    else BEFORE(transfer)(u, line, part, true);
    HERE(wait)();
    if (inverse) BEFORE(transfer)(u, line, part, false);
    else HERE(transfer)(u, line, part, false);
  }
}

// From the input of the first stage to the input of this one.
INLINE void HERE(enter)(Value *u, Line line) {
  BEFORE(enter)(u, line);
  BEFORE(butterflies)(u, line, false);
  HERE(exchange)(u, line, false);
}

// From the input of this stage back to the output of the first.
INLINE void HERE(leave)(Value *u, Line line) {
  HERE(exchange)(u, line, true);
  if (STAGE > 1) BEFORE(butterflies)(u, line, true);
  BEFORE(leave)(u, line);
}

#endif

#undef FIRST_STAGE
#undef BUTTERFLIES
#undef ROUNDS
#undef PER_BLOCK
#undef TWIDDLED
