#include "kernel/lower/algebra/block_reflector.h"

#include "kernel/lower/algebra/copy.h"
#include "kernel/lower/algebra/product.h"

namespace rabbet::kernel::algebra {

BlockReflector::BlockReflector(const Reflectors& reflectors, int64_t columns)
    : q_(reflectors),
      group_(reflectors.group),
      conjugates_(group_.take_panels(2 * q_.length, kSize, group_.format.tile_columns())),
      vectors_(group_.take_panels(2 * kSize, q_.length, group_.format.tile_columns())),
      gram_(group_.take_rows(2 * kSize, kSize)),
      w_(group_.take_rows(columns, kSize)),
      minus_y_(group_.take_rows(columns, kSize)) {}

void BlockReflector::prepare(Val first) const {
  group_.split("pack_reflectors", group_.range(first, q_.length), 4 * kBlock, {first}, [&](Range places) {
    const Matrix block = q_.vectors.from(first, 0);
    const Range all = group_.range(0, kSize);
    copy(group_, own(vectors_, first), block, all, places);
    copy(group_, own(conjugates_, first), block.transposed(), places, all,
         [](Number x, const Matrix&) { return conjugate(x); });
  });
  group_.split("gram", group_.range(0, kSize), kSize / 2, {first},
               [&](Range rows) { find_dots(own(gram_, first), first, q_.vectors.from(first, 0), rows); });
}

// dots[k, r] = v[first + r]* c[k]
void BlockReflector::find_dots(const Matrix& dots, Val first, const Matrix& c, Range rows) const {
  const Range all = group_.range(0, kSize);
  dots.change_chunks(rows, all, [&](Number) { return group_.chunk_of(group_.entry(0)); });
  group_.loop(first, q_.length, kBlock, {}, [&](Val j) {
    const Range depth = {group_.index(0), min(q_.length - j, kBlock), q_.length};
    add_product(group_, {dots, c.from(0, j), own(conjugates_, first).from(j, 0), rows, all, depth});
  });
}

void BlockReflector::apply(Val first, Order order, const Matrix& c, Range rows) const {
  find_dots(w_, first, c, rows);
  const int64_t width = group_.format.width;
  const bool is_forward = order == Order::Forward;
  const Matrix gram = own(gram_, first);
  // Each y is taken from the w of the reflectors that come after it. The columns are inside, as they are independent.
  group_.loop(0, kSize, [&](Val turn) {
    const Val q = is_forward ? turn : kSize - 1 - turn;
    const Number tau = conjugate(q_.taus.entry(0, first + q), is_forward);
    group_.loop(rows.begin, rows.end, [&](Val k) { minus_y_.set(k, q, -times(tau, w_.entry(k, q))); });
    group_.loop(
        is_forward ? q / width * width : group_.index(0), is_forward ? group_.index(kSize) : q, width, {}, [&](Val r) {
          const Number minus_gram = -gram.chunk(q, r);
          group_.loop(rows.begin, rows.end,
                      [&](Val k) { w_.set(k, r, minus_product(w_.chunk(k, r), minus_y_.entry(k, q), minus_gram)); });
        });
  });
  add_product(group_,
              {c, minus_y_, own(vectors_, first), rows, group_.range(first, q_.length), group_.range(0, kSize)});
}

}  // namespace rabbet::kernel::algebra
