// Solves a x = b for a triangular a and one column, which would leave most of a register tile idle. It finds four
// unknowns at a time, and reads each entry of `a` once, in place, along whichever axis is contiguous:
//
//   by rows:      take the dot products of four rows with the known unknowns, and then substitute
//   by columns:   substitute, and then subtract four columns' multiples from the unknowns still to come

#include "kernel/lower/algebra/algorithm.h"

namespace rabbet::kernel::algebra {
namespace {

constexpr int64_t kUnknowns = 4;

class VectorSolve final : public Algorithm {
 public:
  explicit VectorSolve(Group& group)
      : group_(group),
        p_(group.parameters),
        n_(p_.rows),
        is_forward_(p_.lower != 0),
        a_(group.operand(0, n_, n_, p_.transposes_a != 0)),
        x_(group.operand(2, 1, n_)) {}

  void emit() override {
    // To conjugate `a` is to conjugate both b and x.
    const bool conjugates = p_.conjugates_a != 0 && group_.format.parts == 2;
    const auto set_x = [&](const Matrix& from) {
      group_.for_each_piece(group_.range(0, n_), group_.format.width, [&](Val j, int64_t count) {
        x_.set(0, j, conjugate(from.chunk(0, j, count), conjugates));
      });
    };
    set_x(group_.operand(1, 1, n_));
    // If four does not divide the rows, the short group of unknowns goes where it has no products to take: first by
    // rows, and last by columns. for_each_piece puts it at the bottom, so to have it at the top the rows are mirrored.
    const bool is_mirrored = a_.has_contiguous_rows() == is_forward_;
    group_.for_each_piece(
        group_.range(0, n_), kUnknowns, [&](Val i, int64_t count) { solve(is_mirrored ? n_ - count - i : i, count); },
        a_.has_contiguous_rows() ? Order::Backward : Order::Forward);
    if (conjugates) set_x(x_);
  }

 private:
  // Visits the chunks of `range`, and then its last few entries.
  void for_each_term(Range range, const Variables& carried, FunctionRef<void(Val k, bool is_chunk)> visit) {
    const int64_t width = group_.format.width;
    const Val middle = range.end - apply(Opcode::URem, range.size(), width);
    if (n_ > width) group_.loop(range.begin, middle, width, carried, [&](Val k) { visit(k, true); });
    group_.loop(middle, range.end, carried, [&](Val k) { visit(k, false); });
  }

  static Number read(const Matrix& matrix, Int i, Int j, bool is_chunk) {
    return is_chunk ? matrix.chunk(i, j) : matrix.entry(i, j);
  }

  void solve(Val first, int64_t count) {
    const Range before = {group_.index(0), first}, after = group_.range(first + count, n_);
    const Number zero = group_.chunk_of(group_.entry(0));
    Numbers unknowns;
    for (int64_t r = 0; r < count; ++r) unknowns.push_back(x_.entry(0, first + r));
    if (a_.has_contiguous_rows()) {
      Numbers sums(count, zero);
      for_each_term(is_forward_ ? before : after, {sums, unknowns}, [&](Val k, bool is_chunk) {
        const Number known = read(x_, 0, k, is_chunk);
        Numbers& into = is_chunk ? sums : unknowns;
        for (int64_t r = 0; r < count; ++r) into[r] = minus_product(into[r], known, read(a_, first + r, k, is_chunk));
      });
      for (int64_t r = 0; r < count; ++r) unknowns[r] = unknowns[r] + total(sums[r]);
    }
    substitute(first, unknowns);
    if (a_.has_contiguous_rows()) return;
    for_each_term(is_forward_ ? after : before, {}, [&](Val k, bool is_chunk) {
      Number sum = is_chunk ? zero : group_.entry(0);
      for (int64_t r = 0; r < count; ++r)
        sum = minus_product(sum, unknowns[r], read(a_.transposed(), first + r, k, is_chunk));
      x_.set(0, k, read(x_, 0, k, is_chunk) + sum);
    });
  }

  void substitute(Val first, Numbers& unknowns) {
    const int64_t count = std::ssize(unknowns);
    const Matrix triangle = a_.from(first, first);
    const auto row_at = [&](int64_t step) { return is_forward_ ? step : count - 1 - step; };
    for (int64_t step = 0; step < count; ++step) {
      const int64_t r = row_at(step);
      if (p_.unit_diagonal == 0) unknowns[r] = Divisor::of(triangle.entry(r, r)).divide(unknowns[r]);
      x_.set(0, first + r, unknowns[r]);
      for (int64_t later = step + 1; later < count; ++later) {
        const int64_t q = row_at(later);
        unknowns[q] = minus_product(unknowns[q], triangle.entry(q, r), unknowns[r]);
      }
    }
  }

  Group& group_;
  const Parameters& p_;
  int64_t n_;
  bool is_forward_;
  Matrix a_, x_;
};

}  // namespace

std::unique_ptr<Algorithm> vector_solve(Group& group) { return std::make_unique<VectorSolve>(group); }

}  // namespace rabbet::kernel::algebra
