#include "client/options.h"

#include <cstdlib>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

namespace rabbet::client {
namespace {

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

template <typename T>
void read_choice(const char* name, std::initializer_list<std::pair<std::string_view, T>> choices, T& chosen) {
  const std::string_view value = variable(name);
  if (value.empty()) return;
  std::vector<std::string_view> spellings;
  for (const auto& [spelling, meaning] : choices) {
    if (spelling == value) {
      chosen = meaning;
      return;
    }
    spellings.push_back(spelling);
  }
  throw invalid({}, "{} is \"{}\", but must be {}", name, value, join(spellings, " or "));
}

}  // namespace

Options options_from_environment() {
  using runtime::FloatMode;
  Options options;
  read_choice("RABBET_BACKEND", {{"cpu", BackendKind::Cpu}, {"interpreter", BackendKind::Interpreter}},
              options.backend);
  read_choice("RABBET_FLOATS", {{"strict", FloatMode::Strict}, {"fast", FloatMode::Fast}}, options.compile.floats);
  options.dump_folder = variable("RABBET_DUMP");
  read_choice("RABBET_SNAPSHOTS", {{"0", false}, {"1", true}}, options.dumps_snapshots);
  if (options.dumps_snapshots && options.dump_folder.empty())
    throw invalid({}, "RABBET_SNAPSHOTS needs a folder in RABBET_DUMP");
  return options;
}

}  // namespace rabbet::client
