#pragma once

#include <optional>
#include <utility>

#include "plan/gemm.h"

namespace rabbet::plan {

struct GemmTile {
  int64_t rows = 0, panels = 0;
};

// The most panels in a block of the right operand.
int64_t most_panels(const Gemm& gemm, const Target& target);

// The cost model that chooses the tile sizes for a GEMM's nest.
class GemmSizes {
 public:
  GemmSizes(const Nest& nest, const Target& target);

  // The indices of the nest's stages. The packs come before the product, and the epilogue after.
  size_t product() const { return product_; }
  std::optional<size_t> pack_of(int operand) const;

  double cycles_with(GemmTile tile) const;
  // The best tile for a few threads.
  GemmTile choose_tile() const;
  // If many threads would gain from smaller tiles than `tile`, this gives a cell and a grid whose largest size is about
  // that of `tile`. Otherwise the cell is `tile`.
  std::pair<GemmTile, std::optional<Grid>> refine(GemmTile tile) const;

 private:
  int64_t count_tiles(GemmTile tile) const;
  bool lacks_tiles(GemmTile tile) const;
  double share_of(GemmTile tile) const;
  double time_on(int64_t threads, GemmTile tile) const;
  GemmTile choose_cell(GemmTile tile) const;

  const Nest& nest_;
  const Target& target_;
  size_t product_;
  const Node& node_;
  Gemm gemm_;
};

}  // namespace rabbet::plan
