// LU with partial pivoting. A finished range of columns is applied to later ones in three steps: swap their rows, solve
// for the range's rows of U, and subtract the product from the rows beneath. That is done at two levels: right-looking
// from block to block, and left-looking from panel to panel within a block.
//
// Each block waits for the one before it, so threads that have run out of columns help with that block's rows.

#include "base/arithmetic.h"
#include "kernel/lower/algebra/algorithm.h"
#include "kernel/lower/algebra/copy.h"
#include "kernel/lower/algebra/product.h"
#include "kernel/lower/algebra/tile.h"

namespace rabbet::kernel::algebra {
namespace {

// The rows in a job that works on a whole block, and in one that works on a single column.
constexpr int64_t kRowsOfBlock = 4 * kBlock, kRowsOfColumn = 32 * kBlock;

class Lu final : public Algorithm {
 public:
  explicit Lu(Group& group)
      : group_(group),
        format_(group.format),
        m_(group.parameters.rows),
        n_(group.parameters.columns),
        diagonal_(std::min(m_, n_)),
        block_(format_.has_lanes() ? n_ : kBlock),
        a_(group.take_panels(group.operand(0, m_, n_))),
        lower_{a_},
        pivots_(group.take_array(format_.index_kind(), diagonal_)) {
    if (diagonal_ > block_) left_ = group.take_rows(2 * m_, kBlock);
    if (group.is_long(m_, kRowsOfColumn)) candidates_ = group.take_array(format_.index_kind(), m_ / kRowsOfColumn + 1);
  }

  void emit() override {
    group_.split("load", group_.range(0, n_), block_, {},
                 [&](Range columns) { copy_columns(a_, group_.operand(0, m_, n_), columns); });
    group_.factor_in_blocks(
        diagonal_, n_, block_, group_.whole_panels(), [&](Range block) { factor(block); },
        [&](Range done, Range columns) { apply(done, columns); });
    group_.split("save", group_.range(0, n_), block_, {}, [&](Range columns) {
      swap(group_.range(columns.end, diagonal_), columns);
      copy_columns(group_.operand(1, m_, n_), a_, columns);
    });
    write_pivots();
    write_info();
  }

 private:
  // The negated multipliers of `block`. Two blocks take turns, as one is packed while the previous one is in use.
  Matrix left_of(Range block) const { return left_.from((block.begin / kBlock & 1) * m_, 0); }

  void copy_columns(const Matrix& to, const Matrix& from, Range columns) {
    group_.split_if_long("copy_rows", group_.range(0, m_), kRowsOfColumn, {columns},
                         [&](Range rows) { copy(group_, to, from, rows, columns); });
  }

  void swap(Range done, Range columns) {
    group_.loop(columns.begin, columns.end, format_.tile_columns(), {}, [&](Val j) {
      group_.loop(done.begin, done.end, [&](Val k) { swap_rows(group_, a_, k, pivots_[k], {j, j + 1}); });
    });
  }

  void apply(Range done, Range columns) {
    swap(done, columns);
    solve_tiles(group_, lower_, a_, done, columns);
    if (!left_) return;
    group_.split_if_long("update_rows", group_.range(done.end, m_), kRowsOfColumn, {done, columns}, [&](Range rows) {
      add_product(group_, {a_, left_of(done), a_.from(done.begin, 0), rows, columns, group_.range(0, kBlock)});
    });
  }

  void factor(Range block) {
    group_.outline("factor_block", {block}, [&] {
      group_.loop(block.begin, block.end, format_.tile_columns(), {}, [&](Val first) {
        const Range panel = block.piece(first, format_.tile_columns());
        group_.when(first > block.begin, [&] { update_panel({block.begin, min(first, diagonal_), diagonal_}, panel); });
        group_.loop(first, min(panel.end, diagonal_), [&](Val j) {
          const Val pivot = find_pivot(j);
          pivots_.set(j, pivot);
          swap_rows(group_, a_, j, pivot, block);
          Val chunks = ceil_divide(panel.end, format_.width) - j / format_.width;
          group_.split_if_long("eliminate", group_.range(j + 1, m_), kRowsOfColumn, {j, chunks}, [&](Range rows) {
            group_.specialize(chunks, std::min(format_.tile_chunks, ceil_divide(n_, format_.width)),
                              [&](int64_t count) { eliminate(j, rows, count); });
          });
        });
      });
    });
    if (!left_) return;
    group_.when(block.end < n_, [&] {
      group_.split_if_long("pack", group_.range(block.end, m_), kRowsOfBlock, {block}, [&](Range rows) {
        pack_negated(group_, left_of(block), a_.from(0, block.begin), rows, group_.range(0, kBlock), false);
      });
    });
  }

