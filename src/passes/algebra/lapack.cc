// Turns jaxlib's custom calls of LAPACK into ops, which give the same results up to rounding. A call stays a custom
// call if it looks in any way unusual, or if the program uses a result that the op does not provide.

#include <algorithm>
#include <set>
#include <string_view>

#include "passes/algebra/matrices.h"
#include "passes/rewriting.h"
#include "passes/stages.h"

namespace rabbet::passes {
namespace {

using enum Comparison;

// Above this, LAPACK divides and conquers, and its vectors have other signs than those of a QR iteration.
constexpr int64_t kLargestSpectrum = 25;
// Each lane of an Svd has a matrix of its own, and with more entries than this they crowd the cache.
constexpr int64_t kMostSvdEntries = 2048;

bool tests_for_zero(const Node& node) {
  if (node.op != Op::Compare || node.attrs<CompareAttrs>().direction != Eq) return false;
  const Literal* const other = splat_of(node.operand(1));
  return other != nullptr && other->type().element == ElementType::S32 && other->integer(0) == 0;
}

// How the results of custom calls are used.
class Uses {
 public:
  explicit Uses(const Graph& graph) {
    note(graph.results, false);
    for_each_node(graph, [&](const Node& node) {
      note(node.operands, tests_for_zero(node));
      for (const GraphPtr& region : node.regions) note(region->results, false);
    });
  }

  bool is_used(const Node& call, int result) const { return used_.contains({&call, result}); }
  // Whether the result is used for anything but a comparison with zero.
  bool is_read(const Node& call, int result) const { return read_.contains({&call, result}); }

 private:
  void note(const Values& values, bool only_tests) {
    for (const Value value : values) {
      if (value.op() != Op::CustomCall) continue;
      used_.emplace(value.node, value.index);
      if (!only_tests) read_.emplace(value.node, value.index);
    }
  }

  std::set<std::pair<const Node*, int>> used_, read_;
};

// The call's target without its prefix and type letter, such as "getrf_ffi". Empty unless `node` calls LAPACK.
std::string_view routine_of(const Node& node) {
  using enum ElementType;
  if (node.op != Op::CustomCall || node.operands.empty() || node.has_effects()) return {};
  constexpr std::pair<std::string_view, ElementType> kPrefixes[] = {
      {"lapack_s", F32}, {"lapack_d", F64}, {"lapack_c", C64}, {"lapack_z", C128}};
  const std::string_view target = node.attrs<CustomCallAttrs>().target;
  for (const auto& [prefix, element] : kPrefixes) {
    if (target.starts_with(prefix) && node.operand(0).element() == element) return target.substr(prefix.size());
  }
  return {};
}

// Whether the handler sees the arrays as the graph does: those of `rank` as column-major matrices, and the rest as they
// are. None may be empty.
bool are_usual(const std::vector<Type>& types, const std::vector<Dims>& layouts, int64_t rank) {
  for (size_t i = 0; i < layouts.size(); ++i) {
    Dims layout = all_axes(types[i].rank());
    std::ranges::reverse(layout);
    if (types[i].rank() == rank) std::swap(layout[0], layout[1]);
    if (layouts[i] != layout || types[i].size() == 0) return false;
  }
  return !layouts.empty();
}

// Translates one call. Each routine's method returns replacements for the call's results, or nothing to keep the call.
class Call {
 public:
  Call(Builder& builder, const Node& call, const Values& operands, const Uses& uses, const MatrixPolicy& policy)
      : builder_(builder),
        call_(call),
        operands_(operands),
        uses_(uses),
        policy_(policy),
        routine_(routine_of(call)),
        a_(builder, operands[routine_ == "gtsv_ffi" ? operands.size() - 1 : 0]) {}

  Values replacement() const {
    const auto& attrs = call_.attrs<CustomCallAttrs>();
    const int64_t rank = a_.type().rank();
    if (rank < 2 || attrs.laid_out || !are_usual(types_of(operands_), attrs.operand_layouts, rank) ||
        !are_usual(call_.types, attrs.result_layouts, rank)) {
      return {};
    }
    if (routine_ == "potrf_ffi") return potrf();
    if (routine_ == "trsm_ffi") return trsm();
    if (routine_ == "getrf_ffi") return getrf();
    const bool is_complex = is(a_.element(), kComplex);
    if (routine_ == "geqrf_ffi") return geqrf();
    if (routine_ == (is_complex ? "ungqr_ffi" : "orgqr_ffi")) return orgqr();
    if (routine_ == (is_complex ? "unmqr_ffi" : "ormqr_ffi")) return ormqr();
    if (routine_ == "gtsv_ffi") return gtsv();
    if (routine_ == (is_complex ? "heevd_ffi" : "syevd_ffi")) return syevd();
    return routine_ == "gesdd_ffi" ? gesdd() : Values();
  }

