#include "kernel/lower/algebra/reflectors.h"

#include "kernel/scalar/floats.h"

namespace rabbet::kernel::algebra {
namespace {

// The most chunks, or subtotals, that one sum takes. That bounds its rounding error.
constexpr int64_t kMostTerms = 256;

// Calls `step` at each chunk of `range`, which is at most `longest` and starts at a chunk, and returns `count` sums.
Numbers sum_over(Group& group, Range range, int64_t longest, int64_t count, FunctionRef<void(Numbers&, Val)> step) {
  const int64_t width = group.format.width;
  const Numbers zeros(count, group.chunk_of(group.entry(0)));
  Numbers sums = zeros;
  const auto add = [&](const Numbers& more) {
    for (int64_t k = 0; k < count; ++k) sums[k] = sums[k] + more[k];
  };
  if (longest > kMostTerms * width) {
    int64_t part = kMostTerms * width;
    while (longest > part * kMostTerms) part *= kMostTerms;
    group.loop(range.begin, range.end, part, {sums},
               [&](Val j) { add(sum_over(group, range.piece(j, part), part, count, step)); });
    return sums;
  }
  // With few sums, each addition would wait for the previous one, so in a long loop each gets several accumulators.
  const int64_t ways = longest < 12 * width ? 1 : count == 1 ? 4 : count <= 4 && group.format.parts == 1 ? 2 : 1;
  Val rest = range.begin;
  if (ways > 1) {
    rest = rest + (range.size() + (width - 1)) / (ways * width) * (ways * width);
    std::vector<Numbers> partial(ways, zeros);
    group.loop(range.begin, rest, ways * width, {partial}, [&](Val j) {
      for (int64_t way = 0; way < ways; ++way) step(partial[way], j + way * width);
    });
    sums = partial[0];
    for (int64_t way = 1; way < ways; ++way) add(partial[way]);
  }
  group.loop(rest, range.end, width, {sums}, [&](Val j) { step(sums, j); });
  return sums;
}

}  // namespace

Reflectors::Reflectors(Group& group, const Matrix& vectors, int64_t length, int64_t count, int64_t bundle,
                       int64_t columns)
    : group(group),
      vectors(vectors),
      length(length),
      bundle(bundle),
      taus(group.take_rows(1, count)),
      part_(ceil_divide(std::max<int64_t>(length, 1), kMostTerms * kTallPiece) * kTallPiece) {
  if (bundle > 1) grams = group.take_rows(bundle, count).transposed();
  if (group.is_long(length, part_))
    subtotals_ = group.take_rows(std::max(count, columns), ceil_divide(length, part_) * bundle);
}

// Calls `step` at each chunk from the one that holds place `first`. It adds to `count` sums for each of `columns` from
// `column`, with the columns varying fastest, and may use only `arguments`. Returns the totals.
Numbers Reflectors::sum_along(Val first, int64_t count, Val column, int64_t columns, Variables arguments,
                              Step step) const {
  const auto totals_over = [&](Range places, int64_t longest) {
    Numbers sums = sum_over(group, places, longest, count * columns, step);
    for (Number& sum : sums) sum = group.total(sum);
    return sums;
  };
  Range places = group.range(start_of_chunk(first), length);
  if (!subtotals_) return totals_over(places, length);
  const Val parts = ceil_divide(places.size(), part_);
  arguments.add(places, column);
  group.share("sum_parts", parts, arguments, [&](Val, Val part) {
    const Numbers sums = totals_over(places.piece(places.begin + part * part_, part_), part_);
    for (int64_t i = 0; i < std::ssize(sums); ++i)
      subtotals_.set(column + i % columns, part * bundle + i / columns, sums[i]);
  });
  Numbers totals(count * columns, group.entry(0));
  group.loop(0, parts, {totals}, [&](Val part) {
    for (int64_t i = 0; i < std::ssize(totals); ++i)
      totals[i] = totals[i] + subtotals_.entry(column + i % columns, part * bundle + i / columns);
  });
  return totals;
}

Val Reflectors::sum_of_squares(Val r) const {
  const Numbers sums = sum_along(r + 1, 1, r, 1, {r}, [&](Numbers& sum, Val j) {
    const Number x = vectors.chunk(r, j);
    sum[0] = minus_product(sum[0], conjugate(x), x);
  });
  return -sums[0].re;
}

Val Reflectors::make(Val r) const {
  Range row = {r, r + 1};
  const Range tail = group.range(start_of_chunk(r + 1), length);
  Number alpha = vectors.entry(r, r);
  vectors.set(r, r, group.entry(0));
  Val squares = sum_of_squares(r), scale = group.real(1), is_identity = group.no_lanes();
  const double limit = Limits(group.format.scalar).squarable;
  const Val is_risky = ~((squares > 1 / (limit * limit)) & (squares < limit * limit) & (magnitude(alpha) < limit));
  group.when_any(is_risky, {alpha, squares, scale, is_identity}, [&] {
    Val largest = group.real(0);
    group.loop(r + 1, length, {largest}, [&](Val j) { largest = max(magnitude(vectors.entry(r, j)), largest); });
    is_identity = eq(largest, 0) & eq(squares, 0) & eq(imaginary_part(alpha), 0);
    scale = select(is_risky & ~is_identity, scale_for_squares(max(magnitude(alpha), largest)), scale);
    vectors.change_chunks(row, tail, [&](Number x) { return x * scale; });
    alpha = alpha * scale;
    squares = sum_of_squares(r);
  });
  if (alpha.im) squares = fused(alpha.im, alpha.im, squares);
  const Val beta = -copy_sign(sqrt(fused(alpha.re, alpha.re, squares)), alpha.re);
  const Number difference = {alpha.re - beta, alpha.im};
  taus.set(0, r, select(is_identity, group.entry(0), difference * (-1 / beta)));
  Number reciprocal = Divisor::of(select(is_identity, group.entry(1), difference)).reciprocal;
  group.split_if_long("scale", tail, part_, {row, reciprocal}, [&](Range places) {
    vectors.change_chunks(row, places, [&](Number x) { return times(reciprocal, x); });
  });
  vectors.set(r, r, group.entry(1));
  return select(is_identity, alpha.re, beta / scale);
}

// The negated dot products -v[first + r]* c[column + k], at index r * columns + k.
Numbers Reflectors::minus_dots(Val first, int64_t count, Matrix c, Val column, int64_t columns) const {
  c = c.from(column, 0);
  return sum_along(first, count, column, columns, {first, c}, [&](Numbers& sums, Val j) {
    Numbers x;
    for (int64_t k = 0; k < columns; ++k) x.push_back(c.chunk(k, j));
    for (int64_t r = 0; r < count; ++r) {
      const Number factor = conjugate(vectors.chunk(first + r, j));
      for (int64_t k = 0; k < columns; ++k) sums[r * columns + k] = minus_product(sums[r * columns + k], factor, x[k]);
    }
  });
}

// Dead-code elimination drops the products that are not stored.
void Reflectors::find_gram(Val first, int64_t count, Order order) const {
  const Numbers products = minus_dots(first, count, vectors, first, count);
  for (int64_t r = 0; r < count; ++r) {
    for (int64_t q = 0; q < count; ++q) {
      if (order == Order::Forward ? q < r : q > r) grams.set(first + r, q, products[r * count + q]);
    }
  }
}

void Reflectors::reflect(Val first, int64_t count, Order order, Matrix c, Val column, int64_t columns) const {
  Numbers y = minus_dots(first, count, c, column, columns);
  c = c.from(column, 0);
  const auto at = [&](int64_t turn) { return order == Order::Forward ? turn : count - 1 - turn; };
  for (int64_t turn = 0; turn < count; ++turn) {
    const int64_t r = at(turn);
    for (int64_t earlier = 0; earlier < turn; ++earlier) {
      const Number gram = grams.entry(first + r, at(earlier));
      for (int64_t k = 0; k < columns; ++k)
        y[r * columns + k] = minus_product(y[r * columns + k], gram, y[at(earlier) * columns + k]);
    }
    const Number tau = conjugate(taus.entry(0, first + r), order == Order::Forward);
    for (int64_t k = 0; k < columns; ++k) y[r * columns + k] = times(tau, -y[r * columns + k]);
  }
  group.split_if_long("subtract", group.range(start_of_chunk(first), length), part_, {first, c, y}, [&](Range places) {
    group.loop(places.begin, places.end, group.format.width, {}, [&](Val j) {
      Numbers x;
      for (int64_t k = 0; k < columns; ++k) x.push_back(c.chunk(k, j));
      for (int64_t r = 0; r < count; ++r) {
        const Number chunk = vectors.chunk(first + r, j);
        for (int64_t k = 0; k < columns; ++k) x[k] = minus_product(x[k], y[r * columns + k], chunk);
      }
      for (int64_t k = 0; k < columns; ++k) c.set(k, j, x[k]);
    });
  });
}

void Reflectors::reflect_rows(Val first, int64_t count, Order order, const Matrix& c, Range rows) const {
  const int64_t most = group.format.tile_chunks;
  const auto reflect_from = [&](Val i, int64_t columns) { reflect(first, count, order, c, i, columns); };
  if (rows.size().is_constant()) return group.for_each_piece(rows, most, reflect_from);
  group.loop(rows.begin, rows.end, most, {}, [&](Val i) {
    group.specialize(min(rows.end - i, most), std::min(most, rows.limit),
                     [&](int64_t columns) { reflect_from(i, columns); });
  });
}

void Reflectors::apply(Range which, Order order, Matrix c, Range rows) const {
  group.outline("reflect", {which, c, rows}, [&] {
    group.for_each_piece(
        which, bundle, [&](Val first, int64_t count) { reflect_rows(first, count, order, c, rows); }, order);
  });
}

void Reflectors::apply_one(Val r, Matrix c, Range rows) const {
  group.outline("reflect_once", {r, c, rows}, [&] { reflect_rows(r, 1, Order::Forward, c, rows); });
}

}  // namespace rabbet::kernel::algebra
