#define FMT_HEADER_ONLY
#include "base/text.h"

#include <fmt/args.h>
#include <fmt/format.h>

#include <bit>

namespace rabbet {
namespace {

// The length in bytes of the UTF-8 character at the front of `bytes`, or 0 if it is a control or malformed.
size_t printable_length(std::string_view bytes) {
  const unsigned char first = bytes.front();
  if (first < 0x80) return first >= ' ' && first != 0x7F ? 1 : 0;
  const size_t length = std::countl_one(first);
  if (length < 2 || length > 4 || length > bytes.size()) return 0;
  uint32_t code = first & (0x7F >> length);
  for (const unsigned char next : bytes.substr(1, length - 1)) {
    if (next >> 6 != 2) return 0;
    code = code << 6 | (next & 0x3F);
  }
  constexpr uint32_t kLowest[] = {0xA0, 0x800, 0x10000};
  return code >= kLowest[length - 2] && code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF) ? length : 0;
}

}  // namespace

std::string detail::format_erased(std::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

std::string fill_in(std::string_view pattern, std::initializer_list<std::pair<const char*, std::string>> fields) {
  fmt::dynamic_format_arg_store<fmt::format_context> arguments;
  for (const auto& [name, value] : fields) arguments.push_back(fmt::arg(name, value));
  return fmt::vformat(pattern, arguments);
}

std::vector<std::string_view> split(std::string_view whole, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = 0; (end = whole.find(separator)) != std::string_view::npos; whole.remove_prefix(end + 1)) {
    parts.push_back(whole.substr(0, end));
  }
  parts.push_back(whole);
  return parts;
}

std::string printable(std::string_view bytes, std::string_view kept_controls) {
  std::string shown;
  while (!bytes.empty()) {
    const size_t length = kept_controls.find(bytes.front()) != std::string_view::npos ? 1 : printable_length(bytes);
    shown += length > 0 ? std::string(bytes.substr(0, length)) : text("\\x{:02x}", bytes.front() & 0xFF);
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return shown;
}

}  // namespace rabbet
