// Hands large products to cuBLASLt. An operand is passed in place if the library can describe it by strides, and in its
// own type if the tensor cores have that. The op after the product is fused into the call, as an epilogue, where that
// changes no bit:
//
//   convert(dot(x, w)) to bf16      the library rounds as it stores
//   dot(x, w) + broadcast(b)        a bias
//   dot(x, w) + r                   an addend

#include <algorithm>

#include "backends/cuda/prepare/rules.h"
#include "base/arithmetic.h"
#include "passes/rewriting.h"

namespace rabbet::cuda::rules {
namespace {

using enum ElementType;

// Smaller products do as well in generated kernels, which also take in the ops around them. So do thin ones, unless
// they are large enough to be bound by memory.
constexpr int64_t kLeastSide = 16;
constexpr double kLeastWork = 1 << 18, kLeastThinWork = 1 << 22;
// Up to this many rows, a kernel that dequantises weights as it reads them beats storing them for the library.
constexpr int64_t kMostDequantisingRows = 32;
// The library may add all the terms of a result one after another. This many roundings of 2^-24 in a row, with those of
// adding up the parts, stay within a product's error bound of 1e-4.
constexpr int64_t kLongestLibraryChain = 1536;
// The tensor cores want rows of a multiple of this many bytes, and the types of one byte have no other kernels.
constexpr int64_t kRowBytes = 16;

bool is_fp8(ElementType element) { return element == F8E4M3FN || element == F8E5M2; }

struct Factor : passes::DotOperand {
  Factor(Value x, const Dims& batch, const Dims& contracting) : DotOperand(x, batch, contracting) {
    for (; array.op() == Op::Transpose; array = array->operand(0)) {
      for (Dims* axes : {&this->batch, &free, &this->contracting}) *axes = pick(array->attrs<AxesAttrs>().axes, *axes);
    }
  }

  // The stride of `axes` taken as one, if they can be. It is 0 if they have one element.
  std::optional<int64_t> stride_of(Dims axes) const {
    std::erase_if(axes, [&](int64_t axis) { return array.dims()[axis] == 1; });
    const Dims strides = pick(strides_of(array.dims()), axes);
    for (size_t i = 1; i < axes.size(); ++i) {
      if (strides[i - 1] != strides[i] * array.dims()[axes[i]]) return std::nullopt;
    }
    return axes.empty() ? 0 : strides.back();
  }
  bool has_terms_in_rows() const {
    int64_t last = array.type().rank() - 1;
    while (last > 0 && (array.dims()[last] == 1 || contains(batch, last))) --last;
    return contains(contracting, last);
  }
  bool is_matrices() const {
    return stride_of(batch) && stride_of(free) && stride_of(contracting) &&
           stride_of(has_terms_in_rows() ? contracting : free) == 1;
  }

  // Reshapes the operand to [batch, free, terms] or [batch, terms, free], padded with zeros to these sizes. The result
  // may be only a view.
  void flatten(Builder& builder, bool terms_in_rows, int64_t free_size, int64_t terms) {
    const Dims &major = terms_in_rows ? free : contracting, &minor = terms_in_rows ? contracting : free;
    array = builder.reshape(builder.transpose(array, concatenated(concatenated(batch, major), minor)),
                            {size_of(batch), size_of(major), size_of(minor)});
    batch = {0};
    free = {terms_in_rows ? 1 : 2};
    contracting = {terms_in_rows ? 2 : 1};
    array = passes::pad_axis(builder, passes::pad_axis(builder, array, free[0], free_size), contracting[0], terms);
  }

  // Split-K, for an operand that has been flattened. The parts become the batch's last axis.
  void split_terms(Builder& builder, int64_t parts) {
    array = passes::split_axis(builder, array, contracting[0], parts);
    batch.push_back(contracting[0]++);
    if (free[0] == 2) ++free[0];
  }

