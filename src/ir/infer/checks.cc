#include "ir/infer/checks.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>

namespace rabbet::infer {
namespace {

// Far beyond any use, and low enough that work quadratic in a rank is no concern.
constexpr int64_t kMaxRank = 256;

std::string describe(Families families) {
  std::vector<std::string_view> names;
  if ((families & kPred) != 0) names.emplace_back("booleans");
  if ((families & kInteger) == kInteger) names.emplace_back("integers");
  if ((families & kInteger) == kSigned) names.emplace_back("signed integers");
  if ((families & kInteger) == kUnsigned) names.emplace_back("unsigned integers");
  if ((families & kFloat) != 0) names.emplace_back("floats");
  if ((families & kComplex) != 0) names.emplace_back("complex numbers");
  if ((families & kToken) != 0) names.emplace_back("tokens");
  return join(names, " or ");
}

void require_valid(const Node& node, const Types& types) {
  for (const Type& type : types) {
    require(type.rank() <= kMaxRank, node, "", "an array may have at most {} axes, got {}", kMaxRank, type.rank());
    if (is_valid(type)) continue;
    require(type.element != ElementType::Token, node, "", "a token has no axes, got {}", type);
    const bool negative = std::any_of(type.dims.begin(), type.dims.end(), [](int64_t size) { return size < 0; });
    fail(node, "", negative ? "sizes must not be negative, got {}" : "{} is too large: its bytes overflow 64 bits",
         type);
  }
}

bool have_types(const Values& values, const Types& types) {
  return std::equal(values.begin(), values.end(), types.begin(), types.end(),
                    [](Value value, const Type& type) { return value.type() == type; });
}

void check_against_row(const Node& node, const OpInfo& row) {
  if (row.arity != kVariadic) require_count(node, "", "operands", node.operands.size(), row.arity);
  if (row.regions != kVariadic) require_count(node, "", "regions", node.regions.size(), row.regions);
  if (node.operands.empty()) return;
  require_family(node, "the operand", node.operand(node.op == Op::Select ? 1 : 0).type(), row.accepts);
  if ((row.accepts & kToken) != 0) return;
  for (const Value operand : node.operands) require_family(node, "each operand", operand.type(), kAnyElement);
}

}  // namespace

Types result_types(const Node& node) {
  const OpInfo& row = info(node.op);
  check_against_row(node, row);
  require_valid(node, node.types);
  Types types = row.infer(node);
  if (node.types.empty()) {
    require_valid(node, types);
  } else if (types != node.types) {
    fail(node, "", "the result must be {}, but is declared as {}", types.empty() ? "empty" : join(types, ", "),
         join(node.types, ", "));
  }
  return types;
}

std::string to_string(const List& list) { return "[" + join(list.items) + "]"; }

void reject(const Node& node, std::string_view constraint, const std::string& message) {
  if (constraint.empty()) throw invalid(node.location, "{}: {}", node.op, message);
  throw invalid(node.location, "{}: {} ({})", node.op, message, constraint);
}

Types one(Type type) {
  Types types;
  types.push_back(std::move(type));
  return types;
}

const Type& declared(const Node& node) {
  require_count(node, "", "declared results", node.types.size(), 1);
  require_family(node, "the result", node.type(), kAnyElement);
  return node.type();
}

void require_axis(const Node& node, std::string_view constraint, std::string_view what, int64_t axis, int64_t rank) {
  require(0 <= axis && axis < rank, node, constraint, "{} must lie in [0, {}), got {}", what, rank, axis);
}

void require_axes(const Node& node, std::string_view constraint, std::string_view what, const Dims& axes,
                  int64_t rank) {
  for (const int64_t axis : axes) require_axis(node, constraint, what, axis, rank);
}

void require_unique(const Node& node, std::string_view constraint, std::string_view what, const Dims& axes) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    require(axis - axes.begin() <= kMaxRank && std::find(axes.begin(), axis, *axis) == axis, node, constraint,
            "{} must name no axis twice, got {}", what, List{axes});
  }
}

