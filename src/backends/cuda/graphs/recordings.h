#pragma once

#include <list>

#include "backends/cuda/resident.h"

namespace rabbet::cuda {

// Only a library knows which kernels its calls launch, so those are captured, which takes the whole card. What is
// captured has the addresses of the arrays in it. In a loop such as `p = step(p)` those come round again, so each call
// keeps its last few recordings. The functions need an Access.
class Recordings {
 public:
  explicit Recordings(const Resident& resident) : resident_(resident) {}

  bool has(const Step& call, const Addresses& addresses) const;
  // Unless it has that one, it captures it on `idle`, and the Access must be sole.
  abi::Graph* get(const Step& call, const Addresses& addresses, abi::Stream* idle);
  void clear() { recordings_.clear(); }

 private:
  using Key = std::vector<abi::Address>;
  struct Recording {
    Key key;
    OwnedGraph graph;
  };

  static Key key_of(const Step& call, const Addresses& addresses);

  const Resident& resident_;
  std::unordered_map<const Step*, std::list<Recording>> recordings_;  // The most recently used first.
};

}  // namespace rabbet::cuda
