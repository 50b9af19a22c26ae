#include "passes/partition/factors.h"

#include <algorithm>
#include <numeric>

#include "ir/reducer.h"

namespace rabbet::passes {
namespace {

class Factorer {
 public:
  explicit Factorer(const Node& node)
      : node_(node), result_(std::ssize(node.operands)), types_(types_of(node.operands)) {
    types_.insert(types_.end(), node.types.begin(), node.types.end());
    for (const Type& type : types_) factoring_.arrays.emplace_back(type.rank());
  }

  Factoring run() && {
    if (has(node_.op, kElementwise)) {
      share_axes();
    } else {
      factor_by_op();
    }
    return std::move(factoring_);
  }

 private:
  struct Place {
    int64_t array, axis;
  };

  void factor_by_op() {
    switch (node_.op) {
      case Op::Map:
      case Op::BitcastResize:
      case Op::AllReduce:
      case Op::CollectiveBroadcast:
      case Op::CollectivePermute:
      case Op::DynamicSlice:
      case Op::DynamicUpdateSlice: return share_axes();
      case Op::AllGather:
      case Op::AllToAll:
      case Op::ReduceScatter: return share_axes_but({node_.attrs<CollectiveAttrs>().axis});
      case Op::Concatenate: return share_axes_but({node_.attrs<AxisAttrs>().axis});
      case Op::Reverse: return share_axes_but(node_.attrs<AxesAttrs>().axes);
      case Op::Sort: return share_axes_but({node_.attrs<SortAttrs>().axis});
      case Op::Scan: return share_axes_but({node_.attrs<ScanAttrs>().axis});
      case Op::Slice: return share_axes([&](int64_t axis) { return node_.attrs<SliceAttrs>().strides[axis] == 1; });
      case Op::Pad: return share_axes([&](int64_t axis) { return is_unpadded(axis); });
      case Op::ReduceWindow:
      case Op::SelectAndScatter:
        return share_axes([&](int64_t axis) { return node_.attrs<Window>()[axis] == WindowAxis(); });
      case Op::TopK: return share_batch_axes(1);
      case Op::Cholesky:
      case Op::TriangularSolve:
      case Op::Lu:
      case Op::Qr:
      case Op::HouseholderProduct:
      case Op::Eigh:
      case Op::Svd: return share_batch_axes(2);
      case Op::TridiagonalSolve: return share_batch_axes(1);
      case Op::Fft: return share_batch_axes(std::ssize(node_.attrs<FftAttrs>().lengths));
      case Op::CustomCall: return custom_call();
      case Op::Broadcast: return broadcast();
      case Op::Transpose: return transpose();
      case Op::Reshape: return reshape();
      case Op::Reduce: return reduce();
      case Op::Dot: return dot();
      case Op::Convolution: return convolution();
      case Op::Gather: return gather();
      case Op::Scatter: return scatter();
      default: return;
    }
  }

  int64_t size_at(Place place) const { return types_[place.array].dims[place.axis]; }

  void add(const std::vector<Place>& places, int64_t size) {
    for (const auto [array, axis] : places) factoring_.arrays[array][axis].push_back(std::ssize(factoring_.sizes));
    if (std::ranges::max(places, {}, &Place::array).array < result_) {
      factoring_.contracted.push_back(std::ssize(factoring_.sizes));
    }
    factoring_.sizes.push_back(size);
  }
  void add(const std::vector<Place>& places) { add(places, size_at(places.front())); }

  // Appends `axis` of `count` arrays from `first`.
  static std::vector<Place> with(std::vector<Place> places, int64_t first, int64_t count, int64_t axis) {
    for (int64_t array = first; array < first + count; ++array) places.push_back({array, axis});
    return places;
  }

  // An axis is shared if it has one size in all the arrays that are not scalars, and `is_plain`.
  void share_axes(FunctionRef<bool(int64_t axis)> is_plain) {
    for (int64_t axis = 0; axis < std::min(types_.front().rank(), types_.back().rank()); ++axis) {
      std::vector<Place> places;
      for (int64_t array = 0; array < std::ssize(types_); ++array) {
        if (axis < types_[array].rank()) places.push_back({array, axis});
      }
      const auto is_alike = [&](Place place) { return size_at(place) == size_at(places.front()); };
      if (std::ranges::all_of(places, is_alike) && is_plain(axis)) add(places);
    }
  }
  void share_axes_but(const Dims& axes) {
    share_axes([&](int64_t axis) { return !contains(axes, axis); });
  }
  void share_axes() { share_axes_but({}); }
  void share_batch_axes(int64_t inner) {
    share_axes([&](int64_t axis) { return axis < types_.front().rank() - inner; });
  }

