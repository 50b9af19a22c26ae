#include "formats/bounded/sizes.h"

namespace rabbet::formats::bounded {
namespace {

Values add_call(Builder& builder, std::string_view target, Value x, Values others, std::vector<Type> types) {
  others.insert(others.begin(), x);
  return builder
      .add({.op = Op::CustomCall,
            .operands = std::move(others),
            .types = std::move(types),
            .attributes = CustomCallAttrs{.target = std::string(target)}})
      .results();
}

Values get_sizes(Builder& builder, Value x) {
  std::vector<Type> types(x.type().rank() + 1, {ElementType::S32, {}});
  types.front() = x.type();
  const Values results = add_call(builder, kGetSizes, x, {}, std::move(types));
  return {results.begin() + 1, results.end()};
}

}  // namespace

Value get_size(Builder& builder, Value x, int64_t axis) { return get_sizes(builder, x)[axis]; }

Value set_size(Builder& builder, Value x, int64_t axis, Value size) {
  Values sizes = get_sizes(builder, x);
  sizes[axis] = size;
  return set_sizes(builder, x, sizes);
}

Value set_sizes(Builder& builder, Value x, const Values& sizes) {
  return add_call(builder, kSetSizes, x, sizes, {x.type()}).front();
}

Value reshape_to_sizes(Builder& builder, Value x, Dims bounds, const Values& sizes) {
  return add_call(builder, kReshapeToSizes, x, sizes, {{x.element(), std::move(bounds)}}).front();
}

Value reshape_along(Builder& builder, Value x, Dims bounds, const Dims& bounded_axes) {
  if (bounded_axes.empty() || bounds == x.dims()) return builder.reshape(x, std::move(bounds));
  const Value axes =
      builder.constant(Literal::of<int64_t>({ElementType::S64, {std::ssize(bounded_axes)}}, bounded_axes));
  return add_call(builder, kReshapeAlong, x, {axes}, {{x.element(), std::move(bounds)}}).front();
}

Value slice_past_end(Builder& builder, Value x, const Values& starts, const Dims& sizes) {
  const Dims zeros(sizes.size(), 0);
  PadAttrs room = {zeros, zeros, zeros};
  Values all_starts;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (starts[axis]) room.high[axis] = sizes[axis];
    all_starts.push_back(starts[axis] ? builder.convert(starts[axis], ElementType::S64)
                                      : builder.splat({ElementType::S64, {}}, 0));
  }
  return builder.dynamic_slice(builder.pad(x, builder.splat({x.element(), {}}, 0), std::move(room)), all_starts, sizes);
}

}  // namespace rabbet::formats::bounded
