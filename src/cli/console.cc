#include "cli/console.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <system_error>
#include <utility>

namespace rabbet::cli {
namespace {

struct Terminal {
  std::mutex mutex;
  bool shows_progress = false;
} terminal;

constexpr const char* kClearLine = "\r\x1B[K";

std::string_view line_of(std::string_view source, int number) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  for (; number > 1 && !source.empty(); --number) {
    source.remove_prefix(std::min(source.find_first_of("\r\n"), source.size() - 1));
    source.remove_prefix(source.starts_with("\r\n") ? 2 : 1);
  }
  return source.substr(0, source.find_first_of("\r\n"));
}

// A line may hold megabytes of constants, so only the part around the column is shown.
std::string excerpt(std::string_view whole, int column) {
  constexpr size_t kBefore = 80, kWidth = 160;
  const size_t at = std::min<size_t>(std::max(column, 1) - 1, whole.size()), start = at - std::min(at, kBefore);
  std::string line(whole.substr(start, kWidth));
  std::ranges::replace(line, '\t', ' ');
  const std::string before = (start > 0 ? "..." : "") + printable(line.substr(0, at - start));
  const size_t indent = std::ranges::count_if(before, [](unsigned char c) { return c >> 6 != 2; });
  return text("{}{}{}\n{}^\n", before, printable(line.substr(at - start)), start + kWidth < whole.size() ? "..." : "",
              std::string(indent, ' '));
}

}  // namespace

void print(std::FILE* stream, std::string_view message) {
  const std::lock_guard lock(terminal.mutex);
  if (std::exchange(terminal.shows_progress, false)) std::fputs(kClearLine, stderr);
  const bool is_written =
      std::fwrite(message.data(), 1, message.size(), stream) == message.size() && std::fflush(stream) == 0;
  if (!is_written && stream != stderr)
    throw invalid({}, "cannot write the output: {}", std::generic_category().message(errno));
}

void show_progress(std::string_view activity) {
  static const bool is_watched = isatty(STDERR_FILENO) != 0;
  if (!is_watched) return;
  const std::lock_guard lock(terminal.mutex);
  terminal.shows_progress = true;
  // A line that wrapped could not be cleared.
  constexpr size_t kWidth = 78;
  std::fputs((kClearLine + printable(activity).substr(0, kWidth)).c_str(), stderr);
}

std::string describe_seconds(double seconds) {
  if (seconds >= 1) return text("{:.2f} s", seconds);
  return seconds >= 1e-3 ? text("{:.2f} ms", seconds * 1e3) : text("{:.2f} us", seconds * 1e6);
}

std::string describe_error(const Error& error, const std::string& file, std::string_view source,
                           std::string_view module) {
  const Location& where = error.location();
  const bool is_in_file = where && where->file == file;
  const std::string message = module.empty() ? error.message() : text("in {}: {}", module, error.message());
  std::string report = printable(text("{}: error: {}", is_in_file ? to_string(where) : file, message)) + '\n';
  if (is_in_file && where->line > 0) report += excerpt(line_of(source, where->line), where->column);
  if (!is_in_file && !to_string(where).empty()) report += text("  note: traced from {}\n", printable(to_string(where)));
  return report;
}

}  // namespace rabbet::cli
