#include "base/files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <list>
#include <optional>
#include <system_error>
#include <utility>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/system.h"

namespace rabbet {
namespace {

namespace fs = std::filesystem;

struct Closer {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, Closer>;

Error failure(std::string_view verb, const std::string& path) {
  const std::string reason = std::generic_category().message(errno);
  return invalid(Location({.file = path}), "cannot {} this file: {}", verb, reason);
}

// Where the symbolic links of `path` lead, if that is a regular file or nothing yet. A link in /proc, to which
// /dev/stdout leads, stands for a descriptor that some process has open, and replacing its file would cut that off.
std::optional<fs::path> replaceable_file(fs::path path) {
  std::error_code ignored;
  const fs::file_type type = fs::status(path, ignored).type();
  if (type != fs::file_type::regular && type != fs::file_type::not_found) return std::nullopt;
  while (fs::is_symlink(path, ignored)) {
    const fs::path folder = "." / path.parent_path();
    if (holds_descriptors(folder)) return std::nullopt;
    path = folder / fs::read_symlink(path, ignored);
  }
  return path;
}

// A file's next contents, under a hidden name beside it. Unless it is committed, it leaves nothing behind.
class Draft {
 public:
  // `name` is what the user calls `target`.
  Draft(std::string name, fs::path target)
      : name_(std::move(name)),
        target_(std::move(target)),
        path_(target_.parent_path() /
              text(".rabbet-{}-{}", thread_id(), std::chrono::steady_clock::now().time_since_epoch().count())) {}
  Draft(const Draft&) = delete;
  ~Draft() { unlink(path_.c_str()); }

  void write(std::string_view bytes) const {
    struct stat old = {};
    const bool replaces = stat(target_.c_str(), &old) == 0;
    // Renaming would bypass the old file's write permission, so that is checked here.
    if (replaces && access(target_.c_str(), W_OK) != 0) throw failure("write", name_);
    if (!may_write(std::ssize(bytes))) {
      errno = EFBIG;
      throw failure("write", name_);
    }
    const Descriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666));
    if (!file || !file.write(bytes)) throw failure("write", name_);
    if (!replaces) return;
    // Only root may keep the owner, only a member may keep the group, and some file systems keep nothing.
    [[maybe_unused]] const bool is_kept =
        fchown(file.get(), old.st_uid, old.st_gid) == 0 || fchown(file.get(), -1, old.st_gid) == 0;
    fchmod(file.get(), old.st_mode & ACCESSPERMS);
    // The new contents must be on the disk before they replace the old, in case of a crash.
    if (fsync(file.get()) != 0) throw failure("write", name_);
  }

  void commit() const {
    if (rename(path_.c_str(), target_.c_str()) != 0) throw failure("replace", name_);
  }

 private:
  const std::string name_;
  const fs::path target_, path_;
};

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

void write_files(std::span<const FileContents> files) {
  std::list<Draft> drafts;
  for (const FileContents& file : files) {
    if (std::optional<fs::path> target = replaceable_file(file.path)) {
      drafts.emplace_back(file.path, *std::move(target)).write(file.bytes);
    } else {
      const Descriptor stream(open(file.path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC));
      if (!stream || !stream.write(file.bytes)) throw failure("write", file.path);
    }
  }
  for (const Draft& draft : drafts) draft.commit();
}

void write_file(const std::string& path, std::string_view contents) {
  write_files(std::array{FileContents{path, contents}});
}

void make_folders_for(const std::string& path) {
  std::error_code ignored;
  fs::create_directories(fs::path(path).parent_path(), ignored);
}

bool may_write(int64_t bytes) {
  rlimit limit = {};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || std::cmp_less_equal(bytes, limit.rlim_cur);
}

}  // namespace rabbet
