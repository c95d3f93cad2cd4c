// The pieces of the height pass. A line is one row of the spectrum, or with a middle pass one of
// the MIDDLE pieces of a row. Its even positions hold first twins and its odd ones second twins.
//
// Write the row's words as A(y^2) + y * B(y^2). The twins are P = A + iB and Q = A - iB, and the
// transform evaluates both at points y^2 = w. There the product of two rows is
//   P1 * P2 - e  and  Q1 * Q2 - e,  with  e = (1 + w) / 4 * (P1 - Q1) * (P2 - Q2).

// The last group may have lines to spare. They go through the motions on zeros.
INLINE bool is_row(uint index) { return ROWS * MIDDLE % LINES == 0 || index < ROWS * MIDDLE; }

INLINE Line open_row(local ulong2 *lds, global const ulong2 *data, uint index) {
  Line line = open_line(lds, tables_of(data) + HEIGHT_TWIDDLES_AT);
  line.own = tables_of(data) + OWN_TWIDDLES_AT + (size_t)(is_row(index) ? index : 0) * (OWN_FACTORS * FACTOR_VECTORS);
  UNROLL for (uint done = 0; done < OWN_FACTORS * FACTOR_VECTORS; done += 2 * THREADS) {
    uint vector = done + 2 * line.thread;
    if (vector < OWN_FACTORS * FACTOR_VECTORS) prefetch_near(line.own + vector);
  }
  return line;
}

INLINE size_t row_place(Line line, uint round, uint index) {
  uint position = FIRST(start)(line, round);
  return place(slot_of_row(rest(index, ROWS)), index / ROWS * (LENGTH / 2) + position / 2, position % 2) + round * COLUMN_STEP(FIRST(round_step));
}

#define ROW_STEP COLUMN_STEP(FIRST(stride) / 2)

INLINE void load_row(Value *u, global const ulong2 *data, Line line, uint index) {
  clear(u);
  UNROLL for (uint round = 0; round < FIRST(rounds); ++round) {
    if (!is_row(index) || !FIRST(busy)(line, round)) continue;
    size_t at = row_place(line, round, index);
    UNROLL for (uint i = 0; i < FIRST(radix); ++i) u[round * FIRST(radix) + i] = load_value(data, at + i * ROW_STEP, line.planes);
  }
}

// The row that starts so many eighths of a group's time after this one.
INLINE uint later_row(uint index, uint eighths) { return index + (eighths * UNITS + 7) / 8 * RESIDENT * LINES; }

// Fetches a row that will start soon. Four neighbouring rows each take a quarter of their columns.
INLINE void prefetch_row(global const ulong2 *data, Line line, uint index) {
  if (!PREFETCH || index >= ROWS * MIDDLE) return;
  if (BLOCKED) return prefetch_values(data, (size_t)slot_of_row(index) * LENGTH, LENGTH, line.thread);
  uint slot = slot_of_row(rest(index, ROWS)) / 4 * 4, first = index / ROWS * (LENGTH / 2);
  UNROLL for (uint done = 0; done < LENGTH / 2; done += 4 * THREADS) {
    uint column = done + 4 * line.thread + index % 4;
    if (done + 4 * THREADS > LENGTH / 2 && column >= LENGTH / 2) break;
    prefetch_value(data, place(slot, first + column, 0));
    prefetch_value(data, place(slot + 2, first + column, 0));
  }
}

// The inverse of the first stage. A load cannot overtake a store, so twiddles that are loaded only
// a little ahead keep the stores among the products.
INLINE void store_row(global ulong2 *data, Line line, uint index, Value *u) {
  Line anew = line_afresh(line);
  uint row = afresh(index);
  UNROLL for (uint round = 0; round < FIRST(rounds); ++round) {
    if (!is_row(index) || !FIRST(busy)(line, round)) continue;
    Value *v = u + round * FIRST(radix);
    Factor w[FIRST(radix)];
    UNROLL for (uint i = 1; i <= TWIDDLES_AHEAD; ++i) FIRST(twiddle)(w, i, line, round, true);
    FIRST(inverse_transform)(v);
    size_t at = row_place(anew, round, row);
    UNROLL for (uint i = 0; i < FIRST(radix); ++i) {
      store_value(data, at + i * ROW_STEP, FIRST(untwiddled)(v, w, i), line.planes);
      if (i) FIRST(twiddle)(w, i + TWIDDLES_AHEAD, line, round, true);
    }
  }
}

