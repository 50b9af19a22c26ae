#include "formats/stablehlo/quantization.h"

#include <algorithm>
#include <cmath>

#include "ir/term.h"

namespace rabbet::formats::stablehlo {
namespace {

using mlir::DeclaredType;
using mlir::Quantization;

void check(const Site& site, const Quantization& scheme, const Type& stored) {
  const auto& [expressed, min, max, axis, scales, zero_points] = scheme;
  const int bits = bit_width(stored.element);
  if (!is(stored.element, kInteger) || bits > 32) throw site.invalid("a quantized array cannot be a {}", stored);
  const int64_t lowest = is(stored.element, kSigned) ? -(int64_t{1} << (bits - 1)) : 0;
  if (min < lowest || min >= max || max >= lowest + (int64_t{1} << bits)) {
    throw site.invalid("{} cannot hold a quantized range of {} to {}", stored.element, min, max);
  }
  if (axis && (*axis < 0 || *axis >= stored.rank() || stored.dims[*axis] != std::ssize(scales) ||
               scales.size() != zero_points.size())) {
    throw site.invalid("{} needs a scale and a zero point for each index along axis {}, got {}", stored, *axis,
                       scales.size());
  }
  for (const double scale : scales) {
    if (!(scale > 0 && std::isfinite(scale))) throw site.invalid("a scale must be positive and finite, got {}", scale);
  }
  for (const int64_t zero_point : zero_points) {
    if (zero_point < lowest || zero_point >= lowest + (int64_t{1} << bits)) {
      throw site.invalid("{} cannot hold the zero point {}", stored.element, zero_point);
    }
  }
}

// dequantize() and quantize() return the array unchanged if `type` is not quantized.
Value dequantize(const Site& site, Value stored, const DeclaredType& type) {
  if (!type.quantization) return stored;
  const Quantization& scheme = *type.quantization;
  check(site, scheme, stored.type());
  Builder& builder = site.builder;
  Term x(builder, stored);
  if (std::ranges::any_of(scheme.zero_points, [](int64_t zero_point) { return zero_point != 0; })) {
    x = x.to(bit_width(x.element()) < 32 ? ElementType::S32 : ElementType::S64);
    x = x - x.with(spread(builder, scheme.zero_points, scheme.axis, x.type()));
  }
  x = x.to(scheme.expressed);
  return x * x.with(spread(builder, scheme.scales, scheme.axis, x.type()));
}

Value quantize(const Site& site, Value real, const DeclaredType& type) {
  if (!type.quantization) return real;
  const Quantization& scheme = *type.quantization;
  check(site, scheme, real.type().with(type.array.element));
  Builder& builder = site.builder;
  Term x = Term(builder, real).to(scheme.expressed);
  x = x / x.with(spread(builder, scheme.scales, scheme.axis, x.type())) +
      x.with(spread(builder, scheme.zero_points, scheme.axis, x.type()));
  const auto limit = [&](int64_t end) { return x.filled(static_cast<double>(end)); };
  const Value clamped = site.add({.op = Op::Clamp, .operands = {limit(scheme.min), x, limit(scheme.max)}}).front();
  return x.with(clamped).apply(Op::RoundEven).to(type.array.element);
}

// Whether an integer stands for the same number in both types. The quantized axis is not compared, as an op such as a
// transpose moves it.
bool scale_alike(const DeclaredType& a, const DeclaredType& b) {
  if (!a.quantization || !b.quantization) return !a.quantization && !b.quantization;
  return a.array.element == b.array.element && a.quantization->scales == b.quantization->scales &&
         a.quantization->zero_points == b.quantization->zero_points;
}

// Whether any quantized operand differs from the first result in its storage type, scales or zero points.
bool rescales(const Site& site) {
  return std::ranges::any_of(site.source.operands, [&](mlir::ValueId id) {
    const DeclaredType& type = site.importer.type_of(id);
    return type.quantization && !scale_alike(type, site.declared_result());
  });
}

bool works_on_reals(const Site& site) {
  constexpr std::string_view kOthers[] = {"batch_norm_grad",
                                          "batch_norm_inference",
                                          "batch_norm_training",
                                          "cholesky",
                                          "convolution",
                                          "cross-replica-sum",
                                          "dot",
                                          "dot_general",
                                          "dynamic_conv",
                                          "dynamic_iota",
                                          "einsum",
                                          "exp2",
                                          "iota",
                                          "log2",
                                          "triangular_solve",
                                          "unary_einsum",
                                          "uniform_dequantize",
                                          "uniform_quantize"};
  constexpr std::string_view kMoves[] = {
      "dynamic_broadcast_in_dim", "dynamic_gather", "dynamic_pad",       "dynamic_reshape", "dynamic_slice",
      "dynamic_update_slice",     "gather",         "real_dynamic_slice"};
  const std::string_view name = site.name();
  if (has(site.op, kRearranges) || std::ranges::count(kMoves, name) > 0) return rescales(site);
  if (name == "bitcast_convert" || name.ends_with("constant")) return false;
  return has(site.op, kElementwise) || name.starts_with("chlo.") || name.starts_with("mhlo.") ||
         name.starts_with("arith.") || std::ranges::count(kOthers, name) > 0;
}

Values import_on_integers(Site& site, Rule rule) {
  if ((site.op == Op::SelectAndScatter || has(site.op, kCollective)) && !site.source.regions.empty() &&
      rescales(site)) {
    throw site.unimplemented("no support for a result with other scales than the operands");
  }
  Values results = rule(site);
  // MLIR's integer constants are signless, so this gives the constant the signedness of the storage type.
  if (site.op == Op::Constant && bit_width(results.front().element()) == bit_width(site.result_element())) {
    return {site.builder.bitcast(results.front(), site.result_element())};
  }
  return results;
}

}  // namespace

bool has_quantized_types(const Site& site) {
  const auto is_quantized = [](const DeclaredType* type) { return type->quantization != nullptr; };
  return std::ranges::any_of(site.declared_results, is_quantized) ||
         std::ranges::any_of(site.source.operands,
                             [&](mlir::ValueId id) { return is_quantized(&site.importer.type_of(id)); });
}

Values import_quantized(Site& site, Rule rule) {
  if (!works_on_reals(site)) return import_on_integers(site, rule);
  const Values stored = site.operands;
  for (size_t i = 0; i < stored.size(); ++i) site.operands[i] = dequantize(site, stored[i], site.declared_operand(i));
  const Values reals = site.operands;

  const auto declared = site.declared_results;
  std::vector<DeclaredType> expressed;
  for (const DeclaredType* type : declared) {
    expressed.push_back(*type);
    if (type->quantization) expressed.back().array.element = type->quantization->expressed;
  }
  std::vector<const DeclaredType*> pointers;
  for (const DeclaredType& type : expressed) pointers.push_back(&type);
  site.declared_results = pointers;
  Values results = rule(site);
  site.declared_results = declared;
  if (results.size() != declared.size())
    throw site.invalid("expected {} results, got {}", results.size(), declared.size());

  for (size_t i = 0; i < results.size(); ++i) {
    Value& x = results[i];
    const bool is_product = (x.op() == Op::Dot || x.op() == Op::Convolution) && reals.size() >= 2 &&
                            x->operands == Values{reals[0], reals[1]};
    if (is_product && site.declared_operand(0).quantization && site.declared_operand(1).quantization) {
      const Value exact = multiply_as_integers(site.builder, *x.node, stored[0], *site.declared_operand(0).quantization,
                                               stored[1], *site.declared_operand(1).quantization);
      if (exact) x = exact;
    }
    x = quantize(site, x, *declared[i]);
  }
  return results;
}

Value convert_operand(const Site& site, size_t i, const DeclaredType& to) {
  const DeclaredType& from = site.declared_operand(i);
  const Value x = scale_alike(from, to) ? site.operand(i) : quantize(site, dequantize(site, site.operand(i), from), to);
  return site.builder.convert(x, to.array.element);
}

}  // namespace rabbet::formats::stablehlo