  // Within a block, each entry takes its terms in order, as in an unblocked algorithm. So equal rows cancel exactly.
  void update_panel(Range done, Range panel) {
    solve_tiles(group_, lower_, a_, done, panel);
    group_.split_if_long("update_panel", group_.range(done.end, m_), kRowsOfBlock, {done, panel}, [&](Range beneath) {
      for_each_panel(group_, panel, [&](Val j, int64_t width) {
        group_.for_each_piece(beneath, format_.tile_rows(), [&](Val i, int64_t rows) {
          Tile tile(group_, a_, i, j, rows, width);
          tile.subtract(lower_, done);
          tile.save();
        });
      });
    });
  }

  // The first row, from the diagonal down, whose entry in column `j` has the largest magnitude. In a tall matrix, each
  // job finds a candidate.
  Val find_pivot(Val j) {
    if (!group_.is_long(m_, kRowsOfColumn)) return find_pivot(j, group_.range(j + 1, m_));
    group_.split("find_pivot", group_.range(j + 1, m_), kRowsOfColumn, {j},
                 [&](Range rows) { candidates_.set((rows.begin - j) / kRowsOfColumn, find_pivot(j, rows)); });
    const Matrix column = a_.panel_at(0, j);
    Val pivot = j;
    group_.loop(0, ceil_divide(m_ - 1 - j, kRowsOfColumn), {pivot}, [&](Val job) {
      const Val row = candidates_[job];
      pivot = select(magnitude(column.entry(row, 0)) > magnitude(column.entry(pivot, 0)), row, pivot);
    });
    return pivot;
  }

  // The same among the diagonal and `rows`.
  Val find_pivot(Val j, Range rows) {
    const Matrix column = a_.panel_at(0, j);
    Val largest = magnitude(column.entry(j, 0)), row = group_.index_in_lanes(rows.begin),
        pivot = group_.index_in_lanes(j);
    group_.loop(rows.begin, rows.end, {largest, row, pivot}, [&](Val i) {
      const Val size = magnitude(column.entry(i, 0));
      pivot = select(size > largest, row, pivot);
      largest = max(size, largest);
      row = row + 1;
    });
    return pivot;
  }

  // Turns column j into multipliers, and updates the rest of its panel, which has `chunks` from the one that holds j.
  // A column of zeros stays as it is.
  void eliminate(Val j, Range rows, int64_t chunks) {
    const int64_t width = format_.width;
    const Val place = kernel::apply(Opcode::URem, j, width);
    const Matrix rest = a_.panel_at(0, j - place);
    const Number pivot = rest.entry(j, place);
    const Divisor divisor = Divisor::of(select(eq(magnitude(pivot), 0), group_.entry(1), pivot));
    Numbers top;
    for (int64_t c = 0; c < chunks; ++c) top.push_back(rest.chunk(j, c * width));
    group_.loop(rows.begin, rows.end, [&](Val i) {
      const Number multiplier = divisor.divide(rest.entry(i, place));
      for (int64_t c = 0; c < chunks; ++c) {
        const Number old = rest.chunk(i, c * width);
        Number updated = minus_product(old, multiplier, top[c]);
        if (c == 0) {
          // Entries before `place` are earlier multipliers.
          updated = select(group_.first_entries(place + 1), group_.chunk_of(multiplier), updated);
          updated = select(group_.first_entries(place), old, updated);
        }
        rest.set(i, c * width, updated);
      }
    });
  }

  void write_pivots() {
    Builder& builder = group_.builder();
    const Kind narrow = {Scalar::I32};
    group_.loop(0, group_.globals().count, [&](Val lane) {
      const auto source = [&](Val i) { return group_.integer_result(3, m_, lane, i); };
      group_.loop(0, m_, [&](Val i) { group_.store(builder.resize(i, Scalar::I32, true), source(i)); });
      group_.loop(0, diagonal_, [&](Val k) {
        const Scalar index = pivots_.kind.scalar;
        const Val pivot = group_.load({index}, builder.offset(pivots_.address(k), lane * (bit_width(index) / 8)));
        group_.store(builder.resize(pivot, Scalar::I32, true), group_.integer_result(2, diagonal_, lane, k));
        const Val upper = source(k), lower = source(builder.resize(pivot, Scalar::I64, true));
        const Val a = group_.load(narrow, upper), b = group_.load(narrow, lower);
        group_.store(b, upper);
        group_.store(a, lower);
      });
    });
  }

  // The first zero on the diagonal, counted from 1.
  void write_info() {
    Val info = group_.index_in_lanes(0);
    group_.loop(0, diagonal_, {info}, [&](Val turn) {
      const Val k = diagonal_ - 1 - turn;
      info = select(eq(magnitude(a_.entry(k, k)), 0), group_.index_in_lanes(k + 1), info);
    });
    group_.write_info(4, info);
  }

  Group& group_;
  const Format& format_;
  int64_t m_, n_, diagonal_, block_;
  Matrix a_;
  Coefficients lower_;
  Array pivots_, candidates_;
  Matrix left_;
};

}  // namespace

std::unique_ptr<Algorithm> lu(Group& group) { return std::make_unique<Lu>(group); }

}  // namespace rabbet::kernel::algebra
