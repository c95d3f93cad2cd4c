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
  // Twiddles queue behind a fetch, so one for a row that is far off can wait until they are loaded.
  bool far_off = PREFETCH_EARLY && WAITS_FOR_MEMORY;
  if (!far_off) prefetch_row(data, line, later_row(index, 5));
  pointwise(u, u, true, line);
  if (far_off) prefetch_row(data, line, later_row(index, 8));
  LAST(leave)(u, line);
  store_row(data, line, index, u);
}
