#pragma once

#include <map>

#include "backends/cpu/weights.h"
#include "base/digest.h"

// Packs a library's constant weights at export time, so that no call has to.
//
// Its programs may want the same weights in different layouts: a product wants packed panels, its gradient wants those
// of the transpose, and a lookup wants rows. To store them once, the first pack that any program makes of a constant is
// the form that is kept. Everything else reads the constant through a view that undoes that pack.

namespace rabbet::cpu {

class Packs {
 public:
  // Records the packs in a prepared graph, for the constants that have no stored form yet.
  void keep_from(const Graph& prepared);
  // Replaces the packs of constants with their results, and the constants that are kept packed with views.
  GraphPtr apply(const GraphPtr& prepared) const;

 private:
  struct Kept {
    GraphPtr packing;
    Literal packed;
  };

  const Kept* find(const Node& constant) const;

  std::map<std::pair<Digest, std::string>, Kept> kept_;  // By the bytes and the type of the constant.
};

}  // namespace rabbet::cpu
