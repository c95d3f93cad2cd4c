// The unfused width pass: inverse transform, round, carry, and forward transform of every column
// but the first of each walk. The next launch, of the forward transform in fft.cl, does those.
// No group reads anything that another writes.

KERNEL carry(COLUMN_ARGUMENTS, uint4 minus) {
  local ulong2 lds[LINES * LINE_VECTORS];
  Line line = open_column(lds, tables);
  Walk walk = own_walk(tables);
  uint record = ROUNDOFF[get_group_id(0)], worst = 0;
  barrier(CLK_GLOBAL_MEM_FENCE);
  Carry carry[PAIRS];
  clear_carries(carry);
  for (uint column = walk.first, step = 0; step < walk.columns; ++column, ++step) {
    line = line_afresh(line);
    Value u[POINTS];
    Words pairs[PAIRS];
    load_column(u, data, line, column);
    inverse_column(u, line);
    Weight first = first_weight(tables, line, column, true);
    carry_column(pairs, carry, u, first, &digits, &worst);
    subtract(pairs, line, column, minus);
    converge();
    if (step == 0) {
      set_words_aside(WORDS, walk, line, pairs);
      // The next inverse transform writes places that this one may still be reading.
      barrier(CLK_LOCAL_MEM_FENCE);
    } else {
      forward_column(data, line, column, true, pairs, first, &digits);
    }
    converge();
  }
  pass_carries_on(CARRIES, walk, line, carry);
  report_roundoff(ROUNDOFF + get_group_id(0), record, worst);
}
