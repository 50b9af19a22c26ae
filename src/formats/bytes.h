#pragma once

#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"

// Reads and writes little-endian fields of binary files. Reads are bounds-checked, as the offsets come from the file.

namespace rabbet::formats {

inline std::string_view bytes_at(std::string_view file, uint64_t offset, uint64_t count) {
  if (offset > file.size() || count > file.size() - offset) {
    throw invalid({}, "at byte {}: {} bytes must follow, but the data ends at byte {}", offset, count, file.size());
  }
  return file.substr(offset, count);
}

inline uint64_t number_at(std::string_view file, uint64_t offset, int width) {
  uint64_t number = 0;
  std::memcpy(&number, bytes_at(file, offset, width).data(), width);
  return number;
}

inline void append_number(std::string& file, uint64_t number, int width) {
  file.append(reinterpret_cast<const char*>(&number), width);
}

}  // namespace rabbet::formats
