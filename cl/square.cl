// The height pass of a squaring, in place: forward transform, square, inverse transform.

KERNEL square(global ulong2 *data) {
  local ulong2 lds[LINES * LINE_VECTORS];
  uint index = get_group_id(0) * LINES + line_in_group();
  // Groups that all start at once also load and store at once. Spreading the first ones over a few
  // microseconds saves 2% on an H100 in two prime fields, and nothing in the other arithmetics.
  if (PREFETCH && STAGGERED && get_group_id(0) < UNITS * RESIDENT) nap(get_group_id(0) * 64 / RESIDENT);
  Line line = open_row(lds, data, index);
  Value u[POINTS];
  load_row(u, data, line, index);
  LAST(enter)(u, line);
  // Either way, the row that starts about half a group's time from now. Twiddles queue behind the fetch.
  if (!WAITS_FOR_MEMORY) prefetch_row(data, line, index + ROWS_SOON);
  pointwise(u, u, true, line);
  if (WAITS_FOR_MEMORY) prefetch_row(data, line, index + UNITS * RESIDENT * LINES);
  LAST(leave)(u, line);
  store_row(data, line, index, u);
}
