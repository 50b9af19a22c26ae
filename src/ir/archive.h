#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/digest.h"
#include "ir/module.h"

// Serialises modules to bytes, losing nothing. Only the build that wrote an archive may read its literals, graphs and
// modules. Integers and strings are encoded alike in every build.

namespace rabbet {

// A literal of at least this many bytes is worth keeping apart from its graph.
inline constexpr int64_t kLargeLiteralBytes = 256;

// Locations and large literals that the writer and the reader both have, so that an archive need only refer to them.
struct SharedData {
  std::vector<Location> locations;
  std::vector<Literal> literals;
};

struct Fingerprint {
  Digest program;  // A digest of everything but the locations.
  Digest locations;
  // Modules with the same `program` have corresponding entries here. So what was compiled from one of them can be read
  // back with the other's source lines, and without a second copy of its large constants.
  SharedData shared_data;
};

Fingerprint fingerprint_of(const Module& module);

class ArchiveWriter {
 public:
  explicit ArchiveWriter(const SharedData& shared_data = {});
  ~ArchiveWriter();

  void write(int64_t number);
  void write(std::string_view bytes);
  void write(const Literal& literal);
  void write(const GraphPtr& graph);
  void write(const Module& module);
  template <typename T>
  void write(const std::vector<T>& items) {
    write(std::ssize(items));
    for (const T& item : items) write(item);
  }

  std::string finish() &&;

 private:
  struct State;
  friend Fingerprint fingerprint_of(const Module& module);
  std::unique_ptr<State> state_;
};

// Throws DataLoss if the bytes run out. It does not validate them otherwise, so keep a checksum.
class ArchiveReader {
 public:
  explicit ArchiveReader(std::string_view bytes, SharedData shared_data = {});
  ~ArchiveReader();

  void read(int64_t& number);
  void read(std::string_view& bytes);
  void read(std::string& bytes) { bytes = next<std::string_view>(); }
  void read(Literal& literal);
  void read(GraphPtr& graph);
  void read(Module& module);
  template <typename T>
  void read(std::vector<T>& items) {
    for (auto count = next<int64_t>(); count > 0; --count) read(items.emplace_back());
  }

  template <typename T>
  T next() {
    T value;
    read(value);
    return value;
  }

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace rabbet
