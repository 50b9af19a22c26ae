#pragma once

#include "support/vector/butterflies.h"
#include "support/vector/fft_untangle.h"

namespace rabbet::support::RABBET_LEVEL {

// As many transforms as a vector has lanes: read into scratch memory, transformed there, and written out.
template <typename T>
class Bundle {
 public:
  Bundle(const FftPassParameters& pass, void* const* buffers, int64_t worker)
      : pass_(pass),
        n_(pass.length),
        buffers_(buffers),
        results_(buffers + (pass.layout == FftLayout::ColumnsToRows ? 5 : 3)),
        places_(static_cast<const int32_t*>(buffers[1])),
        roots_(static_cast<const T*>(buffers[2])),
        points_(Scratch(results_[1], worker, scratch_per_worker(pass)).take<Complex<T>>(n_ + 1)),
        scale_(static_cast<T>(1.0 / static_cast<double>(pass.divisor))) {}

  void transform_columns(int64_t outer, int64_t first) {
    lanes_ = min<int64_t>(kStep, pass_.inner - first);
    const int64_t start = 2 * (outer * n_ * pass_.inner + first);
    read_columns(input() + start);
    transform();
    if (pass_.layout == FftLayout::Columns) return write_columns(output() + start);
    const LongRoots<T> roots{static_cast<const T*>(buffers_[3]), static_cast<const double*>(buffers_[4]),
                             pass_.fine_bits};
    Complex<T>* points = points_;
    for (int64_t k = 1, n = n_; k < n; ++k) points[k] = points[k] * roots.at(k, first);
    write_rows<2>(outer * pass_.inner + first, n_);
  }

  void transform_rows(int64_t first) {
    lanes_ = min<int64_t>(kStep, pass_.outer - first);
    switch (pass_.layout) {
      case FftLayout::FromEvenReals:
        read_rows<2>(first, n_);
        transform();
        untangle_spectrum();
        return write_rows<2>(first, n_ + 1);
      case FftLayout::ToEvenReals:
        read_rows<2>(first, n_ + 1);
        tangle_spectrum();
        transform();
        return write_rows<2>(first, n_);
      case FftLayout::FromOddReals:
        read_rows<1>(first, n_);
        transform();
        return write_rows<2>(first, n_ / 2 + 1);
      case FftLayout::ToOddReals:
        read_rows<2>(first, n_ / 2 + 1);
        mirror_spectrum();
        transform();
        return write_rows<1>(first, n_);
      default:
        read_rows<2>(first, n_);
        transform();
        return write_rows<2>(first, n_);
    }
  }

 private:
  static constexpr int kStep = kLanes<T>;

  const T* input() const { return static_cast<const T*>(buffers_[0]); }
  T* output() const { return static_cast<T*>(results_[0]); }

  void transform() const {
    run_stages(reinterpret_cast<const int64_t*>(&pass_ + 1), pass_.stages, roots_, pass_.root_count, points_, n_);
  }

  void read_columns(const T* from) const {
    const Bundle self = *this;  // Stores cannot alias a copy, so its fields stay in registers.
    for (int64_t i = 0, stride = 2 * pass_.inner; i < self.n_; ++i) {
      self.points_[self.places_[i]] = load_pairs(from + i * stride, self.lanes_);
    }
  }

  void write_columns(T* to) const {
    const Bundle self = *this;
    for (int64_t k = 0, stride = 2 * pass_.inner; k < self.n_; ++k) {
      store_pairs(to + k * stride, self.points_[k] * self.scale_, self.lanes_);
    }
  }

  // Rows have `count` elements of `Parts` reals each. Spare lanes repeat the last row.
  template <int Parts>
  [[gnu::noinline]] void read_rows(int64_t first, int64_t count) const {
    const Bundle self = *this;
    const int64_t width = count * Parts;
    const T* from = input() + first * width;
    for (int64_t column = 0; column < width; column += kStep) {
      Vector<T> tile[kStep];
      RABBET_UNROLL
      for (int lane = 0; lane < kStep; ++lane) {
        tile[lane] = load_first(from + min<int64_t>(lane, self.lanes_ - 1) * width + column, width - column);
      }
      transpose(tile);
      RABBET_UNROLL
      for (int i = 0; i < kStep; i += Parts) {
        if (column + i >= width) continue;
        self.points_[self.places_[column / Parts + i / Parts]] = {tile[i], Parts == 2 ? tile[i | 1] : Vector<T>{}};
      }
    }
  }

