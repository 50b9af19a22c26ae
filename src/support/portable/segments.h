/* Given the row that each update of a scatter goes to, these find where each row's updates start, as the offsets of a
 * CSR matrix do. The parameters are the numbers of ids and of rows. */

INLINE i32 get_index(ptr indices, i32 i) {
  i32 index;
  COPY(&index, (void*)(indices + (ptr)i * 4), sizeof index);
  return index;
}
INLINE void set_index(ptr indices, i32 i, i32 index) { COPY((void*)(indices + (ptr)i * 4), &index, sizeof index); }

/* The buffers are the ids, which must ascend, and the offsets to write. */
FUNCTION void rabbet_find_segments(ptr parameters, ptr buffers, ptr context) {
  const i32 count = (i32)get_word(parameters, 0), rows = (i32)get_word(parameters, 1);
  const ptr ids = (ptr)get_word(buffers, 0), offsets = (ptr)get_word(buffers, 1);
  (void)context;
  for (i32 row = 0, i = 0; row <= rows; ++row) {
    while (i < count && get_index(ids, i) < row) ++i;
    set_index(offsets, row, i);
  }
}

/* Ids that are out of range all count as one extra row, after the last. */
INLINE i32 row_of(i32 id, i32 rows) { return id < 0 || id > rows ? rows : id; }

/* A stable counting sort. The buffers are the ids, and the offsets and the order to write. */
FUNCTION void rabbet_bucket(ptr parameters, ptr buffers, ptr context) {
  const i32 count = (i32)get_word(parameters, 0), rows = (i32)get_word(parameters, 1);
  const ptr ids = (ptr)get_word(buffers, 0), offsets = (ptr)get_word(buffers, 1), order = (ptr)get_word(buffers, 2);
  (void)context;
  for (i32 row = 0; row <= rows; ++row) set_index(offsets, row, 0);
  for (i32 i = 0; i < count; ++i) {
    const i32 row = row_of(get_index(ids, i), rows);
    set_index(offsets, row, get_index(offsets, row) + 1);
  }
  for (i32 row = 1; row <= rows; ++row) set_index(offsets, row, get_index(offsets, row) + get_index(offsets, row - 1));
  /* Each row fills from its end, which leaves its offset at its start. */
  for (i32 i = count - 1; i >= 0; --i) {
    const i32 row = row_of(get_index(ids, i), rows), place = get_index(offsets, row) - 1;
    set_index(offsets, row, place);
    set_index(order, place, i);
  }
}
