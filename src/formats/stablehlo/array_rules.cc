// Ops that make, reshape and index arrays.

#include <algorithm>

#include "formats/bounded/sizes.h"
#include "formats/known_integers.h"
#include "formats/stablehlo/rules.h"

namespace rabbet::formats::stablehlo {
namespace {

// The result's dimensions, for an op that also takes its result's shape as operand `i`.
Dims result_dims(const Site& site, size_t i) {
  return site.declared_result().is_static() ? site.result_type().dims : site.known_operand(i);
}

// Gives `x`, the result of such an op, the dynamic sizes in operand `i` if it is padded to bounds.
Values sized(const Site& site, Value x, size_t i) {
  return {site.has_padded_result() ? bounded::set_sizes(site.builder, x, site.split_operand(i)) : x};
}

int64_t checked_axis(const Site& site, std::string_view name, Value x) {
  const int64_t axis = site.integer(name);
  if (axis < 0 || axis >= x.type().rank()) throw site.invalid("{} {} is not an axis of {}", name, axis, x.type());
  return axis;
}

Values import_iota(Site& site) { return {site.builder.iota(site.result_type(), site.integer("iota_dimension"))}; }

Values import_dynamic_iota(Site& site) {
  return sized(site, site.builder.iota({site.result_element(), result_dims(site, 0)}, site.integer("iota_dimension")),
               0);
}

Values import_rng(Site& site) {
  const Values numbers =
      site.add({.op = Op::Rng,
                .operands = {site.operand(0), site.operand(1)},
                .types = {{site.result_element(), result_dims(site, 2)}},
                .attributes = RngAttrs{site.choice<bool>("rng_distribution", {"UNIFORM", "NORMAL"})}});
  return sized(site, numbers.front(), 2);
}

Values import_rng_bit_generator(Site& site) { return add_rng_bit_generator(site, site.result_type(1).dims); }

Values import_broadcast_in_dim(Site& site) {
  return {site.builder.broadcast(site.operand(0), site.result_type().dims, site.integers("broadcast_dimensions"))};
}

Values import_dynamic_broadcast_in_dim(Site& site) {
  const Dims axes = site.integers("broadcast_dimensions");
  return sized(site, site.builder.broadcast(site.operand_to_broadcast(0), result_dims(site, 1), axes), 1);
}

Values import_broadcast(Site& site) {
  const Value x = site.operand(0);
  const Dims leading = site.integers("broadcast_sizes");
  Dims axes = all_axes(x.type().rank());
  for (int64_t& axis : axes) axis += std::ssize(leading);
  return {site.builder.broadcast(x, concatenated(leading, x.dims()), std::move(axes))};
}

Values import_reshape(Site& site) {
  return {bounded::reshape_along(site.builder, site.operand(0), site.result_type().dims,
                                 site.declared_result().bounded_axes())};
}

Values import_dynamic_reshape(Site& site) {
  const Value x = site.operand(0);
  const bool is_padded =
      site.has_padded_result() || (site.importer.pads() && !site.declared_operand(0).bounded_axes().empty());
  if (!is_padded) return {site.builder.reshape(x, result_dims(site, 1))};
  return {bounded::reshape_to_sizes(site.builder, x, result_dims(site, 1), site.split_operand(1))};
}

Values import_transpose(Site& site) { return import_with(site, AxesAttrs{site.integers("permutation")}); }

Values import_reverse(Site& site) { return import_with(site, AxesAttrs{site.integers("dimensions")}); }

Values import_concatenate(Site& site) { return import_with(site, AxisAttrs{site.integer("dimension")}); }

Values import_slice(Site& site) {
  return import_with(
      site, SliceAttrs{site.integers("start_indices"), site.integers("limit_indices"), site.integers("strides")});
}

Values import_dynamic_slice(Site& site) {
  const Type type{site.operand(0).element(), site.integers("slice_sizes")};
  return site.add({.op = Op::DynamicSlice, .operands = std::move(site.operands), .types = {type}});
}

// The sizes of a slice whose position is known only at run time: the declared sizes, or else the constant c where the
// limits are starts + c. Returns nothing if the position is constant, or the sizes are unknown.
std::optional<Dims> moving_slice_sizes(const Site& site) {
  const Value starts = site.operand(1), limits = site.operand(2);
  if (known_integers(starts) && known_integers(limits)) return std::nullopt;
  if (site.declared_result().is_static()) return site.result_type().dims;
  if (limits.op() != Op::Add || (limits->operand(0) != starts && limits->operand(1) != starts)) return std::nullopt;
  return known_integers(limits->operand(limits->operand(0) == starts ? 1 : 0));
}

Value slice_padded(const Site& site) {
  Builder& builder = site.builder;
  const Values starts = site.split_operand(1), limits = site.split_operand(2);
  const Dims& bounds = site.result_type().dims;
  if (site.known_operand(3) != Dims(bounds.size(), 1))
    throw site.unimplemented("no support for strides with bounded sizes");
  if (starts.size() != bounds.size() || limits.size() != bounds.size() ||
      site.operand(0).dims().size() != bounds.size()) {
    throw site.invalid("each axis of {} needs a start and a limit", site.result_type());
  }
  Values sizes;
  for (size_t i = 0; i < bounds.size(); ++i) sizes.push_back(builder.binary(Op::Subtract, limits[i], starts[i]));
  return bounded::set_sizes(builder, bounded::slice_past_end(builder, site.operand(0), starts, bounds), sizes);
}

Values import_real_dynamic_slice(Site& site) {
  if (site.has_padded_result()) return {slice_padded(site)};
  const Value x = site.operand(0);
  const Dims strides = site.known_operand(3);
  const std::optional<Dims> sizes = moving_slice_sizes(site);
  if (!sizes || std::ranges::count(strides, 1) != std::ssize(strides)) {
    return site.add({.op = Op::Slice,
                     .operands = {x},
                     .attributes = SliceAttrs{site.known_operand(1), site.known_operand(2), strides}});
  }
  return {site.builder.dynamic_slice(x, site.split_operand(1), *sizes)};
}

Values import_pad(Site& site) {
  return import_with(site, PadAttrs{site.integers("edge_padding_low"), site.integers("edge_padding_high"),
                                    site.integers("interior_padding")});
}

Values import_dynamic_pad(Site& site) {
  return site.add({.op = Op::Pad,
                   .operands = {site.operand(0), site.operand(1)},
                   .attributes = PadAttrs{site.known_operand(2), site.known_operand(3), site.known_operand(4)}});
}

Values add_gather(const Site& site, Dims slice_sizes) {
  IndexingAxes axes{.window = site.integers("offset_dims"),
                    .collapsed = site.integers("collapsed_slice_dims"),
                    .operand_batching = site.integers("operand_batching_dims"),
                    .indices_batching = site.integers("start_indices_batching_dims"),
                    .indexed = site.integers("start_index_map"),
                    .index_vector = site.integer("index_vector_dim", 0)};
  return site.add(
      {.op = Op::Gather,
       .operands = {site.operand(0), site.operand(1)},
       .attributes = GatherAttrs{std::move(axes), std::move(slice_sizes), site.flag("indices_are_sorted")}});
}

Values import_gather(Site& site) { return add_gather(site, site.integers("slice_sizes")); }

Values import_dynamic_gather(Site& site) { return add_gather(site, site.known_operand(2)); }

// The result has the operand's axes, with `dim` replaced by those of the indices that are not batch axes.
Values import_torch_index_select(Site& site) {
  const Value x = site.operand(0);
  const Value indices = site.operand(1);
  const auto from_start = [](int64_t axis, Value of) { return axis < 0 ? axis + of.type().rank() : axis; };
  const int64_t axis = from_start(site.integer("dim"), x);
  const int64_t batch_rank = from_start(site.integer("batch_dims"), indices);
  if (batch_rank < 0 || batch_rank > std::min(axis, indices.type().rank()) || axis >= x.type().rank()) {
    throw site.invalid("dim {} and batch_dims {} do not suit {} and {}", axis, batch_rank, x.type(), indices.type());
  }
  GatherAttrs gather{.axes = {.collapsed = {axis},
                              .operand_batching = all_axes(batch_rank),
                              .indices_batching = all_axes(batch_rank),
                              .indexed = {axis},
                              .index_vector = indices.type().rank()},
                     .slice_sizes = x.dims()};
  for (int64_t i = 0; i < x.type().rank(); ++i) {
    if (i < batch_rank || i == axis) {
      gather.slice_sizes[i] = std::min<int64_t>(x.dims()[i], 1);
    } else {
      gather.axes.window.push_back(i < axis ? i : i - 1 + indices.type().rank() - batch_rank);
    }
  }
  return site.add({.op = Op::Gather, .operands = {x, indices}, .attributes = std::move(gather)});
}

Values import_get_dimension_size(Site& site) {
  return {site.size_of_operand(0, site.integer("dimension"), ElementType::S32)};
}

Values import_set_dimension_size(Site& site) {
  const Value x = site.operand(0);
  const int64_t axis = checked_axis(site, "dimension", x);
  if (site.importer.pads()) return {bounded::set_size(site.builder, x, axis, site.operand(1))};
  return {site.builder.slice_axis(x, axis, 0, site.known_scalar(1))};
}

Literal elements_of_resource(const Site& site, const mlir::Attribute& resource) {
  const Type type = {resource.literal.type().element, resource.dims};
  const auto& resources = site.importer.document().resources;
  const auto found = resources.find(resource.string);
  if (found == resources.end()) {
    if (site.importer.options.make_up_constant) return site.importer.options.make_up_constant(type);
    throw site.invalid(
        "the elements of this {} were left out; write the file again with its resources, or run it with "
        "--use_fake_data",
        type);
  }
  const std::string_view bytes = found->second;
  if (std::ssize(bytes) != type.bytes()) {
    throw site.invalid("a constant of type {} cannot have the {} bytes of {}", type, bytes.size(), resource.string);
  }
  return mlir::copy_elements(type, bytes);
}

constexpr NamedRule kRules[] = {
    {"broadcast", import_broadcast},
    {"broadcast_in_dim", import_broadcast_in_dim},
    {"concatenate", import_concatenate},
    {"constant", import_constant},
    {"dynamic_broadcast_in_dim", import_dynamic_broadcast_in_dim},
    {"dynamic_gather", import_dynamic_gather},
    {"dynamic_iota", import_dynamic_iota},
    {"dynamic_pad", import_dynamic_pad},
    {"dynamic_reshape", import_dynamic_reshape},
    {"dynamic_slice", import_dynamic_slice},
    {"dynamic_update_slice", import_plain},
    {"gather", import_gather},
    {"get_dimension_size", import_get_dimension_size},
    {"iota", import_iota},
    {"pad", import_pad},
    {"real_dynamic_slice", import_real_dynamic_slice},
    {"reshape", import_reshape},
    {"reverse", import_reverse},
    {"rng", import_rng},
    {"rng_bit_generator", import_rng_bit_generator},
    {"sdy.constant", import_constant},
    {"set_dimension_size", import_set_dimension_size},
    {"slice", import_slice},
    {"tensor.reshape", import_dynamic_reshape},
    {"torch_index_select", import_torch_index_select},
    {"transpose", import_transpose},
};

}  // namespace

Values import_constant(Site& site) {
  if (const mlir::Attribute* resource = site.find("value", mlir::Attribute::Kind::Resource)) {
    return {site.builder.constant(elements_of_resource(site, *resource))};
  }
  const mlir::Attribute& value = site.get("value", mlir::Attribute::Kind::Elements);
  if (value.literal.type().dims == value.dims) return {site.builder.constant(value.literal)};
  return {site.builder.splat(value.dims, value.literal)};
}

Values add_rng_bit_generator(const Site& site, Dims dims) {
  const auto algorithm = site.choice<RngAlgorithm>("rng_algorithm", {"DEFAULT", "THREE_FRY", "PHILOX"});
  return site.add({.op = Op::RngBitGenerator,
                   .operands = {site.operand(0)},
                   .types = {site.operand(0).type(), {site.declared_result(1).array.element, std::move(dims)}},
                   .attributes = RngBitsAttrs{algorithm}});
}

std::span<const NamedRule> array_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
