// A line is one transform of LENGTH values, shared by THREADS threads that hold up to POINTS
// values each. A group works on LINES lines.

typedef struct {
  local ulong2 *lds;           // this line's share of local memory
  global const ulong2 *common; // twiddles of all lines
  global const ulong2 *own;    // twiddles of this line
  uint thread;
  uint2 mirror;                // width pass: the one or two blocks that the last stage takes
} Line;

INLINE uint line_in_group(void) { return LINES == 1 ? 0 : (uint)get_local_id(0) / THREADS; }

INLINE Line open_line(local ulong2 *lds, global const ulong2 *common) {
  uint id = get_local_id(0);
  Line line = {lds + line_in_group() * LINE_VECTORS, common, common, LINES == 1 ? id : rest(id, THREADS), (uint2)(0, 0)};
  return line;
}

// The same line, but addresses that follow from it are computed anew and not held in registers.
INLINE Line line_afresh(Line line) {
  line.thread = afresh(line.thread);
  line.mirror = (uint2)(afresh(line.mirror.x), afresh(line.mirror.y));
  return line;
}

// Gaps spread the threads of each stage over the banks of local memory; src/plan/padding.rs
// chooses them. The place of a butterfly's value is the sum of those of its start and its offset.
INLINE Place padded(uint position) {
  Place at = {position + position / WIDE_EVERY + position / WIDE_PERIOD * WIDE_GAP,
              position + position / NARROW_EVERY + position / NARROW_PERIOD * NARROW_GAP};
  return at;
}

// In the last stage of the width pass, butterflies 2j and 2j + 1 give the twins of row j of each
// band. The first two have no partner, and take the first and the last row.
INLINE uint band_row(uint number) { return number == 1 ? BAND_ROWS - 1 : number / 2; }
INLINE uint twin_of(uint number) { return number != 1 && number % 2; }

INLINE void clear(Value *u) {
  UNROLL for (uint i = 0; i < POINTS; ++i) u[i] = ZERO;
}
