#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace rabbet {

// A 128-bit content hash, which two inputs do not share by accident. It is the same in every build.
struct Digest {
  uint64_t high = 0, low = 0;
  auto operator<=>(const Digest&) const = default;
};

Digest digest_of(std::string_view bytes);
// 32 hexadecimal digits.
std::string to_string(const Digest& digest);

// The digest of this build of Rabbet, from the linker's build id.
Digest build_digest();

}  // namespace rabbet
