#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/sharding.h"

// The SPMD partitioner's representation of shardings. A partition's id is written in a mixed radix of primes, chosen so
// that each axis of the program's meshes is a run of digits. A sharding, or *split*, then gives each axis of an array a
// list of digits, and nothing ever has to split or merge mesh axes.
//
// For a mesh of x = 2 by y = 4, there are three binary digits: x is {0} and y is {1, 2}. A matrix whose rows are
// sharded over y has the split {{1, 2}, {}}, and is replicated along digit 0.

namespace rabbet::passes {

// One bit for each digit.
using DigitSet = uint32_t;

DigitSet set_of(std::span<const int64_t> digits);

// A Sharding, in terms of digits. No digit occurs twice, and each list divides its axis evenly.
struct Split {
  std::vector<Dims> axes;  // For each axis, the digits that number its shards, most significant first.
  // Along these digits, the devices hold partial sums that are yet to be added.
  DigitSet unreduced = 0;

  static Split whole(int64_t rank) { return {std::vector<Dims>(rank)}; }
  DigitSet digits() const;
  bool operator==(const Split&) const = default;
};

class Digits {
 public:
  // Where `shardings` disagree about the radix, the earlier ones win.
  Digits(int64_t partitions, std::span<const Sharding* const> shardings);

  DigitSet all() const { return (DigitSet{1} << sizes_.size()) - 1; }
  int64_t size(int64_t digit) const { return sizes_[digit]; }
  int64_t stride(int64_t digit) const { return product(std::span(sizes_).subspan(digit + 1)); }
  int64_t count(const Dims& digits) const { return product(pick(sizes_, digits)); }
  Dims list(DigitSet set) const;
  // The digits in which the partitions of ranks `a` and `b` differ.
  DigitSet differing(int64_t a, int64_t b) const;
  // All the partitions, row-major over `major`, then the other digits, then `minor`.
  Dims partitions(const Dims& major, const Dims& minor = {}) const;

  struct Reading {
    Split split;
    DigitSet manual = 0;  // The digits of the sharding's manual axes, which `split` leaves out.
  };
  // Converts a sharding to digits. Returns nothing if its devices are in an order that digits cannot describe.
  std::optional<Reading> read(const Sharding& sharding, int64_t rank) const;
  Sharding sharding_of(const Split& split) const;

  Type piece_of(Type whole, const Split& split) const;
  // As much of `split` as divides `dims` evenly.
  Split fitted(Split split, const Dims& dims) const;
  // As much of `split` as is made of whole axes of the mesh, which is all that JAX can name.
  Split along_mesh(Split split) const;

 private:
  Dims sizes_;      // Most significant first.
  Dims mesh_axes_;  // For each digit, its axis of the mesh, identified by that axis's stride.
};

}  // namespace rabbet::passes
