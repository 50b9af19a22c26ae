#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace rabbet::cpu {

struct Source {
  std::string_view path;  // As it is included.
  std::string_view text;
};

// All of src/support, which the build embeds. Each library compiles what it needs of that, for its own target.
std::vector<Source> support_sources();

// The text of a file in src/support/portable, to paste into what is written.
inline std::string portable_source(const std::string& name) {
  const std::vector<Source> sources = support_sources();
  return std::string(std::ranges::find(sources, "support/portable/" + name, &Source::path)->text);
}

}  // namespace rabbet::cpu
