// What the CPU back end does where subnormals are slow. These tests plan for such a target on any x86-64 processor, and
// count the instructions that would take an assist in place of timing them.

#ifdef __x86_64__

#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <random>

#include "backends/assist_count.h"
#include "backends/cpu/backend.h"
#include "client/saved.h"
#include "codegen/machine.h"
#include "eval/evaluate.h"
#include "formats/hlo_text.h"
#include "testing/compare.h"

namespace rabbet::cpu {
namespace {

using enum ElementType;
using Literals = std::vector<Literal>;
using testing::difference;

enum class Subnormals : uint8_t { Fast, Slow, Avoided };

std::shared_ptr<runtime::Backend> backend_for(Subnormals subnormals) {
  plan::Target target = codegen::host_machine().target;
  target.has_slow_subnormals = subnormals != Subnormals::Fast;
  target.avoids_assists = subnormals == Subnormals::Avoided;
  return make_backend(target);
}

// HLO text in which $ stands for `type`.
Module module_from(std::string hlo, ElementType type) {
  hlo.insert(0, "sum { ROOT s = add($[] parameter(0), $[] parameter(1)) }\n");
  for (size_t at = 0; (at = hlo.find('$')) != std::string::npos;) hlo.replace(at, 1, info(type).name);
  return formats::read_hlo_text(hlo);
}

// An executable, with memory for its runs.
class Runner {
 public:
  Runner(std::shared_ptr<runtime::Executable> executable, const Module& module, Literals arguments)
      : executable_(std::move(executable)),
        arguments_(std::move(arguments)),
        workspace_(Type{U8, {executable_->footprint().workspace_bytes}}) {
    for (const Value result : module.entry->results) results_.emplace_back(result.type());
    for (Literals* literals : {&arguments_, &results_}) {
      for (Literal& literal : *literals) buffers_.push_back(literal.data());
    }
  }
  Runner(const runtime::Backend& backend, const Module& module, Literals arguments)
      : Runner(backend.generate(backend.optimize(module, {}), {}), module, std::move(arguments)) {}
  Runner(Subnormals subnormals, const Module& module, Literals arguments)
      : Runner(*backend_for(subnormals), module, std::move(arguments)) {}

  const Literals& run(int threads = 0) {
    executable_->run({.buffers = buffers_, .workspace = workspace_.data(), .thread_range = {0, threads}});
    return results_;
  }
  const Literals& results() const { return results_; }
  int64_t assists() {
    return count_assists([&] { run(1); });
  }
  int64_t code_bytes() const { return executable_->footprint().code_bytes; }

 private:
  std::shared_ptr<runtime::Executable> executable_;
  Literals arguments_, results_;
  Literal workspace_;
  std::vector<void*> buffers_;
};

int least_normal_octave(ElementType type) { return 1 - info(type).format.bias; }
int least_octave(ElementType type) { return least_normal_octave(type) - info(type).format.mantissa_bits; }

Literal array_of(const Type& type, FunctionRef<double(int64_t)> element) {
  Literal literal(type);
  for (int64_t i = 0; i < type.size(); ++i) literal.set_bits(i, encode_float(type.element, element(i)));
  return literal;
}

// Positive numbers whose logarithms to base two are uniform from `low` to `high`.
Literal octaves(const Type& type, double low, double high) {
  static std::mt19937_64 random(1);
  return array_of(type, [&](int64_t) { return std::exp2(std::uniform_real_distribution<>(low, high)(random)); });
}

Literal subnormals(const Type& type) {
  return octaves(type, least_octave(type.element), least_normal_octave(type.element));
}

TEST(Subnormals, MathFunctionsOfTinyNumbersTakeNoAssists) {
  for (const ElementType type : {F32, F64}) {
    const double low = least_normal_octave(type) + 2;
    const Literal x =
        array_of({type, {512}}, [&](int64_t i) { return (i % 2 == 0 ? 1 : -1) * std::exp2(low * i / 512); });
    for (const char* call : {"exponential(x)", "exponential-minus-one(x)", "log-plus-one(x)", "logistic(x)", "tanh(x)",
                             "erf(x)", "sine(x)", "cosine(x)", "tan(x)", "atan2(x, ones)", "cbrt(x)"}) {
      const Module module = module_from(text("ENTRY e {{ x = $[512] parameter(0) ones = $[512] broadcast($[] "
                                             "constant(1)), dimensions={{}} ROOT y = {} }}",
                                             call),
                                        type);
      EXPECT_EQ(Runner(Subnormals::Fast, module, {x}).assists(), 0) << text("{} in {}", call, type);
    }
  }
}

TEST(Subnormals, ExpBuildsThemWithoutAssists) {
  for (const ElementType type : {F32, F64}) {
    const Module module = module_from("ENTRY e { ROOT y = exponential($[256] parameter(0)) }", type);
    const Literal x =
        array_of({type, {256}}, [&](int64_t i) { return (least_octave(type) - 4 + i / 4.0) * std::log(2); });
    Runner runner(Subnormals::Fast, module, {x});
    EXPECT_EQ(runner.assists(), 0);
    EXPECT_EQ(difference(eval::evaluate(*module.entry, Literals{x}), runner.run(), {.ulps = 1}), "");
  }
}

// The plain code must take assists, and the other variant none, for the same bits.
void expect_assists_avoided(const Module& module, const Literals& arguments, testing::Tolerance tolerance = {}) {
  Runner plain(Subnormals::Slow, module, arguments), assist_free(Subnormals::Avoided, module, arguments);
  EXPECT_GT(plain.assists(), 0);
  EXPECT_EQ(assist_free.assists(), 0);
  EXPECT_EQ(difference(plain.run(), assist_free.run()), "");
  EXPECT_EQ(difference(eval::evaluate(*module.entry, arguments), assist_free.run(), tolerance), "");
}

TEST(Subnormals, AdamWithDeadUnitsAvoidsAssists) {
  for (const ElementType type : {F32, F64}) {
    const Module module = module_from(R"(ENTRY e {
      m = $[256] parameter(0)  v = $[256] parameter(1)  g = $[256] parameter(2)
      decay = $[256] broadcast($[] constant(0.9)), dimensions={}
      epsilon = $[256] broadcast($[] constant(1e-8)), dimensions={}
      mean = add(multiply(m, decay), g)
      variance = add(multiply(v, decay), multiply(g, g))
      ROOT t = tuple(divide(mean, add(sqrt(variance), epsilon)), mean, variance) })",
                                      type);
    const auto mixed = [&] { return octaves({type, {256}}, least_octave(type) - 2, least_normal_octave(type) / 3.0); };
    expect_assists_avoided(module, {mixed(), subnormals({type, {256}}), mixed()});
  }
}

