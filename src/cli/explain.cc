// The page of `rabbet show --as html`, for a program that JAX runs: see python/rabbet/_explain.py.

#include <algorithm>
#include <array>

#include "base/export.h"
#include "base/messages.h"
#include "base/stack.h"
#include "cli/page.h"
#include "client/profile.h"

namespace rabbet::cli {
namespace {

// A callback that copies one line of a source file to `to`, and returns its length.
using CopyLine = size_t (*)(const char* file, int line, char* to, size_t room);

std::string page_of(const client::Profile& profile, const std::string& name, Peak peak, CopyLine copy_line) {
  const auto found = std::ranges::find(profile.totals(), name, [](const auto& entry) { return entry.first->name; });
  const client::ExecutablePtr executable = found != profile.totals().end() ? found->first->executable.lock() : nullptr;
  if (!executable) throw invalid({}, "{} did not run on Rabbet", name);
  const auto read_line = [&](const std::string& file, int line) {
    std::array<char, 200> buffer;
    return std::string(buffer.data(),
                       std::min(copy_line(file.c_str(), line, buffer.data(), buffer.size()), buffer.size()));
  };
  const client::Profile::Total& total = found->second;
  Findings findings = {total.times, static_cast<int>(total.runs), "", peak, read_line};
  if (const std::string_view backend = executable->compiled().backend->name(); backend != "cpu")
    findings.excuse = text("only the cpu back end times its kernels, and this is on {}", backend);
  return write_page(name, *executable, findings);
}

}  // namespace

// Calls `run` while a profile is on, and hands `take` the page of the program called `name`. It returns null, or the
// error's message, which lasts until the thread's next call.
RABBET_EXPORT const char* rabbet_explain(const char* name, void (*run)(), double flops_per_second,
                                         double bytes_per_second, CopyLine copy_line, void (*take)(const char* page)) {
  return message_from([&] {
    client::Profile profile;
    profile.start();
    run();
    profile.stop();
    with_compiler_stack([&] { take(page_of(profile, name, {flops_per_second, bytes_per_second}, copy_line).c_str()); });
  });
}

}  // namespace rabbet::cli