 private:
  // If the matrix is not positive definite, LAPACK leaves a partial factor. The op gives NaNs instead, and its `info`
  // says only whether it failed.
  Values potrf() const {
    if (!is_square() || !has_types({a_.type()}, {a_.type(), status()}) || uses_.is_read(call_, 1)) return {};
    const bool lower = option("uplo") == 'L';
    const Term factor = a_.with(add(Op::Cholesky, {a_}, CholeskyAttrs{lower, /*keeps_zeros=*/true})[0]);
    return {triangle_mask(a_, lower).select(factor, a_), failures(factor)};
  }

  Values trsm() const {
    if (!is_square() || operands_.size() != 2 || operands_[1].type().rank() != a_.type().rank()) return {};
    const bool is_left = option("side") == 'L';
    const Type b = is_left ? each({rows(a_), columns(operands_[1])}) : each({rows(operands_[1]), rows(a_)});
    if (!has_types({a_.type(), b}, {b}) || !has("side", "LR") || !has("trans_x", "NTC") || !has("diag", "NU"))
      return {};
    const auto transposition = static_cast<Transposition>(std::string_view("NTC").find(option("trans_x")));
    return add(Op::TriangularSolve, operands_,
               TriangularSolveAttrs{is_left, option("uplo") == 'L', option("diag") == 'U', transposition});
  }

  Values getrf() const {
    if (!has_types({a_.type()}, {a_.type(), each({diagonal()}).with(ElementType::S32), status()})) return {};
    const Values lu = add(Op::Lu, {a_});
    return {lu[0], a_.with(lu[1]) + 1, lu[3]};
  }

  Values geqrf() const {
    return has_types({a_.type()}, {a_.type(), each({diagonal()})}) ? add(Op::Qr, {a_}) : Values();
  }

  Values orgqr() const {
    if (operands_.size() != 2 || operands_[1].type().rank() == 0) return {};
    const int64_t count = operands_[1].dims().back();
    if (!has_types({a_.type(), each({count})}, {a_.type()}) || count > columns(a_) || columns(a_) > rows(a_)) return {};
    return add(Op::HouseholderProduct, operands_);
  }

  // c Q is the adjoint of Q* c*.
  Values ormqr() const {
    const std::optional<int64_t> is_left = scalar("left", ElementType::Pred),
                                 is_adjoint = scalar("transpose", ElementType::Pred);
    if (operands_.size() != 3 || !is_left || !is_adjoint) return {};
    if (operands_[1].type().rank() == 0 || operands_[2].type().rank() != a_.type().rank()) return {};
    const Term c = a_.with(operands_[2]);
    const int64_t count = operands_[1].dims().back();
    const Type wanted = *is_left != 0 ? each({rows(a_), columns(c)}) : each({rows(c), rows(a_)});
    if (!has_types({a_.type(), each({count}), wanted}, {wanted}) || count > diagonal()) return {};
    const auto sided = [&](Term x) { return *is_left != 0 ? x : adjoint(x); };
    return {sided(c.with(
        add(Op::HouseholderProduct, {a_, operands_[1], sided(c)}, AxisAttrs{*is_left == *is_adjoint ? 0 : 1})[0]))};
  }

  // The call's first three results are the overwritten diagonals, which the op does not provide.
  Values gtsv() const {
    const Type line = each({rows(a_)});
    if (!has_types({line, line, line, a_.type()}, {line, line, line, a_.type(), status()})) return {};
    if (uses_.is_used(call_, 0) || uses_.is_used(call_, 1) || uses_.is_used(call_, 2)) return {};
    if (stays_a_call(Op::TridiagonalSolve, /*by_default=*/false)) return {};
    const Values solved = add(Op::TridiagonalSolve, operands_);
    return {operands_[0], operands_[1], operands_[2], solved[0], solved[1]};
  }

  Values syevd() const {
    if (!is_square() || !has_types({a_.type()}, {a_.type(), spectrum(), status()}) || option("mode") != 'V') return {};
    if (stays_a_call(Op::Eigh, rows(a_) > kLargestSpectrum) || uses_.is_read(call_, 2)) return {};
    const bool vectors = uses_.is_used(call_, 0);
    const Values results = add(Op::Eigh, {option("uplo") == 'L' ? a_ : adjoint(a_)}, SpectrumAttrs{vectors});
    return {vectors ? results[1] : a_, results[0], failures(results[0])};
  }