  bool is_unpadded(int64_t axis) const {
    const auto& attrs = node_.attrs<PadAttrs>();
    return attrs.low[axis] == 0 && attrs.high[axis] == 0 && attrs.interior[axis] == 0;
  }

  // jaxlib's linear algebra takes stacks of matrices.
  void custom_call() {
    if (result_ == 0 || node_.types.empty() || !node_.attrs<CustomCallAttrs>().target.starts_with("lapack_")) return;
    const int64_t batch = std::ranges::max(types_, {}, &Type::rank).rank() - 2;
    share_axes([&](int64_t axis) { return axis < batch; });
  }

  void broadcast() {
    const Dims& axes = node_.attrs<AxesAttrs>().axes;
    for (int64_t axis = 0; axis < node_.type().rank(); ++axis) {
      const int64_t from = std::ranges::find(axes, axis) - axes.begin();
      const bool is_kept = from < std::ssize(axes) && size_at({0, from}) == size_at({1, axis});
      add(is_kept ? std::vector<Place>{{0, from}, {1, axis}} : std::vector<Place>{{1, axis}});
    }
  }

  void transpose() {
    const Dims& order = node_.attrs<AxesAttrs>().axes;
    for (int64_t axis = 0; axis < std::ssize(order); ++axis) add({{0, order[axis]}, {1, axis}});
  }

  // Walks both shapes at once. Where their axes interleave with no common divisor, it skips to where they meet again.
  void reshape() {
    if (node_.type().size() == 0) return;
    Dims from = types_[0].dims, to = types_[1].dims;
    int64_t i = 0, j = 0;
    while (i < std::ssize(from) && j < std::ssize(to)) {
      if (from[i] == 1 || to[j] == 1) {
        ++(from[i] == 1 ? i : j);
      } else if (const int64_t common = std::gcd(from[i], to[j]); common > 1) {
        add({{0, i}, {1, j}}, common);
        from[i] /= common;
        to[j] /= common;
      } else {
        for (int64_t left = from[i++], right = to[j++]; left != right;)
          left < right ? left *= from[i++] : right *= to[j++];
      }
    }
  }

  // Records the op's combiner, and returns whether it can also combine partial results across devices. `once` is the
  // operand that holds the initial value.
  bool take_combiner(int once) {
    const std::optional<Op> op = node_.types.size() == 1 ? combiner_of(*node_.regions[0]) : std::nullopt;
    if (!op || !identity_of(*op, node_.type().element)) return false;
    factoring_.combiner = *op;
    // Every device may include the initial value if the combiner is idempotent, as a maximum is, or if it adds zero.
    const Literal* splat = splat_of(node_.operand(once));
    const bool is_zero = op == Op::Add && splat != nullptr && *splat == Literal(splat->type());
    if (!is_zero && (op == Op::Add || op == Op::Multiply || op == Op::Xor)) factoring_.counted_once = once;
    return true;
  }

  void reduce() {
    const Dims& reduced = node_.attrs<AxesAttrs>().axes;
    const int64_t count = std::ssize(node_.types);
    const Dims kept = other_axes(types_[0].rank(), reduced);
    for (int64_t axis = 0; axis < std::ssize(kept); ++axis)
      add(with(with({}, 0, count, kept[axis]), result_, count, axis));
    for (const int64_t axis : take_combiner(1) ? reduced : Dims()) add({{0, axis}});
  }

  void dot() {
    const auto& attrs = node_.attrs<DotAttrs>();
    int64_t next = 0;
    for (size_t i = 0; i < attrs.lhs_batch.size(); ++i)
      add({{0, attrs.lhs_batch[i]}, {1, attrs.rhs_batch[i]}, {2, next++}});
    for (const int64_t axis : other_axes(types_[0].rank(), concatenated(attrs.lhs_batch, attrs.lhs_contracting))) {
      add({{0, axis}, {2, next++}});
    }
    for (const int64_t axis : other_axes(types_[1].rank(), concatenated(attrs.rhs_batch, attrs.rhs_contracting))) {
      add({{1, axis}, {2, next++}});
    }
    for (size_t i = 0; i < attrs.lhs_contracting.size(); ++i)
      add({{0, attrs.lhs_contracting[i]}, {1, attrs.rhs_contracting[i]}});
  }

