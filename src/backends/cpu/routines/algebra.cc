#include "backends/cpu/routines/algebra.h"

#include <limits>

#include "backends/cpu/routines/call.h"
#include "base/arithmetic.h"
#include "kernel/lower/algebra/algebra.h"
#include "passes/algebra/matrices.h"
#include "passes/rewriting.h"
#include "support/context.h"

namespace rabbet::cpu::routines {
namespace {

namespace algebra = kernel::algebra;
using algebra::Parameters;
using passes::columns;
using passes::is_transposed;
using passes::rows;

constexpr int64_t kAllRows = std::numeric_limits<int64_t>::max();

// The figures here were measured on a Zen 3. A thread is worth waking for this many cycles of a batch.
constexpr int64_t kBatchGrain = 20'000;
// Threads that share one matrix pass it between their caches, and wait for each other at each block.
constexpr int64_t kMatrixGrain = 100'000;
constexpr int64_t kRowsPerSharer = 4096;

// The most entries for which a batch is quicker with one matrix in each vector lane. Beyond that, the lanes' matrices
// leave the cache.
int64_t most_entries_in_a_lane(Op op, const Parameters& p) {
  switch (op) {
    case Op::Cholesky: return 56 * 56;
    case Op::TriangularSolve: return p.columns > 1 && p.columns < 8 ? 48 * 48 : 24 * 24;
    case Op::Lu: return 28 * 28;
    case Op::Qr:
    case Op::HouseholderProduct: return 64 * 64;
    default: return p.columns < 4 ? 1 << 16 : 0;
  }
}

bool has_lanes(Op op, const Parameters& p, int64_t lanes) {
  if (op == Op::Eigh || op == Op::Svd) return true;
  const int64_t entries = p.rows * std::max(p.columns, op == Op::TriangularSolve ? p.rows : p.reflectors);
  return 4 * p.batch >= 3 * round_up(p.batch, lanes) && entries <= most_entries_in_a_lane(op, p);
}

// Products take more flops than bundles of reflectors do, and only win that back on a matrix far beyond the caches.
// They add their subtotals one after another, so their sums would drift if the columns were very long.
bool pays_to_pack_reflectors(Op op, const Parameters& p) {
  constexpr int64_t kFewest = 1200, kLongest = 50'000;
  const int64_t reflectors = op == Op::Qr ? std::min(p.rows, p.columns) : p.reflectors;
  return std::min(reflectors, p.columns) >= kFewest && p.rows <= kLongest;
}

// Roughly the cycles for one matrix: its copies, the chain of its pivots, and its multiply-adds.
int64_t cycles_of(Op op, const Parameters& p, int64_t lanes) {
  const int64_t shorter = p.reflectors > 0 ? p.reflectors : std::min(p.rows, p.columns);
  const int64_t entries = p.rows * p.columns, per_cycle = 2 * lanes;
  switch (op) {
    case Op::Cholesky: return entries + 50 * p.rows + entries * p.rows / 6 / per_cycle;
    case Op::TriangularSolve: return entries + p.rows * p.rows / 2 + entries * p.rows / 2 / per_cycle;
    case Op::Lu: return 3 * entries + entries * shorter / 3 / per_cycle;
    case Op::TridiagonalSolve: return (30 * p.rows + 10 * entries) / lanes;
    case Op::Eigh:
    case Op::Svd: return (300 * shorter * shorter + 4 * entries * shorter) / lanes;
    default: return 2 * (entries + p.rows * p.reflectors) + 50 * shorter + entries * shorter / per_cycle;
  }
}

// Strips a transpose from `x`, as the routine can transpose at no cost while it copies its operand.
bool drop_transpose(Value& x) {
  if (!is_transposed(x)) return false;
  x = x->operand(0);
  return true;
}

// Strips the (a + a') / 2 by which JAX makes sure that a matrix is symmetric.
bool drop_symmetrizing(Value& x) {
  const Literal* const factor = x.op() == Op::Multiply ? splat_of(x->operand(1)) : nullptr;
  if (!is(x.element(), kFloat) || factor == nullptr || factor->real(0) != 0.5 || x->operand(0).op() != Op::Add)
    return false;
  const Values& terms = x->operand(0)->operands;
  for (const int i : {0, 1}) {
    if (is_transposed(terms[i]) && terms[i]->operand(0) == terms[1 - i]) {
      x = terms[1 - i];
      return true;
    }
  }
  return false;
}

// x a = b is the transpose of a' x' = b'.
void describe_solve(const TriangularSolveAttrs& attrs, Values& operands, Parameters& p) {
  const bool flips = (attrs.transposition != Transposition::None) == attrs.left_side;
  if (!attrs.left_side) std::swap(p.rows, p.columns);
  p.lower = attrs.lower != flips;
  p.transposes_a = flips != drop_transpose(operands[0]);
  p.transposes_b = !attrs.left_side != drop_transpose(operands[1]);
  p.transposes_x = !attrs.left_side;
  p.conjugates_a = attrs.transposition == Transposition::Adjoint;
  p.unit_diagonal = attrs.unit_diagonal;
}

}  // namespace

AlgebraCalls::AlgebraCalls(const Graph& graph, std::span<const int> uses, const plan::Target& target, int threads)
    : uses_(uses), target_(target), threads_(threads), rows_read_(graph.value_count) {
  for (const Value result : graph.results) rows_read_[result.id()] = kAllRows;
  for (const auto& node : graph.nodes) {
    for (const Value operand : node->operands) {
      const bool is_slice = node->op == Op::Slice && operand.type().rank() >= 2;
      int64_t& read = rows_read_[operand.id()];
      read = std::max(read, is_slice ? node->attrs<SliceAttrs>().limits.end()[-2] : kAllRows);
    }
  }
}

// Whether the result may reuse the operand's buffer. Aliasing any other operand would force a needless copy.
bool AlgebraCalls::may_overwrite(Value operand) const {
  const Op op = operand.op();
  return uses_[operand.id()] == 1 && op != Op::Parameter && op != Op::Constant && !has(op, kRearranges);
}

Values AlgebraCalls::build(Builder& builder, const Node& node, Values operands) const {
  // The operand that gives the sizes: b, in a solve or a product.
  const int64_t main = node.op == Op::HouseholderProduct && operands.size() == 2 ? 0 : std::ssize(operands) - 1;
  const Value a = operands[main];
  Parameters p = {.op = static_cast<int64_t>(node.op),
                  .element = static_cast<int64_t>(a.element()),
                  .batch = product(passes::batch_of(a)),
                  .rows = rows(a),
                  .columns = columns(a)};
  std::vector<Type> results = node.types;
  switch (node.op) {
    case Op::Cholesky:
      p.lower = node.attrs<CholeskyAttrs>().lower;
      p.keeps_zeros = node.attrs<CholeskyAttrs>().keeps_zeros;
      p.transposes_a = drop_transpose(operands[0]);
      p.symmetrizes = drop_symmetrizing(operands[0]);
      break;
    case Op::TriangularSolve: describe_solve(node.attrs<TriangularSolveAttrs>(), operands, p); break;
    case Op::Qr:
      p.kept_rows = std::clamp<int64_t>(rows_read_[node.first_value], 1, p.rows);
      results[0].dims.end()[-2] = p.kept_rows;
      break;
    case Op::HouseholderProduct:
      p.reflectors = operands[1].dims().back();
      p.packed_columns = columns(operands[0]);
      p.has_multiplicand = main > 0;
      p.by_adjoint = main > 0 && node.attrs<AxisAttrs>().axis == 0;
      p.transposes_b = main > 0 && drop_transpose(operands[main]);
      break;
    case Op::Eigh:
    case Op::Svd:
      p.vectors = node.attrs<SpectrumAttrs>().vectors;
      p.full = node.attrs<SpectrumAttrs>().full;
      break;
    default: break;
  }

  const int64_t lanes = target_.vector_bytes / byte_width(real_type(a.element()));
  const bool in_lanes = has_lanes(node.op, p, lanes);
  p.has_lanes = in_lanes;
  const bool is_serial = in_lanes || node.op == Op::TridiagonalSolve || algebra::solves_in_place(p);
  const int64_t cycles = cycles_of(node.op, p, lanes) * (is(a.element(), kComplex) ? 4 : 1);
  p.packs_reflectors = !in_lanes && pays_to_pack_reflectors(node.op, p);
  // A job has at least a register tile's columns. An LU or a QR also shares out the rows of a tall matrix.
  const bool shares_rows = node.op == Op::Lu || node.op == Op::Qr || node.op == Op::HouseholderProduct;
  const int64_t sharers =
      std::max<int64_t>(2, ceil_divide(p.columns, 2 * lanes)) * (shares_rows ? ceil_divide(p.rows, kRowsPerSharer) : 1);
  p.matrix_workers = is_serial ? 1 : std::min(useful_threads(cycles, kMatrixGrain, threads_), sharers);
  p.scratch_buffer = std::ssize(operands) + std::ssize(results);
  const int64_t scratch = algebra::scratch_per_worker(p, target_), groups = ceil_divide(p.batch, in_lanes ? lanes : 1);
  p.batch_workers =
      affordable_workers(std::min(useful_threads(cycles * p.batch, kBatchGrain, threads_), groups), scratch);
  results.push_back(scratch_type(p.batch_workers * scratch + support::kScratchAlignment));

  RoutineAttrs attrs = {text("{}{}", algebra::kPrefix, node.op), words_of(p)};
  if (operands[main] == a && results[0] == a.type() && may_overwrite(node.operand(main))) attrs.aliases = {{0, main}};
  Values values = call(builder, std::move(attrs), std::move(operands), std::move(results));
  values.pop_back();
  if (node.op == Op::Qr) {
    const Dims none(a.type().rank(), 0), missing = passes::replaced(none, passes::row_axis(a), p.rows - p.kept_rows);
    values[0] = builder.pad(values[0], builder.splat({a.element(), {}}, 0), {none, missing, none});
  }
  return values;
}

}  // namespace rabbet::cpu::routines
