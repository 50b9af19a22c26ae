// QR, and the product of its reflectors. Rows here are the operand's columns: see reflectors.h.

#include <optional>

#include "kernel/lower/algebra/algorithm.h"
#include "kernel/lower/algebra/block_reflector.h"
#include "kernel/lower/algebra/copy.h"

namespace rabbet::kernel::algebra {
namespace {

// Each block of a QR waits for the one before it. From this many rows, threads that have run out of columns help with
// that block's own.
constexpr int64_t kLeastSharedRows = 3000;

Matrix take_columns(Group& group, const Matrix& a) {
  return group.format.has_lanes() ? group.take_panels(a.transposed()) : group.take_rows(a.columns, a.rows);
}

// Copies the first `count` rows between scratch and the transpose of an operand.
void copy_columns(Group& group, const Matrix& to, const Matrix& from, int64_t count) {
  const int64_t length = (to.is_operand() ? to : from).columns;
  group.split("copy_columns", group.range(0, count), kColumnsPerJob, {}, [&](Range which) {
    group.split_if_long("copy_places", group.range(0, length), kTallPiece, {which},
                        [&](Range places) { copy(group, to, from, which, places); });
  });
}

// What the two algorithms share: `count` reflectors in the columns of `packed`, which are applied to `columns` others.
class WithReflectors : public Algorithm {
 protected:
  WithReflectors(Group& group, const Matrix& packed, int64_t count, int64_t columns)
      : group_(group),
        p_(group.parameters),
        count_(count),
        // For fewer columns than a bundle has, its Gram matrix would cost more than it saves.
        q_(group, take_columns(group, packed), packed.rows, count,
           columns < group.format.tile_rows() ? 1 : group.format.tile_rows(), columns) {
    if (p_.packs_reflectors != 0) blocks_.emplace(q_, columns);
  }

  // Without the microkernel, a block of reflectors stays in the second-level cache while it is applied to a job's
  // columns, which stay in the first. All these numbers are multiples of any bundle.
  int64_t block_size() const { return blocks_ ? BlockReflector::kSize : 24; }
  JobWidths job_widths() const { return {12, blocks_ ? 24 : 12}; }

  // Where the leading zeros of reflector r start.
  Val head(Val r) const {
    const int64_t unit = blocks_ ? block_size() : q_.bundle, width = group_.format.width;
    return r / unit * unit / width * width;
  }

  // A shorter last block is not packed, and is applied in bundles.
  void prepare(Range block) const {
    if (blocks_) group_.when(eq(block.size(), block_size()), [&] { blocks_->prepare(block.begin); });
  }

  void apply(Range block, Order order, const Matrix& c, Range rows) const {
    const Val is_packed = blocks_ ? eq(block.size(), block_size()) : group_.builder().boolean(false);
    group_.when(is_packed, [&] { blocks_->apply(block.begin, order, c, rows); });
    if (!blocks_ || count_ % block_size() != 0) group_.when(~is_packed, [&] { q_.apply(block, order, c, rows); }, 0.1);
  }

  Group& group_;
  const Parameters& p_;
  int64_t count_;
  Reflectors q_;
  std::optional<BlockReflector> blocks_;
};

class Qr final : public WithReflectors {
 public:
  Qr(Group& group, int64_t m, int64_t n)
      : WithReflectors(group, group.operand(0, m, n), std::min(m, n), n),
        n_(n),
        heads_(group.take_rows(count_, blocks_ ? block_size() : q_.bundle + group.format.width - 1)) {}

  void emit() override {
    copy_columns(group_, q_.vectors, group_.operand(0, p_.rows, n_).transposed(), n_);
    group_.factor_in_blocks(
        count_, n_, block_size(), job_widths(), [&](Range block) { factor(block); },
        [&](Range done, Range columns) { apply(done, Order::Forward, q_.vectors, columns); });
    group_.loop(0, count_, [&](Val r) {
      group_.loop(head(r), r + 1, [&](Val j) { q_.vectors.set(r, j, heads_.entry(r, j - head(r))); });
    });
    copy_columns(group_, group_.operand(1, p_.kept_rows, n_).transposed(), q_.vectors, n_);
    copy(group_, group_.operand(2, 1, count_), q_.taus);
  }

