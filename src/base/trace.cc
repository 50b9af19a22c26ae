#include "base/trace.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/files.h"
#include "base/system.h"

namespace rabbet {
namespace {

// The file is a JSON array, and is whole after every event: each overwrites the closing bracket.
constexpr std::string_view kOpening =
    R"([{{"ph": "M", "name": "process_name", "pid": {}, "args": {{"name": "rabbet"}}}})";
constexpr std::string_view kClosing = "]\n";

// Creates the trace file and returns its path, or null if there is none. The process may change its folder later, so
// the path is made absolute.
const char* start_trace() {
  const char* path = std::getenv("RABBET_TRACE");
  if (path == nullptr || *path == '\0') return nullptr;
  try {
    write_file(path, text(kOpening, getpid()).append(kClosing));
    return realpath(path, nullptr);
  } catch (const Error& error) {
    warn(text("RABBET_TRACE: {}", error.what()));
    return nullptr;
  }
}

const char* trace_path() {
  static const char* const path = start_trace();
  return path;
}

int64_t now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

// Replaces awkward characters, so that neither JSON nor perf's map needs an escape.
std::string plain(std::string_view name) {
  std::string kept(name);
  std::ranges::replace_if(kept, [](unsigned char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '_');
  return kept;
}

}  // namespace

bool is_tracing() { return trace_path() != nullptr; }

void Span::begin(std::string_view name) {
  name_ = plain(name);
  start_ = now();
}

void Span::end() const noexcept {
  const auto microseconds = [](int64_t nanoseconds) { return static_cast<double>(nanoseconds) / 1000; };
  const std::string event = text(
      ",\n"
      R"({{"ph": "X", "cat": "{}", "name": "{}", "pid": {}, "tid": {}, "ts": {:.3f}, "dur": {:.3f}}}{})",
      category_, name_, getpid(), thread_id(), microseconds(start_), microseconds(now() - start_), kClosing);
  // Opened anew each time, so that the lock keeps out other threads as well as other processes.
  const Descriptor file(open(trace_path(), O_WRONLY | O_CLOEXEC));
  if (!file || flock(file.get(), LOCK_EX) != 0) return;
  const off_t end = lseek(file.get(), -std::ssize(kClosing), SEEK_END);
  if (end < 0 || !may_write(end + std::ssize(event)) || file.write(event)) return;
  // The disk is full, so the partly written event is removed.
  if (ftruncate(file.get(), end + std::ssize(kClosing)) == 0 && lseek(file.get(), end, SEEK_SET) >= 0)
    file.write(kClosing);
}

void name_code_for_perf(const void* address, int64_t bytes, std::string_view name) {
  const std::string path = text("/tmp/perf-{}.map", getpid());
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (file) file.write(text("{:x} {:x} {}\n", reinterpret_cast<uintptr_t>(address), bytes, plain(name)));
}

}  // namespace rabbet
