// What a GEMM's shape says about how to run it. gemm_tiles.cc writes its loops.

#include "plan/gemm.h"

#include <algorithm>
#include <utility>

#include "base/arithmetic.h"

namespace rabbet::plan {
namespace {

// The microkernel has a pointer for each row, and x86 has no registers for more.
constexpr int64_t kMostRegisterRows = 8;
// An operand that a tile packs is packed again by each other tile that reads it. Up to this many rows or columns of the
// other operand fit in one tile, so that the packing is done only once.
constexpr int64_t kLongestTileSide = 512;
// The most features that an attention head is taken to have.
constexpr int64_t kWidestHead = 256;
// A pack of more instructions than this for each element is never repeated.
constexpr double kCheapPackInstructions = 8;

// This counts short, unrolled reductions too, as they have variables for their terms just as an anchor does.
bool has_reduction(const Stage& stage) { return stage.extents != stage.dims; }

// Whether the right operand is small beside an array of all the GEMM's rows and `width` columns. Each tile of a few
// rows reads the whole right operand, so that should be in the cache, unless the tall array is too large to store.
bool is_tall(const Gemm& gemm, int64_t width, const Target& target) {
  const int64_t rhs = gemm.terms * gemm.columns, tall = gemm.rows * width;
  const bool is_near = rhs * byte_width(gemm.rhs_element) <= 2 * target.l2_bytes;
  const bool has_many_heads = gemm.batch > 1 && std::min(gemm.terms, gemm.columns) <= kWidestHead &&
                              gemm.batch * tall * byte_width(gemm.unit.accumulator) > 64 * target.l2_bytes;
  return tall >= (is_near || has_many_heads ? 2 : 16) * rhs;
}

}  // namespace

Gemm::Gemm(const Node& node)
    : unit(unit_of(static_cast<DotInstruction>(node.attrs<GemmAttrs>().instruction), node.type().element)),
      rhs_element(node.operand(1).element()),
      batch(node.type().dims[0]),
      rows(node.type().dims[1]),
      columns(node.type().dims[2]),
      terms(node.operand(0).dims()[1] * node.operand(0).dims()[3]),
      blocks(node.operand(1).dims()[1]),
      depth(node.operand(1).dims()[3] * unit.group),
      panels(node.operand(1).dims()[2]),
      panel(node.operand(1).dims()[4]),
      lhs_stride(node.operand(0).dims()[3]) {}

// A panel as wide as an eighth of the vector registers leaves room for six rows: 6 by 2 vectors with 16 registers, and
// 6 by 4 with 32. Arm's matrix instructions fill the registers with a tile of 8 by 12. AMX's eight registers hold 2 by
// 2 tiles of sums and two tiles of each operand.
int64_t panel_columns(const MultiplyUnit& unit, int64_t columns, const Target& target) {
  const int64_t run = unit.has_tiles() ? unit.columns(target) : unit.columns(target) * unit.rows;
  const int64_t runs = unit.has_tiles() ? 2 : unit.rows > 1 ? 3 : target.vector_registers / 8;
  return std::min(runs * run, round_up(columns, run));
}

// Beside its accumulators, a tile holds a row of the panel and an element of the left operand.
int64_t register_rows(const Gemm& gemm, const Target& target) {
  const MultiplyUnit& unit = gemm.unit;
  if (unit.has_tiles()) return int64_t{2} * unit.rows;
  const int64_t vectors = gemm.panel / unit.columns(target);
  return std::min((target.vector_registers - unit.spare_registers - vectors - 1) / vectors * unit.rows,
                  kMostRegisterRows);
}

bool spreads_rows(const Gemm& gemm, const Target& target) {
  return gemm.lhs_stride == gemm.terms && gemm.columns >= 2 * gemm.terms && is_tall(gemm, gemm.columns, target);
}

bool gathers_rows(const Gemm& gemm, const Target& target) {
  return gemm.lhs_stride == gemm.terms && gemm.terms >= 2 * gemm.columns && is_tall(gemm, gemm.terms, target);
}

bool is_cheap_pack(const Stage& pack) {
  double instructions = 0;
  for (const Work& work : pack.work) instructions += work.instructions;
  return instructions <= kCheapPackInstructions;
}

bool packs_in_tiles(const Node& gemm, int operand, const Stage& pack, const Target& target) {
  const Gemm sizes(gemm);
  const Type& packed = gemm.operand(operand).type();
  if (has_reduction(pack) || updates_in_place(*pack.root) || pack.outputs.size() > 1 || pack.dims != packed.dims ||
      packed.dims[1] != sizes.blocks) {
    return false;
  }
  const bool is_packed_once = (operand == 0 ? sizes.columns : sizes.rows) <= kLongestTileSide;
  // A whole copy that outgrows the caches costs more than packing twice.
  return is_packed_once || (is_cheap_pack(pack) && packed.bytes() > 16 * target.l2_bytes);
}

std::optional<Stage> as_epilogue(const Stage& stage, const Node& gemm, IndexSpace& space) {
  const Dims& dims = gemm.type().dims;
  if (has_reduction(stage) || stage.root->op == Op::Gemm || updates_in_place(*stage.root) ||
      !stage.split_points.empty() || product(stage.dims) != product(dims)) {
    return std::nullopt;
  }
  Stage moved = stage;
  moved.extents = moved.dims = dims;
  moved.axes.assign(dims.size(), {});
  moved.written = flatten({space.variable(0, dims[0]), space.variable(1, dims[1]), space.variable(2, dims[2])}, dims);
  const Point point = unflatten(space, moved.written, stage.dims);
  for (auto& [source, offset] : moved.reads) {
    offset = offset_at(offset, point, space);
    // An epilogue runs a row at a time, so a transposed read would be slow in it.
    const bool suits = source.node == &gemm ? offset == moved.written : step_of(offset, 2, space) <= 1;
    if (!suits) return std::nullopt;
  }
  for (Work& work : moved.work) {
    const Variables before = std::exchange(work.variables, 0);
    for (int64_t axis = 0; axis < std::ssize(point); ++axis) {
      if (before & variable_bit(axis)) work.variables |= point[axis].variables();
    }
  }
  return moved;
}

}  // namespace rabbet::plan
