#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

namespace rabbet {
namespace detail {

std::string format_erased(std::string_view pattern, fmt::format_args arguments);

template <typename T>
decltype(auto) printable(const T& value) {
  if constexpr (requires { to_string(value); }) {
    return to_string(value);
  } else {
    return (value);
  }
}

template <typename... Args>
std::string format_printable(std::string_view pattern, const Args&... arguments) {
  return format_erased(pattern, fmt::make_format_args(arguments...));
}

}  // namespace detail

// Formats as fmt does, and takes any type with a `to_string`. fmt's heavy half is compiled once, in text.cc.
template <typename... Args>
std::string text(std::string_view pattern, const Args&... arguments) {
  return detail::format_printable(pattern, detail::printable(arguments)...);
}

// Formats a long pattern, whose fields have names.
std::string fill_in(std::string_view pattern, std::initializer_list<std::pair<const char*, std::string>> fields);

template <typename Range>
std::string join(const Range& items, std::string_view separator = ",") {
  std::string joined;
  bool first = true;
  for (const auto& item : items) {
    if (!first) joined += separator;
    joined += text("{}", item);
    first = false;
  }
  return joined;
}

std::vector<std::string_view> split(std::string_view whole, char separator);

// Escapes control characters and malformed UTF-8 as \xNN, so that names from a file stay text wherever they go.
std::string printable(std::string_view bytes, std::string_view kept_controls = {});

}  // namespace rabbet
