#include "client/options.h"

#include <charconv>
#include <cstdlib>
#include <filesystem>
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

std::string default_cache_folder() {
  if (const std::string_view caches = variable("XDG_CACHE_HOME"); caches.starts_with('/'))
    return text("{}/rabbet", caches);
  return variable("HOME").empty() ? "" : text("{}/.cache/rabbet", variable("HOME"));
}

int64_t cache_capacity() {
  constexpr std::string_view kUnits = "KMGT";
  const std::string_view value = variable("RABBET_CACHE_SIZE");
  if (value.empty()) return int64_t{1} << 30;
  int64_t number = 0;
  const std::string_view unit(std::from_chars(value.begin(), value.end(), number).ptr, value.end());
  const size_t shift = unit.empty() ? 0 : 10 * (kUnits.find(unit) + 1);
  if (number > 0 && (unit.empty() || (unit.size() == 1 && shift > 0)) && number <= INT64_MAX >> (shift + 2)) {
    return number << shift;
  }
  throw invalid({}, "RABBET_CACHE_SIZE is \"{}\", but must be a number of bytes such as 500M or 2G", value);
}

void read_timeout(std::chrono::milliseconds& timeout) {
  constexpr double kMostSeconds = 1e6;
  const std::string_view value = variable("RABBET_TIMEOUT");
  if (value.empty()) return;
  double seconds = 0;
  if (std::from_chars(value.begin(), value.end(), seconds).ptr != value.end() ||
      !(0 < seconds && seconds <= kMostSeconds)) {
    throw invalid({}, "RABBET_TIMEOUT is \"{}\", but must be a number of seconds up to {}", value, kMostSeconds);
  }
  timeout = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(seconds));
}

}  // namespace

std::shared_ptr<const DiskCache> cache_from_environment() {
  const std::string_view value = variable("RABBET_CACHE");
  const std::string folder =
      value.empty() || value == "on" || value == "1" ? default_cache_folder() : std::string(value);
  if (value == "off" || value == "0" || folder.empty()) return nullptr;
  // The path is made absolute, as the process may change its working directory later.
  std::error_code ignored;
  return std::make_shared<DiskCache>(std::filesystem::absolute(folder, ignored), cache_capacity());
}

runtime::Tiering tiering_from_environment() {
  using runtime::Tiering;
  Tiering tiering = Tiering::ByEstimate;
  read_choice(
      "RABBET_TIERS",
      {{"0", Tiering::None}, {"1", Tiering::ByEstimate}, {"bytecode", Tiering::Bytecode}, {"quick", Tiering::Quick}},
      tiering);
  return tiering;
}

Options options_from_environment() {
  using runtime::FloatMode;
  Options options;
  try {
    if (const std::string_view names = variable("RABBET_BACKEND"); !names.empty())
      options.backends = backends_named(names);
  } catch (const Error& error) {
    throw invalid({}, "RABBET_BACKEND: {}", error.message());
  }
  read_choice("RABBET_AUTOTUNE", {{"0", false}, {"1", true}}, options.compile.autotunes);
  options.compile.store = cache_from_environment();
  read_choice("RABBET_FLOATS", {{"strict", FloatMode::Strict}, {"fast", FloatMode::Fast}}, options.compile.floats);
  read_timeout(options.network.timeout);
  options.network.interface = variable("RABBET_INTERFACE");
  options.dump_folder = variable("RABBET_DUMP");
  read_choice("RABBET_SNAPSHOTS", {{"0", false}, {"1", true}}, options.dumps_snapshots);
  if (options.dumps_snapshots && options.dump_folder.empty())
    throw invalid({}, "RABBET_SNAPSHOTS needs a folder in RABBET_DUMP");
  return options;
}

}  // namespace rabbet::client
