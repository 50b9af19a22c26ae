// Solves a x = b for a triangular a. Columns of b are independent, so each thread takes a few at a time, and solves
// them from end to end in scratch of its own:
//
//   for each block of rows:
//     solve with the block on the diagonal, in register tiles
//     subtract the product of the block's columns of `a` and that solution from the rows still to come

#include <algorithm>

#include "base/arithmetic.h"
#include "kernel/lower/algebra/algorithm.h"
#include "kernel/lower/algebra/copy.h"
#include "kernel/lower/algebra/product.h"
#include "kernel/lower/algebra/tile.h"

namespace rabbet::kernel::algebra {
namespace {

class TriangularSolve final : public Algorithm {
 public:
  explicit TriangularSolve(Group& group)
      : group_(group),
        p_(group.parameters),
        n_(p_.rows),
        block_(group.format.has_lanes() ? n_ : std::min(n_, kBlock)),
        order_(p_.lower != 0 ? Order::Forward : Order::Backward),
        a_(group.operand(0, n_, n_, p_.transposes_a != 0)),
        b_(group.operand(1, n_, p_.columns, p_.transposes_b != 0)) {
    const int64_t panel = group.format.tile_columns();
    const bool has_lanes = group.format.has_lanes();
    diagonal_ = {has_lanes ? group.take_panels(a_.transposed()) : group.take_panels(block_, n_, panel),
                 /*is_transposed=*/true, p_.conjugates_a != 0};
    if (p_.unit_diagonal == 0) diagonal_.divisors = Divisors::take(group, n_, /*has_scales=*/true);
    if (n_ > block_) left_ = group.take_panels(n_, n_, kBlock);
    // The most columns that the threads hold at once. Group::job_width gives each thread one panel, or all of them
    // together at most half of the columns, or a lone thread a whole job.
    const int64_t at_once = std::max(
        {p_.matrix_workers * panel, p_.matrix_workers > 1 ? p_.columns / 2 : 0, std::min(p_.columns, kColumnsPerJob)});
    x_ = has_lanes ? group.take_panels(b_) : group.take_panels(n_, at_once, panel);
  }

  void emit() override {
    group_.split("load", group_.range(0, n_), block_, {}, [&](Range block) { load(block); });
    Val width = group_.index(p_.columns);
    if (!group_.format.has_lanes() && p_.columns > group_.format.tile_columns())
      width = group_.job_width(p_.columns, group_.whole_panels());
    group_.share("solve", ceil_divide(group_.index(p_.columns), width), {width}, [&](Val member, Val job) {
      const Val first = job * width;
      const Range rows = group_.range(0, n_), columns = {group_.index(0), min(p_.columns - first, width), p_.columns};
      const Matrix x = x_.from(0, member * width);
      copy(group_, x, b_.from(0, first), rows, columns);
      solve(x, columns);
      copy(group_, group_.operand(2, n_, p_.columns, p_.transposes_x != 0).from(0, first), x, rows, columns);
    });
  }

 private:
  // The blocks on the diagonal lie side by side. This one is moved so that it has the indices that it has in `a`.
  Coefficients diagonal_of(Range block) const {
    Coefficients moved = diagonal_;
    moved.panels = moved.panels.from(-block.begin, 0);
    return moved;
  }

  Range still_to_come(Range block) const {
    return order_ == Order::Forward ? group_.range(block.end, n_) : Range{group_.index(0), block.begin};
  }

  void load(Range block) {
    const Coefficients diagonal = diagonal_of(block);
    copy(group_, diagonal.panels, a_.transposed(), block, block);
    if (diagonal.divisors) {
      group_.loop(block.begin, block.end, [&](Val i) {
        diagonal.divisors->set(i, Divisor::of(conjugate(diagonal.panels.entry(i, i), diagonal.is_conjugated)));
      });
    }
    if (left_) pack_negated(group_, left_, a_, still_to_come(block), block, diagonal.is_conjugated);
  }

  void solve(const Matrix& x, Range columns) {
    const int64_t last = (n_ - 1) / block_ * block_;
    group_.loop(0, n_, block_, {}, [&](Val done) {
      const Range block = group_.range(0, n_).piece(order_ == Order::Forward ? done : last - done, block_);
      solve_tiles(group_, diagonal_of(block), x, block, columns, order_);
      if (!left_) return;
      // Going forward, only whole blocks have rows after them.
      const Range depth = {group_.index(0), block.size(), order_ == Order::Forward ? kBlock : n_};
      add_product(group_,
                  {x, left_.from(0, block.begin), x.from(block.begin, 0), still_to_come(block), columns, depth});
    });
  }

  Group& group_;
  const Parameters& p_;
  int64_t n_, block_;
  Order order_;
  Matrix a_, b_;
  Coefficients diagonal_;
  Matrix left_;  // The rest of the triangle, negated, in panels as wide as a block.
  Matrix x_;     // The columns of each thread's job.
};

}  // namespace

std::unique_ptr<Algorithm> triangular_solve(Group& group) { return std::make_unique<TriangularSolve>(group); }

}  // namespace rabbet::kernel::algebra
