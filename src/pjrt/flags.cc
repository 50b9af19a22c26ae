#include "pjrt/flags.h"

#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <set>

#include "base/files.h"
#include "formats/hlo/lexer.h"

namespace rabbet::pjrt {
namespace {

constexpr std::string_view kSpaces = " \t\r\n";

// What to tell those who set a flag that has no effect.
constexpr std::pair<std::string_view, std::string_view> kAdvice[] = {
    {"xla_backend_optimization_level", ", nor has jax_disable_most_optimizations, which sets it"},
    {"xla_cpu_max_isa", "; RABBET_ISA=avx2 holds it to AVX2"},
    {"xla_cpu_prefer_vector_width", "; RABBET_ISA=avx2 holds it to 256 bits"},
    {"xla_cpu_ftz", "; RABBET_FLOATS=fast lets it flush subnormals"},
    {"jax_cpu_collectives_implementation", ", which always uses Gloo"},
    {"jax_cpu_get_local_topology_timeout_minutes", "; RABBET_TIMEOUT says how long it waits"},
    {"jax_cpu_get_global_topology_timeout_minutes", "; RABBET_TIMEOUT says how long it waits"}};

// Removes and returns the prefix of `rest` that precedes the first of the characters in `ends`.
std::string_view take_until(std::string_view& rest, std::string_view ends) {
  const std::string_view taken = rest.substr(0, rest.find_first_of(ends));
  rest.remove_prefix(taken.size());
  return taken;
}

// A backslash escapes only between double quotes, and the closing quote may be missing.
std::string take_quoted(std::string_view& rest) {
  const char quote = rest.front();
  std::string value;
  size_t next = 1;
  for (; next < rest.size() && rest[next] != quote; ++next) {
    if (quote == '"' && rest[next] == '\\' && next + 1 < rest.size()) ++next;
    value += rest[next];
  }
  rest.remove_prefix(std::min(next + 1, rest.size()));
  return value;
}

// Removes the spaces at the front of `rest`, and says whether a flag follows them.
bool reach_flag(std::string_view& rest) {
  rest.remove_prefix(std::min(rest.find_first_not_of(kSpaces), rest.size()));
  return rest.starts_with('-');
}

// Reads `--a --b=1 --c="x y"` as XLA does: the last value of a flag wins, and a word without a dash ends the list.
Flags parse_flags(std::string_view rest) {
  Flags flags;
  while (reach_flag(rest)) {
    rest.remove_prefix(std::min(rest.find_first_not_of('-'), rest.size()));
    std::string& value = flags[std::string(take_until(rest, text("={}", kSpaces)))];
    value = "true";
    if (!rest.starts_with('=')) continue;
    rest.remove_prefix(1);
    value = rest.starts_with('"') || rest.starts_with('\'') ? take_quoted(rest) : take_until(rest, kSpaces);
  }
  return flags;
}

// The variable holds either the flags or the name of a file of them.
Flags flags_from_environment() {
  const char* variable = std::getenv("XLA_FLAGS");
  std::string_view rest = variable != nullptr ? variable : "";
  return reach_flag(rest) || rest.empty() ? parse_flags(rest) : parse_flags(read_file(variable));
}

// The take functions remove a flag from `flags`, and return its value if it was there.

std::optional<std::string> take(Flags& flags, const std::string& name) {
  const auto entry = flags.extract(name);
  return entry ? std::optional(entry.mapped()) : std::nullopt;
}

std::optional<bool> take_switch(Flags& flags, const std::string& name) {
  const std::optional<std::string> value = take(flags, name);
  if (!value) return std::nullopt;
  if (*value == "1" || strcasecmp(value->c_str(), "true") == 0) return true;
  if (*value == "0" || strcasecmp(value->c_str(), "false") == 0) return false;
  throw invalid({}, "{} is \"{}\", but must be true or false", name, *value);
}

std::optional<int> take_integer(Flags& flags, const std::string& name) {
  const std::optional<std::string> value = take(flags, name);
  if (!value) return std::nullopt;
  char* end = nullptr;
  const int64_t number = std::strtoll(value->c_str(), &end, 10);
  if (value->empty() || *end != '\0') throw invalid({}, "{} is \"{}\", but must be an integer", name, *value);
  return static_cast<int>(std::clamp<int64_t>(number, INT32_MIN, INT32_MAX));
}

void take_float_flags(Flags& flags, Settings& settings) {
  runtime::FloatMode& floats = settings.options.compile.floats;
  if (const std::optional<bool> is_fast = take_switch(flags, "xla_cpu_enable_fast_math"))
    floats = *is_fast ? runtime::FloatMode::Fast : runtime::FloatMode::Strict;
  if (const std::optional<bool> flushes = take_switch(flags, "xla_cpu_ftz")) {
    settings.keeps_subnormals = !*flushes;
    // Only fast floats flush subnormals. With strict floats the flag is put back, to be reported as ignored.
    if (*flushes && floats == runtime::FloatMode::Strict) flags["xla_cpu_ftz"] = "true";
  }
  if (settings.keeps_subnormals) floats = runtime::FloatMode::Strict;
}

void take_dump_flags(Flags& flags, client::Options& options) {
  // To XLA, "-" means the standard output. Rabbet dumps only to a folder.
  if (const auto found = flags.find("xla_dump_to"); found != flags.end() && found->second != "-")
    options.dump_folder = flags.extract(found).mapped();
  if (options.dump_folder.empty()) return;
  options.dumps_snapshots = take_switch(flags, "xla_dump_hlo_snapshots").value_or(options.dumps_snapshots);
  // Rabbet's dumps are always text and always include large constants.
  flags.erase("xla_dump_hlo_as_text");
  flags.erase("xla_dump_large_constants");
}

void report_ignored(const std::string& name) {
  // XLA:CPU has no use for these either.
  if (name.starts_with("xla_gpu_") || name.starts_with("xla_tpu_")) return;
  static std::mutex mutex;
  static auto* const reported = new std::set<std::string>;
  const std::lock_guard lock(mutex);
  if (!reported->insert(name).second) return;
  const auto* advice = std::ranges::find(kAdvice, name, [](const auto& entry) { return entry.first; });
  warn(text("{} has no effect on Rabbet{}", name, advice != std::end(kAdvice) ? advice->second : ""));
}

// The size of XLA's thread pool, or 0 if the environment leaves it open.
int threads_from_environment() {
  for (const char* name : {"PJRT_NPROC", "NPROC"}) {
    int64_t count = 0;
    if (const char* value = std::getenv(name); value != nullptr && formats::hlo::parse_number(value, count))
      return static_cast<int>(std::clamp<int64_t>(count, 1, INT32_MAX));
  }
  return 0;
}

}  // namespace

Settings client_settings(Flags given) {
  Flags flags = std::move(given);
  flags.merge(flags_from_environment());
  Settings settings = {.options = client::options_from_environment(), .threads = threads_from_environment()};
  settings.options.compile.tiering = client::tiering_from_environment();
  settings.devices = take_integer(flags, "xla_force_host_platform_device_count").value_or(settings.devices);
  settings.is_asynchronous = take_switch(flags, "jax_cpu_enable_async_dispatch").value_or(true);
  if (const std::optional<int> seconds = take_integer(flags, "xla_cpu_collective_timeout_seconds")) {
    if (*seconds <= 0) throw invalid({}, "xla_cpu_collective_timeout_seconds is {}, but must be positive", *seconds);
    settings.options.network.timeout = std::chrono::seconds(*seconds);
  }
  return program_settings(std::move(settings), std::move(flags));
}

Settings program_settings(Settings settings, Flags flags) {
  take_float_flags(flags, settings);
  take_dump_flags(flags, settings.options);
  if (const std::optional<bool> has_threads = take_switch(flags, "xla_cpu_multi_thread_eigen"))
    settings.threads = *has_threads ? threads_from_environment() : 1;
  if (take_switch(flags, "jax_enable_compilation_cache") == false) settings.options.compile.store = nullptr;
  for (const auto& entry : flags) report_ignored(entry.first);
  return settings;
}

}  // namespace rabbet::pjrt
