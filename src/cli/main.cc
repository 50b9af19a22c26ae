#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "base/export.h"
#include "base/thread_pool.h"
#include "client/client.h"

namespace rabbet::cli {
namespace {

constexpr int kSuccess = 0, kFailure = 1, kMisuse = 2;

constexpr std::string_view kUsage = R"(usage: rabbet <command>

  devices      List the devices that programs would run on.
  --version    Print Rabbet's version.
  --help       Print this.

To run a JAX program on Rabbet: JAX_PLATFORMS=rabbet python program.py
)";

void print(std::FILE* stream, std::string_view message) {
  std::fwrite(message.data(), 1, message.size(), stream);
  std::fflush(stream);
}

std::string list_devices() {
  const client::Client client(client::options_from_environment());
  std::string lines;
  for (const auto& device : client.devices()) {
    lines += text("{}: {}, {} threads, {} of memory\n", device->id(), client.device_kind(),
                  ThreadPool::shared().threads(), runtime::describe_bytes(device->allocator().statistics().limit));
  }
  return lines;
}

int run(const std::vector<std::string_view>& arguments) {
  const std::string line = join(arguments, " ");
  if (line == "devices") {
    print(stdout, list_devices());
  } else if (line == "--version") {
    print(stdout, text("rabbet {}\n", client::version()));
  } else if (line == "--help" || line == "-h") {
    print(stdout, kUsage);
  } else {
    if (!line.empty()) print(stderr, text("rabbet: \"{}\" is not a command\n", line));
    print(stderr, kUsage);
    return kMisuse;
  }
  return kSuccess;
}

}  // namespace

// The `rabbet` command, given the arguments after its name. It is in the library so that a wheel holds LLVM once.
RABBET_EXPORT int rabbet_main(int count, const char* const* arguments) {
  try {
    return run({arguments, arguments + count});
  } catch (...) {
    print(stderr, text("rabbet: {}\n", current_error().what()));
    return kFailure;
  }
}

}  // namespace rabbet::cli
