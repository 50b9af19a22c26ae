#include "eval/elements.h"

namespace rabbet::eval {

std::vector<Elements> elements_of(std::span<const Literal> literals) {
  return std::vector<Elements>(literals.begin(), literals.end());
}

std::vector<Elements> elements_of(std::span<const Type> types) {
  return std::vector<Elements>(types.begin(), types.end());
}

std::vector<Literal> literals_of(std::span<const Elements> arrays) {
  std::vector<Literal> literals;
  literals.reserve(arrays.size());
  for (const Elements& array : arrays) literals.push_back(array.literal());
  return literals;
}

std::vector<WideComplex> widen(const Literal& literal) {
  const Elements elements(literal);
  std::vector<WideComplex> values(literal.type().size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = widen(literal.type().element, elements.get(i));
  return values;
}

Literal narrow(const Type& type, std::span<const WideComplex> values) {
  Elements result(type);
  for (size_t i = 0; i < values.size(); ++i) result.set(i, narrow(type.element, values[i]));
  return result.literal();
}

Walk::Walk(const Dims& dims, const Dims& strides, int64_t start) : size_(product(dims)), offset_(start) {
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] != 1) minor_to_major_.push_back({dims[axis], strides[axis], 0});
  }
}

Dims broadcast_strides(const Dims& dims, const Dims& axes, int64_t rank) {
  const Dims own = strides_of(dims);
  Dims strides(rank, 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    if (dims[i] != 1) strides[axes[i]] = own[i];
  }
  return strides;
}

}  // namespace rabbet::eval
