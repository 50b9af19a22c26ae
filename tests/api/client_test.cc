#include <filesystem>
#include <fstream>
#include <thread>

#include "api/harness.h"

namespace rabbet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(Api, ReadsTextAndSaysWhereItIsWrong) {
  const Module module =
      Module::parse("ENTRY f { x = f32[2] parameter(0)  ROOT y = (f32[2], f32[2]) tuple(x, negate(x)) }");
  EXPECT_THAT(module.results(), ElementsAre(Shape{"f32", {2}}, Shape{"f32", {2}}));
  EXPECT_EQ(Module::parse(module.text()).parameters(), module.parameters());
  EXPECT_THAT(error_of([] { Module::parse("ENTRY f {\n x = f32[2] negate(y) }"); }), HasSubstr("<text>:2:20: "));
  EXPECT_THAT(error_of([] { Module::load("/nowhere.hlo"); }), HasSubstr("/nowhere.hlo: cannot read"));
}

TEST(Api, ResolvesSymbolicShapes) {
  const Module module = Module::parse(R"(func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
    %y = stablehlo.abs %x : tensor<?xf32>
    return %y : tensor<?xf32> })",
                                      {{"f32", {3}}});
  EXPECT_EQ(run_on(client_without_cache().compile(module), {-1, 2, -3}), (Floats32{1, 2, 3}));
}

TEST(Api, RefusesBytesThatDoNotFitANarrowElement) {
  const Executable widen =
      client_without_cache().compile(Module::parse("ENTRY f { x = s4[2] parameter(0)  ROOT y = f32[2] convert(x) }"));
  int8_t bytes[] = {-8, 0x0F};
  const Array array = Array::view({"s4", {2}}, bytes);
  EXPECT_EQ(floats_of(widen.run({array})[0]), (Floats32{-8, -1}));
  bytes[1] = 100;
  EXPECT_THAT(error_of([&] { widen.run({array}); }), HasSubstr("element 1 is the byte 0x64, which does not fit"));
  EXPECT_THAT(error_of([&] { Builder().constant(array); }), HasSubstr("a constant must be s4[2], but"));
}

TEST(Api, BuildsLoopsBranchesAndReductions) {
  Builder test, step, main;
  const Shape pair = {"f32", {2}};
  const Value sum =
      test.op("reduce", {test.parameter(pair), test.constant(Array::of<float>({}, {0}))},
              "dimensions={0}, to_apply={a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = add(a, b)}");
  const Module condition =
      test.finish({test.op("compare", {sum, test.constant(Array::of<float>({}, {20}))}, "direction=LT")});
  const Value x = step.parameter(pair);
  const Module body = step.finish({step.op("add", {x, x})});
  const Builder::Values grown = main.loop(condition, body, {main.parameter(pair)});
  const Builder::Values chosen =
      main.branch(main.constant(Array::of<bool>({}, {true})), {unary("abs"), unary("negate")}, grown);
  EXPECT_EQ(chosen[0].shape(), pair);
  EXPECT_EQ(run_on(client_without_cache().compile(main.finish(main.call(body, chosen))), {1, 2}), (Floats32{-16, -32}));
  EXPECT_EQ(error_of([&] { main.parameter(pair); }, ErrorCode::FailedPrecondition),
            "the builder has finished its module");
}

TEST(Api, ChecksEachOpAsItIsBuilt) {
  Builder builder, other;
  const Value x = builder.parameter({"f32", {2}}), y = builder.parameter({"f32", {3}});
  EXPECT_THAT(error_of([&] { builder.op("add", {x, y}); }), HasSubstr("f32[3]"));
  EXPECT_THAT(error_of([&] { builder.op("reshape", {x}); }), HasSubstr("shape cannot be inferred"));
  EXPECT_EQ(error_of([&] { other.op("negate", {x}); }), "a value is of another builder");
  EXPECT_EQ(error_of([&] { builder.parameter({"float"}); }), "no element type is named \"float\"");
  EXPECT_EQ(builder.op("broadcast", {x}, "dimensions={1}", "f32[4,2]").shape(), (Shape{"f32", {4, 2}}));
}

Module offset_and_copy() {
  Builder builder;
  const Value x = builder.parameter({"f32", {2, 1, 3}});
  const Value offsets = builder.constant(Array::of<float>({2, 1, 3}, {10, 40, 20, 50, 30, 60}, {0, 1, 2}));
  return builder.finish({builder.op("add", {x, offsets}), x});
}

