#include "codegen/codegen.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <numeric>

#include "base/error.h"
#include "codegen/random_code.h"
#include "codegen/unit.h"
#include "support/processor.h"

#ifdef RABBET_FINDS_LEAKS
#include <sanitizer/lsan_interface.h>
#endif

namespace rabbet::codegen {
namespace {

using namespace kernel;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr int kLaneCounts[] = {1, 2, 3, 4, 7, 8, 13, 16, 24, 32, 64};

TEST(Codegen, AgreesWithTheFolderOnRandomCode) {
  uint64_t seed = static_cast<uint64_t>(GTEST_FLAG_GET(random_seed)) << 20;
  for (const Mode mode : runnable_modes()) {
    for (const int lanes : kLaneCounts) {
      CheckedFunction f;
      RandomCode(f, ++seed, lanes, /*constant_odds=*/6).add_instructions(lanes > 8 ? 100 : 300);
      EXPECT_EQ(f.mismatches(mode), "") << "seed " << seed;
    }
  }
}

TEST(Machine, HasNoSveWhereTheSystemHasTurnedItOff) {
  const Machine graviton = machine_named("aarch64", "neoverse-v2");
  const auto sve_features = [&](uint64_t hwcap, uint64_t hwcap2) {
    std::vector<std::string> features = features_of(as_allowed_by(graviton, hwcap, hwcap2));
    std::erase_if(features, [](const std::string& name) { return name != "sve" && !name.starts_with("sve2"); });
    return features;
  };
  EXPECT_THAT(sve_features(0, 0), testing::IsEmpty());
  EXPECT_THAT(sve_features(UINT64_MAX, 0), ElementsAre("sve"));
  EXPECT_THAT(sve_features(UINT64_MAX, UINT64_MAX), testing::IsSupersetOf({"sve", "sve2"}));
}

TEST(Codegen, WritesValidCodeForEveryTarget) {
  for (const Machine* machine : {&kAvx2, &kAvx512, &kNeon}) {
    for (const int lanes : {1, 3, 4, 16}) {
      CheckedFunction f;
      RandomCode(f, lanes, lanes, /*constant_odds=*/6).add_instructions(100);
      const Val mask = f.input(Scalar::I1, Lanes(lanes));
      const Val elements = f.input(Scalar::I32, Lanes(lanes));
      f.b.store(f.b.gather(Scalar::F32, f.in, elements, {}, mask), f.out, 0, mask);
      f.b.scatter(f.b.load({Scalar::I8, lanes}, f.in, 0, {}, mask), f.out, elements, mask);
      f.finish(/*cold=*/lanes == 3);
      EXPECT_THAT(print_llvm_ir(f.program, *machine), HasSubstr("define hidden i32 @f"));
      EXPECT_THAT(print_assembly(f.program, *machine), Not(testing::ContainsRegex("\t(callq|bl)\t")));
      const std::string object = compile(f.program, *machine).at(0);
      EXPECT_EQ(object.substr(1, 3), "ELF");
      EXPECT_EQ(static_cast<uint8_t>(object[18]), machine == &kNeon ? 183 : 62);
    }
  }
}

// Memory that ends at a page which faults when touched.
class FencedMemory {
 public:
  FencedMemory() { mprotect(pages_ + page_, page_, PROT_NONE); }
  ~FencedMemory() { munmap(pages_, 2 * page_); }
  FencedMemory(const FencedMemory&) = delete;
  FencedMemory& operator=(const FencedMemory&) = delete;

  char* last(int bytes) const { return pages_ + page_ - bytes; }