  Matrices matrices(bool is_lhs) const {
    const bool terms_in_rows = has_terms_in_rows();
    const int64_t row = size_of(terms_in_rows ? contracting : free);
    return {.element = array.element(),
            .is_transposed = terms_in_rows != is_lhs,
            .leading = std::max(stride_of(terms_in_rows ? free : contracting).value(), row),
            .stride = stride_of(batch).value()};
  }
};

// The numbers of a Product, which a Routine carries as its parameters.
void visit_numbers(Product& it, auto visit) {
  for (Matrices* matrices : {&it.lhs, &it.rhs, &it.result})
    visit(matrices->element, matrices->is_transposed, matrices->leading, matrices->stride);
  visit(it.batch, it.m, it.n, it.k, it.calls, it.allows_tf32, it.epilogue);
}

// A number of parts, from `fewest` to twice that, which divides `terms` into aligned parts. If none does, `fewest`.
int64_t even_parts(int64_t terms, int64_t fewest) {
  for (int64_t parts = fewest; parts <= 2 * fewest; ++parts) {
    if (terms % (parts * kRowBytes / 2) == 0) return parts;
  }
  return fewest;
}

// The epilogue: what the library is asked to do after the sum.
struct Finish {
  ElementType element;
  Epilogue epilogue = Epilogue::None;
  Value added;
};

class LibraryCall {
 public:
  LibraryCall(Builder& builder, const Node& dot, const Values& operands, const plan::Card& card)
      : builder_(builder),
        dot_(dot),
        attrs_(dot.attrs<DotAttrs>()),
        card_(card),
        lhs_(operands[0], attrs_.lhs_batch, attrs_.lhs_contracting),
        rhs_(operands[1], attrs_.rhs_batch, attrs_.rhs_contracting),
        sizes_{lhs_.size_of(lhs_.batch), lhs_.size_of(lhs_.free), rhs_.size_of(rhs_.free),
               lhs_.size_of(lhs_.contracting)} {}

  bool pays(ElementType result) const {
    if (!suits_blas(sizes_, dot_.type().element, lhs_.array.element(), rhs_.array.element())) return false;
    const Factor& larger = sizes_.m >= sizes_.n ? lhs_ : rhs_;
    const int64_t rows = std::min(sizes_.m, sizes_.n);
    if (rows < kLeastSide && larger.array.op() == Op::Patches) return false;
    const int bits = bit_width(widened_from(larger.array).value_or(larger.array.element()));
    return rows > kMostDequantisingRows || bits >= bit_width(operand_types(result).first);
  }

  // Builds the call, or returns null if the library cannot apply `finish`.
  Value build(const Finish& finish) {
    const ElementType sum = dot_.type().element;
    const auto [left, right] = operand_types(finish.element);
    const bool rounds = finish.element != sum;
    if (rounds && finish.element != left && !(is_fp8(left) && bit_width(finish.element) == 16)) return {};
    // A 16-bit result has a loose error bound, which no sum in f32 comes near.
    const bool may_drift = !rounds && sum != S32 && sizes_.k > kLongestLibraryChain;
    const int64_t parts = may_drift ? even_parts(sizes_.k, ceil_divide(sizes_.k, kLongestLibraryChain)) : 1;
    if (finish.added && (parts > 1 || sum == S32 || (finish.epilogue == Epilogue::Bias && sum != F32))) return {};

    lhs_.array = builder_.convert(lhs_.array, left);
    rhs_.array = builder_.convert(rhs_.array, right);
    order_terms();
    // The parts of a long sum run side by side if their results take little memory, and otherwise one after another.
    const bool are_batched = parts > 1 && sizes_.m * sizes_.n * parts < (sizes_.m + sizes_.n) * sizes_.k / 2;
    const bool are_bytes = bit_width(left) == 8;
    const int64_t n = are_bytes ? round_up(sizes_.n, kRowBytes / 2) : sizes_.n;
    const int64_t k = round_up(sizes_.k, are_bytes ? kRowBytes : sizes_.k % parts == 0 ? 1 : parts * kRowBytes / 2);
    for (Factor* factor : {&lhs_, &rhs_}) {
      const int64_t free = factor == &lhs_ ? sizes_.m : n;
      const bool is_padded = k != sizes_.k || free != factor->size_of(factor->free);
      if (is_padded || are_batched || (are_bytes && !factor->has_terms_in_rows()))
        factor->flatten(builder_, are_bytes || factor->has_terms_in_rows(), free, k);
      if (are_batched) factor->split_terms(builder_, parts);
      if (!factor->is_matrices())
        factor->flatten(builder_, factor->has_terms_in_rows(), free, factor->size_of(factor->contracting));
    }

    const int64_t batched = are_batched ? parts : 1;
    Product product = {.lhs = lhs_.matrices(/*is_lhs=*/true),
                       .rhs = rhs_.matrices(/*is_lhs=*/false),
                       .result = {.element = finish.element, .leading = n, .stride = sizes_.m * n},
                       .batch = sizes_.batch * batched,
                       .m = sizes_.m,
                       .n = n,
                       .k = k / batched,
                       .calls = parts / batched,
                       .allows_tf32 = attrs_.allows_tf32 && real_type(left) == F32,
                       .epilogue = finish.epilogue};
    Node call = {.op = Op::Routine, .operands = {lhs_.array, rhs_.array}};
    if (finish.added) call.operands.push_back(finish.added);
    call.types = {{finish.element, {sizes_.batch, batched, sizes_.m, n}}};
    RoutineAttrs routine = {std::string(kProductRoutine)};
    visit_numbers(product, packer_of(routine));
    call.attributes = std::move(routine);
    const Value partials = builder_.slice_axis(builder_.add(std::move(call)).result(), 3, 0, sizes_.n);
    return builder_.reshape(are_batched ? builder_.reduce(Op::Add, partials, {1}) : partials, dot_.type().dims);
  }

