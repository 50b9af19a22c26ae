/* Walks a batch of any size with code that was compiled for a few sizes. With slices of 128 and 16 rows, 150 rows run
 * as 128, 16, and 6 that are padded to 16. All the slices give a row the same bits. */

typedef struct {
  /* Runs the rows of `arrays` from `first`. */
  void (*run)(void* const* arrays, size_t first, char* workspace, bool may_use_threads);
  size_t rows;
  size_t worth_sharing; /* This many slices take long enough to wake other threads for. */
} rabbet_slice;

typedef struct {
  size_t row_bytes; /* Or 0, if all rows share the array. */
  bool is_read, is_written;
} rabbet_array;

typedef struct {
  const rabbet_slice* slices; /* The largest first, and a null function last. */
  const rabbet_array* arrays;
  size_t array_count;
  /* Null, or else it runs some of `count` slices from row `first` side by side, and returns how many. */
  size_t (*share)(const rabbet_slice* slice, void* const* arrays, size_t first, size_t count, char* workspace);
} rabbet_batch;

/* The padding repeats the last row, so that it makes no loop run longer. */
static void rabbet_run_padded(const rabbet_batch* batch, const rabbet_slice* slice, void* const* arrays,
                              void* const* padded, size_t first, size_t count, char* workspace) {
  for (size_t i = 0; i < batch->array_count; ++i) {
    const size_t bytes = batch->arrays[i].is_read ? batch->arrays[i].row_bytes : 0;
    for (size_t row = 0; row < slice->rows && bytes > 0; ++row)
      COPY((char*)padded[i] + row * bytes, (char*)arrays[i] + (first + (row < count ? row : count - 1)) * bytes, bytes);
  }
  slice->run(padded, 0, workspace, true);
  for (size_t i = 0; i < batch->array_count; ++i) {
    const size_t bytes = batch->arrays[i].is_written ? batch->arrays[i].row_bytes : 0;
    if (bytes > 0) COPY((char*)arrays[i] + first * bytes, padded[i], count * bytes);
  }
}

/* `padded` is like `arrays`, but has room in the workspace for the largest slice of each array that has rows. */
static void rabbet_walk(const rabbet_batch* batch, void* const* arrays, void* const* padded, size_t count,
                        char* workspace) {
  size_t row = 0;
  for (const rabbet_slice* slice = batch->slices; row < count; ++slice) {
    if (batch->share) row += slice->rows * batch->share(slice, arrays, row, (count - row) / slice->rows, workspace);
    for (; count - row >= slice->rows; row += slice->rows) slice->run(arrays, row, workspace, true);
    if (row < count && (!slice[1].run || count - row > slice->rows / 2)) {
      rabbet_run_padded(batch, slice, arrays, padded, row, count - row, workspace);
      return;
    }
  }
}
