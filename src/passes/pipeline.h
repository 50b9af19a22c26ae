#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "ir/graph.h"

// The pipeline's passes by name, for finding a fault in one.

namespace rabbet::passes {

// The most elements of a constant that folding reads. No pass copies the elements of a larger one, and the disk cache
// relies on that to keep them off the disk.
inline constexpr int64_t kMaxFoldedOperand = 4096;

struct PassInfo {
  std::string_view name;
  bool is_optional;  // If not, back ends rely on the pass, and it cannot be disabled.
};

// In the order in which they first run.
std::span<const PassInfo> all_passes();

// What becomes of an op of linear algebra on matrices that are not tiny.
enum class Matrices : uint8_t {
  Kept,      // It stays an op, for a routine of the back end's.
  Expanded,  // It becomes loops of simpler ops. Eigh and Svd cannot.
  Lapack,    // If JAX wrote it as a call of LAPACK, it stays one.
};
using MatrixPolicy = std::function<Matrices(Op op, const Type& matrices)>;

// The policy of a back end that has no routines.
inline Matrices expand_all(Op op, const Type& /*matrices*/) {
  return op == Op::Eigh || op == Op::Svd ? Matrices::Lapack : Matrices::Expanded;
}

struct Controls {
  std::span<const std::string> disabled;
  // If set, this is called with the graph after each run of each pass.
  std::function<void(std::string_view pass, const GraphPtr& graph)> observer;
  // If unset, all are kept, apart from eigenproblems and SVDs that are too large for the routines of src/support.
  MatrixPolicy matrices;
};

// Throws InvalidArgument unless `pass` names one that can be disabled.
void require_optional(std::string_view pass);

GraphPtr optimize(const GraphPtr& graph, const Controls& controls);

}  // namespace rabbet::passes
