#pragma once

#include <atomic>
#include <mutex>
#include <string>

#include "base/descriptor.h"
#include "runtime/backend.h"

namespace rabbet::client {

// The persistent compilation cache: a folder with a file per key, which any number of processes may share. It holds
// machine code, so a folder or file that another user could have written is never read.
class DiskCache final : public runtime::Store {
 public:
  struct Usage {
    int64_t entries = 0;
    int64_t bytes = 0;
  };

  // The folder is created on first use. Beyond `capacity` bytes, the least recently used entries are evicted.
  DiskCache(std::string folder, int64_t capacity) : folder_(std::move(folder)), capacity_(capacity) {}

  std::optional<std::string> find(const Digest& key) const override;
  void keep(const Digest& key, std::string_view bytes) const override;

  const std::string& folder() const { return folder_; }
  int64_t capacity() const { return capacity_; }
  Usage usage() const;
  // Deletes the cache's own files, and leaves any others in the folder.
  void clear() const;

 private:
  Descriptor open_folder() const;
  void make_room(const Descriptor& folder, int64_t bytes) const;

  const std::string folder_;
  const int64_t capacity_;
  mutable std::atomic_flag has_warned_;
  mutable std::once_flag is_upgraded_;
};

}  // namespace rabbet::client
