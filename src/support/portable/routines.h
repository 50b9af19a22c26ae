/* What generated code calls, for one thread. Its pointers have eight bytes in memory, whatever the machine's have. */

INLINE i64 get_word(ptr words, i64 i) {
  i64 word;
  COPY(&word, (void*)(words + (ptr)i * 8), sizeof word);
  return word;
}
INLINE void set_word(ptr words, i64 i, i64 word) { COPY((void*)(words + (ptr)i * 8), &word, sizeof word); }

/* Runs `function`, which takes a context last. Of a context, serial code reads only the table of workers' scratch. */
#define CALL_WITH_SCRATCH(function, scratch, ...)                    \
  do {                                                               \
    const u64 table_ = (scratch), context_[2] = {0, (ptr) & table_}; \
    (function)(__VA_ARGS__, (ptr)context_);                          \
  } while (0)

INLINE void rabbet_copy(ptr context, ptr to, ptr from, u64 bytes) {
  (void)context;
  if (to != from) COPY((void*)to, (void*)from, (size_t)bytes);
}

INLINE void rabbet_fill(ptr context, ptr to, ptr element, u64 width, u64 bytes) {
  (void)context;
  for (size_t at = 0; at < bytes; at += (size_t)width) COPY((void*)(to + at), (void*)element, (size_t)width);
}

INLINE void rabbet_for_all(ptr context, ptr trip, ptr closure, u64 count, u64 workspace_bytes) {
  const ptr workspace = (ptr)get_word((ptr)get_word(context, 1), 0);
  for (u64 i = 0; i < count; ++i)
    CALL_WITH_SCRATCH((void (*)(ptr, u64, ptr, ptr))trip, workspace + workspace_bytes, closure, i, workspace);
}
