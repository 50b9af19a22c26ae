// Imports CHLO, the higher-level ops that front ends use and that decompose into StableHLO. The elementwise ones that
// the IR lacks are expanded by formulas.h.

#include <algorithm>
#include <functional>

#include "formats/bounded/sizes.h"
#include "formats/formulas.h"
#include "formats/scans.h"
#include "formats/stablehlo/rules.h"
#include "ir/term.h"

namespace rabbet::formats::stablehlo {
namespace {

constexpr std::string_view kBroadcasting = "broadcast_";

// Broadcasts the operands to one shape as NumPy does, unless "broadcast_dimensions" places the lower-rank operand's
// axes.
void broadcast_operands(Site& site) {
  const int64_t rank = std::ranges::max(
      {site.operand(0).type().rank(), site.operand(1).type().rank(), site.operands.back().type().rank()});
  const Dims given = site.integers("broadcast_dimensions");
  const auto axes_of = [&](Value x) {
    Dims axes = all_axes(rank);
    axes.erase(axes.begin(), axes.end() - x.type().rank());
    return x.type().rank() < rank && given.size() == axes.size() ? given : axes;
  };
  Dims dims(rank, 1);
  for (Value x : site.operands) {
    const Dims axes = axes_of(x);
    for (size_t i = 0; i < axes.size(); ++i) {
      if (axes[i] < 0 || axes[i] >= rank) throw site.invalid("{} is not an axis of the result", axes[i]);
      if (x.dims()[i] != 1) dims[axes[i]] = x.dims()[i];
    }
  }
  Values sizes(rank, site.importer.pads() ? site.builder.splat({ElementType::S32, {}}, 1) : Value());
  for (size_t i = 0; i < site.operands.size(); ++i) {
    const Dims axes = axes_of(site.operands[i]);
    for (size_t k = 0; site.importer.pads() && k < axes.size(); ++k) {
      const Term known(site.builder, sizes[axes[k]]);
      const Value own = site.size_of_operand(i, static_cast<int64_t>(k), ElementType::S32);
      sizes[axes[k]] = known.is(Comparison::Eq, 1).select(known.with(own), known);
    }
    site.operands[i] = site.builder.broadcast(site.operand_to_broadcast(i), dims, axes);
  }
  if (!site.importer.pads()) return;
  for (Value& x : site.operands) x = bounded::set_sizes(site.builder, x, sizes);
}

Values import_elementwise(Site& site) {
  std::string_view name = site.name().substr(site.name().find('.') + 1);
  if (name.starts_with(kBroadcasting)) {
    name.remove_prefix(kBroadcasting.size());
    broadcast_operands(site);
  }
  if (has_formula(name)) return {add_formula(site.builder, name, site.operands, site.location())};
  const std::optional<Op> op = name == "erf" ? Op::Erf : op_from_stablehlo(name);
  if (!op || !has(*op, kElementwise)) throw site.unimplemented("this op is not supported");
  return site.add({.op = *op,
                   .operands = site.operands,
                   .attributes = op == Op::Compare ? comparison_of(site) : SharedAttributes()});
}

Values import_constant_like(Site& site) {
  const mlir::Attribute& value = site.get("value", mlir::Attribute::Kind::Elements);
  if (!value.dims.empty()) throw site.invalid("value must be a number");
  const Value filled = site.builder.splat(site.operand(0).dims(), value.literal);
  if (!site.importer.pads()) return {filled};
  Values sizes;
  for (const int64_t axis : all_axes(filled.type().rank()))
    sizes.push_back(site.size_of_operand(0, axis, ElementType::S32));
  return {bounded::set_sizes(site.builder, filled, sizes)};
}

Values import_top_k(Site& site) {
  return site.add({.op = Op::TopK,
                   .operands = site.operands,
                   .attributes = TopKAttrs{site.integer("k"), site.flag("largest", true)}});
}

// The region takes a slice of each input and the carries, and returns a slice of each output and the new carries.
Values import_scan(Site& site) {
  const auto slices = site.importer.types_of(site.region(0).arguments);
  const auto is_carried = [](Value x, const mlir::DeclaredType* slice) {
    return x.type().rank() == slice->array.rank();
  };
  const int64_t axis = site.integer("dimension");
  const int64_t input_count =
      std::ranges::mismatch(site.operands, slices, std::not_fn(is_carried)).in1 - site.operands.begin();
  if (input_count == 0) throw site.unimplemented("no support for scans without inputs");
  const Values inputs(site.operands.begin(), site.operands.begin() + input_count);
  const Values carries(site.operands.begin() + input_count, site.operands.end());
  std::vector<Type> step_types = types_of(site.operands);
  for (int64_t i = 0; i < input_count; ++i) {
    if (axis < 0 || axis >= inputs[i].type().rank()) throw site.invalid("{} has no axis {}", inputs[i].type(), axis);
    if (site.size_of_operand(i, axis, ElementType::S32).op() != Op::Constant) {
      throw site.unimplemented("no support for a dynamic size along axis {}", axis);
    }
    step_types[i].dims.erase(step_types[i].dims.begin() + axis);
  }
  const Captures captures = site.importer.find_captures(site.source);
  const SteppedScan scan = {.inputs = inputs,
                            .carries = carries,
                            .captures = captures.carried,
                            .step = site.importer.import_region(site.region(0), step_types, captures, site.location()),
                            .attrs = {axis, site.flag("is_reverse")},
                            .is_associative = site.flag("is_associative")};
  return add_scan(site.builder, scan, site.location());
}

// Broadcasts `lhs` along a new leading axis of groups, and zeroes each copy outside its group's range of the axis
// `ragged`. A ragged dot then becomes an ordinary one.
Value spread_over_groups(const Site& site, Value lhs, int64_t ragged) {
  Builder& builder = site.builder;
  const Term sizes = Term(builder, site.operand(2)).to(ElementType::S64);
  if (sizes.type().rank() != 1) throw site.unimplemented("no support for group sizes that differ across a batch");
  if (ragged < 0 || ragged >= lhs.type().rank()) throw site.invalid("{} is not an axis of {}", ragged, lhs.type());
  const auto iota = [&](const Dims& dims, int64_t axis) {
    return sizes.with(builder.iota({ElementType::S64, dims}, axis));
  };
  const Dims pairs = concatenated(sizes.dims(), sizes.dims()), dims = concatenated(sizes.dims(), lhs.dims());
  const Term earlier =
      sizes.broadcast(pairs, {1}) * iota(pairs, 1).is(Comparison::Lt, iota(pairs, 0)).to(ElementType::S64);
  const Term offset = iota(dims, ragged + 1) - sizes.with(builder.reduce(Op::Add, earlier, {1})).broadcast(dims, {0});
  const Term spread = sizes.with(lhs).broadcast(dims, other_axes(std::ssize(dims), Dims{0}));
  return ((offset > -1) & offset.is(Comparison::Lt, sizes.broadcast(dims, {0}))).select(spread, spread.filled(0));
}

Values import_ragged_dot(Site& site) {
  DotAttrs dot = dot_axes(site);
  const int64_t ragged = site.integers("lhs_ragged_dimensions", 1, -1).front();
  if (contains(dot.lhs_batch, ragged))
    return {add_dot(site, site.operand(0), site.operand(1), dot, site.result_element())};
  const bool keeps_groups = contains(dot.lhs_contracting, ragged);
  const Value lhs = spread_over_groups(site, site.operand(0), ragged);
  for (Dims* axes : {&dot.lhs_batch, &dot.lhs_contracting}) {
    for (int64_t& axis : *axes) axis = std::min(axis, lhs.type().rank()) + 1;
  }
  if (!keeps_groups) {
    dot.lhs_contracting.push_back(0);
    dot.rhs_contracting.push_back(site.integers("rhs_group_dimensions", 1, -1).front());
  }
  const Value product = add_dot(site, lhs, site.operand(1), dot, site.result_element());
  if (!keeps_groups) return {product};
  const Dims groups = {std::ssize(dot.lhs_batch)};
  return {site.builder.transpose(product, concatenated(groups, other_axes(product.type().rank(), groups)))};
}

constexpr NamedRule kRules[] = {
    {"chlo.constant", import_constant},
    {"chlo.constant_like", import_constant_like},
    {"chlo.ragged_dot", import_ragged_dot},
    {"chlo.scan", import_scan},
    {"chlo.top_k", import_top_k},
    {"chlo.", import_elementwise},
    // An export from XLA keeps the MHLO ops that CHLO has and StableHLO lacks.
    {"mhlo.topk", import_top_k},
    {"mhlo.", import_elementwise},
};

}  // namespace

std::span<const NamedRule> chlo_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