// Of a reduced value and one below twice the modulus.
INLINE Value difference(Value a, Value b) { return lift(sub(a, b), 2, 2); }

// `times_share` is a * (1 + w * r^k) / 4, where r is the root of unity of the last butterfly, and `sqr_less_share`
// takes that of b from a^2. An arithmetic that has to prepare each factor does better with w as it is.
#if FACTORS_ARE_VALUES
INLINE Factor share(Factor w, uint k) {
  Value turns[LAST(radix)];
  spread(turns, quarter(w));
  return add_quarter(turns[k]);
}

INLINE Value times_share(Value a, Factor w, uint k) { return mul(a, share(w, k)); }
INLINE Value sqr_less_share(Value a, Value b, Factor w, uint k) { return sqr_sub_product(a, b, share(w, k)); }
#else
INLINE Value times_share(Value a, Factor w, uint k) {
  Value turns[LAST(radix)];
  spread(turns, mul(a, w));
  return quarter(add(a, turns[k]));
}

INLINE Value sqr_less_share(Value a, Value b, Factor w, uint k) { return sqr_sub(a, times_share(b, w, k)); }
#endif

// The point at which a last butterfly's first output evaluates the row: its twiddle, times the
// block's root of odd order.
INLINE Factor first_point(Factor twiddle, Line line, uint round) {
  if (ODD == 1) return twiddle;
  return as_factor(mul(as_value(twiddle), load_factor(line.own, ODD_ROOTS_AT + LAST(butterfly_number)(line, round) / BLOCKS, line.planes)));
}

// Multiplies the twins at output k of a last butterfly by two reduced ones.
INLINE void multiply_twins(Value *p, Value *q, Value a2, Value b2, Factor point, uint k) {
  Value a = reduce(*p), b = reduce(*q);
  Value e = times_share(mul(difference(a, b), as_factor(reduce(difference(a2, b2)))), point, k);
  *p = reduce(difference(mul(a, as_factor(a2)), e));
  *q = reduce(difference(mul(b, as_factor(b2)), e));
}

// The last forward stage, the product with `other` or else the square, and the first inverse
// stage. `other` is at the input of the last stage too.
INLINE void pointwise(Value *u, Value *other, bool squaring, Line line) {
  UNROLL for (uint round = 0; round < LAST(rounds); ++round) {
    if (!LAST(busy)(line, round)) continue;
    Value *p = u + round * 2 * LAST(radix), *q = p + LAST(radix);
    Value *p2 = other + round * 2 * LAST(radix), *q2 = p2 + LAST(radix);
    Factor w[LAST(radix)];
    LAST(twiddles)(w, line, round, false);
    LAST(split)(p, w);
    LAST(split)(q, w);
    if (!squaring) {
      LAST(split)(p2, w);
      LAST(split)(q2, w);
    }
    Factor point = first_point(w[1], line, round);
    UNROLL for (uint i = 0; i < LAST(radix); ++i) {
      if (squaring) {
        Value a = REDUCES_TWINS ? reduce(p[i]) : p[i], b = REDUCES_TWINS ? reduce(q[i]) : q[i];
        Value apart = sqr(difference(a, b));
        p[i] = sqr_less_share(a, apart, point, i);
        q[i] = sqr_less_share(b, apart, point, i);
      } else {
        multiply_twins(p + i, q + i, reduce(p2[i]), reduce(q2[i]), point, i);
      }
    }
    // Twiddles that are only loaded are cheaper to load again than to hold, once there is room.
    line.own = after_use(line.own, q[LAST(radix) - 1], line.planes);
    if (!HAS_COMMON) LAST(twiddles)(w, line, round, true);
    LAST(merge)(p, w);
    LAST(merge)(q, w);
  }
}