TEST(Subnormals, ADecayingRecurrenceAvoidsAssists) {
  for (const ElementType type : {F32, F64}) {
    const Module module = module_from(R"(
      goes_on { s = (s32[], $[]) parameter(0)  i = get-tuple-element(s), index=0  ROOT c = compare(i, s32[] constant(200)), direction=LT }
      step {
        s = (s32[], $[]) parameter(0)  i = get-tuple-element(s), index=0  y = get-tuple-element(s), index=1
        ROOT t = tuple(add(i, s32[] constant(1)), multiply(y, $[] constant(0.9))) }
      ENTRY e { ROOT w = while(tuple(s32[] constant(0), $[] parameter(0))), condition=goes_on, body=step })",
                                      type);
    expect_assists_avoided(module, {Literal::scalar(type, std::exp2(least_normal_octave(type) + 3))});
  }
}

TEST(Subnormals, SoftmaxTailsAndTheirEntropyAvoidAssists) {
  for (const ElementType type : {F32, F64}) {
    const Module module = module_from(R"(ENTRY e {
      x = exponential($[4,128] parameter(0))
      total = reduce(x, $[] constant(0)), dimensions={1}, to_apply=sum
      totals = $[4,128] broadcast(total), dimensions={0}
      p = divide(x, totals)
      ROOT t = tuple(p, multiply(p, log(p))) })",
                                      type);
    const Literal scores = array_of({type, {4, 128}}, [&](int64_t i) {
      return i % 128 < 3 ? 0 : (least_octave(type) + 3 + i % 128 / 3.0) * std::log(2);
    });
    expect_assists_avoided(module, {scores}, {.absolute = std::exp2(least_octave(type) + 12), .relative = 1e-6});
  }
}

TEST(Subnormals, MathFunctionsOfThemAvoidAssists) {
  for (const ElementType type : {F32, F64}) {
    for (const char* function : {"exponential", "exponential-minus-one", "log", "log-plus-one", "logistic", "tanh",
                                 "erf", "sine", "cosine", "tan", "cbrt", "rsqrt"}) {
      SCOPED_TRACE(text("{} in {}", function, type));
      expect_assists_avoided(module_from(text("ENTRY e {{ ROOT y = {}($[64] parameter(0)) }}", function), type),
                             {subnormals({type, {64}})}, {.ulps = 3});
    }
  }
}

// Each of these has a [16,256] operand x, a [256,32] operand w, and the attribute that is put for {}.
constexpr const char* kProducts[] = {
    "p = $[16,32] dot(x, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}{}",
    "p = $[16,32] convolution(x, w), dim_labels=bf_io->bf{}",
    R"(q = $[32,16] dot(w, x), lhs_contracting_dims={{0}}, rhs_contracting_dims={{1}}{}
       p = $[16,32] transpose(q), dimensions={{1,0}})",
};

