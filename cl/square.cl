// The height pass of a squaring, in place: forward transform, square, inverse transform.

KERNEL square(ROW_ARGUMENTS) {
  local ulong2 cells[LINES * LINE_CELLS];
  uint index = get_group_id(0) * LINES + line_in_group();
  Line line = open_row(cells, tables, index);
  Value u[POINTS];
  load_row(u, data, line, index);
#ifndef NOMATH
  LAST(enter)(u, line);
#ifdef AHEAD
  // Four neighbouring rows share their cache lines; each fetches a quarter of them.
  if (index + AHEAD < ROWS) for (uint c = index % 4 + 4 * line.thread; c < COLUMNS; c += 4 * THREADS) {
    uint slot = slot_of_row(index + AHEAD) & ~3;
    prefetch_far(data + place(slot, c, 0));
    prefetch_far(data + place(slot + 2, c, 0));
  }
#endif
  pointwise(u, u, true, line);
  LAST(leave)(u, line);
#endif
  store_row(data, line, index, u);
}