  void convolution() {
    const auto& attrs = node_.attrs<ConvolutionAttrs>();
    if (attrs.batch_groups == 1) add({{0, attrs.input_batch}, {2, attrs.output_batch}});
    if (attrs.feature_groups == 1) add({{0, attrs.input_feature}, {1, attrs.kernel_input}});
    if (attrs.batch_groups * attrs.feature_groups == 1) add({{1, attrs.kernel_output}, {2, attrs.output_feature}});
  }

  // Relates the indices, the `count` arrays from `windows` that hold what is read or written, and `indexed`.
  void index(const IndexingAxes& axes, int64_t indices, int64_t windows, int64_t count, const Dims& indexed,
             bool may_contract) {
    const auto all_at = [&](std::vector<Place> places, int64_t axis) {
      for (const int64_t array : indexed) places.push_back({array, axis});
      return places;
    };
    const Dims spanned = other_axes(types_[0].rank(), concatenated(axes.collapsed, axes.operand_batching));
    for (size_t i = 0; i < spanned.size(); ++i) {
      if (size_at({windows, axes.window[i]}) == size_at({0, spanned[i]}))
        add(all_at(with({}, windows, count, axes.window[i]), spanned[i]));
    }
    const Dims points = other_axes(types_[windows].rank(), axes.window);
    const Dims sources = other_axes(types_[indices].rank(), Dims{axes.index_vector});
    for (size_t i = 0; i < points.size(); ++i) {
      const std::vector<Place> places = with({{indices, sources[i]}}, windows, count, points[i]);
      const size_t batch = std::ranges::find(axes.indices_batching, sources[i]) - axes.indices_batching.begin();
      if (batch < axes.indices_batching.size()) {
        add(all_at(places, axes.operand_batching[batch]));
      } else if (may_contract) {
        add(places);
      }
    }
  }

  void gather() { index(node_.attrs<GatherAttrs>().axes, 1, 2, 1, {0}, true); }

  void scatter() {
    const int64_t count = std::ssize(node_.types);
    Dims indexed = all_axes(count);
    for (int64_t i = 0; i < count; ++i) indexed.push_back(result_ + i);
    index(node_.attrs<ScatterAttrs>().axes, count, count + 1, count, indexed, take_combiner(0));
  }

  const Node& node_;
  const int64_t result_;  // The index of the first result among the arrays.
  std::vector<Type> types_;
  Factoring factoring_;
};

}  // namespace

Factoring factoring_of(const Node& node) { return Factorer(node).run(); }

Factoring tie(const Dims& dims, size_t count) {
  Factoring::Array array;
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) array.push_back({axis});
  return {.sizes = dims, .arrays = std::vector(count, array)};
}

FactorSplits project(const Factoring& factoring, size_t array, const Split& split, const Digits& digits) {
  FactorSplits factors(factoring.sizes.size());
  for (size_t axis = 0; axis < split.axes.size(); ++axis) {
    auto next = split.axes[axis].begin();
    for (const int64_t factor : factoring.arrays[array][axis]) {
      int64_t left = factoring.sizes[factor];
      for (; next != split.axes[axis].end() && left % digits.size(*next) == 0; left /= digits.size(*next++)) {
        factors[factor].push_back(*next);
      }
      if (left != 1) break;
    }
  }
  return factors;
}

Split compose(const Factoring& factoring, size_t array, const FactorSplits& factors, const Digits& digits) {
  Split split;
  for (const Dims& along : factoring.arrays[array]) {
    Dims& list = split.axes.emplace_back();
    for (const int64_t factor : along) {
      list.insert(list.end(), factors[factor].begin(), factors[factor].end());
      if (digits.count(factors[factor]) != factoring.sizes[factor]) break;
    }
  }
  return split;
}

bool extend(Dims& list, const Dims& wanted, DigitSet& taken) {
  const size_t before = list.size();
  if (wanted.size() <= before || !std::equal(list.begin(), list.end(), wanted.begin())) return false;
  for (const int64_t digit : std::span(wanted).subspan(before)) {
    if ((taken >> digit & 1) != 0) break;
    taken |= DigitSet{1} << digit;
    list.push_back(digit);
  }
  return list.size() > before;
}

}  // namespace rabbet::passes
