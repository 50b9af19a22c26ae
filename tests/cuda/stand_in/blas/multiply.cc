#include "cuda/stand_in/blas/multiply.h"

#include <bit>
#include <complex>
#include <vector>

#include "ir/element_type.h"

namespace stand_in {
namespace {

rabbet::ElementType narrow_type(DataType type) {
  switch (type) {
    case DataType::F8E4M3FN: return rabbet::ElementType::F8E4M3FN;
    case DataType::F8E5M2: return rabbet::ElementType::F8E5M2;
    case DataType::F16: return rabbet::ElementType::F16;
    default: return rabbet::ElementType::BF16;
  }
}

// The tensor cores ignore the low 13 bits of an f32.
template <typename T>
T as_tf32(T x) {
  if constexpr (std::is_same_v<T, float>) return std::bit_cast<float>(std::bit_cast<uint32_t>(x) & ~0x1FFFU);
  if constexpr (std::is_same_v<T, std::complex<float>>) return {as_tf32(x.real()), as_tf32(x.imag())};
  return x;
}

// One matrix of a batch, as it is used. Its elements are Ts, or narrower.
template <typename T>
class View {
 public:
  View(const Matrices& all, int64_t index, const Locate& locate) : all_(all), width_(bytes_of(all.type)) {
    const int64_t extent = (all.columns - 1) * all.leading + all.rows;
    bytes_ = locate(all.address + index * all.stride * width_, extent * width_);
  }

  T get(int64_t row, int64_t column) const {
    if (width_ == sizeof(T)) return *at<T>(row, column);
    if (all_.type == DataType::S8) return static_cast<T>(*at<int8_t>(row, column));
    const uint16_t bits = width_ == 1 ? *at<uint8_t>(row, column) : *at<uint16_t>(row, column);
    return static_cast<T>(rabbet::decode_float(narrow_type(all_.type), bits));
  }

  void set(int64_t row, int64_t column, T value) const {
    if (width_ == sizeof(T)) {
      *at<T>(row, column) = value;
    } else {
      *at<uint16_t>(row, column) = rabbet::encode_float(narrow_type(all_.type), std::real(value));
    }
  }

 private:
  template <typename Stored>
  Stored* at(int64_t row, int64_t column) const {
    if (all_.is_transposed) std::swap(row, column);
    return reinterpret_cast<Stored*>(bytes_) + column * all_.leading + row;
  }

  const Matrices& all_;
  size_t width_;
  std::byte* bytes_;
};

template <typename T>
void multiply_in(const Matrices& a, const Matrices& b, const Matrices& d, const Recipe& recipe, int64_t splits,
                 const Locate& locate) {
  const int64_t m = a.height(), k = a.width();
  const auto operand = [&](T x) { return recipe.uses_tf32 ? as_tf32(x) : x; };
  Matrices addend = d;
  addend.address = recipe.addend;
  const Matrices bias = {.type = d.type, .rows = m, .columns = 1, .leading = m, .address = recipe.bias};
  std::vector<T> packed(m * k), part(m), total(m);
  for (int64_t index = 0; index < d.batch; ++index) {
    const View<T> left(a, index, locate), right(b, index, locate), result(d, index, locate);
    for (int64_t i = 0; i < m * k; ++i) packed[i] = operand(left.get(i % m, i / m));
    for (int64_t column = 0; column < d.columns; ++column) {
      total.assign(m, T());
      for (int64_t split = 0; split < splits; ++split) {
        part.assign(m, T());
        for (int64_t term = k * split / splits; term < k * (split + 1) / splits; ++term) {
          const T factor = operand(right.get(term, column));
          for (int64_t row = 0; row < m; ++row) part[row] += packed[term * m + row] * factor;
        }
        for (int64_t row = 0; row < m; ++row) total[row] += part[row];
      }
      for (const Matrices* added : std::initializer_list<const Matrices*>{&addend, &bias}) {
        if (added->address == 0) continue;
        const View<T> view(*added, index, locate);
        for (int64_t row = 0; row < m; ++row) total[row] += view.get(row, column % added->columns);
      }
      for (int64_t row = 0; row < m; ++row) result.set(row, column, total[row]);
    }
  }
}

}  // namespace

size_t bytes_of(DataType type) {
  switch (type) {
    case DataType::S8:
    case DataType::F8E4M3FN:
    case DataType::F8E5M2: return 1;
    case DataType::F16:
    case DataType::BF16: return 2;
    case DataType::S32:
    case DataType::F32: return 4;
    case DataType::F64:
    case DataType::C64: return 8;
    default: return 16;
  }
}

void multiply(const Matrices& a, const Matrices& b, const Matrices& d, const Recipe& recipe, int64_t splits,
              const Locate& locate) {
  switch (recipe.sum) {
    case DataType::S32: return multiply_in<uint32_t>(a, b, d, recipe, splits, locate);
    case DataType::F32: return multiply_in<float>(a, b, d, recipe, splits, locate);
    case DataType::F64: return multiply_in<double>(a, b, d, recipe, splits, locate);
    case DataType::C64: return multiply_in<std::complex<float>>(a, b, d, recipe, splits, locate);
    default: return multiply_in<std::complex<double>>(a, b, d, recipe, splits, locate);
  }
}

}  // namespace stand_in
