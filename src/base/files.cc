#include "base/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "base/error.h"

namespace rabbet {
namespace {

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

Error failure(std::string_view verb, const std::string& path) {
  const std::string reason = std::generic_category().message(errno);
  return invalid(Location({.file = path}), "cannot {} this file: {}", verb, reason);
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  struct stat status = {};
  if (!file || fstat(fileno(file.get()), &status) != 0) throw failure("read", path);
  if (S_ISCHR(status.st_mode)) throw invalid(Location({.file = path}), "this is a device, not a file");
  // A pipe has no size, so the end is found by reading past it.
  std::string contents(status.st_size + 1, '\0');
  size_t size = 0;
  while ((size += std::fread(&contents[size], 1, contents.size() - size, file.get())) == contents.size()) {
    contents.resize(2 * size);
  }
  if (std::ferror(file.get()) != 0) throw failure("read", path);
  contents.resize(size);
  return contents;
}

void write_file(const std::string& path, std::string_view contents) {
  const File file(std::fopen(path.c_str(), "wb"));
  if (!file || std::fwrite(contents.data(), 1, contents.size(), file.get()) != contents.size() ||
      std::fflush(file.get()) != 0) {
    throw failure("write", path);
  }
}

void write_file_and_folders(const std::string& path, std::string_view contents) {
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  unlink(path.c_str());
  write_file(path, contents);
}

}  // namespace rabbet
