#pragma once

#include <array>
#include <map>
#include <string>

#include "base/digest.h"
#include "ir/literal.h"

namespace rabbet::cpu {

// The constants of all a library's programs, concatenated and deduplicated.
class Constants {
 public:
  // Returns the constant's offset in bytes(), a multiple of 64.
  int64_t add(const Literal& constant);

  const std::string& bytes() const { return bytes_; }
  // The file is the head and then the bytes, as support/portable/weights.h checks them.
  std::array<uint64_t, 8> head() const;
  std::string file() const;

 private:
  std::string bytes_;
  std::map<Digest, int64_t> offsets_;
};

}  // namespace rabbet::cpu
