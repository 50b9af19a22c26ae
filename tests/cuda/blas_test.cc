#include <gmock/gmock.h>

#include <cstring>

#include "backends/cuda/methods.h"
#include "cuda/harness.h"
#include "testing/errors.h"

namespace rabbet::cuda {
namespace {

using enum ElementType;
using Blas = OnStandIn;

constexpr int64_t kWorkspace = 3;

// On the first three areas, from `offset` elements into each.
Program program_for(Product product, int64_t offset = 0) {
  const auto span = [&](int64_t area, ElementType element, int64_t size) {
    return Span{area, offset * byte_width(element), product.batch * size * byte_width(element)};
  };
  const auto place = [&](Matrices& matrices, int64_t area, int64_t rows, int64_t columns) {
    matrices.span = span(area, matrices.element, rows * columns);
    matrices.leading = matrices.is_transposed ? rows : columns;
    matrices.stride = rows * columns;
  };
  place(product.lhs, 0, product.m, product.k);
  place(product.rhs, 1, product.k, product.n);
  place(product.result, 2, product.m, product.n);
  return program_of(Steps(3, {product, {product.lhs.span, product.rhs.span}, {product.result.span}}));
}

Words words_of(ElementType element, int64_t size, FunctionRef<int64_t(int64_t)> value) {
  Literal literal({element, {size}});
  for (int64_t i = 0; i < size; ++i) literal.set_bits(i, encode_float(real_type(element), value(i)));
  Words words((literal.bytes().size() + 3) / 4);
  std::memcpy(words.data(), literal.data(), literal.bytes().size());
  return words;
}

void expect_right(const Product& product, int64_t offset, const runtime::CompileOptions& options = {}) {
  const int64_t batch = product.batch, m = product.m, n = product.n, k = product.k;
  const auto left = [](int64_t i) { return i % 5 - 2; };
  const auto right = [](int64_t i) { return i % 7 - 3; };
  const auto sum = [&](int64_t at) {
    if (at < offset) return int64_t{0};
    const int64_t b = (at - offset) / (m * n), row = (at - offset) / n % m, column = (at - offset) % n;
    int64_t total = 0;
    for (int64_t i = 0; i < k; ++i) {
      total += left(offset + b * m * k + (product.lhs.is_transposed ? i * m + row : row * k + i)) *
               right(offset + b * k * n + (product.rhs.is_transposed ? column * k + i : i * n + column));
    }
    return total;
  };
  Program program = program_for(product, offset);
  EXPECT_TRUE(choose_methods(program, kWorkspace, options));
  const Words expected = words_of(product.result.element, offset + batch * m * n, sum);
  for (const GraphSupport& support : {kNoGraphs, GraphSupport()}) {
    const Area lhs(words_of(product.lhs.element, offset + batch * m * k, left));
    const Area rhs(words_of(product.rhs.element, offset + batch * k * n, right));
    const Area result(Words(expected.size()));
    run_on(*load_program(program, support), {&lhs, &rhs, &result});
    EXPECT_EQ(result.words(), expected);
  }
}

TEST_F(Blas, EveryTransposeBatchSplitAndAlignment) {
  for (int bits = 0; bits < 32; ++bits) {
    SCOPED_TRACE(bits);
    expect_right({.lhs = {.is_transposed = (bits & 1) != 0},
                  .rhs = {.is_transposed = (bits & 2) != 0},
                  .batch = bits & 4 ? 3 : 1,
                  .m = 4,
                  .n = 8,
                  .k = 12,
                  .calls = bits & 8 ? 4 : 1},
                 /*offset=*/bits >> 4);
  }
}

TEST_F(Blas, EveryElementType) {
  for (const auto& [operand, result] :
       {std::pair(F16, F16), {F16, F32}, {BF16, BF16}, {BF16, F32}, {F64, F64}, {C64, C64}, {C128, C128}}) {
    SCOPED_TRACE(to_string(operand));
    expect_right({.lhs = {.element = operand},
                  .rhs = {.element = operand},
                  .result = {.element = result},
                  .m = 2,
                  .n = 3,
                  .k = 5},
                 0);
  }
}

TEST_F(Blas, WhatTheLibraryLacksIsUnimplemented) {
  for (const ElementType operand : {S16, F32}) {
    Program program =
        program_for({.lhs = {.element = operand}, .rhs = {.element = operand}, .result = {.element = F64}});
    EXPECT_THAT(testing::error_of([&] { choose_methods(program, kWorkspace, {}); }, ErrorCode::Unimplemented),
                ::testing::ContainsRegex("does not multiply s16|not supported"));
  }
}

TEST_F(Blas, AFailureDuringCaptureLeavesTheStreamUsable) {
  stand_in_fail("cublasLtMatmul", 1);
  Program program = program_for({});
  choose_methods(program, kWorkspace, {});
  const Area two(words_of(F32, 1, [](int64_t) { return 2; })), result({0});
  ::testing::internal::CaptureStderr();
  run_on(*load_program(program, {}), {&two, &two, &result});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(), ::testing::HasSubstr("launches its kernels directly"));
  EXPECT_EQ(result.words(), words_of(F32, 1, [](int64_t) { return 4; }));
}

// The stand-in suggests algorithm 0 first. 2 is faster, and 3 is the fastest but reassociates its sums.
const Product kTunable = {.m = 16, .n = 16, .k = 64};

uint64_t algorithm_of(const Program& program) { return std::get<Product>(program.steps[0].action).method.algorithm[0]; }

class MapStore final : public runtime::Store {
 public:
  std::optional<std::string> find(const Digest& key) const override {
    return entries.contains(key) ? std::optional(entries[key]) : std::nullopt;
  }
  void keep(const Digest& key, std::string_view bytes) const override { entries[key] = bytes; }

