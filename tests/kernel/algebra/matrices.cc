#include "kernel/algebra/matrices.h"

#include <deque>
#include <utility>

#include "codegen/codegen.h"
#include "support/harness.h"

namespace rabbet::kernel::matrices {
namespace {

using support::Fenced;
using Bytes = std::vector<char>;

// How the elements of an array are stored.
struct Format {
  bool is_integer, is_f32, is_complex;

  int64_t bytes() const { return (is_integer || is_f32 ? 4 : 8) * (is_complex ? 2 : 1); }

  Bytes encode(const Batch& batch) const {
    Bytes bytes(batch.size() * batch[0].entries.size() * this->bytes());
    char* next = bytes.data();
    const auto put = [&](auto x) { next = std::copy_n(reinterpret_cast<char*>(&x), sizeof(x), next); };
    for (const Matrix& matrix : batch) {
      for (const Wide x : matrix.entries) {
        is_f32 ? put(static_cast<float>(x.real())) : put(static_cast<double>(x.real()));
        if (is_complex) is_f32 ? put(static_cast<float>(x.imag())) : put(static_cast<double>(x.imag()));
      }
    }
    return bytes;
  }

  // Tiers may differ in a NaN's sign.
  void unify_nans(Bytes& bytes) const {
    const auto unify = [&](auto x) {
      for (size_t at = 0; at < bytes.size(); at += sizeof(x)) {
        std::memcpy(&x, &bytes[at], sizeof(x));
        if (std::isnan(x)) std::memset(&bytes[at], 0xff, sizeof(x));
      }
    };
    if (!is_integer) is_f32 ? unify(float{}) : unify(double{});
  }

