#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace rabbet::formats::mlir {

static_assert(std::endian::native == std::endian::little);

[[noreturn]] inline void throw_corrupt(std::string_view reason) {
  throw invalid({}, "the StableHLO bytecode is corrupt: {}", reason);
}

// A varint whose lowest bit is a flag, split into its two parts.
struct Flagged {
  uint64_t value;
  bool flag;
};

// Reads the primitives of MLIR bytecode. Every read is bounds-checked.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view bytes(uint64_t count) {
    const std::string_view taken = rest_.substr(0, fitting(count));
    rest_.remove_prefix(count);
    return taken;
  }

  uint8_t byte() { return bytes(1)[0]; }

  // Reads a prefix varint: the number of trailing zeros in the first byte is the number of bytes that follow. For
  // example, 0x0B is 5, and 0xB2 0x04 is 300.
  uint64_t varint() {
    const uint8_t first = byte();
    if (first & 1) return first >> 1;
    const int more = std::countr_zero(first);
    uint64_t high = 0;
    std::memcpy(&high, bytes(more).data(), more);
    return more == 8 ? high : (high << 8 | first) >> (more + 1);
  }

  int64_t signed_varint() {
    const uint64_t zigzag = varint();
    return static_cast<int64_t>(zigzag >> 1 ^ -(zigzag & 1));
  }

  Flagged flagged() {
    const uint64_t both = varint();
    return {both >> 1, (both & 1) != 0};
  }

  // Reads the length of a list. It is checked against the bytes left, as each item takes at least one, so it is safe to
  // allocate that many items.
  size_t length() { return fitting(varint()); }
  std::string_view blob() { return bytes(varint()); }

  size_t fitting(uint64_t count) const {
    if (count > rest_.size()) throw_corrupt("it ends too early");
    return count;
  }

 private:
  std::string_view rest_;
};

template <typename Table>
auto& entry_at(Table& table, uint64_t index) {
  if (index >= std::size(table)) throw_corrupt("an index is out of range");
  return table[index];
}

}  // namespace rabbet::formats::mlir
