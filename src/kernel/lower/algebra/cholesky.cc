// Blocked Cholesky factorisation. It finds the upper factor U of A = U* U, whose rows come from substitution along
// chunks (numbers.h). The lower factor of a matrix is the transpose of the upper factor of its transpose.
//
//   for each block of rows:
//     factor its diagonal block
//     parallel for the columns to the right:  solve for the block's rows of U, and pack them
//     parallel for the same columns:          subtract those rows' product from the triangle beneath

#include <cmath>

#include "base/arithmetic.h"
#include "kernel/lower/algebra/algorithm.h"
#include "kernel/lower/algebra/copy.h"
#include "kernel/lower/algebra/product.h"
#include "kernel/lower/algebra/tile.h"

namespace rabbet::kernel::algebra {
namespace {

class Cholesky final : public Algorithm {
 public:
  explicit Cholesky(Group& group)
      : group_(group),
        p_(group.parameters),
        n_(p_.rows),
        block_(group.format.has_lanes() ? n_ : kBlock),
        a_(group.operand(0, n_, n_, p_.lower != p_.transposes_a)),
        u_(group.take_panels(a_)),
        adjoint_{u_, /*is_transposed=*/true, /*is_conjugated=*/true, Divisors::take(group, n_, /*has_scales=*/false)} {
    if (n_ > block_) left_ = group.take_rows(n_, kBlock);
  }

  void emit() override {
    group_.split("load", group_.range(0, n_), kColumnsPerJob, {}, [&](Range columns) { load(columns); });
    group_.loop(0, n_, block_, {}, [&](Val k) { advance(k); });
    group_.split("save", group_.range(0, n_), kColumnsPerJob, {}, [&](Range columns) { save(columns); });
  }

 private:
  Range down_to_diagonal(Range columns) const { return {group_.index(0), columns.end, n_}; }

  void load(Range columns) {
    copy(group_, u_, a_, down_to_diagonal(columns), columns);
    if (p_.symmetrizes == 0) return;
    if (group_.format.has_lanes()) {
      group_.loop(0, n_, [&](Val j) {
        group_.loop(0, j + 1, [&](Val i) { u_.set(i, j, (u_.entry(i, j).re + u_.entry(j, i).re) / 2); });
      });
    } else {
      copy(group_, u_, a_.transposed(), down_to_diagonal(columns), columns,
           [](Number x, const Matrix& place) { return (x.re + place.chunk(0, 0).re) / 2; });
    }
  }

  // Applies the block of rows that ends at `k`, if there is one, and factors the block that starts there.
  void advance(Val k) {
    Val width = group_.job_width(n_ - k, group_.whole_panels());
    group_.when(k > 0, [&] {
      group_.split("solve", group_.range(k, n_), width, {k}, [&](Range columns) {
        solve_tiles(group_, adjoint_, u_, {k - block_, k}, columns);
        pack_negated(group_, left_.transposed(), u_.from(k - block_, 0), group_.range(0, kBlock), columns, true);
      });
    });
    // Lookahead: the first job updates and factors the next diagonal block. The others start with the longest columns,
    // so that all end together.
    Val jobs = select(k > 0, ceil_divide(max(n_ - block_ - k, 0), width) + 1, 1);
    group_.share("update", jobs, {k, jobs, width}, [&](Val, Val job) {
      const Range all = group_.range(0, n_), next = all.piece(k, block_);
      const Range later = all.piece(next.end + (jobs - 1 - job) * width, width);
      const Val is_first = eq(job, 0);
      const Range columns = {select(is_first, next.begin, later.begin), select(is_first, next.end, later.end), n_};
      group_.when(k > 0, [&] {
        add_product(group_, {u_, left_, u_.from(k - block_, 0), Range{k, columns.end}, columns, group_.range(0, kBlock),
                             /*is_upper=*/true});
      });
      group_.when(is_first, [&] { factor_block(next); }, 0.2);
    });
  }

  // Left-looking, a panel at a time.
  void factor_block(Range block) {
    const Format& format = group_.format;
    group_.outline("factor_block", {block}, [&] {
      group_.for_each_piece(block, format.tile_columns(), [&](Val j, int64_t columns) {
        const int64_t width = round_up(columns, format.width);
        solve_panel(group_, adjoint_, u_, {block.begin, j}, j, width, Order::Forward);
        group_.for_each_piece({j, j + columns}, format.tile_rows(), [&](Val i, int64_t rows) {
          Tile tile(group_, u_, i, j, rows, width);
          tile.subtract(adjoint_, {block.begin, i});
          factor_tile(tile, i);
        });
      });
    });
  }

  // The diagonal crosses this tile from (i, i). What lies to its left is computed too, and never used.
  void factor_tile(Tile& tile, Val i) {
    tile.save();
    // The square on the diagonal is a chain of roots and divisions, which is shortest on entries in registers.
    const int64_t rows = std::ssize(tile.chunks);
    const Matrix corner = u_.panel_at(i, i);
    std::vector<Numbers> square(rows, Numbers(rows));
    Vals roots;
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = r; c < rows; ++c) {
        square[r][c] = corner.entry(r, c);
        for (int64_t k = 0; k < r; ++k)
          square[r][c] = minus_product(square[r][c], conjugate(square[k][r]), square[k][c]);
      }
      const Val reciprocal = 1 / roots.emplace_back(sqrt(square[r][r].re));
      adjoint_.divisors->set(i + r, {{}, reciprocal});
      for (Number& chunk : tile.chunks[r]) chunk = chunk * reciprocal;
      for (int64_t c = r + 1; c < rows; ++c) {
        square[r][c] = square[r][c] * reciprocal;
        tile.subtract_from_row(c, conjugate(square[r][c]), tile.chunks[r]);
      }
    }
    tile.save();
    for (int64_t r = 0; r < rows; ++r) corner.set(r, r, group_.from_real(roots[r]));
  }

  void save(Range columns) {
    // A pivot that is not positive puts infinities or NaNs in its row, and from there in every later pivot. So the last
    // one tells. Its reciprocal is read, as another thread may be overwriting the root.
    const Val last = (*adjoint_.divisors)[n_ - 1].reciprocal.re, fails = ~(abs(last) < INFINITY);
    const Number failure = group_.chunk_of(group_.not_a_number()), zero = group_.chunk_of(group_.entry(0));
    const Number outside = p_.keeps_zeros != 0 ? zero : select(fails, failure, zero);
    const Range rows = down_to_diagonal(columns);
    group_.when_any(fails, {},
                    [&] { u_.change_chunks(rows, columns, [&](Number x) { return select(fails, failure, x); }); });
    const int64_t width = group_.format.width;
    group_.loop(columns.begin, columns.end, width, {}, [&](Val j) {
      const Matrix column = u_.panel_at(0, j);
      group_.loop(j + 1, rows.end, [&](Val i) {
        column.set(i, 0, width == 1 ? outside : select(group_.first_entries(i - j), outside, column.chunk(i, 0)));
      });
    });
    const Matrix factor = group_.operand(1, n_, n_, p_.lower != 0);
    copy(group_, factor, u_, rows, columns);
    // With lanes, that was the whole matrix.
    if (!group_.format.has_lanes()) fill(group_, factor, group_.range(columns.end, n_), columns, outside);
  }

  Group& group_;
  const Parameters& p_;
  int64_t n_, block_;
  Matrix a_, u_;
  Coefficients adjoint_;
  Matrix left_;  // The negated adjoint of a block's rows.
};

}  // namespace

std::unique_ptr<Algorithm> cholesky(Group& group) { return std::make_unique<Cholesky>(group); }

}  // namespace rabbet::kernel::algebra
