#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

// Compiles single elementwise ops, and makes operands for them.

namespace rabbet::kernel {

inline constexpr int kVectorLanes = 8;

// How a kernel gets an operand. All elements of one that is not loaded must be equal.
enum class Passing : uint8_t { Loaded, Scalar, Constant };

// One op on vectors of one length, which is a multiple of kVectorLanes.
class Trial {
 public:
  // `result` matters for the ops that cannot infer it.
  Trial(Op op, std::vector<Literal> operands, SharedAttributes attributes = {}, std::optional<ElementType> result = {});

  Literal interpreted() const;
  // The result from vectors. Scalar code must give the same bits, or the test fails.
  Literal compiled(const std::vector<Passing>& passing = {}, bool avoids_assists = false) const;
  // Fails the test unless the compiled result has the interpreter's bits, or is within `ulps` of them.
  void expect_interpreted(uint64_t ulps = 0, const std::vector<Passing>& passing = {}) const;
  // Fails the test unless `passing` gives what loading every operand does.
  void expect_same_bits(const std::vector<Passing>& passing) const {
    expect_within(0, compiled(passing), compiled(), "loaded operands");
  }
  void expect_same_bits_without_assists() const { expect_within(0, compiled({}, true), compiled(), "plain code"); }
  // The op and its operands at one index.
  std::string describe(int64_t index) const;

 private:
  void expect_within(uint64_t ulps, const Literal& actual, const Literal& expected, const char* reference) const;

  std::vector<Literal> operands_;
  GraphPtr graph_;
  const Node* node_;
};

std::vector<ElementType> types_in(Families families);

// Repeats values to fill the last vector. A complex number takes two.
Literal literal_of(ElementType type, const std::vector<double>& values);
Literal filled(const Literal& source, int64_t index, int64_t size);
// Every value of a type of up to 8 bits, or of 16 if `count` allows. Otherwise the edge values (limits and their
// neighbours), then `count` that are random bits, modest numbers or near ties of rounding.
Literal sample_values(ElementType type, int64_t count);
// Mostly numbers whose products, quotients and sums are subnormal or nearly so. Many have few digits, and so make ties.
Literal tiny_values(ElementType type, int64_t count, uint64_t seed);
// Two operands: every pair of edge values, then `count` pairs of samples.
std::vector<Literal> sample_pairs(ElementType type, int64_t count);

}  // namespace rabbet::kernel
