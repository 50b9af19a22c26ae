#pragma once

#include <map>

#include "backends/cpu/weights.h"
#include "base/digest.h"

// Packs a library's constant weights as it is written, so that no call has to.
//
// Its programs may want the same weights in different layouts: a product wants packed panels, its gradient wants those
// of the transpose, and a lookup wants rows. To store them once, the first pack that any program makes of a constant is
// the form that is kept. Everything else reads the constant through a view that undoes that pack.

namespace rabbet::cpu {

class Packs {
 public:
  // Keeps the packs that a prepared graph makes, of the constants that have none yet.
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
