#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/function_ref.h"
#include "ir/type.h"

// The algebra of array indices. Planning and lowering both use it, so they agree on what is contiguous or in bounds.
//
// Element i of x.reshape(10, 100).T.ravel() is at this offset of x, where (i / 10) is an atom:
//
//   100 * (i % 10) + i / 10  =  100 * i - 999 * (i / 10),  in [0, 999]
//
// Another such round multiplies the coefficients by 100 again, although the value stays below 1,000. Two rules keep
// that from going wrong. Coefficients wrap modulo 2^64, as the generated code does, so sums and products always have
// the right value. Ranges never wrap, and division looks inside an index only if its range shows that nothing did.

namespace rabbet::plan {

// An interval that includes both its ends.
struct Range {
  int64_t low = 0;
  int64_t high = 0;

  bool is_below(int64_t size) const { return low >= 0 && high < size; }
  bool operator==(const Range&) const = default;
};

// The range of an index that may have wrapped.
inline constexpr Range kAnyRange = {INT64_MIN, INT64_MAX};

// A set of variables, by their numbers. Those from 63 up share a bit.
using Variables = uint64_t;
constexpr Variables variable_bit(int64_t number) { return Variables{1} << (number < 63 ? number : 63); }

struct Atom;

struct Term {
  const Atom* atom = nullptr;
  int64_t coefficient = 0;
  bool operator==(const Term&) const = default;
};

// A constant plus multiples of atoms. There is no remainder: x % c is x - c * (x / c), so that reshapes cancel.
class Index {
 public:
  Index(int64_t constant = 0) : constant_(constant), range_{constant, constant} {}
  // `terms` are in the order of their atoms' ids.
  Index(std::vector<Term> terms, int64_t constant);

  const std::vector<Term>& terms() const { return terms_; }
  int64_t constant() const { return constant_; }
  Range range() const { return range_; }
  bool is_constant() const { return terms_.empty(); }
  // More than 1 if it differs between the lanes of a vector.
  int lanes() const;
  Variables variables() const;
  // Whether all its atoms are variables.
  bool is_linear() const;
  // How many quotients and clamps it has when written out in full, which bounds the work of evaluating it.
  int64_t complexity() const;
  // The coefficient of the variable with this number. Uses of it inside a quotient or a clamp do not count.
  // This is for cost models, and saturates at 32 bits so that they can multiply it: a coefficient may have wrapped.
  int64_t stride(int64_t variable) const;

  // The same index, known to lie in `range`.
  Index within(Range range) const;

  Index operator+(const Index& other) const;
  Index operator-(const Index& other) const { return *this + other * -1; }
  Index operator*(int64_t factor) const;
  bool operator==(const Index& other) const { return constant_ == other.constant_ && terms_ == other.terms_; }

 private:
  std::vector<Term> terms_;
  int64_t constant_;
  Range range_;
};

// An index for each axis.
using Point = std::vector<Index>;

uint64_t hash_of(const Index& index);
uint64_t hash_of(const Point& point);
Variables variables_of(const Point& point);

struct Atom {
  enum class Kind : uint8_t {
    Variable,  // The axis `number` of a stage.
    Unknown,   // Known only at run time. `number` is a name that its creator chose.
    Lanes,     // `pattern`, a constant for each lane.
    Quotient,  // `of`, which is never negative, divided by `number`.
    Clamp,     // `of`, clamped to [0, number].
  };

  Kind kind = Kind::Variable;
  int64_t number = 0;
  Index of;
  Dims pattern;
  Range range;
  int lanes = 1;
  Variables variables = 0;
  int64_t complexity = 0;  // See Index::complexity().
  int id = 0;
};

// An index taken apart by how it differs between lanes.
struct LaneSplit {
  Index uniform;  // The part that is the same in all lanes, including the constant.
  Dims pattern;   // Constant offsets; empty if there are none.
  Index varying;  // The part whose difference between lanes is known only at run time.
};
LaneSplit split_by_lanes(const Index& index);

// Owns atoms and interns them, so equal atoms have the same address.
class IndexSpace {
 public:
  // A variable that runs over [0, extent).
  Index variable(int64_t number, int64_t extent);
  Index unknown(int64_t name, Range range, int lanes = 1, Variables variables = 0);
  Index lanes(Dims pattern);
  // {0, 1, ..., count - 1}.
  Index lane_numbers(int count);
  // Rounds down. `divisor` is positive.
  Index quotient(const Index& x, int64_t divisor);
  // Clamps `x` to [0, high].
  Index clamp(const Index& x, int64_t high);

  // Rebuilds `x` in this space, with each atom for which `replace` gives an index replaced by that index. `x` may
  // belong to any space.
  Index substitute(const Index& x, FunctionRef<std::optional<Index>(const Atom&)> replace);
  Index lane_of(const Index& x, int lane);

 private:
  Index intern(Atom atom);
  Index quotient_of_rest(const Index& rest, int64_t divisor);
  Index quotient_atom(const Index& x, int64_t divisor);

  std::deque<Atom> atoms_;
  std::unordered_multimap<uint64_t, const Atom*> by_hash_;
};

// The row-major offset of `point` in an array of `dims`, and back.
Index flatten(const Point& point, std::span<const int64_t> dims);
Point unflatten(IndexSpace& space, const Index& offset, std::span<const int64_t> dims);

// Variables are named by `letter` and their number.
std::string to_string(const Index& index, char letter = 'i');

}  // namespace rabbet::plan
