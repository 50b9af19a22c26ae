// Threads dynamic sizes through graphs, calls, branches and loops. A rewritten region takes and returns its arrays,
// followed by a size for each of their dynamic axes:
//
//   (f32[<=8], s32[]) -> f32[<=8]    becomes    (f32[8], s32[], s64[]) -> (f32[8], s64[])

#include <algorithm>
#include <map>

#include "formats/bounded/padded.h"
#include "formats/bounded/sizes.h"
#include "formats/known_integers.h"

namespace rabbet::formats::bounded {
namespace {

// For each array of a list, the axes that are dynamic.
using Pattern = std::vector<Dims>;

Pattern pattern_of(std::span<const Padded> arrays) {
  Pattern pattern;
  for (const Padded& x : arrays) pattern.push_back(x.dynamic_axes());
  return pattern;
}

Pattern united(Pattern first, const Pattern& second) {
  for (size_t i = 0; i < first.size(); ++i) {
    Dims both;
    std::ranges::set_union(first[i], second[i], std::back_inserter(both));
    first[i] = std::move(both);
  }
  return first;
}

Values flatten(Builder& builder, std::span<const Padded> arrays, const Pattern& pattern) {
  Values values;
  for (const Padded& x : arrays) values.push_back(x.array);
  for (size_t i = 0; i < arrays.size(); ++i) {
    for (const int64_t axis : pattern[i]) values.push_back(size_of(builder, arrays[i], axis));
  }
  return values;
}

PaddedList unflatten(const Values& values, const Pattern& pattern) {
  PaddedList arrays;
  size_t next = pattern.size();
  for (size_t i = 0; i < pattern.size(); ++i) {
    Padded& x = arrays.emplace_back(Padded::full(values[i]));
    for (const int64_t axis : pattern[i]) x.sizes[axis] = values[next++];
  }
  return arrays;
}

struct Region {
  GraphPtr graph;
  Pattern results;

  // Returns the graph, wrapped if needed so that it returns a size for every axis in `wider`, a superset of `results`.
  GraphPtr returning(const Pattern& wider) const {
    if (wider == results) return graph;
    Builder builder(graph->name);
    Values parameters;
    for (const Type& type : graph->parameter_types()) parameters.push_back(builder.parameter(type));
    return builder.finish(flatten(builder, unflatten(builder.splice(*graph, parameters), results), wider));
  }
};

class Padder {
 public:
  PaddedList splice(Builder& builder, const Graph& graph, const PaddedList& arguments) {
    PaddedList table(graph.value_count);
    const auto look_up = [&](const Values& values) {
      PaddedList found;
      for (const Value value : values) found.push_back(table[value.id()]);
      return found;
    };
    for (size_t i = 0; i < arguments.size(); ++i) table[graph.parameters[i].id()] = arguments[i];
    for (const auto& node : graph.nodes) {
      if (node->op == Op::Parameter) continue;
      builder.set_location(node->location);
      Site site = {builder, *node, look_up(node->operands)};
      const PaddedList results = pad(site);
      // The types can differ only if the input file itself contains a malformed custom call from sizes.h.
      if (!std::ranges::equal(results, node->types, {}, [](const Padded& x) { return x.array.type(); })) {
        throw invalid(node->location, "custom_call: ({}) cannot become ({})", join(types_of(node->operands), ", "),
                      join(node->types, ", "));
      }
      std::ranges::copy(results, table.begin() + node->first_value);
    }
    return look_up(graph.results);
  }

 private:
  // Specialises `graph` for the dynamic axes of its parameters, once for each pattern.
  const Region& region_for(const GraphPtr& graph, const Pattern& pattern, const Location& where) {
    constexpr size_t kMostPatterns = 256;
    std::map<Pattern, Region>& known = regions_[graph.get()];
    if (const auto found = known.find(pattern); found != known.end()) return found->second;
    if (known.size() == kMostPatterns) {
      throw invalid(where, "a computation may be used with at most {} sets of dynamic axes", kMostPatterns);
    }
    Builder builder(graph->name);
    Values parameters;
    for (const Value parameter : graph->parameters) {
      builder.set_location(parameter->location);
      parameters.push_back(builder.parameter(parameter.type()));
    }
    for (const Dims& axes : pattern) {
      for (size_t i = 0; i < axes.size(); ++i) parameters.push_back(builder.parameter({ElementType::S64, {}}));
    }
    const PaddedList results = splice(builder, *graph, unflatten(parameters, pattern));
    return known[pattern] = {builder.finish(flatten(builder, results, pattern_of(results))), pattern_of(results)};
  }

  PaddedList pad(Site& site) {
    const Node& node = site.node;
    if (node.op == Op::While) return pad_loop(site);
    if (node.op == Op::Call || node.op == Op::Case) return pad_branches(site);
    for (const GraphPtr& region : node.regions) {
      const Region& padded = region_for(region, Pattern(region->parameters.size()), node.location);
      if (padded.graph->results.size() != region->results.size()) {
        throw unimplemented(node.location, "{}: no support for a region whose results have dynamic sizes", node.op);
      }
      site.regions.push_back(padded.graph);
    }
    if (is_size_call(node) || std::ranges::any_of(site.operands, &Padded::is_dynamic)) return pad_node(site);
    PaddedList results = site.copy({});
    for (Padded& result : results) result = Padded::full(result.array);
    return results;
  }