 private:
  void factor(Range block) {
    group_.outline("factor_block", {block}, [&] {
      const Range own = {block.begin, min(block.end, count_), count_};
      group_.loop(own.begin, own.end, q_.bundle, {}, [&](Val first) {
        const Range bundle = own.piece(first, q_.bundle);
        group_.loop(first, bundle.end, [&](Val r) {
          make(r);
          if (q_.bundle > 1) q_.apply_one(r, q_.vectors, {r + 1, bundle.end, q_.bundle - 1});
        });
        // The last bundle of a matrix that is not wide has no columns after it.
        Range applied = {first, bundle.end, n_ > count_ ? count_ : 0};
        group_.when(bundle.end < n_, [&] {
          group_.for_each_piece(applied, q_.bundle,
                                [&](Val, int64_t size) { q_.find_gram(first, size, Order::Forward); });
          const auto reflect = [&](Range columns) { q_.apply(applied, Order::Forward, q_.vectors, columns); };
          const Range later = {bundle.end, block.end, n_};
          if (p_.rows < kLeastSharedRows || p_.matrix_workers == 1) return reflect(later);
          group_.split("reflect_block", later, group_.format.tile_chunks, {applied}, reflect);
        });
      });
      group_.when(block.end < n_, [&] { prepare(own); });
    });
  }

  void make(Val r) {
    group_.loop(head(r), r, [&](Val j) {
      heads_.set(r, j - head(r), q_.vectors.entry(r, j));
      q_.vectors.set(r, j, group_.entry(0));
    });
    heads_.set(r, r - head(r), group_.from_real(q_.make(r)));
  }

  int64_t n_;
  Matrix heads_;  // The entries of R that a reflector's leading zeros and its 1 overwrite.
};

class HouseholderProduct final : public WithReflectors {
 public:
  HouseholderProduct(Group& group, const Matrix& packed, int64_t n)
      : WithReflectors(group, packed, packed.columns, n),
        order_(p_.by_adjoint != 0 ? Order::Forward : Order::Backward),
        packed_(packed),
        result_(group.operand(p_.has_multiplicand != 0 ? 3 : 2, p_.rows, n)),
        product_(take_columns(group, result_)) {}

  void emit() override {
    const int64_t m = p_.rows, n = p_.columns;
    unpack();
    if (p_.has_multiplicand != 0) {
      copy_columns(group_, product_, group_.operand(2, m, n, p_.transposes_b != 0).transposed(), n);
    } else {
      group_.split("identity", group_.range(0, n), group_.is_long(m, kTallPiece) ? 1 : kColumnsPerJob, {},
                   [&](Range columns) { set_to_identity(group_, product_, columns, m); });
    }
    // A packed block serves all the columns at once. Otherwise each job takes all the reflectors.
    const int64_t size = blocks_ ? block_size() : std::max<int64_t>(count_, 1), last = (count_ - 1) / size * size;
    group_.loop(0, count_, size, {}, [&](Val done) {
      const Range block = group_.range(0, count_).piece(order_ == Order::Forward ? done : last - done, size);
      prepare(block);
      multiply(block);
    });
    copy_columns(group_, result_.transposed(), product_, n);
  }

 private:
  void unpack() {
    if (count_ == 0) return;
    copy_columns(group_, q_.vectors, packed_.transposed(), count_);
    copy(group_, q_.taus, group_.operand(1, 1, count_));
    group_.loop(0, count_, [&](Val r) {
      group_.loop(head(r), r, [&](Val j) { q_.vectors.set(r, j, group_.entry(0)); });
      q_.vectors.set(r, r, group_.entry(1));
    });
    group_.for_each_piece(group_.range(blocks_ ? count_ / block_size() * block_size() : 0, count_), q_.bundle,
                          [&](Val first, int64_t size) { q_.find_gram(first, size, order_); });
  }

  // A column of the identity is unchanged by the reflectors after its own. Late columns take longest, so they go first.
  void multiply(Range block) {
    const bool is_identity = p_.has_multiplicand == 0;
    const int64_t n = p_.columns;
    Val width = group_.job_width(n, job_widths());
    const Val jobs = ceil_divide(group_.index(n), width) - (is_identity ? block.begin / width : group_.index(0));
    group_.share("multiply", jobs, {block, width}, [&](Val, Val job) {
      const Val start = ((n - 1) / width - job) * width;
      const Range columns = group_.range(0, n).piece(start, width);
      if (!is_identity || blocks_) return apply(block, order_, product_, columns);
      const Range needed = {block.begin, min(block.end, start + width), count_};
      group_.loop(0, needed.end, q_.bundle, {}, [&](Val done) {
        const Val first = (needed.end - 1) / q_.bundle * q_.bundle - done;
        q_.apply(needed.piece(first, q_.bundle), order_, product_, {max(first, columns.begin), columns.end, n});
      });
    });
  }

  Order order_;
  Matrix packed_, result_, product_;
};

}  // namespace

std::unique_ptr<Algorithm> qr(Group& group) {
  return std::make_unique<Qr>(group, group.parameters.rows, group.parameters.columns);
}

std::unique_ptr<Algorithm> householder_product(Group& group) {
  const Parameters& p = group.parameters;
  Matrix packed = group.operand(0, p.rows, p.packed_columns);
  packed.columns = p.reflectors;
  return std::make_unique<HouseholderProduct>(group, packed, p.columns);
}

}  // namespace rabbet::kernel::algebra
