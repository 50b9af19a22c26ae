#include "differential/scope.h"

#include <algorithm>

namespace rabbet::differential {
namespace {

constexpr int64_t kLargestConstant = 2000;

// The axes of `to` that those of `from` can be broadcast to, in order. Too few, if there is no such broadcast.
Dims matching_axes(const Dims& from, const Dims& to) {
  Dims axes;
  for (size_t axis = 0; axis < to.size() && axes.size() < from.size(); ++axis) {
    if (from[axes.size()] == to[axis] || from[axes.size()] == 1) axes.push_back(axis);
  }
  return axes;
}

// An empty axis counts as one, as a reduction may take it away and leave the others.
int64_t potential_size(const Dims& dims) {
  int64_t size = 1;
  for (const int64_t length : dims) size *= std::max<int64_t>(length, 1);
  return size;
}

}  // namespace

Scope::Scope(Random& random, const Profile& profile, std::vector<Literal>& arguments)
    : Builder("main"), random_(random), profile_(profile), arguments_(&arguments) {}

Scope::Scope(const Scope& outer, const std::vector<Type>& parameter_types)
    : random_(outer.random_), profile_(outer.profile_), depth_(outer.depth_ + 1) {
  for (const Type& type : parameter_types) {
    parameters_.push_back(parameter(type));
    keep(parameters_.back());
  }
}

ElementType Scope::pick_element(Families families) {
  for (int attempt = 0;; ++attempt) {
    const ElementType element = attempt < 4 ? random_.one_of(profile_.elements)
                                            : static_cast<ElementType>(random_.between(0, kElementTypeCount - 1));
    if (is(element, families)) return element;
  }
}

int64_t Scope::pick_length(int64_t limit) {
  if (random_.chance(0.004)) return 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (const int64_t length = random_.one_of(profile_.lengths); length <= limit) return length;
  }
  return random_.between(1, std::max<int64_t>(limit, 1));
}

Dims Scope::pick_dims(int64_t rank, int64_t size_limit) {
  Dims dims(rank);
  for (const int64_t axis : random_.permutation(rank)) {
    dims[axis] = pick_length(size_limit);
    size_limit /= std::max<int64_t>(dims[axis], 1);
  }
  return dims;
}

Dims Scope::pick_axes(int64_t rank, double chance) {
  Dims axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (random_.chance(chance)) axes.push_back(axis);
  }
  return axes;
}

int64_t Scope::room(int64_t size) const {
  return std::max<int64_t>(profile_.size_limit / std::max<int64_t>(size, 1), 1);
}

int64_t Scope::room(const Dims& dims) const { return room(potential_size(dims)); }

Value Scope::take(FunctionRef<bool(Value)> wanted) {
  Entry* found = nullptr;
  for (auto entry = pool_.rbegin(); entry != pool_.rend(); ++entry) {
    if (!wanted(entry->value)) continue;
    found = &*entry;
    if (random_.chance(entry->taken ? 0.25 : 0.7)) break;
  }
  if (found == nullptr) return {};
  found->taken = true;
  return found->value;
}

Value Scope::any(Families families) {
  const Value x = take([](Value) { return true; });
  if (!x) return fresh({pick_element(families), pick_dims(2, profile_.size_limit)});
  // Most conversions lead away from pred, so that comparisons do not drain a program of its other types.
  const bool suits = is(x.element(), families) && (x.element() != ElementType::Pred || random_.chance(0.3));
  return suits ? x : cast(x, pick_element(families));
}

Value Scope::array(Families families) {
  const Value x = any(families);
  if (x.type().rank() > 0) return x;
  const Type type{x.element(), pick_dims(random_.between(1, 3), profile_.size_limit)};
  return binary(Op::Add, broadcast(x, type.dims), of(type));
}

// What has one user and just the shape that it wants is fused into it, whichever op that is.
Value Scope::sum_for_one_user(const Type& type) {
  const ElementType element = is(type.element, kFloat) ? ElementType::F32 : ElementType::S32;
  const int64_t terms = random_.one_of({5, 12, 37}), axis = random_.between(0, type.rank());
  Dims dims = type.dims;
  dims.insert(dims.begin() + axis, terms);
  const Value x = small({element, dims});
  return cast(random_.chance(0.5)
                  ? reduce(Op::Add, x, {axis})
                  : dot(x, small({element, {terms}}), {.lhs_contracting = {axis}, .rhs_contracting = {0}}),
              type.element);
}

Value Scope::of(const Type& type) {
  if (type.size() <= kLargestConstant && type.rank() <= 4 && random_.chance(0.08)) return sum_for_one_user(type);
  Value x;
  if (random_.chance(0.55)) x = take([&](Value v) { return v.type() == type; });
  if (!x && random_.chance(0.3)) x = take([&](Value v) { return v.dims() == type.dims; });
  if (!x && random_.chance(depth_ == 0 ? 0.4 : 0.7)) x = take([](Value v) { return v.type().size() > 0; });
  return x ? cast(fit(x, type.dims), type.element) : fresh(type);
}

