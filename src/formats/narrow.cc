#include "formats/narrow.h"

#include <algorithm>

#include "base/error.h"

namespace rabbet::formats {

void check_narrow_elements(const Literal& array, std::string_view name) {
  const ElementType element = array.type().element;
  if (!is(element, kAnyElement) || bit_width(element) >= 8) return;
  // Adding the bias maps every valid byte, negative or not, below the limit, so that one comparison checks it.
  const uint8_t bias = is(element, kSigned) ? 1 << (bit_width(element) - 1) : 0;
  const uint8_t limit = bias + (1 << bit_width(element));
  const auto biased = [&](char byte) { return static_cast<uint8_t>(byte + bias); };
  const std::string_view bytes = array.bytes();
  // This loop has no early exit, so that it is vectorised.
  uint8_t highest = 0;
  for (const char byte : bytes) highest = std::max(highest, biased(byte));
  if (highest < limit) return;
  const auto misfit = std::ranges::find_if(bytes, [&](char byte) { return biased(byte) >= limit; });
  throw invalid({}, "{} must be {}, but its element {} is the byte {:#04x}, which does not fit", name, array.type(),
                misfit - bytes.begin(), static_cast<uint8_t>(*misfit));
}

}  // namespace rabbet::formats
