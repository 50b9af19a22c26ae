#pragma once

#include <cstddef>
#include <cstdint>

// The interface between Rabbet and the library that carries bytes between processes. The two have different C++
// runtimes, so only plain values cross. A call returns null, or an error message that lasts until the thread's next
// call.

namespace rabbet::runtime::wire {

using Failure = const char*;

// Where the members of a group find each other.
class Directory {
 public:
  virtual Failure put(const char* key, const char* bytes, size_t size) = 0;
  // Waits for the key. The bytes last until the next call.
  virtual Failure get(const char* key, const char** bytes, size_t* size) = 0;

 protected:
  ~Directory() = default;
};

// One member's connections to the rest of its group. One thread uses it at a time.
class Link {
 public:
  // Closes the connections, so that any peer that waits on them fails.
  virtual ~Link() = default;

  // An all-gather. `all` has `bytes` for each member, and this member's are already in place.
  virtual Failure gather(std::byte* all, size_t bytes) = 0;
  // An all-to-all. `from` and `to` each have `bytes` for each member.
  virtual Failure exchange(const std::byte* from, std::byte* to, size_t bytes) = 0;
  // Copies the first member's `data` to the others.
  virtual Failure broadcast(std::byte* data, size_t bytes) = 0;
  // Sends a copy of the bytes, which has gone once flush() returns.
  virtual Failure send(int place, uint32_t tag, const std::byte* from, size_t bytes) = 0;
  virtual Failure receive(int place, uint32_t tag, std::byte* to, size_t bytes) = 0;
  virtual Failure flush() = 0;
};

// `interface` is a network interface's name or an address of this host, or is empty for the host's name.
using Connect = Failure (*)(Directory* directory, int place, int size, const char* interface, int64_t timeout_ms,
                            Link** link);
inline constexpr const char* kConnect = "rabbet_wire_connect";

}  // namespace rabbet::runtime::wire
