/* A stable merge sort of the indices of some rows. `rows` has the first index, their count and their length. */
FUNCTION void rabbet_sort_indices(ptr context, ptr comparator, ptr closure, ptr rows, ptr order, ptr spare) {
  u32 (*const is_before)(ptr, u64, u64) = (u32(*)(ptr, u64, u64))comparator;
  const i64 length = get_word(rows, 2), total = get_word(rows, 1) * length;
  for (i64 i = 0; i < total; ++i) set_word(order, i, get_word(rows, 0) + i);
  for (i64 run = 1; run < length; run *= 2) {
    rabbet_copy(context, spare, order, (u64)total * 8);
    for (i64 row_end = length; row_end <= total; row_end += length) {
      for (i64 begin = row_end - length; begin + run < row_end; begin += 2 * run) {
        const i64 middle = begin + run, end = middle + run < row_end ? middle + run : row_end;
        for (i64 at = begin, left = begin, right = middle; left < middle; ++at) {
          const bool takes_right =
              right < end && is_before(closure, (u64)get_word(spare, right), (u64)get_word(spare, left));
          set_word(order, at, get_word(spare, takes_right ? right++ : left++));
        }
      }
    }
  }
}