 private:
  bool are_fp8() const { return is_fp8(lhs_.array.element()) && is_fp8(rhs_.array.element()); }

  // The fp8 units keep only about 14 bits of each partial sum, which is too few unless the result is rounded anyway.
  // Otherwise such operands go as bf16, which holds them exactly.
  std::pair<ElementType, ElementType> operand_types(ElementType result) const {
    constexpr int kFirstWithFp8 = 89;
    const ElementType left = lhs_.array.element(), right = rhs_.array.element(), sum = dot_.type().element;
    if (sum == S32) return {S8, S8};
    if (sum != F32) return {sum, sum};
    if (are_fp8() && (left != F8E5M2 || right != F8E5M2) && bit_width(result) == 16 &&
        card_.capability >= kFirstWithFp8)
      return {left, right};
    for (const ElementType half : {result == F16 ? F16 : BF16, result == F16 ? BF16 : F16}) {
      if (holds_all(half, left) && holds_all(half, right)) return {half, half};
    }
    return {F32, F32};
  }

  // The contracting axes may go in any order, so they take that of the operand that would cost more to copy. Patches
  // have to be materialised in any case.
  void order_terms() {
    const auto cost = [](const Factor& it) { return it.array.op() == Op::Patches ? 0 : it.array.type().size(); };
    const Dims leader = (cost(lhs_) >= cost(rhs_) ? lhs_ : rhs_).contracting;
    Dims order = all_axes(std::ssize(leader));
    std::ranges::sort(order, {}, [&](int64_t i) { return leader[i]; });
    for (Factor* factor : {&lhs_, &rhs_}) factor->contracting = pick(factor->contracting, order);
  }

  Builder& builder_;
  const Node& dot_;
  const DotAttrs& attrs_;
  const plan::Card& card_;
  Factor lhs_, rhs_;
  const ProductSizes sizes_;
};

// Matches products and their epilogues in the old graph. A product that a later node absorbs is built twice, and the
// first copy is then dead code.
class Finder {
 public:
  Finder(Builder& builder, const passes::Surroundings& around, const Setup& setup)
      : builder_(builder), around_(around), setup_(setup) {}

  Value replacement(const Node& node) const {
    if (node.op == Op::Dot) return call(node, {node.type().element});
    if (node.op == Op::Convert)
      return is_narrow_float(node.type().element) ? rounded(node.operand(0), node.type().element) : Value();
    const Value sum = with_added(node.operand(0), node.operand(1));
    return sum ? sum : with_added(node.operand(1), node.operand(0));
  }

 private:
  bool is_used_once(Value x) const { return around_.uses[x.id()] == 1; }

