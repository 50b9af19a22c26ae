#include "kernel/lower/algebra/copy.h"

#include <algorithm>

#include "kernel/lower/lanes.h"

namespace rabbet::kernel::algebra {
namespace {

// Transposes a square of entries that take `parts` lanes each, by swapping ever smaller blocks across its diagonal.
void transpose(Vals& square, int parts) {
  const int lanes = square[0].lanes();
  for (int bit = lanes / parts / 2; bit > 0; bit /= 2) {
    const int block = bit * parts;
    std::vector<int> upper(lanes), lower(lanes);
    for (int k = 0; k < lanes; ++k) {
      upper[k] = (k & block) != 0 ? lanes + k - block : k;
      lower[k] = upper[k] + block;
    }
    for (int i = 0; i < lanes / parts; ++i) {
      if ((i & bit) != 0) continue;
      const Val a = square[i], b = square[i + bit];
      square[i] = a.builder().shuffle(a, b, upper);
      square[i + bit] = a.builder().shuffle(a, b, lower);
    }
  }
}

// A vector with `count` scalars from memory, and then zeros.
Val load_first(Group& group, Kind kind, Val address, int64_t count) {
  Vals mask;
  for (int k = 0; k < kind.lanes; ++k) mask.push_back(group.builder().boolean(k < count));
  return group.load(kind, address, group.builder().pack(mask));
}

void store_first(Group& group, Val x, Val address, int64_t count) {
  group.store(group.builder().shuffle(x, {}, lane_run(0, static_cast<int>(count))), address);
}

// Copies `height` by `width` entries to the contiguous rows of `to`. Both are at most a chunk's width.
void copy_square(Group& group, const Matrix& to, const Matrix& from, int64_t height, int64_t width, Change change) {
  const Format& format = to.format;
  const Kind kind = {format.scalar, static_cast<int>(format.width) * format.parts};
  const bool turns = !from.has_contiguous_rows();
  Vals square(format.width, group.builder().splat(group.real(0), kind.lanes));
  for (int64_t r = 0; r < (turns ? width : height); ++r)
    square[r] = load_first(group, kind, from.transposed(turns).address(r, 0), (turns ? height : width) * format.parts);
  if (turns) transpose(square, format.parts);
  for (int64_t r = 0; r < height; ++r) {
    const Val changed = change({square[r], {}, format.parts == 2}, to.from(r, 0)).re;
    store_first(group, changed, to.address(r, 0), to.is_operand() ? width * format.parts : kind.lanes);
  }
}

// Copies `count` consecutive scalars, at most a vector of them, of each lane's matrix. Lanes without a matrix of their
// own repeat the last, so they store the same bits in the same place.
void copy_across_lanes(Group& group, const Matrix& scratch, const Matrix& operand, int64_t count, bool is_inward) {
  const Format& format = scratch.format;
  Builder& builder = group.builder();
  const auto in_scratch = [&](int k) {
    return builder.offset(scratch.address(0, k / format.parts),
                          group.index(k % format.parts * scratch.entry_bytes() / 2));
  };
  const auto in_operand = [&](int lane) {
    return builder.offset(operand.address(0, 0), min(group.globals().count - 1, lane) * operand.next);
  };
  Vals square(format.matrices, group.real(0));
  for (int k = 0; k < format.matrices; ++k) {
    if (is_inward) square[k] = load_first(group, format.real_kind(), in_operand(k), count);
    if (!is_inward && k < count) square[k] = group.load(format.real_kind(), in_scratch(k));
  }
  transpose(square, 1);
  for (int k = 0; k < format.matrices; ++k) {
    if (is_inward && k < count) group.store(square[k], in_scratch(k));
    if (!is_inward) store_first(group, square[k], in_operand(k), count);
  }
}

void copy_lanes(Group& group, Matrix scratch, Matrix operand, int64_t rows, int64_t columns, bool is_inward) {
  if (!operand.has_contiguous_rows() || (columns == 1 && operand.down == operand.across)) {
    scratch = scratch.transposed();
    operand = operand.transposed();
    std::swap(rows, columns);
  }
  const bool is_one_run = operand.down == columns * operand.across && scratch.down == columns * scratch.across;
  const int64_t length = is_one_run ? rows * columns : columns, parts = scratch.format.parts;
  const int64_t step = std::min(scratch.format.matrices / parts, length);
  group.loop(0, is_one_run ? 1 : rows, [&](Val i) {
    group.loop(0, length, step, {}, [&](Val next) {
      // The last square overlaps the one before it.
      const Val j = length % step == 0 ? next : min(next, length - step);
      copy_across_lanes(group, scratch.from(i, j), operand.from(i, j), step * parts, is_inward);
    });
  });
}

// The greatest of the lanes, in all of them.
Val greatest_lane(Val x) {
  for (int bit = x.lanes() / 2; bit > 0; bit /= 2) {
    std::vector<int> partners(x.lanes());
    for (int k = 0; k < x.lanes(); ++k) partners[k] = k ^ bit;
    x = max(x, x.builder().shuffle(x, {}, partners));
  }
  return x;
}

}  // namespace

void copy(Group& group, Matrix to, Matrix from, Range rows, Range columns, Change change) {
  const int64_t width = to.format.width;
  const bool turns = to.has_contiguous_rows() != from.has_contiguous_rows();
  // A copy to contiguous columns is made as its transpose.
  const bool flips = !to.has_contiguous_rows();
  const auto copy_piece = [&](Val i, Val j, int64_t height, int64_t count) {
    copy_square(group, to.panel_at(i, j).transposed(flips), from.panel_at(i, j).transposed(flips),
                flips ? count : height, flips ? height : count, change);
  };
  // On one side of the copy the rows are far apart. A strip of this many stays in the cache until its lines are used
  // up.
  const int64_t strip_rows = turns ? 64 : 16;
  group.outline("copy", {to, from, rows, columns}, [&] {
    group.loop(rows.begin, rows.end, strip_rows, {}, [&](Val top) {
      const Range strip = rows.piece(top, strip_rows);
      group.for_each_piece(columns, width, [&](Val j, int64_t count) {
        group.for_each_piece(strip, turns ? width : 1, [&](Val i, int64_t height) { copy_piece(i, j, height, count); });
      });
    });
  });
}

void copy(Group& group, const Matrix& to, const Matrix& from, Range rows, Range columns) {
  if (!group.format.has_lanes()) return copy(group, to, from, rows, columns, [](Number x, const Matrix&) { return x; });
  const bool is_inward = from.is_operand();
  copy_lanes(group, is_inward ? to : from, is_inward ? from : to, rows.end.as_integer().value(),
             columns.end.as_integer().value(), is_inward);
}

void copy(Group& group, const Matrix& to, const Matrix& from) {
  const Matrix& operand = from.is_operand() ? from : to;
  copy(group, to, from, group.range(0, operand.rows), group.range(0, operand.columns));
}

void fill(Group& group, const Matrix& result, Range rows, Range columns, Number chunk) {
  if (!result.has_contiguous_rows()) return fill(group, result.transposed(), columns, rows, chunk);
  group.loop(rows.begin, rows.end, [&](Val i) {
    group.for_each_piece(columns, group.format.width, [&](Val j, int64_t count) {
      store_first(group, chunk.re, result.address(i, j), count * group.format.parts);
    });
  });
}

void set_to_identity(Group& group, const Matrix& matrix, Range rows, int64_t columns) {
  const auto entry = [&](double x) { return matrix.format.parts == 2 ? group.entry(x) : Number(group.real(x)); };
  group.loop(rows.begin, rows.end, [&](Val i) {
    group.loop(0, columns, matrix.format.width, {}, [&](Val j) { matrix.set(i, j, group.chunk_of(entry(0))); });
    matrix.set(i, i, entry(1));
  });
}

void swap_rows(Group& group, const Matrix& matrix, Val i, Val other, Range columns) {
  if (!group.format.has_lanes()) {
    const int64_t width = group.format.width, panel = group.format.tile_columns();
    return group.loop(columns.begin, columns.end, panel, {}, [&](Val j) {
      const Matrix upper = matrix.from(i, j), lower = matrix.from(other, j);
      for (int64_t c = 0; c < std::min(panel, matrix.columns); c += width) {
        const Number a = upper.chunk(0, c), b = lower.chunk(0, c);
        upper.set(0, c, b);
        lower.set(0, c, a);
      }
    });
  }
  // Each trip serves all the lanes that swap with one row.
  Builder& builder = group.builder();
  const Val own = group.index_in_lanes(i);
  const auto any_left = [&] { return builder.any(ne(other, own)); };
  group.loop_while({other}, group.format.matrices / 2.0, any_left, [&] {
    const Val furthest = greatest_lane(other), swaps = eq(other, furthest);
    const Val row = builder.resize(builder.extract(furthest, 0), Scalar::I64, true);
    other = select(swaps, own, other);
    group.loop(columns.begin, columns.end, [&](Val j) {
      const Number a = matrix.entry(i, j), b = matrix.entry(row, j);
      matrix.set(i, j, select(swaps, b, a));
      matrix.set(row, j, select(swaps, a, b));
    });
  });
}

}  // namespace rabbet::kernel::algebra
