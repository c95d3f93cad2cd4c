// The width transform by itself: fft4K and ifft4K for a width of 4096, and their sibling sizes.

// Words to spectrum, for the first column of each walk of this launch.
//
// After `carry` it resumes the words that were set aside. Otherwise the launch has a walk for
// every column, and the scratch buffer holds a whole number in natural order.
KERNEL FFT_NAME(COLUMN_ARGUMENTS, uint after_carry) {
  local ulong2 cells[LINES * LINE_CELLS];
  Line line = open_column(cells, tables);
  Walk walk = own_walk();
  Weight first = first_weight(tables, line, walk.first, true);
  Carry carry[PAIRS];
  clear_carries(carry);
  if (after_carry) fetch_carries(carry, CARRIES, walk.index, line);
  Words pairs[PAIRS];
  resume_column(pairs, WORDS + (after_carry ? walk.index * WIDTH : walk.first), after_carry ? 1 : COLUMNS, carry, line, first, &digits);
  forward_column(data, line, walk.first, true, pairs, first, &digits);
}

// Spectrum to words in natural order, a line for every column. The spectrum is that of whole
// words, so nothing is carried.
KERNEL IFFT_NAME(COLUMN_ARGUMENTS) {
  local ulong2 cells[LINES * LINE_CELLS];
  Line line = open_column(cells, tables);
  uint column = own_walk().first, record = ROUNDOFF[get_group_id(0)], worst = 0;
  Value u[POINTS];
  load_column(u, data, line, column);
  UNROLL for (uint i = 0; i < POINTS; ++i) u[i] = reduce(u[i]);
  barrier(CLK_GLOBAL_MEM_FENCE);
  inverse_column(u, line);
  Weight first = first_weight(tables, line, column, false);
  UNROLL for (uint i = 0; i < PAIRS; ++i) {
    Sum even = add_part(start_sum(0), u[i], 0, weight_product(first, digits.steps[2 * i]), &worst);
    Sum odd = add_part(start_sum(0), u[i], 1, weight_product(first, digits.steps[2 * i + 1]), &worst);
    Words pair = (Words)(take_all(even), take_all(odd));
    STORE_PAIR(WORDS + (line.thread + i * THREADS) * COLUMNS + column, pair);
  }
  report_roundoff(ROUNDOFF + get_group_id(0), record, worst);
}