  Value call(const Node& dot, const Finish& finish) const {
    LibraryCall call(builder_, dot, passes::looked_up(around_.table, dot.operands), setup_.card);
    if (!call.pays(finish.element)) return {};
    if (!setup_.has_blas && setup_.on_missing) setup_.on_missing("cuBLASLt");
    return setup_.has_blas ? call.build(finish) : Value();
  }

  // A convolution's product is rearranged before it is rounded, by at most this many ops.
  Value rounded(Value x, ElementType element, int most_ops = 3) const {
    if (!is_used_once(x) || x.element() != F32) return {};
    if (x.op() == Op::Dot) return call(*x.node, {element});
    if (most_ops == 0 || (x.op() != Op::Reshape && x.op() != Op::Transpose)) return {};
    const Value inner = rounded(x->operand(0), element, most_ops - 1);
    if (!inner) return {};
    return x.op() == Op::Reshape ? builder_.reshape(inner, x.dims())
                                 : builder_.transpose(inner, x->attrs<AxesAttrs>().axes);
  }

  Value with_added(Value product, Value other) const {
    if (product.op() != Op::Dot || !is_used_once(product)) return {};
    const auto& attrs = product->attrs<DotAttrs>();
    const passes::DotOperand rhs(product->operand(1), attrs.rhs_batch, attrs.rhs_contracting);
    const bool is_bias = other.op() == Op::Broadcast && rhs.free.size() == 1 &&
                         other->attrs<AxesAttrs>().axes == Dims{other.type().rank() - 1} &&
                         other->operand(0).dims() == Dims{other.dims().back()};
    if (is_bias) return call(*product.node, {product.element(), Epilogue::Bias, around_.table[other->operand(0).id()]});
    // Only an addend that is in memory anyway is fused. Any other would have to be stored just for the library.
    const bool is_stored =
        other.op() == Op::Parameter || other.op() == Op::Dot || (other.op() == Op::Add && !is_used_once(other));
    return is_stored ? call(*product.node, {product.element(), Epilogue::Addend, around_.table[other.id()]}) : Value();
  }

  Builder& builder_;
  const passes::Surroundings& around_;
  const Setup& setup_;
};

}  // namespace

bool suits_blas(const ProductSizes& sizes, ElementType element, ElementType lhs, ElementType rhs) {
  const double work = static_cast<double>(sizes.batch * sizes.m * sizes.n) * static_cast<double>(sizes.k);
  const auto [thinner, wider] = std::minmax(sizes.m, sizes.n);
  const bool has_kernels =
      is(element, kFloat | kComplex) || (element == S32 && holds_all(S8, lhs) && holds_all(S8, rhs));
  return has_kernels && std::min(wider, sizes.k) >= kLeastSide && thinner > 1 &&
         work >= (thinner >= kLeastSide ? kLeastWork : kLeastThinWork);
}

GraphPtr with_library_products(const GraphPtr& graph, const Setup& setup) {
  if (!any_node(*graph, [](const Node& node) { return node.op == Op::Dot; })) return graph;
  return passes::expand_outermost(
      graph, [](const Node& node) { return node.op == Op::Dot || node.op == Op::Convert || node.op == Op::Add; },
      [&](Builder& builder, const Node& node, const passes::Surroundings& around) -> std::optional<Values> {
        const Value replacement = Finder(builder, around, setup).replacement(node);
        return replacement ? std::optional(Values{replacement}) : std::nullopt;
      });
}

std::optional<ElementType> widened_from(Value x) {
  constexpr int kMostOps = 12;
  const auto size_behind = [](Value y) { return (y.op() == Op::Broadcast ? y->operand(0) : y).type().size(); };
  Value source = x;
  for (int i = 0; i < kMostOps && has(source.op(), kElementwise | kRearranges); ++i)
    source = std::ranges::max(source->operands, {}, size_behind);
  const bool is_stored = source.op() == Op::Parameter || source.op() == Op::Constant || source.op() == Op::DynamicSlice;
  const bool is_narrower = bit_width(source.element()) < bit_width(real_type(x.element())) && source.element() != Pred;
  return is_stored && is_narrower ? std::optional(source.element()) : std::nullopt;
}

Product product_of(const Node& routine) {
  Product product;
  visit_numbers(product, unpacker_of(routine));
  return product;
}

}  // namespace rabbet::cuda::rules