  template <int Parts>
  [[gnu::noinline]] void write_rows(int64_t first, int64_t count) const {
    const Bundle self = *this;
    const int64_t width = count * Parts;
    T* to = output() + first * width;
    for (int64_t column = 0; column < width; column += kStep) {
      Vector<T> tile[kStep];
      RABBET_UNROLL
      for (int i = 0; i < kStep; ++i) {
        const Complex<T>& point = self.points_[min(column / Parts + i / Parts, count - 1)];
        tile[i] = (i % Parts == 0 ? point.re : point.im) * self.scale_;
      }
      transpose(tile);
      RABBET_UNROLL
      for (int lane = 0; lane < kStep; ++lane) {
        if (lane < self.lanes_) store_first(to + lane * width + column, tile[lane], width - column);
      }
    }
  }

  void untangle_spectrum() const {
    const Bundle self = *this;
    const Complex<T> ends = points_[0];
    points_[0] = {ends.re + ends.im, Vector<T>{}};
    points_[n_] = {ends.re - ends.im, Vector<T>{}};
    for (int64_t k = 1; k <= self.n_ / 2; ++k) self.untangle_points(k, k, self.n_ - k, false);
  }

  void tangle_spectrum() const {
    const Bundle self = *this;
    const Vector<T> mean = points_[0].re, nyquist = points_[n_].re;
    points_[0] = Complex<T>{mean + nyquist, mean - nyquist} * T{0.5};
    for (int64_t k = 1; k <= self.n_ / 2; ++k)
      self.untangle_points(k, self.places_[k], self.places_[self.n_ - k], true);
  }

  RABBET_INLINE void untangle_points(int64_t k, int64_t low, int64_t high, bool inverse) const {
    const Mirrored<T> x = untangle<T>({points_[low], points_[high]}, untangling_factor(splat_pair(roots_, k), inverse));
    points_[low] = x.low * T{0.5};
    points_[high] = x.high * T{0.5};
  }

  void mirror_spectrum() const {
    points_[0].im = Vector<T>{};
    for (int64_t k = 1; k <= n_ / 2; ++k) points_[places_[n_ - k]] = conjugate(points_[places_[k]]);
  }

  const FftPassParameters& pass_;
  int64_t n_;
  void* const* buffers_;
  void* const* results_;
  const int32_t* places_;
  const T* roots_;
  Complex<T>* points_;
  T scale_;
  int64_t lanes_ = kStep;  // Those in use.
};

template <typename T>
void run_pass(const FftPassParameters& pass, void* const* buffers, Context* context) {
  const Team team{context, pass.workers};
  if (pass.layout == FftLayout::Columns || pass.layout == FftLayout::ColumnsToRows) {
    const int64_t across = (pass.inner + kLanes<T> - 1) / kLanes<T>;
    team.share(pass.outer * across, [&](int64_t worker, int64_t job) {
      Bundle<T>(pass, buffers, worker).transform_columns(job / across, job % across * kLanes<T>);
    });
  } else {
    team.share((pass.outer + kLanes<T> - 1) / kLanes<T>,
               [&](int64_t worker, int64_t job) { Bundle<T>(pass, buffers, worker).transform_rows(job * kLanes<T>); });
  }
}

inline void fft_pass(const int64_t* parameters, void* const* buffers, Context* context) {
  const auto& pass = *reinterpret_cast<const FftPassParameters*>(parameters);
  (pass.real_bytes == 4 ? run_pass<float> : run_pass<double>)(pass, buffers, context);
}

}  // namespace rabbet::support::RABBET_LEVEL
