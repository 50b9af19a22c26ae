#pragma once

#include <cstdint>
#include <vector>

#include "ir/graph.h"

namespace rabbet {

// The hash table for value numbering (CSE): it finds a node of one graph that computes the same as a given node. Large
// constants and large regions are equal only if they are shared, so no lookup reads more than a few hundred bytes.
class ValueTable {
 public:
  // `node` as it would be with these operands and regions.
  struct Key {
    const Node& node;
    const Values& operands;
    const std::vector<GraphPtr>& regions;
  };

  // The entry for `key`. If it is null, the caller stores the new node there before the next lookup.
  const Node*& entry(const Key& key);

 private:
  struct Slot {
    uint64_t hash = 0;
    const Node* node = nullptr;
  };

  void grow();

  std::vector<Slot> slots_;  // A power of two of them, probed linearly and at most half full.
  size_t used_ = 0;
};

// Whether two nodes would give the same results if they had the same operands, by ValueTable's rule of equality.
bool do_the_same(const Node& a, const Node& b);
uint64_t hash_of_attributes(const Node& node);

}  // namespace rabbet
