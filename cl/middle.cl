// The third pass, for rows too long for one group: one stage, as in stage.cl, that splits each
// row into MIDDLE pieces or merges them. A thread does one butterfly; neighbours take neighbouring
// rows. Unless the stage is COPRIME, its table holds the powers 1..MIDDLE of every row.

#define PIECE_COLUMNS (COLUMNS / MIDDLE)

INLINE Value twiddled(Value a, global const ulong2 *twiddles, uint i, uint row, bool inverse) {
  if (COPRIME || i == 0) return reduce(a);
  Factor w = load_factor(twiddles, (i - 1) * ROWS + row, ALL_PLANES);
  return inverse ? mul_conjugate(a, w) : mul(a, w);
}

KERNEL middle(global ulong2 *to, global const ulong2 *from, uint inverse) {
  global const ulong2 *twiddles = tables_of(from) + MIDDLE_TWIDDLES_AT;
  uint id = get_global_id(0), row = rest(id / 2, ROWS), column = id / 2 / ROWS;
  if (column >= PIECE_COLUMNS) return;
  size_t at = place(slot_of_row(row), column, id % 2), step = COLUMN_STEP(PIECE_COLUMNS);
  Value v[MIDDLE];
  if (inverse) {
    UNROLL for (uint i = 0; i < MIDDLE; ++i) v[i] = load_value(from, at + (MIDDLE - i) % MIDDLE * step, ALL_PLANES);
    middle_dft(v, 0);
    UNROLL for (uint i = 0; i < MIDDLE; ++i) v[i] = twiddled(v[i], twiddles, i, row, true);
  } else {
    UNROLL for (uint i = 0; i < MIDDLE; ++i) v[i] = twiddled(load_value(from, at + i * step, ALL_PLANES), twiddles, i, row, false);
    middle_dft(v, 0);
  }
  UNROLL for (uint i = 0; i < MIDDLE; ++i) store_value(to, at + i * step, v[i], ALL_PLANES);
}
