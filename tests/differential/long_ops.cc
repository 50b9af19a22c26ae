// One op at a time, long enough that a GPU has to share it among many blocks. Random programs seldom have those. All
// sums here are of small whole numbers, so no order of them rounds.

#include "differential/program.h"
#include "differential/steps.h"
#include "ir/counted_loop.h"
#include "ir/reducer.h"
#include "ir/term.h"
#include "passes/rewriting.h"

namespace rabbet::differential {
namespace {

using enum ElementType;

class LongOp {
 public:
  explicit LongOp(uint64_t seed) : random_(seed) {}

  Program finish(Values results) {
    program_.module = module_of(builder_.finish(std::move(results)));
    return std::move(program_);
  }

  // By one narrow key or two, as a radix sort pays soonest for those.
  Values sort() {
    const Dims dims = along_some_axis(random_.one_of({9000, 16'400}), random_.one_of({1, 2}));
    const std::vector<ElementType> keys =
        random_.one_of<std::vector<ElementType>>({{S8}, {U4}, {Pred, S4}, {S2, U2}, {F32}});
    Values operands;
    Builder region("before");
    std::vector<std::pair<Term, Term>> pairs;
    for (const ElementType element : passes::prepended(S32, keys)) {
      operands.push_back(any({element, dims}));
      const Term left(region, region.parameter({element, {}}));
      pairs.emplace_back(left, left.with(region.parameter({element, {}})));
    }
    Term precedes(region, region.splat(Type{Pred, {}}, 0));
    for (size_t i = pairs.size() - 1; i > 0; --i) {
      const auto compare = [&](Comparison direction) {
        return precedes.with(region.compare(direction, pairs[i].first, pairs[i].second, is(keys[i - 1], kFloat)));
      };
      precedes = compare(random_.one_of({Comparison::Lt, Comparison::Gt})) | (compare(Comparison::Eq) & precedes);
    }
    return builder_.add({Op::Sort, operands, {}, SortAttrs{axis_}, {region.finish({precedes})}}).results();
  }

  Values top_k() {
    const bool is_most = random_.chance(0.3);
    const Value x = any({is_most ? S8 : random_.one_of({F32, BF16, S32}), {2, random_.one_of({2049, 5000, 9001})}});
    const TopKAttrs attrs = {is_most ? 2000 : random_.one_of({1, 50, 300}), random_.chance(0.7)};
    return builder_.add({.op = Op::TopK, .operands = {x}, .attributes = attrs}).results();
  }

  // Into [batch, places, row], with windows along the places or not, and some that are out of bounds.
  Values scatter() {
    const int64_t batch = random_.one_of({1, 1, 3}), places = random_.one_of({3, 14, 500}),
                  row = random_.one_of({1, 1, 2});
    const int64_t window = random_.one_of({1, 1, 3}), count = random_.one_of({1, 40, 300, 1500, 9000}) / batch + 1;
    const ElementType element = random_.one_of({F32, F32, F64, S32, S8});
    GraphPtr region = combining_region(random_.one_of({Op::Add, Op::Add, Op::Maximum}), element);
    if (random_.chance(0.25)) {
      Builder second("second");
      second.parameter({element, {}});
      region = second.finish({second.parameter({element, {}})});
    }
    const bool is_window_first = random_.chance(0.3);
    const IndexingAxes axes = {{is_window_first ? 1 : 2, 3}, {}, {0}, {0}, {1}, 2};
    const Values operands = {
        small({element, {batch, places, row + 1}}),
        input(testing::random_integers(random_, {S32, {batch, count}}, -1, places)),
        small({element, is_window_first ? Dims{batch, window, count, row} : Dims{batch, count, window, row}})};
    return builder_.add({Op::Scatter, operands, {}, ScatterAttrs{axes}, {region}}).results();
  }

  // The composition of the maps x -> a x + b is associative, but does not commute.
  Values reduce_maps() {
    const Type type = {U32, along_some_axis(random_.one_of({1025, 4099}), random_.one_of({1, 3}))};
    Builder region("compose");
    std::vector<Term> it;
    while (it.size() < 4) it.emplace_back(region, region.parameter({U32, {}}));
    const Term factors(builder_, any(type));
    const Values operands = {factors | factors.filled(1), any(type), any({U32, {}}), any({U32, {}})};
    return builder_
        .add({Op::Reduce, operands, {}, AxesAttrs{{axis_}}, {region.finish({it[0] * it[2], it[1] * it[2] + it[3]})}})
        .results();
  }

  // The last number so far that is not zero.
  Values fill_forwards() {
    const Type type = {S32, along_some_axis(random_.one_of({1025, 4096, 5003}), random_.one_of({1, 3}))};
    Builder region("latest");
    const Term earlier(region, region.parameter({S32, {}})), later(region, region.parameter({S32, {}}));
    const Term x(builder_, small(type));
    const Values operands = {(x.with(small(type)) * x.with(small(type)) > 8).select(x, x.filled(0)), any({S32, {}})};
    const GraphPtr latest = region.finish({later.is(Comparison::Eq, 0).select(earlier, later)});
    return builder_.add({Op::Scan, operands, {}, ScanAttrs{axis_, random_.chance(0.5)}, {latest}}).results();
  }

  Values transform() {
    const auto kind = random_.one_of({FftKind::Forward, FftKind::Inverse, FftKind::RealForward, FftKind::RealInverse});
    const Dims lengths = random_.one_of<Dims>({{100}, {45}, {6, 40}});
    Dims dims = passes::prepended(9000 / product(lengths), lengths);
    if (kind == FftKind::RealInverse) dims.back() = dims.back() / 2 + 1;
    const Value x = small({kind == FftKind::RealForward ? F32 : C64, dims});
    return builder_.add({.op = Op::Fft, .operands = {x}, .attributes = FftAttrs{kind, lengths}}).results();
  }

  // Each trip reads other places than it writes, so the loop has two buffers. It may stop early.
  Values swapping_loop() {
    const auto step = [](Builder& body, Value /*counter*/, const Values& state) -> Values {
      const Term x(body, state[1]);
      return {x.with(state[0]) - 1, x * 3 + x.with(body.reverse(x, {0}))};
    };
    Builder test("goes_on");
    const GraphPtr goes_on = test.finish({Term(test, test.parameter({S32, {}})) > 0});
    return counted_loop(builder_, random_.between(2, 5), {small({S32, {}}), any({U32, {9000}})}, step,
                        random_.chance(0.5) ? goes_on.get() : nullptr);
  }

 private:
  Value input(Literal data) {
    program_.arguments.push_back(std::move(data));
    return builder_.parameter(program_.arguments.back().type());
  }
  Value any(const Type& type) { return input(testing::random_literal(random_, type, /*edges=*/0.1)); }
  Value small(const Type& type) { return input(testing::random_integers(random_, type, 0, 3)); }

  Dims along_some_axis(int64_t length, int64_t others) {
    axis_ = random_.between(0, 1);
    return axis_ == 0 ? Dims{length, others} : Dims{others, length};
  }

  Random random_;
  Program program_;
  Builder builder_{"main"};
  int64_t axis_ = 0;
};

}  // namespace

Program generate_long_op(uint64_t seed) {
  constexpr Values (LongOp::* kKinds[])() = {&LongOp::scatter, &LongOp::sort,          &LongOp::scatter,
                                             &LongOp::top_k,   &LongOp::reduce_maps,   &LongOp::fill_forwards,
                                             &LongOp::scatter, &LongOp::swapping_loop, &LongOp::transform};
  LongOp op(seed);
  return op.finish((op.*kKinds[seed % std::size(kKinds)])());
}

}  // namespace rabbet::differential
