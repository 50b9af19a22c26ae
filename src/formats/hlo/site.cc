#include "formats/hlo/site.h"

#include <algorithm>

namespace rabbet::formats::hlo {

Values Site::arrays() const {
  Values arrays;
  arrays.reserve(operands.size());
  for (const Item& operand : operands) {
    if (operand.is_tuple()) throw invalid("operands must be arrays, got {}", operand);
    arrays.push_back(operand.array());
  }
  return arrays;
}

Values Site::arrays(size_t count) const {
  if (operands.size() != count) throw invalid("the number of operands must be {}, got {}", count, operands.size());
  return arrays();
}

const Item& Site::only_operand() const {
  if (operands.size() != 1) throw invalid("the number of operands must be 1, got {}", operands.size());
  return operands.front();
}

Values Site::leaves() const { return operand_tuple().leaves(); }

const Shape& Site::shape() const {
  if (!source.shape) throw invalid("the result's shape cannot be inferred, so it must be written");
  return *source.shape;
}

const Type& Site::type() const {
  if (shape().is_tuple) throw invalid("the result must be an array, but is declared as {}", shape());
  return shape().array;
}

std::vector<Type> Site::leaf_types() const {
  std::vector<Type> types;
  for (const Shape* array : arrays_of({&shape(), 1})) types.push_back(array->array);
  return types;
}

const std::string* Site::frontend_attribute(std::string_view key) const {
  const auto* entries = find<Dictionary>("frontend_attributes");
  return entries != nullptr ? look_up(*entries, key) : nullptr;
}

int64_t Site::axis() const {
  const Dims& axes = get<Dims>("dimensions");
  if (axes.size() != 1) throw invalid("dimensions must name one axis, got {{{}}}", join(axes));
  return axes.front();
}

Item Site::add(Node node) const {
  const Node& added = builder.add(std::move(node));
  if (added.types.size() == 1) return added.result();
  const Values results = added.results();
  return tuple({results.begin(), results.end()});
}

Error Site::missing(std::string_view name) const { return invalid("the attribute '{}' is missing", name); }

size_t Site::index_of_choice(std::string_view name, std::span<const std::string_view> words) const {
  const std::string& word = get<std::string>(name);
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) throw invalid("{} must be one of {}, got {}", name, join(words, ", "), word);
  return found - words.begin();
}

}  // namespace rabbet::formats::hlo
