#pragma once

#include <cstddef>
#include <type_traits>

namespace rabbet {
namespace detail {

struct AnyField {
  template <typename T>
  operator T() const;
};

template <typename Aggregate, typename... Fields>
constexpr size_t count_fields() {
  if constexpr (requires { Aggregate{Fields()..., AnyField()}; }) {
    return count_fields<Aggregate, Fields..., AnyField>();
  } else {
    return sizeof...(Fields);
  }
}

}  // namespace detail

// Calls `visit` once, with all the fields of `aggregate`. A field that is added later cannot be forgotten.
template <typename Aggregate, typename Visitor>
void visit_fields(Aggregate& aggregate, const Visitor& visit) {
  constexpr size_t kCount = detail::count_fields<std::remove_const_t<Aggregate>>();
  static_assert(kCount <= 14);
#define RABBET_FIELDS(count, ...)    \
  if constexpr (kCount == (count)) { \
    auto& [__VA_ARGS__] = aggregate; \
    visit(__VA_ARGS__);              \
  }
  RABBET_FIELDS(1, a)
  RABBET_FIELDS(2, a, b)
  RABBET_FIELDS(3, a, b, c)
  RABBET_FIELDS(4, a, b, c, d)
  RABBET_FIELDS(5, a, b, c, d, e)
  RABBET_FIELDS(6, a, b, c, d, e, f)
  RABBET_FIELDS(7, a, b, c, d, e, f, g)
  RABBET_FIELDS(8, a, b, c, d, e, f, g, h)
  RABBET_FIELDS(9, a, b, c, d, e, f, g, h, i)
  RABBET_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  RABBET_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  RABBET_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  RABBET_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  RABBET_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
#undef RABBET_FIELDS
}

}  // namespace rabbet