Module product_module(const char* product, const char* attribute, const char* root, ElementType type) {
  return module_from(text("ENTRY e {{ x = $[16,256] parameter(0) w = $[256,32] parameter(1) b = $[16,32] parameter(2) "
                          "{} ROOT r = {} }}",
                          text(product, attribute), root),
                     type);
}

Literals product_arguments(ElementType type) {
  return {subnormals({type, {16, 256}}), octaves({type, {256, 32}}, 0, 0), subnormals({type, {16, 32}})};
}

TEST(Subnormals, ProductsFlushThemAndTheirEpiloguesDoNot) {
  for (const ElementType type : {F32, F64}) {
    const Literals arguments = product_arguments(type);
    for (const char* product : kProducts) {
      SCOPED_TRACE(text("{} in {}", product, type));
      Runner alone(Subnormals::Slow, product_module(product, "", "copy(p)", type), arguments);
      EXPECT_EQ(alone.assists(), 0);
      EXPECT_EQ(difference(Literal(arguments[2].type()), alone.run()[0]), "");
      Runner biased(Subnormals::Slow, product_module(product, "", "add(p, b)", type), arguments);
      EXPECT_EQ(biased.assists(), 0);
      EXPECT_EQ(difference(arguments[2], biased.run()[0]), "");
    }
  }
}

TEST(Subnormals, ProductsKeepThemAtTheHighestPrecision) {
  const Literals arguments = product_arguments(F32);
  const auto backend = backend_for(Subnormals::Slow);
  for (const char* product : kProducts) {
    const Module module = product_module(product, ", operand_precision={highest,highest}", "add(p, b)", F32);
    const Literals expected = eval::evaluate(*module.entry, arguments);
    const Module optimized = backend->optimize(module, {});
    const std::string saved = client::serialize({backend, {}, optimized, backend->generate(optimized, {})});
    for (const Module& form : {module, client::Serialized(saved).module()}) {
      EXPECT_EQ(difference(expected, Runner(*backend, form, arguments).run(), {.relative = 1e-5}), "") << product;
    }
  }
}

TEST(Subnormals, AnOpFusedIntoAProductsOperandKeepsThem) {
  for (const ElementType type : {F32, F64}) {
    const Module module = module_from(R"(ENTRY e {
      scale = $[16,512] broadcast($[] parameter(1)), dimensions={}
      ROOT p = $[16] dot(multiply($[16,512] parameter(0), scale), $[512] parameter(2)),
          lhs_contracting_dims={1}, rhs_contracting_dims={0} })",
                                      type);
    expect_assists_avoided(
        module, {subnormals({type, {16, 512}}), Literal::scalar(type, 0x1p10), octaves({type, {512}}, -1, 1)},
        {.relative = 1e-5});
  }
}

// Runs until the executable has gained its second variant, or for far longer than that should take.
bool gains_a_variant(Runner& runner, std::chrono::milliseconds patience) {
  const int64_t bytes = runner.code_bytes();
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (runner.code_bytes() == bytes && std::chrono::steady_clock::now() < deadline) runner.run();
  return runner.code_bytes() > bytes;
}

TEST(Subnormals, OnlyRunsThatMeetThemBringTheSecondVariant) {
  using namespace std::chrono_literals;
  const auto backend = backend_for(Subnormals::Slow);
  // The larger is shared among threads, and the last of them meets the one subnormal.
  for (const int64_t size : {64, 1 << 20}) {
    const Module module =
        module_from(text("ENTRY e {{ x = $[{}] parameter(0) ROOT y = multiply(x, sqrt(x)) }}", size), F32);
    const Module optimized = backend->optimize(module, {});
    const std::string saved = client::serialize({backend, {}, optimized, backend->generate(optimized, {})});
    const Literal normal = octaves({F32, {size}}, -10, 10);
    const Literal tiny = array_of(normal.type(), [&](int64_t i) { return i + 1 < size ? normal.real(i) : 0x1.8p-90; });

    Runner fresh(*backend, module, {tiny}), loaded(client::Serialized(saved).code_for(backend)->code, module, {tiny});
    for (Runner* runner : {&fresh, &loaded}) {
      EXPECT_TRUE(gains_a_variant(*runner, 60s)) << size;
      EXPECT_EQ(difference(eval::evaluate(*module.entry, Literals{tiny}), runner->results()), "");
    }
    Runner on_normal_data(*backend, module, {normal}), on_fast_target(Subnormals::Fast, module, {tiny});
    EXPECT_FALSE(gains_a_variant(on_normal_data, 100ms));
    EXPECT_FALSE(gains_a_variant(on_fast_target, 100ms));
  }
}

}  // namespace
}  // namespace rabbet::cpu

#endif