// `x` is not empty, unless it has `dims` already.
Value Scope::fit(Value x, const Dims& dims) {
  const int64_t size = product(dims);
  const int64_t own_size = x.type().size();
  if (own_size == size) return reshape(x, dims);
  if (const Dims axes = matching_axes(x.dims(), dims); axes.size() == x.dims().size()) return broadcast(x, dims, axes);
  const int64_t copies = size / own_size + 1;
  const Value repeated =
      reshape(broadcast(x, concatenated(Dims{copies}, x.dims()), other_axes(x.type().rank() + 1, Dims{0})),
              {copies * own_size});
  const int64_t start = random_.between(0, copies * own_size - size);
  return reshape(slice_axis(repeated, 0, start, start + size), dims);
}

Value Scope::argument(Literal literal) {
  parameters_.push_back(parameter(literal.type()));
  arguments_->push_back(std::move(literal));
  return parameters_.back();
}

Value Scope::fresh(const Type& type) {
  const auto data = [&](const Type& of_data) { return testing::random_literal(random_, of_data, profile_.edges); };
  if (arguments_ != nullptr && random_.chance(0.7)) {
    const Value value = argument(data(type));
    pool_.insert(pool_.begin(), {value, /*taken=*/true});
    return value;
  }
  if (random_.chance(0.4)) {
    // Algebraic rules look for these.
    const Type scalar{type.element, {}};
    return splat(type.dims, random_.chance(0.5) ? testing::random_integers(random_, scalar, -1, 2)
                                                : testing::random_literal(random_, scalar, 0.5));
  }
  if (type.rank() > 0 && (type.size() > kLargestConstant || random_.chance(0.4))) {
    const ElementType counted = is(type.element, kNumber) ? type.element : ElementType::S32;
    return cast(iota(type.with(counted), random_.between(0, type.rank() - 1)), type.element);
  }
  return constant(data(type));
}

Value Scope::small(const Type& type) {
  if (arguments_ == nullptr || random_.chance(0.5)) return make_small(of(type));
  const Dims order = random_.chance(0.7) ? all_axes(type.rank()) : random_.permutation(type.rank());
  const Value x = argument(testing::random_integers(random_, {type.element, pick(type.dims, order)}, 0, 3));
  return transpose(x, inverse_permutation(order));
}

Value Scope::make_small(Value x) {
  if (is(x.element(), kComplex)) {
    const Value real = make_small(unary(Op::Real, x));
    return binary(Op::Complex, real, make_small(unary(Op::Imag, x)));
  }
  const Value whole = convert(x, ElementType::S32);
  return convert(binary(Op::And, whole, splat(whole.type(), 3)), x.element());
}

ElementType Scope::pick_index_element() {
  using enum ElementType;
  return random_.chance(0.6) ? S32 : random_.one_of({S8, S16, S64, U8, U16, U32, U64});
}

Value Scope::indices(ElementType element, const Dims& dims, int64_t extent) {
  const Type type{element, dims};
  if (random_.chance(0.12)) return of(type);
  if (random_.chance(0.6) && (arguments_ != nullptr || type.size() <= kLargestConstant)) {
    Literal data = testing::random_integers(random_, type, -1, extent + 1);
    return arguments_ != nullptr && random_.chance(0.8) ? argument(std::move(data)) : constant(std::move(data));
  }
  const Type wide = type.with(ElementType::U32);
  const Value scrambled = binary(Op::Multiply, of(wide), splat(wide, 40503));
  return convert(binary(Op::Remainder, scrambled, splat(wide, static_cast<double>(extent + 2))), element);
}

Value Scope::cast(Value x, ElementType element) {
  if (x.element() == element) return x;
  if (is(x.element(), kComplex) && !is(element, kComplex)) x = unary(Op::Real, x);
  // In a format without a NaN, the sign of one would show.
  const bool lacks_nan = is(element, kFloat) && info(element).format.specials == Specials::None;
  return convert(lacks_nan ? replace_nans(x, 1) : x, element);
}

Value Scope::replace_nans(Value x, double replacement) {
  if (!is(x.element(), kFloat | kComplex)) return x;
  return select(compare(Comparison::Ne, x, x), splat(x.type(), replacement), x);
}

Value Scope::settle_nans(Value x) { return depth_ == 0 && x.op() == Op::Parameter ? x : replace_nans(x, NAN); }

Value Scope::settle_zeros(Value x) {
  return is(x.element(), kFloat | kComplex) ? binary(Op::Add, x, splat(x.type(), 0)) : x;
}

Value Scope::make(Op op, Values operands, SharedAttributes attributes, std::vector<Type> types) {
  return add({op, std::move(operands), std::move(types), std::move(attributes)}).result();
}

void Scope::keep(Value value) {
  if (potential_size(value.dims()) <= 2 * profile_.size_limit + 16 && value.type().rank() <= 6)
    pool_.push_back({value});
}

void Scope::keep(const Node& node) {
  for (const Value value : node.results()) keep(value);
}

Values Scope::loose_ends() const {
  Values ends = results_;
  for (const Entry& entry : pool_) {
    if (!entry.taken) ends.push_back(entry.value);
  }
  return ends;
}

}  // namespace rabbet::differential
