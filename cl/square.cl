// The height pass of a squaring, in place: forward transform, square, inverse transform.

KERNEL square(global ulong2 *data) {
  local ulong2 cells[LINES * LINE_CELLS];
  uint index = get_group_id(0) * LINES + line_in_group();
  Line line = open_row(cells, data, index);
  Value u[POINTS];
  load_row(u, data, line, index);
  LAST(enter)(u, line);
  // Three quarters of the rows that run at once on 132 multiprocessors.
  prefetch_row(data, line, index + 100 * RESIDENT * LINES);
  pointwise(u, u, true, line);
  LAST(leave)(u, line);
  store_row(data, line, index, u);
}
