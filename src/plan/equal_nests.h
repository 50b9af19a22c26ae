#pragma once

#include <unordered_map>

#include "plan/plan.h"

// Finds the nests of one graph that do the same work on different arrays, as the layers of a deep model do. Only the
// first of such a set is tiled and lowered.
//
// A nest's *form* lists its values in the order that a walk from its stages' roots meets them, and says how each is
// made from the others. The walk stops at values that the nest only reads. So with x1 = tanh(x0 + b0) and x2 = tanh(x1
// + b1):
//
//   position   0        1            2      3
//   form       tanh 1   add 2 3      read   read
//   first      x1       x0 + b0      x0     b0
//   second     x2       x1 + b1      x1     b1

namespace rabbet::plan {

class EqualNests {
 public:
  // `forms` counts the distinct forms in the whole program.
  EqualNests(const std::vector<Placement>& placements, int64_t& forms) : placements_(placements), forms_(forms) {}

  // Sets the nest's form and values. If an earlier nest has the same form, this copies that nest's tiling and returns
  // true. Otherwise the caller must tile `nest`, and must not move it, as later nests will copy from it.
  bool take_tiles(Nest& nest);

 private:
  struct Form {
    bool operator==(const Form& other) const;

    Dims words;
    std::vector<const Node*> nodes;  // The nodes that the nest computes, for their attributes and regions.
    std::vector<Index> indices;
  };

  Form describe(const Nest& nest, Values& values) const;

  const std::vector<Placement>& placements_;
  int64_t& forms_;
  std::unordered_multimap<uint64_t, std::pair<Form, const Nest*>> known_;
};

}  // namespace rabbet::plan
