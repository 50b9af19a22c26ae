#include "client/disk_cache.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/arithmetic.h"
#include "base/files.h"
#include "base/system.h"

// An entry is a file with a checksum followed by the payload. It is written under a temporary name and then renamed.
// Each use updates its modification time, for LRU eviction.

namespace rabbet::client {
namespace {

constexpr std::string_view kExtension = ".rabbet";
// The ledger file grows by one byte for each block written, so its length gives the cache's size without a lock or a
// directory listing.
constexpr const char* kLedger = "ledger-2.rabbet-size";
constexpr const char* kFirstLedger = "ledger.rabbet-size";
constexpr int64_t kBlock = 4096;

struct Entry {
  int64_t last_used;
  int64_t bytes;
  std::string name;
};

std::string name_of(const Digest& key) { return text("{}{}", key, kExtension); }

// The checksum covers the key too, which detects an entry stored under the wrong name.
std::string checksum_of(const Digest& key, std::string_view bytes) {
  return to_string(digest_of(text("{}{}", key, digest_of(bytes))));
}

bool is_private(const struct stat& status) {
  return status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

Descriptor open_in(const Descriptor& folder, const std::string& name, int flags) {
  return Descriptor(openat(folder.get(), name.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

// Includes temporary files left by processes that died while writing.
std::vector<Entry> list_entries(const Descriptor& folder) {
  std::vector<Entry> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(openat(folder.get(), ".", O_RDONLY | O_CLOEXEC)),
                                                    closedir);
  while (const dirent* file = listing ? readdir(listing.get()) : nullptr) {
    struct stat status = {};
    if (std::string_view(file->d_name).find(kExtension) != to_string(Digest()).size()) continue;
    if (fstatat(folder.get(), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    entries.push_back({nanoseconds_of_last_change(status), round_up(status.st_size, kBlock), file->d_name});
  }
  return entries;
}

int64_t total_bytes(const std::vector<Entry>& entries) {
  int64_t bytes = 0;
  for (const Entry& entry : entries) bytes += entry.bytes;
  return bytes;
}

// Sets the modification time explicitly, as the kernel's own file timestamps are too coarse for LRU order.
void mark_used(const Descriptor& file) {
  timespec times[2] = {{0, UTIME_OMIT}};
  clock_gettime(CLOCK_REALTIME, &times[1]);
  futimens(file.get(), times);
}

void make_private_folders(const std::string& path) {
  for (size_t end = 0; end != std::string::npos;) {
    end = path.find('/', end + 1);
    mkdir(path.substr(0, end).c_str(), S_IRWXU);
  }
}

// Deletes the entries of the cache's first on-disk layout, which may hold users' arrays and which no later build can
// use. A folder has that layout if it holds kFirstLedger or lacks kLedger.
void remove_first_layout(const Descriptor& folder) {
  const auto has = [&](const char* name) { return faccessat(folder.get(), name, F_OK, 0) == 0; };
  if (has(kLedger) && !has(kFirstLedger)) return;
  for (const Entry& entry : list_entries(folder)) unlinkat(folder.get(), entry.name.c_str(), 0);
  unlinkat(folder.get(), kFirstLedger, 0);
}

}  // namespace

Descriptor DiskCache::open_folder() const {
  Descriptor folder(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct stat status = {};
  if (!folder || (fstat(folder.get(), &status) == 0 && is_private(status))) {
    std::call_once(is_upgraded_, remove_first_layout, folder);
    return folder;
  }
  if (!has_warned_.test_and_set())
    warn(text("the cache in {} is not used, as other users can write to it; it must be yours, with mode 700", folder_));
  return Descriptor();
}

std::optional<std::string> DiskCache::find(const Digest& key) const {
  const Descriptor file = open_in(open_folder(), name_of(key), O_RDONLY);
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0 || !is_private(status) || status.st_size > capacity_) return {};
  std::string checksum = to_string(Digest());
  std::string bytes(std::max<int64_t>(status.st_size - std::ssize(checksum), 0), '\0');
  if (!file.read(checksum) || !file.read(bytes) || checksum != checksum_of(key, bytes)) return {};
  mark_used(file);
  return bytes;
}

void DiskCache::keep(const Digest& key, std::string_view bytes) const {
  const std::string checksum = checksum_of(key, bytes);
  const int64_t size = round_up(std::ssize(checksum) + std::ssize(bytes), kBlock);
  if (size > capacity_ || !may_write(std::max(size, 2 * capacity_ / kBlock))) return;
  if (access(folder_.c_str(), F_OK) != 0) make_private_folders(folder_);
  const Descriptor folder = open_folder();
  if (!folder) return;
  make_room(folder, size);

  const std::string name = name_of(key);
  const std::string draft =
      text("{}.{}.{}", name, thread_id(), std::chrono::steady_clock::now().time_since_epoch().count());
  const Descriptor file = open_in(folder, draft, O_WRONLY | O_CREAT | O_EXCL);
  if (!file) return;
  const bool is_whole = file.write(checksum) && file.write(bytes);
  mark_used(file);
  if (!is_whole || renameat(folder.get(), draft.c_str(), folder.get(), name.c_str()) != 0) {
    unlinkat(folder.get(), draft.c_str(), 0);
  }
}

void DiskCache::make_room(const Descriptor& folder, int64_t bytes) const {
  const Descriptor ledger = open_in(folder, kLedger, O_WRONLY | O_CREAT | O_APPEND);
  if (!ledger) return;
  const bool is_entered = ledger.write(std::string(bytes / kBlock, '\0'));
  const int64_t counted = lseek(ledger.get(), 0, SEEK_END) * kBlock;
  // A ledger that was empty may have been deleted and recreated, so the entries are counted again.
  if (is_entered && counted <= capacity_ && counted > bytes) return;

  std::vector<Entry> entries = list_entries(folder);
  std::ranges::sort(entries, std::greater(), &Entry::last_used);
  int64_t total = total_bytes(entries) + bytes;
  // Evict an extra eighth, so that the next few writes need no directory listing.
  const int64_t goal = total > capacity_ ? capacity_ - capacity_ / 8 : capacity_;
  for (; total > goal && !entries.empty(); entries.pop_back()) {
    if (unlinkat(folder.get(), entries.back().name.c_str(), 0) == 0 || errno == ENOENT) total -= entries.back().bytes;
  }
  [[maybe_unused]] const int failed = ftruncate(ledger.get(), total / kBlock);
}

DiskCache::Usage DiskCache::usage() const {
  const std::vector<Entry> entries = list_entries(open_folder());
  return {std::ssize(entries), total_bytes(entries)};
}

void DiskCache::clear() const {
  const Descriptor folder = open_folder();
  for (const Entry& entry : list_entries(folder)) {
    if (unlinkat(folder.get(), entry.name.c_str(), 0) == 0 || errno == ENOENT) continue;
    throw invalid({}, "cannot clear {}: {}", folder_, std::generic_category().message(errno));
  }
  unlinkat(folder.get(), kLedger, 0);
}

}  // namespace rabbet::client
