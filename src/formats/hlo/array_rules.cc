// Ops that make arrays or move their elements.

#include <algorithm>

#include "formats/bounded/sizes.h"
#include "formats/hlo/rules.h"
#include "formats/hlo/spelling.h"

namespace rabbet::formats::hlo {
namespace {

Item import_constant(const Site& site) {
  Values leaves;
  for (const Literal& literal : site.source.literals) leaves.push_back(site.builder.constant(literal));
  return site.shaped(tree_of(site.shape()), leaves);
}

Item import_iota(const Site& site) { return import_typed(site, AxisAttrs{site.get<int64_t>("iota_dimension")}); }

Item import_rng(const Site& site) {
  return import_typed(site, RngAttrs{site.choice<bool>("distribution", kDistributions)});
}

// XLA uses this op only to seed its own expansion of rng, so any random bits will do.
Item import_rng_state(const Site& site) {
  const ElementType element = site.type().element;
  if (!is(element, kUnsigned)) throw site.invalid("the state must hold unsigned integers, got {}", site.type());
  const auto bound = [&](uint64_t bits) { return site.builder.constant(Literal::scalar_bits(element, bits)); };
  return site.add(
      {.op = Op::Rng, .operands = {bound(0), bound(UINT64_MAX)}, .types = {site.type()}, .attributes = RngAttrs{}});
}

Item import_rng_bits(const Site& site) {
  return import_typed(site, RngBitsAttrs{site.choice<RngAlgorithm>("algorithm", kRngAlgorithms)});
}

int64_t axis_of(const Site& site, Value x) {
  const int64_t axis = site.axis();
  if (axis < 0 || axis >= x.type().rank()) throw site.invalid("{} is not an axis of {}", axis, x.type());
  return axis;
}

Item import_get_size(const Site& site) {
  return bounded::get_size(site.builder, site.array(), axis_of(site, site.array()));
}

Item import_set_size(const Site& site) {
  const Values operands = site.arrays(2);
  return bounded::set_size(site.builder, operands[0], axis_of(site, operands[0]), operands[1]);
}

Item import_broadcast(const Site& site) { return import_typed(site, AxesAttrs{site.get_or<Dims>("dimensions")}); }

Item import_reshape(const Site& site) {
  if (site.shape().bounded_axes.empty()) return import_typed(site, {});
  return bounded::reshape_along(site.builder, site.array(), site.type().dims, site.shape().bounded_axes);
}

Item import_dynamic_reshape(const Site& site) {
  const Values operands = site.arrays(site.type().rank() + 1);
  return bounded::reshape_to_sizes(site.builder, operands[0], site.type().dims, {operands.begin() + 1, operands.end()});
}

Item import_with_axes(const Site& site) { return import_with(site, AxesAttrs{site.get<Dims>("dimensions")}); }

Item import_slice(const Site& site) { return import_with(site, site.get<SliceAttrs>("slice")); }

Item import_pad(const Site& site) { return import_with(site, site.get<PadAttrs>("padding")); }

Item import_concatenate(const Site& site) { return import_with(site, AxisAttrs{site.axis()}); }

Item import_dynamic_slice(const Site& site) {
  const Values operands = site.arrays();
  if (operands.empty()) throw site.invalid("there must be an operand");
  return site.builder.dynamic_slice(operands.front(), {operands.begin() + 1, operands.end()},
                                    site.get<Dims>("dynamic_slice_sizes"));
}

IndexingAxes indexing_axes(const Site& site, const IndexingNames& names) {
  return {.window = site.get<Dims>(names.window),
          .collapsed = site.get<Dims>(names.collapsed),
          .operand_batching = site.get_or<Dims>(names.operand_batching),
          .indices_batching = site.get_or<Dims>(names.indices_batching),
          .indexed = site.get<Dims>(names.indexed),
          .index_vector = site.get<int64_t>("index_vector_dim")};
}

Item import_gather(const Site& site) {
  return import_with(site, GatherAttrs{indexing_axes(site, kGatherNames), site.get<Dims>("slice_sizes"),
                                       site.flag("indices_are_sorted")});
}

Item import_scatter(const Site& site) {
  ScatterAttrs attrs = {indexing_axes(site, kScatterNames), site.flag("indices_are_sorted"),
                        site.flag("unique_indices")};
  return import_with(site, std::move(attrs), {site.callee("to_apply").graph});
}

// The axes of `shape` in memory order, from major to minor.
Dims memory_order(const Site& site, const ShapePtr& shape, int64_t rank) {
  if (!shape) return all_axes(rank);
  if (shape->is_tiled) throw site.unimplemented("no support for tiled layouts");
  return {shape->layout.rbegin(), shape->layout.rend()};
}

// HLO's bitcast reinterprets memory, so layouts matter. This transposes the operand into its memory order, reshapes it,
// and transposes it out of the result's memory order.
Item import_bitcast(const Site& site) {
  Builder& builder = site.builder;
  Value x = site.array();
  const Type& to = site.type();
  const int from_width = bit_width(x.element()), to_width = bit_width(to.element);
  if (x.type().bytes() != to.bytes() || (from_width != to_width && std::min(from_width, to_width) < 8)) {
    throw site.invalid("{} and {} must take the same memory", x.type(), to);
  }
  const Instruction& operand = site.computation.instructions[site.source.operands.front()];
  x = builder.transpose(x, memory_order(site, operand.shape, x.type().rank()));
  if (to_width > from_width) x = builder.reshape(x, {to.size(), to_width / from_width});
  const Dims order = memory_order(site, site.source.shape, to.rank());
  x = builder.reshape(builder.bitcast(x, to.element), pick(to.dims, order));
  return builder.transpose(x, inverse_permutation(order));
}

constexpr NamedRule kRules[] = {
    {"bitcast", import_bitcast},
    {"broadcast", import_broadcast},
    {"concatenate", import_concatenate},
    {"constant", import_constant},
    {"dynamic-reshape", import_dynamic_reshape},
    {"dynamic-slice", import_dynamic_slice},
    {"gather", import_gather},
    {"get-dimension-size", import_get_size},
    {"iota", import_iota},
    {"pad", import_pad},
    {"reshape", import_reshape},
    {"reverse", import_with_axes},
    {"rng", import_rng},
    {"rng-bit-generator", import_rng_bits},
    {"rng-get-and-update-state", import_rng_state},
    {"scatter", import_scatter},
    {"set-dimension-size", import_set_size},
    {"slice", import_slice},
    {"transpose", import_with_axes},
};

}  // namespace

std::span<const NamedRule> array_rules() { return kRules; }

}  // namespace rabbet::formats::hlo
