// A walk is a run of neighbouring columns that one line takes in order, with the carries of its
// rows in registers. The first column of a walk lacks its carries: its words are set aside, to be
// resumed with the carries that the walk before ends with. The last walk feeds the first, one row on.

typedef struct {
  uint index, first, columns;
  uint next_group, next_index;
} Walk;

// The columns form RUNS equal runs, and each run is dealt evenly to its share of the launch's
// groups. A group's walks are equally long, and the longer ones come first in the launch.
#define RUNS (APART > 1 ? COLUMNS / APART : 1)

// An H100 starts its first 8 groups on multiprocessors that then get a full share of the rest.
INLINE uint walking_group(void) {
  uint group = get_group_id(0), groups = get_num_groups(0);
  return NVIDIA == 90 && groups > 8 ? group - 8 + (group < 8 ? groups : 0) : group;
}

INLINE Walk own_walk(void) {
  uint group = walking_group(), run = rest(group, RUNS), piece = group / RUNS, pieces = get_num_groups(0) / RUNS;
  uint each = COLUMNS / RUNS / LINES / pieces, extra = COLUMNS / RUNS / LINES - each * pieces;
  Walk walk;
  walk.index = group * LINES + line_in_group();
  walk.columns = each + (piece < extra);
  walk.first = run * (COLUMNS / RUNS) + (piece * each + min(piece, extra)) * LINES + line_in_group() * walk.columns;
  walk.next_group = piece + 1 < pieces ? group + RUNS : (run + 1) % RUNS;
  walk.next_index = walk.index + 1 + (line_in_group() == LINES - 1) * (walk.next_group - group - 1) * LINES;
  return walk;
}

INLINE bool is_last(Walk walk) { return walk.first + walk.columns == COLUMNS; }

INLINE void clear_carries(Carry *carry) {
  UNROLL for (uint i = 0; i < PAIRS; ++i) carry[i] = 0;
}

INLINE void set_words_aside(volatile global Words *words, Walk walk, Line line, const Words *pairs) {
  words += walk.index * WIDTH + line.thread;
  UNROLL for (uint i = 0; i < PAIRS; ++i) STORE_PAIR(words + i * THREADS, pairs[i]);
}

INLINE void pass_carries_on(volatile global Carry *carries, Walk walk, Line line, const Carry *carry) {
  carries += walk.next_index * WIDTH;
  UNROLL for (uint i = 0; i < PAIRS; ++i) carries[(line.thread + i * THREADS + is_last(walk)) % WIDTH] = carry[i];
}

INLINE void fetch_carries(Carry *carry, volatile global Carry *carries, uint index, Line line) {
  carries += index * WIDTH + line.thread;
  UNROLL for (uint i = 0; i < PAIRS; ++i) carry[i] = carries[i * THREADS];
}

// The Lucas-Lehmer step takes 2^minus.w off word minus.z (0 or 1) of column minus.x, row minus.y.
// For a plain squaring no column has that number.
INLINE void subtract(Words *pairs, Line line, uint column, uint4 minus) {
  if (column != minus.x) return;
  Word amount = (Word)1 << minus.w;
  UNROLL for (uint i = 0; i < PAIRS; ++i) {
    if (line.thread + i * THREADS == minus.y) pairs[i] -= minus.z ? (Words)(0, amount) : (Words)(amount, 0);
  }
}
