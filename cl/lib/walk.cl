// A walk is a run of neighbouring columns that one line takes in order, with the carries of its
// rows in registers. The first column of a walk lacks its carries: its words are set aside, to be
// resumed with the carries that the walk before ends with. After each SPAN they move one row on.

typedef struct {
  uint index, first, columns;
  uint next_group, next_index;
} Walk;

// A group's walks are equally long and follow each other. src/plan/walks.rs deals them, unless the
// launch has a line for every column: a small transform would feel the wait for that table.
INLINE Walk own_walk(global const ulong2 *tables) {
  uint group = get_group_id(0);
  uint4 dealt = (uint4)(group * LINES, 1, group + 1 < COLUMNS / LINES ? group + 1 : 0, 0);
  if (get_num_groups(0) < COLUMNS / LINES) dealt = ((global const uint4 *)(tables + WALKS_AT))[group];
  Walk walk = {group * LINES + line_in_group(), dealt.x + line_in_group() * dealt.y, dealt.y, dealt.z, 0};
  walk.next_index = walk.index + 1 + (line_in_group() == LINES - 1) * (walk.next_group - group - 1) * LINES;
  return walk;
}

INLINE bool ends_span(Walk walk) { return (walk.first + walk.columns) % SPAN == 0; }

INLINE void clear_carries(Carry *carry) {
  UNROLL for (uint i = 0; i < PAIRS; ++i) carry[i] = 0;
}

INLINE void set_words_aside(volatile global Words *words, Walk walk, Line line, const Words *pairs) {
  words += walk.index * WIDTH + line.thread;
  UNROLL for (uint i = 0; i < PAIRS; ++i) STORE_PAIR(words + i * THREADS, pairs[i]);
}

INLINE void prefetch_words(volatile global ulong2 *scratch, uint index, Line line) {
  prefetch_vectors((global const ulong2 *)(WORDS + index * WIDTH), WIDTH * sizeof(Words) / 16, line.thread);
}

INLINE void fetch_words(Words *pairs, volatile global Words *words, uint index, Line line) {
  words += index * WIDTH + line.thread;
  UNROLL for (uint i = 0; i < PAIRS; ++i) pairs[i] = words[i * THREADS];
}

INLINE void pass_carries_on(volatile global Carry *carries, Walk walk, Line line, const Carry *carry) {
  carries += walk.next_index * WIDTH;
  UNROLL for (uint i = 0; i < PAIRS; ++i) carries[(line.thread + i * THREADS + ends_span(walk)) % WIDTH] = carry[i];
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
