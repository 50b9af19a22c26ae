#include "client/interface.h"

#include <algorithm>
#include <utility>

#include "ir/builder.h"

namespace rabbet::client {

void check_layout(const Type& type, const Dims& layout) {
  if (layout.empty() || std::ranges::is_permutation(layout, all_axes(type.rank()))) return;
  throw invalid({}, "the layout {{{}}} must name each axis of {} once", join(layout), type);
}

Dims memory_order(const Type& type, const Dims& layout) {
  check_layout(type, layout);
  return layout.empty() ? all_axes(type.rank()) : Dims(layout.rbegin(), layout.rend());
}

Module with_layouts(Module module, const Layouts& layouts) {
  if (std::ranges::all_of(layouts, &Dims::empty)) return module;
  Builder builder(module.entry->name);
  auto layout = layouts.begin();
  Values arguments;
  for (const Value parameter : module.entry->parameters) {
    builder.set_location(parameter->location);
    const Dims order = memory_order(parameter.type(), *layout++);
    const Value stored = builder.parameter({parameter.element(), pick(parameter.dims(), order)});
    arguments.push_back(builder.transpose(stored, inverse_permutation(order)));
  }
  Values results = builder.splice(*module.entry, arguments);
  for (Value& result : results) {
    builder.set_location(result->location);
    result = builder.transpose(result, memory_order(result.type(), *layout++));
  }
  module.entry = builder.finish(std::move(results));
  return module;
}

Module with_donors(Module module, const Dims& donors, const Layouts& layouts) {
  module.aliases.clear();
  for (Port& port : module.parameters) port.donated = false;
  const Graph& entry = *module.entry;
  const int64_t count = std::ssize(entry.parameters);
  std::vector<bool> is_taken(entry.results.size());
  for (const int64_t donor : donors) {
    if (donor < 0 || donor >= count) throw invalid({}, "{} has no argument {} to donate", module.name, donor);
    if (std::exchange(module.parameters[donor].donated, true)) continue;
    const Type& type = entry.parameters[donor].type();
    const auto fits = [&](int64_t i) {
      return !is_taken[i] && entry.results[i].type() == type &&
             memory_order(type, layouts[count + i]) == memory_order(type, layouts[donor]);
    };
    int64_t result = 0;
    while (result < std::ssize(is_taken) && !fits(result)) ++result;
    if (result == std::ssize(is_taken)) {
      throw invalid({}, "argument {} of {} is donated, but no result is left that is {} in the same layout", donor,
                    module.name, type);
    }
    is_taken[result] = true;
    module.aliases.push_back({result, donor});
  }
  return module;
}

}  // namespace rabbet::client
