#pragma once

#include <vector>

#include "ir/builder.h"
#include "testing/random.h"

namespace rabbet::differential {

using testing::Random;

// What one program is made of. Few types and lengths make its values likely to fit together.
struct Profile {
  std::vector<ElementType> elements;
  Dims lengths;
  int64_t size_limit = 0;  // In elements of one array.
  double edges = 0;        // The share of edge values in its data.
};

// One graph under construction, and the values in it that later ops may use.
//
// Those values are settled: all correct compilers give them the same bits, except within a NaN. Ops that may
// reassociate get operands for which any order is exact, and what is only approximated can only be a result.
class Scope : public Builder {
 public:
  // The entry graph adds parameters as it needs them, and their values to `arguments`.
  Scope(Random& random, const Profile& profile, std::vector<Literal>& arguments);
  // A region within `outer`, which may use all its parameters.
  Scope(const Scope& outer, const std::vector<Type>& parameter_types);

  Random& random() const { return random_; }
  const Profile& profile() const { return profile_; }
  int depth() const { return depth_; }
  const Values& parameters() const { return parameters_; }

  ElementType pick_element(Families families = kAnyElement);
  int64_t pick_length(int64_t limit);
  Dims pick_dims(int64_t rank, int64_t size_limit);
  // Each axis with the given chance, ascending.
  Dims pick_axes(int64_t rank, double chance);
  // By what factor an array of `size` elements may grow.
  int64_t room(int64_t size) const;
  int64_t room(const Dims& dims) const;

  // A value that exists, most likely a recent one, converted if need be.
  Value any(Families families = kAnyElement);
  // The same, with at least one axis.
  Value array(Families families = kAnyElement);
  // A value that exists, or is made from one, or is new.
  Value of(const Type& type);
  // Whole numbers from 0 to 3.
  Value small(const Type& type);
  Value make_small(Value x);
  // Integers of some type, mostly from 0 to `extent`.
  Value indices(ElementType element, const Dims& dims, int64_t extent);
  ElementType pick_index_element();

  Value cast(Value x, ElementType element);
  Value replace_nans(Value x, double replacement);
  // For ops that see the bits of a NaN.
  Value settle_nans(Value x);
  // For results whose zeros may have either sign.
  Value settle_zeros(Value x);
  // The value of a node without regions that has one result.
  Value make(Op op, Values operands, SharedAttributes attributes, std::vector<Type> types = {});

  // Offers values to later ops, unless they are too large.
  void keep(Value value);
  void keep(const Node& node);
  void keep_as_result(Value value) { results_.push_back(value); }
  // Those kept as results, and those that no op has taken.
  Values loose_ends() const;

 private:
  struct Entry {
    Value value;
    bool taken = false;
  };

  // No value if none is wanted.
  Value take(FunctionRef<bool(Value)> wanted);
  Value argument(Literal literal);
  Value fresh(const Type& type);
  Value sum_for_one_user(const Type& type);
  Value fit(Value x, const Dims& dims);

  Random& random_;
  const Profile& profile_;
  std::vector<Literal>* arguments_ = nullptr;
  int depth_ = 0;
  Values parameters_, results_;
  std::vector<Entry> pool_;
};

}  // namespace rabbet::differential