TEST(Api, HonoursLayouts) {
  const Layout reversed = {0, 1, 2}, rotated = {0, 2, 1};
  for (const char* backend : {"cpu", "interpreter"}) {
    const Executable executable = client_without_cache().compile(
        offset_and_copy(), {.backend = backend, .argument_layouts = {rotated}, .result_layouts = {{}, reversed}});
    const std::vector<Array> results = executable.run({Array::of<float>({2, 1, 3}, {1, 4, 2, 5, 3, 6}, rotated)});
    EXPECT_EQ(floats_of(results[0]), (Floats32{11, 22, 33, 44, 55, 66}));
    EXPECT_EQ(floats_of(results[1]), (Floats32{1, 4, 2, 5, 3, 6}));
    EXPECT_EQ(to_string(results[1].shape()), "f32[2,1,3]{0,1,2}");
    EXPECT_EQ(error_of([&] { executable.run({results[0]}); }),
              "argument 0 of main must be f32[2,1,3]{0,2,1}, but is f32[2,1,3]");
  }
  EXPECT_EQ(error_of([] { client_without_cache().compile(unary("abs"), {.argument_layouts = {{1}}}); }),
            "the layout {1} must name each axis of f32[2] once");
}

TEST(Api, OverwritesOnlyWhatIsDonated) {
  const Client client = client_without_cache();
  const Executable donating = client.compile(unary("negate"), {.donated = {0}});
  const std::vector<Array> x = {Array::of<float>({2}, {1, 2})}, y = {Array({"f32", {2}})};
  EXPECT_EQ(donating.run(x)[0].data(), x[0].data());
  donating.run_into(x, y);
  EXPECT_EQ(floats_of(x[0]), (Floats32{-1, -2}));
  EXPECT_EQ(floats_of(y[0]), (Floats32{1, 2}));
  EXPECT_EQ(error_of([&] { client.compile(unary("negate")).run_into(x, x); }), "result 0 of main overlaps argument 0");
  EXPECT_THAT(error_of([&] { client.compile(unary("is-finite"), {.donated = {0}}); }), HasSubstr("no result is left"));
}

TEST(Api, RefusesADeviceOrABackEndThatIsNotThere) {
  const Client client = client_without_cache();
  EXPECT_EQ(error_of([&] { client.compile(unary("abs"), {.device_ordinal = 1}); }),
            "there is no device 1: the last is 0");
  EXPECT_THAT(error_of([&] { client.compile(unary("abs"), {.backend = "cpu,tpu"}); }),
              HasSubstr("no back end is named \"tpu\""));
}

TEST(Api, SetsTheFloatMode) {
  const Module square = Module::parse("ENTRY f { x = f32[1] parameter(0)  ROOT y = multiply(x, x) }");
  const Client client = client_without_cache();
  EXPECT_GT(run_on(client.compile(square, {.floats = Floats::Strict}), {1e-20F})[0], 0);
  EXPECT_EQ(run_on(client.compile(square, {.floats = Floats::Fast}), {1e-20F})[0], 0);
}

TEST(Api, OffersTheStepsApartAndShowsLlvmIr) {
  const Client client = client_without_cache();
  const Module twice = Module::parse("ENTRY f { x = f32[2] parameter(0)  ROOT y = sqrt(negate(negate(x))) }");
  const Module optimized = client.optimize(twice, {.donated = {0}});
  EXPECT_EQ(optimized.backend(), "cpu");
  EXPECT_THAT(optimized.text(), ::testing::Not(HasSubstr("negate")));
  std::vector<bool> stages;
  const auto hook = [&](bool is_optimized, std::string_view text) {
    stages.push_back(is_optimized);
    EXPECT_THAT(std::string(text), HasSubstr("@llvm.sqrt"));
  };
  EXPECT_EQ(run_on(client.generate(optimized, {.on_llvm_ir = hook}), {4, 9}), (Floats32{2, 3}));
  EXPECT_THAT(stages, ElementsAre(false, true));
  EXPECT_THAT(error_of([&] { client.generate(twice); }, ErrorCode::FailedPrecondition), HasSubstr("optimize()"));
  const auto failing = [](bool, std::string_view) { throw std::runtime_error("seen enough"); };
  EXPECT_EQ(error_of([&] { client.compile(twice, {.on_llvm_ir = failing}); }, ErrorCode::Unknown), "seen enough");
}

Module products() {
  return Module::parse(R"(ENTRY f {
    x = f32[200,200] parameter(0)
    y = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    ROOT z = dot(y, x), lhs_contracting_dims={0}, rhs_contracting_dims={1} })");
}

Array uneven_matrix() {
  Floats32 values(200 * 200);
  for (size_t i = 0; i < values.size(); ++i) values[i] = 1 / static_cast<float>(1 + i % 97) - 0.05F;
  return Array::of({200, 200}, values);
}

TEST(Api, RunsOnManyThreadsAtOnceWithTheirOwnOptions) {
  const Executable executable = client_without_cache().compile(products());
  const Array x = uneven_matrix();
  const Floats32 expected = floats_of(executable.run({x})[0]);
  std::vector<std::jthread> threads;
  for (int limit = 0; limit < 4; ++limit) {
    threads.emplace_back([&, limit] {
      CountingAllocator allocator;
      for (int i = 0; i < 10; ++i) {
        EXPECT_EQ(floats_of(executable.run({x}, {.allocator = &allocator, .threads = limit})[0]), expected);
      }
      EXPECT_EQ(allocator.requests, 20);
      EXPECT_EQ(allocator.held, 0);
    });
  }
  CountingAllocator short_of_room(1);
  EXPECT_THAT(error_of([&] { executable.run({x}, {.allocator = &short_of_room}); }, ErrorCode::ResourceExhausted),
              HasSubstr("refused"));
  EXPECT_EQ(short_of_room.held, 0);
}

