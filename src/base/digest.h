#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace rabbet {

// Stands for some bytes: no two have the same one by accident. It is the same in every build.
struct Digest {
  uint64_t high = 0, low = 0;
  auto operator<=>(const Digest&) const = default;
};

Digest digest_of(std::string_view bytes);
// 32 hexadecimal digits.
std::string to_string(const Digest& digest);

// Of the linked code that holds this function.
Digest build_digest();

}  // namespace rabbet
