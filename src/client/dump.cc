#include "client/dump.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <filesystem>

#include "base/files.h"
#include "formats/hlo_proto.h"
#include "formats/hlo_text.h"

namespace rabbet::client {

Dump::Dump(const std::string& folder, std::string_view module_name) {
  if (folder.empty()) return;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw invalid({}, "cannot make the folder {} for dumps: {}", folder, error.message());

  constexpr size_t kLongestName = 100;
  std::string name(module_name.substr(0, kLongestName));
  std::replace_if(name.begin(), name.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  static std::atomic<int> count = 0;
  stem_ = text("{}/{}.{:04}.{}", folder, getpid(), count++, name);
}

void Dump::write(std::string_view stage, const Module& module) const {
  if (is_wanted()) write(text("{}.hlo", stage), formats::print_hlo_text(module));
}

void Dump::write(std::string_view extension, std::string_view contents) const {
  write_file(text("{}.{}", stem_, extension), contents);
}

Recorder Dump::recorder(const Module& module) const {
  return [dump = *this, writer = formats::SnapshotWriter(module), runs = std::make_shared<std::atomic<int>>(0)](
             std::span<const Literal> arguments, std::span<const Literal> results) {
    dump.write(text("{:04}.snapshot.pb", (*runs)++), writer.write(arguments, results));
  };
}

}  // namespace rabbet::client