  Batch decode(const Bytes& bytes, Shape shape) const {
    const char* next = bytes.data();
    const auto get = [&](auto x) -> long double {
      std::memcpy(&x, std::exchange(next, next + sizeof(x)), sizeof(x));
      return x;
    };
    const auto part = [&] { return is_integer ? get(int32_t{}) : is_f32 ? get(float{}) : get(double{}); };
    Batch batch;
    while (next != bytes.data() + bytes.size()) {
      batch.push_back(Matrix::of(shape.rows, shape.columns,
                                 [&](int64_t, int64_t) { return Wide{part(), is_complex ? part() : 0}; }));
    }
    return batch;
  }
};

// SSE, NEON, AVX2 and AVX-512, and the last two as Intel has them, where the routines flush subnormals.
const plan::Target kTargets[] = {{.vector_bytes = 16, .vector_registers = 16},
                                 {.vector_bytes = 16, .vector_registers = 32},
                                 {.vector_bytes = 32, .vector_registers = 16},
                                 {.vector_bytes = 64, .vector_registers = 32},
#ifdef __x86_64__
                                 {.vector_bytes = 32, .vector_registers = 16, .has_slow_subnormals = true},
                                 {.vector_bytes = 64, .vector_registers = 32, .has_slow_subnormals = true}
#endif
};

void generate_and_run(const Parameters& parameters, const plan::Target& target, bool is_quick, void* const* buffers) {
  Program program;
  const int number = algebra::generate(parameters, target, program).back().first;
  for (const auto& function : program.functions) {
    function->cold = false;
    function->is_provisional = is_quick;
  }
  const codegen::LoadedCode code(codegen::compile(program, codegen::host_machine()), &support::find_symbol);
  const int32_t never = 0;
  support::Context context = support::threaded_context();
  context.cancelled = &never;
  using Routine = void(void* const*, support::Context*);
  reinterpret_cast<Routine*>(code.address_of(program.functions[number]->name))(buffers, &context);
}

// The batch in reverse.
Bytes reversed(const Bytes& bytes, int64_t count) {
  Bytes result;
  const int64_t each = std::ssize(bytes) / count;
  for (int64_t i = count; i-- > 0;) result.insert(result.end(), &bytes[i * each], &bytes[i * each] + each);
  return result;
}

}  // namespace

Matrix Matrix::transposed(bool condition) const {
  return condition ? of(columns, rows, [&](int64_t i, int64_t j) { return (*this)(j, i); }) : *this;
}

Matrix Matrix::conjugated(bool condition) const {
  return condition ? of(rows, columns, [&](int64_t i, int64_t j) { return std::conj((*this)(i, j)); }) : *this;
}

Matrix Matrix::operator*(const Matrix& other) const {
  return of(rows, other.columns, [&](int64_t i, int64_t j) {
    Wide sum;
    for (int64_t k = 0; k < columns; ++k) sum += (*this)(i, k) * other(k, j);
    return sum;
  });
}

Matrix Matrix::operator-(const Matrix& other) const {
  return of(rows, columns, [&](int64_t i, int64_t j) { return (*this)(i, j) - other(i, j); });
}

long double Matrix::norm() const {
  long double sum = 0;
  for (const Wide x : entries) sum += x.real() * x.real() + x.imag() * x.imag();
  return std::sqrt(sum);
}

bool Matrix::is_all_nan() const {
  return std::ranges::all_of(entries, [](Wide x) { return std::isnan(x.real()); });
}

size_t Trial::targets() { return std::size(kTargets); }

const plan::Target& Trial::target() const { return kTargets[changes_ % targets()]; }

Matrix Trial::random(int64_t rows, int64_t columns) {
  std::uniform_real_distribution<double> uniform(-1, 1);
  return Matrix::of(rows, columns,
                    [&](int64_t, int64_t) { return Wide{uniform(random_), is_complex() ? uniform(random_) : 0}; });
}

Matrix Trial::shaped(Flavor flavor, int64_t rows, int64_t columns) {
  const Matrix plain = random(rows, columns), row = random(1, columns), column = random(rows, 1);
  const double decay = std::log(16 * static_cast<double>(epsilon())) / static_cast<double>(rows + columns);
  return Matrix::of(rows, columns, [&](int64_t i, int64_t j) {
    if (flavor == kZero || (flavor == kSingular && j == std::min(rows, columns) / 2)) return Wide();
    if (flavor != kIllConditioned) return plain(i, j);
    return column(i, 0) * row(0, j) + plain(i, j) * Wide(std::exp(decay * static_cast<double>(i + j + 1)));
  });
}

Matrix Trial::scaled(Flavor flavor, Matrix matrix) const {
  // Flushing would leave nothing of a subnormal matrix to check.
  if (flavor == kSubnormal && flushes()) flavor = kTiny;
  const long double scale = flavor == kTiny        ? (is_f32() ? 1e-30L : 1e-300L)
                            : flavor == kSubnormal ? (is_f32() ? 1e-39L : 1e-310L)
                            : flavor == kHuge      ? (is_f32() ? 1e35L : 1e304L)
                                                   : 1;
  for (Wide& x : matrix.entries) x *= scale;
  const int64_t middle = std::min(matrix.rows, matrix.columns) / 2;
  if (flavor >= kWithNan) matrix(middle, middle) = flavor == kWithNan ? NAN : -INFINITY;
  const Format format = {false, is_f32(), is_complex()};
  return format.decode(format.encode({matrix}), {matrix.rows, matrix.columns})[0];
}

Batch Trial::batch(int64_t rows, int64_t columns) {
  Batch batch;
  for (int flavor = 0; flavor < kFlavors; ++flavor) {
    batch.push_back(scaled(Flavor(flavor), shaped(Flavor(flavor), rows, columns)));
  }
  return batch;
}

std::vector<Batch> Trial::run(Op op, Parameters parameters, const std::vector<Batch>& operands,
                              const std::vector<Shape>& results, int overwritten) const {
  const auto format_of = [&](Shape::Element element) {
    return Format{element == Shape::kInteger, is_f32(), is_complex() && element == Shape::kEntry};
  };
  const int64_t count = parameters.batch = std::ssize(operands[0]);
  parameters.op = static_cast<int64_t>(op);
  parameters.element = static_cast<int64_t>(numbers_.element);
  parameters.has_lanes = numbers_.has_lanes;
  parameters.scratch_buffer = std::ssize(operands) + std::ssize(results);
  std::vector<Bytes> inputs;
  for (const Batch& operand : operands) inputs.push_back(format_of(Shape::kEntry).encode(operand));

  // Any run with threads is also in reverse and in place.
  const auto run_with = [&](int64_t batch_workers, int64_t matrix_workers) {
    const bool is_plain = batch_workers * matrix_workers == 1;
    Parameters p = parameters;
    p.batch_workers = batch_workers;
    p.matrix_workers = matrix_workers;
    std::deque<Fenced<char>> arrays;
    for (const Bytes& input : inputs) arrays.emplace_back(is_plain ? input : reversed(input, count));
    for (const Shape& shape : results)
      arrays.emplace_back(count * shape.rows * shape.columns * format_of(shape.element).bytes());
    arrays.emplace_back(batch_workers * algebra::scratch_per_worker(p, target()) + support::kScratchAlignment);
    const auto array = [&](int64_t i) -> Fenced<char>& {
      return arrays[i == std::ssize(inputs) && !is_plain && overwritten >= 0 ? overwritten : i];
    };
    std::vector<void*> buffers;
    for (int64_t i = 0; i <= p.scratch_buffer; ++i) buffers.push_back(array(i).data());
    // LLVM would take minutes over all of them.
    generate_and_run(p, target(), /*is_quick=*/!is_plain || changes_ % 5 != 0, buffers.data());
    std::vector<Bytes> outputs;
    for (int64_t i = std::ssize(inputs); i < p.scratch_buffer; ++i) {
      outputs.push_back(is_plain ? array(i).take() : reversed(array(i).take(), count));
      format_of(results[outputs.size() - 1].element).unify_nans(outputs.back());
    }
    return outputs;
  };

  const std::vector<Bytes> outputs = run_with(1, 1);
  EXPECT_TRUE(run_with(3, 1) == outputs) << "with the batch shared out";
  if (!numbers_.has_lanes) EXPECT_TRUE(run_with(1, 3) == outputs) << "with each matrix shared out";
  std::vector<Batch> decoded;
  for (size_t i = 0; i < results.size(); ++i)
    decoded.push_back(format_of(results[i].element).decode(outputs[i], results[i]));
  return decoded;
}

// Both sides multiply a random vector, which shows any error and takes no cubic time.
void Trial::expect_product(const std::vector<Matrix>& factors, const Matrix& a, long double size, int64_t roundings) {
  const Matrix probe = random(a.columns, 1);
  Matrix product = probe;
  for (size_t i = factors.size(); i-- > 0;) product = factors[i] * product;
  const long double least_normal = is_f32() ? 0x1p-126L : 0x1p-1022L;
  const long double underflow = least_normal * (flushes() ? 1 : epsilon()) * std::sqrt(1.0L * a.rows * a.columns);
  EXPECT_LE((product - a * probe).norm(), roundings * (epsilon() * size + underflow));
}

void Trial::expect_orthonormal_columns(const Matrix& q) {
  const Matrix identity = Matrix::of(q.columns, q.columns, [](int64_t i, int64_t j) { return i == j ? 1 : 0; });
  expect_product({q.adjoint(), q}, identity, identity.norm(), 16);
}

}  // namespace rabbet::kernel::matrices
