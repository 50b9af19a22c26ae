#pragma once

#include <list>

#include "backends/cuda/resident.h"

namespace rabbet::cuda {

// A cache of library calls as graphs. Only a library knows which kernels its calls launch, so the calls are captured
// from a stream, which needs sole access to the card. A captured graph holds the arrays' addresses. In a loop such as
// `p = step(p)` those recur, so each call keeps its last few recordings. The functions need an Access.
class Recordings {
 public:
  explicit Recordings(const Resident& resident) : resident_(resident) {}

  bool has(const Step& call, const Addresses& addresses) const;
  // The recording of `call` at `addresses`. A missing one is captured on `idle`, and the Access must then be Sole.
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