  mutable std::map<Digest, std::string> entries;
};

TEST_F(Blas, TuningKeepsTheFastestWithTheSameBitsAndRemembersIt) {
  const runtime::CompileOptions options = {.autotunes = true, .store = std::make_shared<MapStore>()};
  Program untuned = program_for(kTunable), first = untuned, second = untuned;
  EXPECT_TRUE(choose_methods(first, kWorkspace, options));
  const Counts counts = {"cublasLtMatmul"};
  EXPECT_TRUE(choose_methods(second, kWorkspace, options));
  EXPECT_TRUE(choose_methods(untuned, kWorkspace, {.store = options.store}));
  EXPECT_EQ(counts.rise(), Dims{0});
  EXPECT_EQ(algorithm_of(untuned), 0);
  EXPECT_EQ(algorithm_of(first), 2);
  EXPECT_EQ(algorithm_of(second), 2);
  expect_right(kTunable, 0, options);
}

// It holds all the memory that the card has left, and lends from the largest piece.
class Hoarder final : public runtime::Allocator {
 public:
  explicit Hoarder(Gpu& gpu) {
    for (int64_t bytes = int64_t{1} << 25; bytes >= 256;) {
      try {
        hoard_.emplace_back(gpu, bytes);
      } catch (const Error&) {
        bytes /= 2;
      }
    }
  }

  bool is_remote() const override { return true; }
  std::byte* allocate(int64_t bytes) override {
    lent += bytes;
    return hoard_.front().data() + std::exchange(next_, next_ + (bytes + 63) / 64 * 64);
  }
  void release(std::byte* /*block*/, int64_t bytes) override { returned += bytes; }

  int64_t lent = 0, returned = 0;

 private:
  std::deque<runtime::Storage> hoard_;
  int64_t next_ = 64;
};

TEST_F(Blas, TuningBorrowsFromAnAllocatorThatHoldsTheWholeCard) {
  Hoarder hoarder(gpu_);
  ASSERT_EQ(stand_in_count("bytes"), int64_t{4} << 30);
  const auto store = std::make_shared<MapStore>();

  Program starved = program_for(kTunable), fed = starved;
  EXPECT_FALSE(choose_methods(starved, kWorkspace, {.autotunes = true, .store = store}));
  EXPECT_EQ(algorithm_of(starved), 0);
  EXPECT_TRUE(store->entries.empty());

  const Counts counts = {"cuMemAlloc"};
  EXPECT_TRUE(choose_methods(fed, kWorkspace, {.autotunes = true, .allocator = &hoarder, .store = store}));
  EXPECT_EQ(algorithm_of(fed), 2);
  EXPECT_GT(hoarder.lent, 0);
  EXPECT_EQ(hoarder.returned, hoarder.lent);
  EXPECT_EQ(counts.rise(), Dims{0});
}

}  // namespace
}  // namespace rabbet::cuda