  // An axis of the loop's state is dynamic if it starts so or the body makes it so. This iterates to a fixed point.
  PaddedList pad_loop(const Site& site) {
    const auto body_for = [&](const Pattern& state) -> const Region& {
      return region_for(site.node.regions[1], state, site.node.location);
    };
    Pattern state = pattern_of(site.operands);
    for (Pattern before; before != state;) {
      before = state;
      state = united(before, body_for(before).results);
    }
    Node loop = {.op = Op::While,
                 .operands = flatten(site.builder, site.operands, state),
                 .regions = {region_for(site.node.regions[0], state, site.node.location).graph,
                             body_for(state).returning(state)}};
    return unflatten(site.builder.add(std::move(loop)).results(), state);
  }

  // Rewrites a Case or a Call. A call is treated as a case with one branch and no index.
  PaddedList pad_branches(const Site& site) {
    const Node& node = site.node;
    const Pattern operands = pattern_of(site.operands);
    const Pattern arguments(operands.begin() + (node.op == Op::Case ? 1 : 0), operands.end());
    Pattern results(node.types.size());
    for (const GraphPtr& branch : node.regions) {
      results = united(std::move(results), region_for(branch, arguments, node.location).results);
    }
    Node padded = {.op = node.op, .operands = flatten(site.builder, site.operands, operands)};
    for (const GraphPtr& branch : node.regions) {
      padded.regions.push_back(region_for(branch, arguments, node.location).returning(results));
    }
    return unflatten(site.builder.add(std::move(padded)).results(), results);
  }

  std::map<const Graph*, std::map<Pattern, Region>> regions_;
};

// Adds the entry's parameters with the types of the actual arguments, and pads each to its bounds.
PaddedList add_parameters(Builder& builder, const Graph& entry, const std::vector<BoundedAxis>& bounded,
                          const std::optional<std::vector<Type>>& arguments) {
  std::vector<Type> types = entry.parameter_types();
  for (const auto& [array, axis] : bounded) {
    if (!arguments || arguments->size() != types.size() || (*arguments)[array].rank() != types[array].rank()) continue;
    int64_t& size = types[array].dims[axis];
    const int64_t given = (*arguments)[array].dims[axis];
    if (given > size)
      throw invalid({}, "axis {} of argument {} may have at most {} elements, got {}", axis, array, size, given);
    size = given;
  }
  PaddedList parameters;
  for (const Value declared : entry.parameters) {
    builder.set_location(declared->location);
    Padded& x = parameters.emplace_back(Padded::full(builder.parameter(types[parameters.size()])));
    if (x.array.type() == declared.type()) continue;
    const Dims dims = x.array.dims(), zeros(dims.size(), 0);
    PadAttrs room = {zeros, zeros, zeros};
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      room.high[axis] = declared.dims()[axis] - dims[axis];
      if (room.high[axis] > 0) x.sizes[axis] = number(builder, dims[axis]);
    }
    x.array = builder.pad(x.array, builder.splat({declared.element(), {}}, 0), std::move(room));
  }
  return parameters;
}

// Slices off the padding of each axis whose size folds to a constant, which makes that axis static.
void trim_known_sizes(Builder& builder, Padded& x) {
  for (const int64_t axis : x.dynamic_axes()) {
    const std::optional<Dims> size = known_integers(x.sizes[axis]);
    if (!size) continue;
    x.array = builder.slice_axis(x.array, axis, 0, size->front());
    x.sizes[axis] = {};
  }
}

}  // namespace

Recording remove_dynamic_sizes(Module module, const std::vector<BoundedAxis>& parameters, const ReadOptions& options) {
  bool has_sizes = !parameters.empty();
  for_each_node(*module.entry, [&](const Node& node) { has_sizes |= is_size_call(node); });
  if (!has_sizes) return {.module = std::move(module)};

  Builder builder(module.entry->name);
  const PaddedList arguments = add_parameters(builder, *module.entry, parameters, options.argument_types);
  Values results, sizes;
  std::vector<BoundedAxis> bounded;
  for (Padded& x : Padder().splice(builder, *module.entry, arguments)) {
    trim_known_sizes(builder, x);
    for (const int64_t axis : x.dynamic_axes()) {
      if (!options.takes_bounded_results) {
        throw unimplemented(x.array->location,
                            "the size of result {} along axis {} depends on the data, and only the "
                            "rabbet command can return such an array",
                            results.size(), axis);
      }
      bounded.push_back({std::ssize(results), axis});
      sizes.push_back(builder.convert(x.sizes[axis], ElementType::S32));
    }
    results.push_back(x.is_dynamic() ? masked_with_zeros(builder, x, x.dynamic_axes()) : x.array);
  }
  results.insert(results.end(), sizes.begin(), sizes.end());
  module.entry = builder.finish(std::move(results));
  module.results.resize(module.entry->results.size());
  if (!sizes.empty()) {
    module.result_tree = {.is_leaf = false, .children = {module.result_tree}};
    module.result_tree.children.resize(1 + sizes.size());
  }
  std::erase_if(module.aliases, [&](const Alias& alias) {
    return module.entry->parameters[alias.operand].type().bytes() != module.entry->results[alias.result].type().bytes();
  });
  return {.module = std::move(module), .bounded_results = std::move(bounded)};
}

}  // namespace rabbet::formats::bounded
