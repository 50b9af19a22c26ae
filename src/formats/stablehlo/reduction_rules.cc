// Ops whose regions compute on scalars: reductions, scatters, sorts and maps.

#include <algorithm>

#include "formats/stablehlo/quantization.h"
#include "formats/stablehlo/rules.h"

namespace rabbet::formats::stablehlo {
namespace {

std::vector<Type> twice(std::vector<Type> types) {
  const size_t count = types.size();
  types.reserve(2 * count);
  for (size_t i = 0; i < count; ++i) types.push_back(types[i]);
  return types;
}

// The scalar types that a region combines, which may be wider than the op's operands.
std::vector<Type> accumulator_types(const Site& site, size_t region) {
  const mlir::ValueRange arguments = site.region(region).arguments;
  std::vector<Type> types(arguments.count / 2);
  for (size_t i = 0; i < types.size(); ++i) types[i].element = site.importer.type_of(arguments.first + i).array.element;
  return types;
}

// Converts the operands from `first_operand` on to the types that `region` combines.
void promote(Site& site, size_t first_operand, size_t region) {
  const auto types = site.importer.types_of(site.region(region).arguments);
  for (size_t i = 0; i < types.size() / 2; ++i) {
    const Value promoted = convert_operand(site, first_operand + i, *types[i]);
    site.operands[first_operand + i] = promoted;
  }
}

// Adds an op whose operands are two lists of the region's types, such as inputs and initial values. `gap` other
// operands lie between the lists, such as a scatter's indices.
Values add_combining(Site& site, SharedAttributes attributes, size_t gap = 0) {
  const std::vector<Type> types = accumulator_types(site, 0);
  promote(site, 0, 0);
  promote(site, types.size() + gap, 0);
  return site.add({.op = site.op,
                   .operands = site.operands,
                   .attributes = std::move(attributes),
                   .regions = {site.scalar_region(0, twice(types))}});
}

Window declared_window(const Site& site) {
  const int64_t rank = site.operand(0).type().rank();
  const auto per_axis = [&](std::string_view name) { return site.integers(name, rank, 1); };
  return window_of(site, per_axis("window_dimensions"), per_axis("window_strides"), per_axis("base_dilations"),
                   per_axis("window_dilations"), site.integers("padding", 2 * rank, 0));
}

Values import_reduce(Site& site) {
  Dims axes = site.integers("dimensions");
  std::ranges::sort(axes);
  return add_combining(site, AxesAttrs{std::move(axes)});
}

Values import_reduce_window(Site& site) { return add_combining(site, declared_window(site)); }

Values import_scatter(Site& site) {
  IndexingAxes axes{.window = site.integers("update_window_dims"),
                    .collapsed = site.integers("inserted_window_dims"),
                    .operand_batching = site.integers("input_batching_dims"),
                    .indices_batching = site.integers("scatter_indices_batching_dims"),
                    .indexed = site.integers("scatter_dims_to_operand_dims"),
                    .index_vector = site.integer("index_vector_dim", 0)};
  return add_combining(site,
                       ScatterAttrs{std::move(axes), site.flag("indices_are_sorted"), site.flag("unique_indices")},
                       /*gap=*/1);
}

// Wraps `region` to take arguments that were promoted to `wide`. Narrowing them back is exact.
GraphPtr taking_promoted(const GraphPtr& region, const Type& wide, const Location& where) {
  Builder builder;
  builder.set_location(where);
  Values arguments;
  for (Value parameter : region->parameters) {
    arguments.push_back(builder.convert(builder.parameter(wide), parameter.element()));
  }
  return builder.finish(builder.splice(*region, arguments));
}

Values import_select_and_scatter(Site& site) {
  const std::vector<Type> wide = accumulator_types(site, 1);
  if (wide.size() != 1) throw site.invalid("the scatter region must take two scalars");
  const Type narrow{site.operand(0).element(), {}};
  GraphPtr select = site.scalar_region(0, {narrow, narrow});
  if (narrow != wide.front()) select = taking_promoted(select, wide.front(), site.location());
  for (size_t i = 0; i < 3; ++i) promote(site, i, 1);
  return site.add({.op = Op::SelectAndScatter,
                   .operands = site.operands,
                   .attributes = declared_window(site),
                   .regions = {std::move(select), site.scalar_region(1, twice(wide))}});
}

Values import_sort(Site& site) {
  const int64_t axis = site.integer("dimension", -1);
  return site.add({.op = Op::Sort,
                   .operands = site.operands,
                   .attributes = SortAttrs{axis < 0 ? axis + site.operand(0).type().rank() : axis},
                   .regions = {site.scalar_region(0, scalar_types(site.operands, 2))}});
}

Values import_map(Site& site) {
  return site.add(
      {.op = Op::Map, .operands = site.operands, .regions = {site.scalar_region(0, scalar_types(site.operands, 1))}});
}

constexpr NamedRule kRules[] = {
    {"map", import_map},
    {"reduce", import_reduce},
    {"reduce_window", import_reduce_window},
    {"scatter", import_scatter},
    {"select_and_scatter", import_select_and_scatter},
    {"sort", import_sort},
};

}  // namespace

Window window_of(const Site& site, const Dims& sizes, const Dims& strides, const Dims& base_dilations,
                 const Dims& window_dilations, const Dims& padding) {
  const size_t rank = site.operand(0).dims().size();
  for (const Dims* list : {&sizes, &strides, &base_dilations, &window_dilations, &padding}) {
    if (list->size() != (list == &padding ? 2 * rank : rank)) throw site.invalid("the window must have {} axes", rank);
  }
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    window.push_back(
        {sizes[i], strides[i], padding[2 * i], padding[2 * i + 1], base_dilations[i], window_dilations[i]});
  }
  return window;
}

std::span<const NamedRule> reduction_rules() { return kRules; }

}  // namespace rabbet::formats::stablehlo
