// One stage of a line's transform. This file is included once for each stage, with that stage's
// constants; HERE(name) and BEFORE(name) are the functions of this stage and the one before.
//
// A line is a polynomial. Before this stage it has been split into blocks of RADIX * STRIDE
// values, each its remainder by some x^(RADIX * STRIDE) - w^RADIX. A butterfly takes the values
// i * STRIDE apart, multiplies them by w^i and transforms them, which splits the block RADIX ways.
// Everything stays in place, so the result is in digit-reversed order and the inverse, which
// retraces the steps, needs no reordering.
//
// A thread does ROUNDS butterflies. With TWINS = 2 each covers both twins, one after the other.
// With RUNS_OF_32, each 32 threads take neighbouring butterflies in all their rounds, so that they
// keep their values among themselves from one stage to the next.

#define FLIES (LENGTH / (RADIX * TWINS))
#define ROUNDS ((FLIES + THREADS - 1) / THREADS)
#define FLIES_PER_BLOCK (STRIDE / TWINS)

enum { HERE(radix) = RADIX, HERE(stride) = STRIDE, HERE(rounds) = ROUNDS };

INLINE uint HERE(fly)(Line line, uint round) {
  return line.thread + (RUNS_OF_32 ? line.thread / 32 * 32 * (ROUNDS - 1) + round * 32 : round * THREADS);
}

INLINE bool HERE(busy)(Line line, uint round) {
  return (RUNS_OF_32 ? ROUNDS : round + 1) * THREADS <= FLIES || HERE(fly)(line, round) < FLIES;
}

// The position of a butterfly's first value.
INLINE uint HERE(position)(Line line, uint round) {
  uint fly = HERE(fly)(line, round);
  if (MIRRORED) return (round ? line.mirror.y : line.mirror.x) * RADIX;
  // The height pass starts with its threads in the order of memory.
  if (FIRST_STAGE) return HAS_OWN && APART > 1 ? fly / 4 * 2 + fly % 2 + (fly & 2) * APART : fly;
  return fly / FLIES_PER_BLOCK * (RADIX * STRIDE - FLIES_PER_BLOCK) + fly;
}

// Moves one part of each value between the thread's registers and local memory.
INLINE void HERE(transfer)(Value *u, Line line, uint part, bool out) {
  UNROLL for (uint round = 0; round < ROUNDS; ++round) {
    if (!HERE(busy)(line, round)) continue;
    size_t first = padded(HERE(position)(line, round));
    UNROLL for (uint j = 0; j < TWINS * RADIX; ++j) {
      size_t at = first + padded(j % RADIX * STRIDE + j / RADIX);
      Value *a = u + round * TWINS * RADIX + j;
      if (out) put_part(line.cells, at, *a, part);
      else get_part(line.cells, at, a, part);
    }
  }
}

// The powers of w. Those in the mask LOADED come from tables, the others are products. A table
// is common to all lines, or the line's own, or a common one is nudged by the line's own factor.
// The conjugates of the inverse powers follow at *_INVERSE, which is 0 if they are the same.
INLINE void HERE(twiddles)(Factor *w, Line line, uint round, bool inverse) {
  uint fly = HERE(fly)(line, round);
  uint block = MIRRORED ? band_row(fly) : FIRST_STAGE ? 0 : fly / FLIES_PER_BLOCK;
  size_t common = COMMON_AT + (inverse ? COMMON_INVERSE : 0), own = OWN_AT + (inverse ? OWN_INVERSE : 0);
  uint loaded = 0;
  UNROLL for (uint i = 1; i < RADIX; ++i) {
    if (LOADED >> i & 1) {
      if (HAS_COMMON) w[i] = load_factor(line.common, common + loaded * BLOCKS + block);
      if (HAS_COMMON && HAS_OWN) w[i] = nudge(w[i], load_factor(line.own, own + loaded));
      if (!HAS_COMMON) w[i] = load_factor(line.own, own + loaded * BLOCKS + block);
      ++loaded;
    } else {
      uint j = i > 4 && i % 4 ? i / 4 * 4 : i / 2;
      w[i] = as_factor(2 * j == i ? sqr(as_value(w[j])) : mul(as_value(w[j]), w[i - j]));
    }
  }
}

#define TWIDDLED (HAS_COMMON || HAS_OWN)

INLINE void HERE(split)(Value *v, const Factor *w) {
  v[0] = reduce(v[0]);
  UNROLL for (uint i = 1; i < RADIX; ++i) if (TWIDDLED) v[i] = mul(v[i], w[i]);
  BUTTERFLY(v);
}

// Undoes `split`, but for a factor RADIX.
INLINE void HERE(merge)(Value *v, const Factor *w) {
  Value reversed[RADIX];
  UNROLL for (uint i = 0; i < RADIX; ++i) reversed[i] = v[(RADIX - i) % RADIX];
  BUTTERFLY(reversed);
  v[0] = FIRST_STAGE ? RESCALE(reversed[0]) : reduce(reversed[0]);
  UNROLL for (uint i = 1; i < RADIX; ++i) v[i] = TWIDDLED ? mul_conjugate(reversed[i], w[i]) : reversed[i];
}

// All of this thread's butterflies. A second twin is the conjugate of the mirror block.
INLINE void HERE(butterflies)(Value *u, Line line, bool inverse) {
  UNROLL for (uint round = 0; round < ROUNDS; ++round) {
    if (!HERE(busy)(line, round)) continue;
    Factor w[RADIX];
    if (TWIDDLED) HERE(twiddles)(w, line, round, inverse);
    UNROLL for (uint twin = 0; twin < TWINS; ++twin) {
      Value *v = u + (round * TWINS + twin) * RADIX;
      if (inverse) HERE(merge)(v, w);
      UNROLL for (uint i = 0; i < RADIX && MIRRORED; ++i) {
        v[i] = conjugate_if(v[i], twin_of(HERE(fly)(line, round)));
        if (inverse) v[i] = reduce(v[i]);
      }
      if (!inverse) HERE(split)(v, w);
    }
  }
}

#if FIRST_STAGE

INLINE void HERE(enter)(Value *u, Line line) {}
INLINE void HERE(leave)(Value *u, Line line) {}

#else

INLINE void HERE(wait)(void) {
  if (WITHIN_32) barrier_of_32();
  else barrier(CLK_LOCAL_MEM_FENCE);
}

// Hands the values over between the stage before and this one. A thread first writes the cells
// that it read last, so only later parts must wait for the readers of the earlier ones.
INLINE void HERE(exchange)(Value *u, Line line, bool inverse) {
  UNROLL for (uint part = 0; part < PARTS; ++part) {
    if (part) HERE(wait)();
    if (inverse) HERE(transfer)(u, line, part, true);
    else BEFORE(transfer)(u, line, part, true);
    HERE(wait)();
    if (inverse) BEFORE(transfer)(u, line, part, false);
    else HERE(transfer)(u, line, part, false);
  }
}

// From the input of the first stage to the input of this one, and back.
INLINE void HERE(enter)(Value *u, Line line) {
  BEFORE(enter)(u, line);
  BEFORE(butterflies)(u, line, false);
  HERE(exchange)(u, line, false);
}

INLINE void HERE(leave)(Value *u, Line line) {
  HERE(exchange)(u, line, true);
  BEFORE(butterflies)(u, line, true);
  BEFORE(leave)(u, line);
}

#endif

#undef FLIES
#undef ROUNDS
#undef FLIES_PER_BLOCK
#undef TWIDDLED