TEST(Api, ProfilesARun) {
  const Client client = client_without_cache();
  std::vector<KernelTime> profile;
  client.compile(products(), {.profile = true}).run({uneven_matrix()}, {.profile = &profile});
  EXPECT_THAT(profile, ::testing::Contains(::testing::Field(&KernelTime::source, "<text>:4:10")));
  for (const KernelTime& kernel : profile) EXPECT_EQ(kernel.calls, 1);
  EXPECT_THAT(error_of([&] { client.compile(products()).run({uneven_matrix()}, {.profile = &profile}); },
                       ErrorCode::FailedPrecondition),
              HasSubstr("profiled only if"));
}

TEST(Autotuning, BorrowsOnEveryPathAndChangesNoBit) {
  const Client client = client_without_cache();
  const Array x = uneven_matrix();
  const Floats32 expected = floats_of(client.compile(products()).run({x})[0]);
  const std::function<Executable(CompileOptions)> paths[] = {
      [&](const CompileOptions& options) { return client.compile(products(), options); },
      [&](const CompileOptions& options) { return client.compile_all({unary("abs"), products()}, options)[1]; },
      [&](const CompileOptions& options) { return client.generate(client.optimize(products()), options); },
      [&](CompileOptions options) {
        options.backend = "cuda,cpu";
        return client.compile(products(), options);
      }};
  for (const auto& compile : paths) {
    CountingAllocator allocator;
    const Executable tuned = compile({.autotune = true, .allocator = &allocator});
    const int requests = allocator.requests;
    EXPECT_GT(requests, 0);
    EXPECT_EQ(allocator.held, 0);
    EXPECT_EQ(floats_of(tuned.run({x})[0]), expected);
    EXPECT_EQ(allocator.requests, requests);
  }
  CountingAllocator allocator;
  client.export_library(products(), {::testing::TempDir() + "/rabbet-tuned/products"},
                        {.autotune = true, .allocator = &allocator});
  std::filesystem::remove_all(::testing::TempDir() + "/rabbet-tuned");
  EXPECT_GT(allocator.requests, 0);
  EXPECT_EQ(allocator.held, 0);
}

TEST(Export, TakesSeveralFilesWithOpenBatches) {
  const std::filesystem::path folder = ::testing::TempDir() + "/rabbet-functions";
  std::filesystem::create_directories(folder);
  const std::string program = folder / "abs.mlir";
  std::ofstream(program) << R"(func.func @main(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
    %y = stablehlo.abs %x : tensor<?x3xf32>
    return %y : tensor<?x3xf32>
  })";
  const ExportOptions library = {.path = folder / "two", .target = "c", .weights_file = true};
  client_without_cache().export_functions({{"copying", program}, {"in_place", program, {0}}}, library);
  std::string header;
  std::getline(std::ifstream(folder / "two.h"), header, '\0');
  EXPECT_THAT(header, ::testing::ContainsRegex("two_copying[^;]*count[^;]*const float [^;]*;\\s+int two_in_place"));
  EXPECT_THAT(header, HasSubstr("in, and out as result 0: f32[count,3]"));
  EXPECT_TRUE(std::filesystem::exists(folder / "two.weights"));
  EXPECT_THROW(client_without_cache().export_functions({}, library), Error);
  std::filesystem::remove_all(folder);
}

TEST(Autotuning, GivesAllBackWhenCompilationFails) {
  CountingAllocator allocator;
  const CompileOptions options = {.autotune = true, .allocator = &allocator, .on_llvm_ir = [](bool, std::string_view) {
                                    throw Error(ErrorCode::Cancelled, "stop");
                                  }};
  EXPECT_EQ(error_of([&] { client_without_cache().compile(products(), options); }, ErrorCode::Cancelled), "stop");
  EXPECT_GT(allocator.requests, 0);
  EXPECT_EQ(allocator.held, 0);
}

TEST(Autotuning, DoesWithoutMemoryAndRemembersOnlyWhatItTimed) {
  const std::string folder = ::testing::TempDir() + "/rabbet-choices-" + std::to_string(getpid());
  setenv("RABBET_CACHE", folder.c_str(), 1);
  const auto requests_of = [](const Module& module, int room) {
    CountingAllocator allocator(room);
    EXPECT_EQ(Client().compile(module, {.autotune = true, .allocator = &allocator}).backend(), "cpu");
    EXPECT_EQ(allocator.held, 0);
    return allocator.requests.load();
  };
  EXPECT_GT(requests_of(products(), 1), 1);
  EXPECT_GT(requests_of(products(), 100), 0);
  EXPECT_EQ(requests_of(products(), 100), 0);
  Builder other("other");
  EXPECT_EQ(requests_of(other.finish(other.call(products(), {other.parameter({"f32", {200, 200}})})), 100), 0);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace rabbet::testing