void require_ascending(const Node& node, std::string_view constraint, std::string_view what, const Dims& axes) {
  require(std::adjacent_find(axes.begin(), axes.end(), std::greater_equal<>()) == axes.end(), node, constraint,
          "{} must ascend and name no axis twice, got {}", what, List{axes});
}

void require_permutation(const Node& node, std::string_view constraint, std::string_view what, const Dims& axes,
                         int64_t rank) {
  require(std::cmp_equal(axes.size(), rank), node, constraint, "{} must name {} axes, got {}", what, rank, List{axes});
  require_axes(node, constraint, what, axes, rank);
  require_unique(node, constraint, what, axes);
}

void require_count(const Node& node, std::string_view constraint, std::string_view what, size_t count, int64_t wanted) {
  require(std::cmp_equal(count, wanted), node, constraint, "the number of {} must be {}, got {}", what, wanted, count);
}

void require_family(const Node& node, std::string_view what, const Type& type, Families families) {
  if (!is(type.element, families)) fail(node, "", "{} must hold {}, got {}", what, describe(families), type);
}

void require_type(const Node& node, std::string_view constraint, std::string_view what, const Type& type,
                  const Type& wanted) {
  require(type == wanted, node, constraint, "{} must be {}, got {}", what, wanted, type);
}

void require_same_element(const Node& node, std::string_view constraint, const Type& a, const Type& b) {
  require(a.element == b.element, node, constraint, "element types must match, got {} and {}", a, b);
}

void require_same_dims(const Node& node, std::string_view constraint, const Type& a, const Type& b) {
  require(a.dims == b.dims, node, constraint, "shapes must match, got {} and {}", a, b);
}

void require_signature(const Node& node, std::string_view constraint, std::string_view what, const Graph& region,
                       const Types& parameters, const Types& results) {
  if (have_types(region.parameters, parameters) && have_types(region.results, results)) return;
  fail(node, constraint, "{} must have the type ({}) -> ({}), got ({}) -> ({})", what, join(parameters, ", "),
       join(results, ", "), join(region.parameter_types(), ", "), join(region.result_types(), ", "));
}

void require_combiner(const Node& node, std::string_view constraint, const Graph& region,
                      std::span<const Value> inputs) {
  Types scalars;
  for (const Value input : inputs) scalars.push_back({input.element(), {}});
  Types pairs = scalars;
  pairs.insert(pairs.end(), scalars.begin(), scalars.end());
  require_signature(node, constraint, "the combining region", region, pairs, scalars);
}

int64_t padded_size(const Node& node, int64_t size, int64_t low, int64_t high, int64_t interior) {
  // Bounding each term lets later index arithmetic add them in any order.
  constexpr int64_t kLimit = std::numeric_limits<int64_t>::max() / 4;
  const auto fits = [](int64_t term) { return -kLimit <= term && term <= kLimit; };
  int64_t gaps = 0;
  const bool overflows = __builtin_mul_overflow(std::max<int64_t>(size - 1, 0), interior, &gaps);
  require(!overflows && fits(size) && fits(low) && fits(high) && fits(interior) && fits(gaps), node, "",
          "an axis of {} is too large with padding of {} before, {} after and {} between", size, low, high, interior);
  return size + gaps + low + high;
}

int64_t window_count(const Node& node, const WindowConstraints& constraints, const WindowAxis& window, int64_t size) {
  require(window.stride > 0, node, constraints.stride, "strides must be positive, got {}", window.stride);
  require(window.base_dilation > 0, node, constraints.base_dilation, "base dilations must be positive, got {}",
          window.base_dilation);
  require(window.window_dilation > 0, node, constraints.window_dilation, "window dilations must be positive, got {}",
          window.window_dilation);
  const int64_t padded = padded_size(node, size, window.pad_low, window.pad_high, window.base_dilation - 1);
  const int64_t extent = padded_size(node, window.size, 0, 0, window.window_dilation - 1);
  return padded <= 0 || extent > padded ? 0 : (padded - extent) / window.stride + 1;
}

}  // namespace rabbet::infer