 private:
  int64_t page_ = sysconf(_SC_PAGESIZE);
  char* pages_ =
      static_cast<char*>(mmap(nullptr, 2 * page_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
};

Val iota(Builder& b, int lanes) {
  Vals numbers;
  for (int i = 0; i < lanes; ++i) numbers.push_back(b.integer(Scalar::I32, i));
  return b.pack(numbers);
}

enum class Masking : uint8_t { None, Constant, Variable, Indexed };

void check_copy_up_to_a_fence(Mode mode, Kind kind, Masking masking) {
  const int active = masking == Masking::None ? kind.lanes : (kind.lanes * 2 + 2) / 3;
  const int bytes = active * bit_width(kind.scalar) / 8;
  TestFunction f;
  const Val limit = f.b.integer(Scalar::I32, active);
  const Val mask = iota(f.b, kind.lanes) < (masking == Masking::Constant ? limit : f.b.opaque(limit));
  if (masking == Masking::Indexed) {
    const Val elements = iota(f.b, kind.lanes);
    f.b.scatter(f.b.gather(kind.scalar, f.in, elements, {}, mask), f.out, elements, mask);
  } else {
    const Val used = masking == Masking::None ? Val() : mask;
    f.b.store(f.b.load(kind, f.in, 0, {}, used), f.out, 0, used);
  }
  const FencedMemory from;
  const FencedMemory to;
  std::iota(from.last(bytes), from.last(0), 1);
  f.run(from.last(bytes), to.last(bytes), mode);
  EXPECT_EQ(std::string(to.last(bytes), bytes), std::string(from.last(bytes), bytes))
      << text("{} on {}, masking {}", kind, mode, static_cast<int>(masking));
}

TEST(Codegen, TouchesOnlyTheLanesAskedFor) {
  for (const Mode mode : runnable_modes()) {
    for (const Scalar scalar : {Scalar::I8, Scalar::F32, Scalar::I64}) {
      for (const int lanes : {1, 3, 7, 8, 22}) {
        for (const Masking masking : {Masking::None, Masking::Constant, Masking::Variable, Masking::Indexed}) {
          check_copy_up_to_a_fence(mode, {scalar, lanes}, masking);
        }
      }
    }
  }
}

TEST(Codegen, LoadsZeroWhereTheMaskIsClear) {
  for (const Mode mode : runnable_modes()) {
    CheckedFunction f;
    const Val values = f.input(Scalar::I32, {5, 6, 7, 8, 9});
    const Val no = f.input(Scalar::I1, {0});
    const Val wild = f.b.offset(f.in, f.b.index(int64_t{1} << 46));
    const auto load = [&](Val pointer, Val mask) { return f.b.load(values.kind(), pointer, 0, {}, mask); };
    f.expect(load(f.in, iota(f.b, 5) < 3), {5, 6, 7, 0, 0}, "prefix");
    f.expect(load(f.in, iota(f.b, 5) > 2), {0, 0, 0, 8, 9}, "suffix");
    f.expect(load(f.in, ne(values, 6)), {5, 0, 7, 8, 9}, "variable");
    f.expect(load(f.in, ~no), {5, 6, 7, 8, 9}, "uniform and set");
    f.expect(load(wild, no), {0, 0, 0, 0, 0}, "uniform and clear");
    f.expect(f.b.load({Scalar::F64}, wild, 0, {}, no), {0}, "scalar");
    f.expect(f.b.gather(Scalar::I32, f.in, 9 - values, {}, values > 5), {0, 8, 7, 6, 5}, "gather");
    f.b.store(values, wild, 0, no);
    f.b.store(f.b.index(1), wild, 0, no);
    EXPECT_EQ(f.mismatches(mode), "");
  }
}

TEST(Codegen, CarriesMasksAndOddVectorsThroughControlFlow) {
  for (const Mode mode : runnable_modes()) {
    for (const int lanes : {1, 3, 8, 24}) {
      CheckedFunction f;
      Builder negate(f.program, "negate");
      const int callee = f.program.add_function(negate.finish(~negate.parameter({Scalar::I1, lanes})));

      // Counts each lane down to zero, and toggles a mask on each of its steps.
      Lanes counts(lanes);
      std::iota(counts.begin(), counts.end(), 1);
      const Val start = f.input(Scalar::I32, counts);
      const Vals end = f.b.while_loop(
          {start, start < 0}, [&](const Vals& v) { return f.b.any(v[0] > 0); },
          [&](const Vals& v) {
            const Val toggled = select(v[0] > 0, f.b.call_pure(callee, {v[1]}), v[1]);
            return f.b.branch(
                f.b.any(v[1]), [&] { return Vals{v[0] - 1, toggled}; }, [&] { return Vals{~-v[0], toggled}; });
          });
      for (uint64_t& count : counts) count %= 2;
      f.expect(end[1], counts, "parity");
      EXPECT_EQ(f.mismatches(mode), "");
    }
  }
}

// There are more carries than registers. Some are added to in place and some trade places, around a call and a branch.
TEST(Codegen, CarriesManyTotalsThroughALoop) {
  constexpr uint64_t kTrips = 7, kCarries = 40;
  for (const Mode mode : runnable_modes()) {
    for (const int lanes : {1, 8, 24}) {
      CheckedFunction f;
      Builder triple(f.program, "triple");
      const int callee = f.program.add_function(triple.finish(triple.parameter({Scalar::I32, lanes}) * 3));
      Vals initial;
      std::vector<Lanes> expected(kCarries, Lanes(lanes));
      for (size_t i = 0; i < kCarries; ++i) {
        std::iota(expected[i].begin(), expected[i].end(), 100 * i);
        initial.push_back(f.input(Scalar::I32, expected[i]));
      }

      const Vals totals = f.b.counted_loop(f.b.index(0), f.b.index(kTrips), 1, initial, [&](Val trip, Vals v) {
        const Val step = f.b.resize(trip, Scalar::I32, true);
        for (size_t i = 0; i < kCarries; i += 2) v[i] = v[i] + step;
        v[1] = f.b.branch(trip < 3, [&] { return Vals{f.b.call_pure(callee, {v[1]})}; }, [&] { return Vals{v[2]}; })[0];
        std::rotate(v.begin() + 3, v.begin() + 4, v.begin() + 7);
        return v;
      });
      for (uint64_t trip = 0; trip < kTrips; ++trip) {
        for (int lane = 0; lane < lanes; ++lane) {
          for (size_t i = 0; i < kCarries; i += 2) expected[i][lane] += trip;
          expected[1][lane] = trip < 3 ? 3 * expected[1][lane] : expected[2][lane];
        }
        std::rotate(expected.begin() + 3, expected.begin() + 4, expected.begin() + 7);
      }
      for (size_t i = 0; i < kCarries; ++i) f.expect(totals[i], expected[i], text("carry {}", i));
      EXPECT_EQ(f.mismatches(mode), "");
    }
  }
}

TEST(Codegen, ComparesMasksByLogic) {
  CheckedFunction f;
  const Val a = f.input(Scalar::I1, {0, 0, 1, 1}), b = f.input(Scalar::I1, {0, 1, 0, 1});
  const std::pair<Opcode, Lanes> cases[] = {{Opcode::Eq, {1, 0, 0, 1}},  {Opcode::Ne, {0, 1, 1, 0}},
                                            {Opcode::Lt, {0, 0, 1, 0}},  {Opcode::Le, {1, 0, 1, 1}},
                                            {Opcode::ULt, {0, 1, 0, 0}}, {Opcode::ULe, {1, 1, 0, 1}}};
  for (const auto& [opcode, expected] : cases) f.expect(f.b.apply(opcode, a, b), expected, to_string(opcode));
  EXPECT_EQ(f.mismatches(), "");
  EXPECT_THAT(print_llvm_ir(f.program, kAvx2, {}), Not(testing::ContainsRegex("icmp [a-z]+ <4 x i1>")));
}

TEST(Codegen, TakesManyPiecesOfOneLoad) {
  for (const Mode mode : runnable_modes()) {
    for (const Scalar scalar : {Scalar::I16, Scalar::I32, Scalar::I64}) {
      Lanes numbers(mode.machine->target.vector_bytes * 8 / bit_width(scalar));
      std::iota(numbers.begin(), numbers.end(), 0);
      for (const uint64_t lane : numbers) {
        CheckedFunction f;
        const Val bytes = f.b.resize(f.input(scalar, numbers), Scalar::I8, false);
        f.expect(bytes, numbers, "all lanes");
        const size_t count = numbers.size() - 1;
        for (const uint64_t chosen : {lane, lane / 2}) {
          const Val repeated = f.b.shuffle(bytes, bytes, std::vector(count, static_cast<int>(chosen)));
          f.expect(repeated, Lanes(count, chosen), "one lane");
        }
        EXPECT_EQ(f.mismatches(mode), "");
      }
    }
  }
}

TEST(Codegen, ContractsFloatsOnlyWhenAsked) {
  const auto assembly = [](bool is_opaque, Options options) {
    TestFunction f;
    const Val x = f.b.load({Scalar::F32, 8}, f.in, 0, {});
    f.b.store((is_opaque ? f.b.opaque(x * x) : x * x) + x, f.out, 0);
    f.finish();
    return print_assembly(f.program, kAvx2, options);
  };
  EXPECT_THAT(assembly(false, {}), Not(HasSubstr("vfmadd")));
  EXPECT_THAT(assembly(false, {.contract_floats = true}), HasSubstr("vfmadd"));
  EXPECT_THAT(assembly(true, {.contract_floats = true}), Not(HasSubstr("vfmadd")));
}

TEST(Codegen, KeepsAProductTileInRegisters) {
  constexpr int kRows = 14;
  constexpr int kVectors = 2;
  TestFunction f;
  const Kind vector = {Scalar::F32, 16};
  const Vals zeros(kRows * kVectors, f.b.splat(f.b.real(Scalar::F32, 0), 16));
  const Vals sums = f.b.counted_loop(f.b.index(0), f.b.index(256), 1, zeros, [&](Val k, Vals tile) {
    for (int i = 0; i < tile.size(); ++i) {
      const Val a = f.b.load({Scalar::F32}, f.b.offset(f.in, (k + i / kVectors * 256) * 4), 0, {});
      tile[i] = fma(a, f.b.load(vector, f.b.offset(f.out, k * 256), i % kVectors * 64, {}), tile[i]);
    }
    return tile;
  });
  for (int i = 0; i < sums.size(); ++i) f.b.store(sums[i], f.out, i * 64);
  f.finish();
  const std::string assembly = print_assembly(f.program, kAvx512);
  EXPECT_THAT(assembly, HasSubstr("%zmm27"));
  EXPECT_THAT(assembly, Not(HasSubstr("(%rsp)"))) << assembly;
}

TEST(Codegen, SelectsScalarsWithoutBranching) {
  TestFunction f;
  const Val x = f.b.load({Scalar::F64}, f.in, 0, {});
  const Val n = f.b.load({Scalar::I32}, f.in, 8, {});
  f.b.store(select(n > 3, x, x * x), f.out, 0);
  f.b.store(select(x > 3, x, x * x), f.out, 8);
  f.b.store(select(x > 3, n, n * n), f.out, 16);
  f.finish();
  for (const Machine* machine : {&kAvx2, &kAvx512})
    EXPECT_THAT(print_assembly(f.program, *machine), Not(HasSubstr("\tj")));
}

TEST(Codegen, ReadsNoVectorToSelectAScalar) {
  for (const char* cpu : {"sandybridge", "haswell"}) {
    for (const bool cold : {false, true}) {
      TestFunction f;
      const Val x = f.b.load({Scalar::F32}, f.in, 0, {});
      const Val holds = x <= x + x;
      f.b.store(select(holds, f.b.load({Scalar::F32}, f.in, 4, {}), x), f.out, 0);
      f.finish(cold);
      const std::string assembly = print_assembly(f.program, machine_named("x86_64", cpu));
      EXPECT_THAT(assembly, HasSubstr("vblendvps"));
      EXPECT_THAT(assembly, Not(testing::ContainsRegex("vblendvps[^\n]*\\("))) << cpu;
    }
  }
}

TEST(Codegen, BailsWithTheStatus) {
  TestFunction f;
  f.b.counted_loop(f.b.index(0), f.b.index(4), 1, {}, [&](Val i, const Vals&) {
    f.b.bail(f.b.poll(f.b.offset(f.in, i * 4)));
    f.b.store(i, f.out, 0);
    return Vals();
  });
  int64_t last = -1;
  EXPECT_EQ(f.run(std::array{0, 0, 7, 0}.data(), &last), 7);
  EXPECT_EQ(last, 1);
  EXPECT_EQ(f.run(std::array{0, 0, 0, 0}.data(), &last), 0);
  EXPECT_EQ(last, 3);
}

#ifdef __x86_64__
TEST(Codegen, FlushesOnlyInsideTheRegion) {
  for (const Mode mode : runnable_modes()) {
    TestFunction f;
    const Val tiny = f.b.load({Scalar::F32}, f.in, 0, {});
    const Val before = tiny * 2;
    const Val inside = f.b.flushed([&] {
      f.b.bail(f.b.poll(f.b.offset(f.in, f.b.index(4))));
      return Vals{tiny * 3};
    })[0];
    f.b.store(f.b.pack(Vals{before, inside, tiny * 3, inside + tiny}), f.out, 0);
    // As floats, these integers are multiples of the least subnormal.
    std::array<int32_t, 4> results = {};
    const uint64_t float_mode = support::float_mode();
    EXPECT_EQ(f.run(std::array{5, 0}.data(), results.data(), mode), 0);
    EXPECT_THAT(results, testing::ElementsAre(10, 0, 15, 5)) << to_string(mode);
    EXPECT_EQ(f.run(std::array{5, 7}.data(), results.data(), mode), 7);
    EXPECT_EQ(support::float_mode(), float_mode) << to_string(mode);
  }
}
#endif

int by_value(const void* a, const void* b) { return *static_cast<const int*>(a) - *static_cast<const int*>(b); }

TEST(LoadedCode, LinksObjectsWithEachOtherAndTheHost) {
  Program program;
  Builder compare(program, "compare");
  const Vals pointers = {compare.parameter({Scalar::Ptr}), compare.parameter({Scalar::Ptr})};
  const int comparator =
      program.add_function(compare.finish(-compare.call_external("by_value", {Scalar::I32}, pointers)));

  // Sorts a table into its argument, by way of a large frame. It is cold, and so gets an object of its own.
  Builder b(program, "sort");
  const Val out = b.parameter({Scalar::Ptr});
  const std::array table = {3, 9, 1, 5};
  const Val data = b.data(std::string(reinterpret_cast<const char*>(table.data()), sizeof table));
  const Val scratch = b.offset(b.stack(100'000), b.index(50'000));
  for (int i = 0; i < 30; ++i) b.prefetch(data, i);
  b.store(b.load({Scalar::I32, 4}, data, 0, {}), scratch, 0);
  b.call_external("qsort", {}, {scratch, b.index(4), b.index(4), b.function_address(comparator)});
  b.store(b.load({Scalar::I32, 4}, scratch, 0, b.epoch()), out, 0);
  program.functions[program.add_function(b.finish())]->cold = true;

  const std::vector<std::string> objects = compile(program, host_machine());
  ASSERT_EQ(objects.size(), 2);
  const LoadedCode code(
      objects, [](std::string_view name) { return name == "by_value" ? reinterpret_cast<void*>(by_value) : nullptr; });
  std::array<int, 4> sorted{};
  reinterpret_cast<void (*)(int*)>(code.address_of("sort"))(sorted.data());
  EXPECT_THAT(sorted, ElementsAre(9, 5, 3, 1));
  EXPECT_EQ(code.bytes(), sysconf(_SC_PAGESIZE));

  const auto nothing = [](const char*) { return nullptr; };
  EXPECT_THAT([&] { LoadedCode(objects, nothing); }, testing::ThrowsMessage<Error>(HasSubstr("by_value")));
  EXPECT_THAT([&] { LoadedCode({objects[0].substr(0, 100)}, nothing); },
              testing::ThrowsMessage<Error>(HasSubstr("short")));
}

TEST(Codegen, SurvivesAFatalErrorInLlvm) {
#ifdef RABBET_FINDS_LEAKS
  const __lsan::ScopedDisabler llvm_cannot_unwind;
#endif
  TestFunction f;
  const Val x = f.b.load({Scalar::F32}, f.in, 0, {});
  f.b.store(select(x > 1, x, x * x), f.out, 0);
  f.finish();
  const Machine lacks_its_blend = {kAvx2.triple, "x86-64", "+avx,-sse4.1", kAvx2.target};
  EXPECT_THAT([&] { compile(f.program, lacks_its_blend); }, testing::ThrowsMessage<Error>(HasSubstr("LLVM failed")));
  EXPECT_THAT([&] { compile(f.program, {"pdp11"}); }, testing::ThrowsMessage<Error>(HasSubstr("pdp11")));
  EXPECT_EQ(compile(f.program, kAvx2).size(), 1);
}

TEST(Codegen, DividesLargeProgramsEvenly) {
  Program program;
  const auto add_function = [&](int size) {
    Builder b(program, "f");
    Val x = b.parameter({Scalar::F32});
    for (int i = 0; i < size; ++i) x = sqrt(x);
    program.add_function(b.finish(x));
  };
  for (const int size : {10, 20}) add_function(size);
  EXPECT_EQ(divide(program, 64).size(), 1);
  for (const int size : {400, 1000, 500}) add_function(size);
  const std::vector<Unit> units = divide(program, 2);
  ASSERT_EQ(units.size(), 2);
  EXPECT_THAT(units[0].functions, ElementsAre(3));
  EXPECT_THAT(units[1].functions, ElementsAre(0, 1, 2, 4));
}

TEST(LoadedCode, ReplaceableCodeCallsTheFunctionsThatItIsRedirectedTo) {
  // The outer function gives ten times the inner one's number, plus its own.
  const auto objects_of = [](int number, bool is_provisional) {
    Program program;
    Builder inner(program, "inner"), outer(program, "outer");
    const int callee = program.add_function(inner.finish(inner.integer(Scalar::I32, number)));
    program.add_function(outer.finish(outer.call(callee, {}) * 10 + number));
    for (const auto& function : program.functions) function->is_provisional = is_provisional;
    return compile(program, host_machine());
  };
  const auto no_externals = [](const char*) { return nullptr; };
  for (const bool is_provisional : {false, true}) {
    const LoadedCode first(objects_of(1, is_provisional), no_externals, {}, /*is_replaceable=*/true);
    const LoadedCode second(objects_of(2, false), no_externals);
    const auto outer = reinterpret_cast<int32_t (*)()>(first.address_of("outer"));
    EXPECT_EQ(outer(), 11);
    first.redirect_to(second);
    EXPECT_EQ(outer(), 21);
  }
}

// LLVM 19 would load such lanes from the wide vector's memory, at the offsets of narrow ones.
TEST(Truncation, OfALoadKeepsItsLanesWhenTheyAreSpread) {
  using kernel::Scalar;
  for (const Mode mode : runnable_modes()) {
    for (const auto& [wide, narrow] : {std::pair(Scalar::I32, Scalar::I16), std::pair(Scalar::I16, Scalar::I8),
                                       std::pair(Scalar::I64, Scalar::I32), std::pair(Scalar::I64, Scalar::I16)}) {
      SCOPED_TRACE(text("{} to {}, {}", wide, narrow, to_string(mode)));
      CheckedFunction f;
      const kernel::Val pair = f.b.resize(f.input(wide, {0x1111, 0x2222}), narrow, false);
      const kernel::Val first = f.b.splat(f.b.extract(pair, 0), 8), second = f.b.splat(f.b.extract(pair, 1), 8);
      const uint64_t a = 0x1111 & all_ones(narrow), b = 0x2222 & all_ones(narrow);
      f.expect(f.b.extract(pair, 0), {a}, "first");
      f.expect(f.b.extract(pair, 1), {b}, "second");
      f.expect(f.b.shuffle(first, second, {0, 8, 1, 9, 2, 10, 3, 11}), {a, b, a, b, a, b, a, b}, "low");
      f.expect(f.b.shuffle(first, second, {4, 12, 5, 13, 6, 14, 7, 15}), {a, b, a, b, a, b, a, b}, "high");
      EXPECT_EQ(f.mismatches(mode), "");
    }
  }
}

}  // namespace
}  // namespace rabbet::codegen
