#include "client/dump.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "formats/hlo_text.h"

namespace rabbet::client {

Dump::Dump(const std::string& folder, std::string_view module_name) {
  if (folder.empty()) return;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw invalid({}, "RABBET_DUMP: cannot make the folder {}: {}", folder, error.message());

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
  const std::string path = text("{}.{}", stem_, extension);
  std::FILE* file = std::fopen(path.c_str(), "w");
  const bool written = file != nullptr && std::fwrite(contents.data(), 1, contents.size(), file) == contents.size();
  const bool closed = file != nullptr && std::fclose(file) == 0;
  if (!written || !closed) {
    throw invalid({}, "RABBET_DUMP: cannot write {}: {}", path, std::generic_category().message(errno));
  }
}

}  // namespace rabbet::client
