#pragma once

#include <unistd.h>

#include <cerrno>
#include <span>
#include <string_view>
#include <utility>

namespace rabbet {

// Owns an open file, or the -1 of a failure to open one.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

  // Returns whether all the bytes were written.
  bool write(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = ::write(number_, bytes.data(), bytes.size());
      if (written < 0 && errno == EINTR) continue;
      if (written <= 0) return false;
      bytes.remove_prefix(written);
    }
    return true;
  }

  // Returns whether the file had enough to fill `bytes`.
  bool read(std::span<char> bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::read(number_, bytes.data(), bytes.size());
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return false;
      bytes = bytes.subspan(count);
    }
    return true;
  }

 private:
  int number_;
};

}  // namespace rabbet