  // The call's first result is the overwritten operand, which the op does not provide.
  Values gesdd() const {
    if (call_.types.size() != 5 || !has("mode", "ASN") || uses_.is_used(call_, 0) || uses_.is_read(call_, 4)) return {};
    const bool vectors = uses_.is_used(call_, 2) || uses_.is_used(call_, 3), full = vectors && option("mode") == 'A';
    const int64_t m = rows(a_), n = columns(a_), k = diagonal();
    const Type u = vectors ? each({m, full ? m : k}) : call_.types[2],
               v = vectors ? each({full ? n : k, n}) : call_.types[3];
    if (!has_types({a_.type()}, {a_.type(), spectrum(), u, v, status()}) || (vectors && option("mode") == 'N'))
      return {};
    const int64_t entries = std::max(m, n) * (full ? std::max(m, n) : k);
    if (stays_a_call(Op::Svd, k > kLargestSpectrum || entries > kMostSvdEntries)) return {};
    const Values results = add(Op::Svd, {a_}, SpectrumAttrs{vectors, full});
    return {a_, results[0], vectors ? results[1] : builder_.splat(u, 0), vectors ? results[2] : builder_.splat(v, 0),
            failures(results[0])};
  }

  bool stays_a_call(Op op, bool by_default) const {
    return policy_ ? policy_(op, a_.type()) == Matrices::Lapack : by_default;
  }

  std::optional<int64_t> scalar(std::string_view name, ElementType element) const {
    for (const ConfigEntry& entry : call_.attrs<CustomCallAttrs>().config) {
      const auto* literal = std::get_if<Literal>(&entry.value);
      if (entry.name == name && literal && literal->type() == Type{element, {}}) return literal->integer(0);
    }
    return std::nullopt;
  }
  // An option's letter, or zero.
  char option(std::string_view name) const { return static_cast<char>(scalar(name, ElementType::U8).value_or(0)); }
  bool has(std::string_view name, std::string_view letters) const {
    return letters.find(option(name)) != std::string_view::npos;
  }
  bool has_types(const std::vector<Type>& operands, const std::vector<Type>& results) const {
    return types_of(operands_) == operands && call_.types == results;
  }
  // The routines on square matrices all read one triangle.
  bool is_square() const { return rows(a_) == columns(a_) && has("uplo", "LU"); }

  int64_t diagonal() const { return std::min(rows(a_), columns(a_)); }
  Type each(const Dims& dims) const { return {a_.element(), concatenated(batch_of(a_), dims)}; }
  Type status() const { return each({}).with(ElementType::S32); }
  Type spectrum() const { return each({diagonal()}).with(real_type(a_.element())); }

  Values add(Op op, Values operands, SharedAttributes attributes = {}) const {
    return builder_.add({.op = op, .operands = std::move(operands), .attributes = std::move(attributes)}).results();
  }
  Term failures(Value result) const { return succeeds(builder_, *result.node).apply(Op::Not).to(ElementType::S32); }

  Builder& builder_;
  const Node& call_;
  const Values& operands_;
  const Uses& uses_;
  const MatrixPolicy& policy_;
  std::string_view routine_;
  Term a_;  // The operand that says how large the matrices are.
};

// The predicate of which `info` is the negation, if Call::failures made it so.
Value success_of(Value info) {
  return info.op() == Op::Convert && info->operand(0).op() == Op::Not && info->operand(0).element() == ElementType::Pred
             ? info->operand(0)->operand(0)
             : Value();
}

}  // namespace

GraphPtr replace_lapack(const GraphPtr& graph, const MatrixPolicy& policy) {
  if (!any_node(*graph, [](const Node& node) { return !routine_of(node).empty() || is_linear_algebra(node.op); })) {
    return graph;
  }
  const Uses uses(*graph);
  return rewrite(graph,
                 [&](Builder& builder, const Node& node, const Values& operands,
                     const std::vector<GraphPtr>& regions) -> std::optional<Values> {
                   builder.set_location(node.location);
                   Values results;
                   if (!routine_of(node).empty()) {
                     results = Call(builder, node, operands, uses, policy).replacement();
                   } else if (node.op == Op::While) {
                     results = with_permutation_from_lu(builder, respecified(node, operands, regions));
                   } else {
                     const Value value =
                         tests_for_zero(node) ? success_of(operands[0]) : without_masks(builder, node, operands);
                     if (value) results = {value};
                   }
                   return results.empty() ? std::nullopt : std::optional(results);
                 });
}

}  // namespace rabbet::passes
