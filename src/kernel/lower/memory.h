#pragma once

#include <optional>
#include <vector>

#include "kernel/lower/lanes.h"
#include "kernel/lower/procedure.h"

// Loads and stores at symbolic offsets, each in the cheapest form that its lanes allow.

namespace rabbet::kernel {

struct Array {
  ElementType type = ElementType::F32;
  Val address;
  Val epoch;         // Null if the array never changes.
  int64_t size = 0;  // Elements in memory.
  Index origin;      // If only one tile is in memory, the offset of its first element in the whole array.
  // If not 0, the whole array has rows of `row_length`, and the tile keeps `pitch` elements of each.
  int64_t row_length = 0, pitch = 0;
};

// Where in the memory of `array` the element at `offset` is.
Index position_in(Procedure& procedure, const Array& array, const Index& offset);

// The offsets of the real and imaginary parts of complex numbers, if the lanes of `offset` are consecutive elements.
std::optional<Index> parts_of_run(Procedure& procedure, const Index& offset);

// Where `mask` is clear, the offset may be out of bounds and the result is arbitrary. The caller expects to load about
// `neighbours` consecutive elements for each lane, which makes a transpose worth its while.
Element load(Procedure& procedure, const Array& array, const Index& offset, Val mask = {}, int64_t neighbours = 1);

// Stores to different elements of one array, held back so that strided ones can be merged into whole vectors.
class Stores {
 public:
  Stores(Procedure& procedure, Array array) : procedure_(procedure), array_(std::move(array)) {}

  void add(const Index& offset, Element element);
  void flush();

 private:
  // Lane i goes to base + positions[i].
  struct Pending {
    Index base;
    Dims positions;
    Val value;
  };

  void add_part(const Index& offset, Val part);
  static void interleave_neighbours(std::span<Pending> pending);
  void store_runs(std::span<const Pending> pending);

  Procedure& procedure_;
  Array array_;
  std::vector<Pending> pending_;
};

// The address of a scalar in an array of them.
Val address_at(Procedure& procedure, Val array, Scalar scalar, const Index& offset);
// The most scalars that a GPU can load or store at once from `offset` on.
int64_t aligned_lanes(const Procedure& procedure, Scalar scalar, const Index& offset);

void copy_bytes(Procedure& procedure, Val to, Val from, int64_t bytes);
void fill_bytes(Procedure& procedure, Val to, const Literal& scalar, int64_t bytes);

}  // namespace rabbet::kernel
