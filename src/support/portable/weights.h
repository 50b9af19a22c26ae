/* Checks a file of weights against the head that its library remembers. The head is eight little-endian words: a magic
 * number, the format's version, the file's size, the checksum of what follows the head, and zeros. */

enum { rabbet_sound, rabbet_wrong, rabbet_damaged };

static int rabbet_check_weights(const unsigned char* file, size_t size, const uint64_t head[8]) {
  uint64_t word, checksum = 0;
  if (file == NULL || size < 64) return rabbet_damaged;
  for (size_t i = 0; i < 8; ++i) {
    COPY(&word, file + 8 * i, sizeof word);
    if (word != head[i]) return rabbet_wrong;
  }
  if (size != head[2]) return rabbet_damaged;
  for (size_t at = 64; at < size; at += 8) {
    COPY(&word, file + at, sizeof word);
    checksum = (checksum ^ checksum >> 32 ^ word) * 0x9E3779B97F4A7C15u;
  }
  return checksum == head[3] ? rabbet_sound : rabbet_damaged;
}
