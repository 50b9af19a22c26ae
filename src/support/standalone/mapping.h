#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstddef>

namespace rabbet::support {

// A file in memory, whose pages all the processes that map it share. An empty one has no bytes.
struct Mapping {
  bool open(const char* path) {
    // Opening a pipe would otherwise wait for its writer.
    const int file = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return false;
    struct stat status = {};
    const bool is_regular = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
    void* start =
        is_regular && status.st_size > 0 ? mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0) : nullptr;
    ::close(file);
    if (!is_regular || start == MAP_FAILED) return false;
    *this = {static_cast<unsigned char*>(start), static_cast<size_t>(status.st_size)};
    return true;
  }

  void close() {
    if (bytes != nullptr) munmap(bytes, size);
    *this = {};
  }

  unsigned char* bytes = nullptr;
  size_t size = 0;
};

}  // namespace rabbet::support
