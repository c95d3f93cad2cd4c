// Makes buffers ready for use. These are kernels because Oclgrind loses track of a buffer that the
// host writes in part.

// Zeroes the borders and the round-off records, a thread for every column.
KERNEL clear_records(volatile global ulong2 *scratch) {
  uint id = get_group_id(0) * GROUP + get_local_id(0);
  if (id >= COLUMNS) return;
  BORDERS[id] = 0;
  ROUNDOFF[id] = 0;
}

// Gives a new register its tables, a thread for every vector.
KERNEL install_tables(global ulong2 *data, global const ulong2 *tables) {
  uint id = get_group_id(0) * GROUP + get_local_id(0);
  if (id < TABLES_END_AT) store_data16(data + TABLES_AT + id, tables[id]);
}
