#include <latch>
#include <thread>

#include "api/harness.h"

namespace rabbet::testing {
namespace {

using ::testing::internal::CaptureStderr;
using ::testing::internal::GetCapturedStderr;

// It has the interpreter do its work, but for cosines, at one of its two steps.
class Picky final : public Backend {
 public:
  Picky(ErrorCode code, bool refuses_early) : code_(code), refuses_early_(refuses_early) {}

  Module optimize(const Module& module, const CompileOptions& /*options*/) override {
    if (!has_cosine(module)) return module;
    if (refuses_early_) throw Error(code_, "cosine: not here");
    // The next back end must not get this.
    Builder builder;
    return builder.finish({builder.op("negate", builder.call(module, {builder.parameter(module.parameters()[0])}))});
  }

  Function generate(const Module& module, const CompileOptions& options) override {
    ++compilations;
    had_remote_allocator = options.allocator->is_remote();
    if (has_cosine(module)) throw Error(code_, "cosine: not here");
    options.allocator->deallocate(options.allocator->allocate(100), 100);
    return [executable = Client().compile(module, {.backend = "interpreter"})](auto arguments, auto results) {
      executable.run_into(arguments, results);
    };
  }

  std::atomic<int> compilations = 0;
  std::atomic<bool> had_remote_allocator = false;

 private:
  static bool has_cosine(const Module& module) { return module.text().find("cosine(") != std::string::npos; }

  ErrorCode code_;
  bool refuses_early_;
};

std::vector<Module> three_modules() { return {unary("negate", "a"), unary("cosine", "b"), unary("abs", "c")}; }

TEST(Failover, MovesOnlyTheModuleThatNeedsItAndWarnsOnce) {
  const Client client = client_without_cache();
  for (const bool refuses_early : {false, true}) {
    register_backend("picky", std::make_shared<Picky>(ErrorCode::Unimplemented, refuses_early));
    CountingAllocator allocator;
    CaptureStderr();
    const std::vector<Executable> group =
        client.compile_all(three_modules(), {.backend = "picky,cpu", .donated = {0}, .allocator = &allocator});
    EXPECT_EQ(GetCapturedStderr(), "rabbet: warning: b moves to cpu, as picky cannot compile it (cosine: not here)\n");
    EXPECT_EQ(group[0].backend() + group[1].backend() + group[2].backend(), "pickycpupicky");
    EXPECT_EQ(run_on(group[0], {1, -2}), (Floats32{-1, 2}));
    EXPECT_EQ(run_on(group[1], {0, 0}), (Floats32{1, 1}));
    EXPECT_EQ(allocator.requests, 2);

    const Executable stepped = client.generate(client.optimize(unary("cosine"), {.backend = "picky,cpu"}));
    EXPECT_EQ(run_on(stepped, {0, 0}), (Floats32{1, 1}));
    EXPECT_EQ(error_of([&] { client.compile(unary("cosine"), {.backend = "picky"}); }, ErrorCode::Unimplemented),
              "cosine: not here");
  }
}

TEST(Backends, AreToldThatTheirAllocatorIsRemote) {
  struct RemoteAllocator : CountingAllocator {
    bool is_remote() const override { return true; }
  } allocator;
  const auto backend = std::make_shared<Picky>(ErrorCode::Unimplemented, false);
  register_backend("picky", backend);
  client_without_cache().compile(unary("abs"), {.backend = "picky", .allocator = &allocator});
  EXPECT_TRUE(backend->had_remote_allocator);
}

TEST(Failover, MovesAllThePartitionsOfAModule) {
  client_without_cache();
  register_backend("picky", std::make_shared<Picky>(ErrorCode::Unimplemented, /*refuses_early=*/false));
  const Module module = Module::parse(R"(HloModule m, num_partitions=2
    ENTRY e { x = f32[2] parameter(0), sharding={devices=[2]<=[2]}  ROOT y = f32[2] cosine(x), sharding={replicated} })");
  CaptureStderr();
  const Executable executable = Client(2).compile(module, {.backend = "picky,cpu"});
  EXPECT_EQ(GetCapturedStderr(), "rabbet: warning: m moves to cpu, as picky cannot compile it (cosine: not here)\n");
  const Array zero = Array::of({1}, Floats32{0});
  for (const auto& results : executable.run_all({{zero}, {zero}})) EXPECT_EQ(floats_of(results[0]), (Floats32{1, 1}));
}

TEST(Failover, LetsAnyOtherErrorThroughUnchanged) {
  for (const bool refuses_early : {false, true}) {
    register_backend("picky", std::make_shared<Picky>(ErrorCode::ResourceExhausted, refuses_early));
    CaptureStderr();
    const auto compile = [] { client_without_cache().compile_all(three_modules(), {.backend = "picky,cpu"}); };
    EXPECT_EQ(error_of(compile, ErrorCode::ResourceExhausted), "cosine: not here");
    EXPECT_EQ(GetCapturedStderr(), "");
  }
}

TEST(Failover, GivesEachReasonWhenNoneIsLeft) {
  const auto export_it = [] {
    client_without_cache().export_library(unary("abs"), {"unwritten"}, {.backend = "cuda,interpreter"});
  };
  EXPECT_THAT(error_of(export_it, ErrorCode::Unimplemented),
              ::testing::MatchesRegex(".*(NVIDIA's driver|cuda).*; and interpreter does not compile ahead of time"));
  EXPECT_EQ(error_of([] { register_backend("cpu", std::make_shared<Picky>(ErrorCode::Unknown, true)); },
                     ErrorCode::AlreadyExists),
            "the back end cpu is built in");
}

TEST(Cache, CompilesOnceForRequestsAtOneTime) {
  const auto backend = std::make_shared<Picky>(ErrorCode::Unimplemented, false);
  register_backend("counted", backend);
  // Nothing of a back end like this goes to the disk.
  setenv("RABBET_CACHE", "/nowhere", 1);
  const Client client;
  constexpr int kThreads = 8;
  for (int round = 1; round <= 2; ++round) {
    std::latch all_hold_it(kThreads);
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        const Executable executable = client.compile(unary("abs"), {.backend = "counted"});
        all_hold_it.arrive_and_wait();
      });
    }
    threads.clear();
    EXPECT_EQ(backend->compilations, round);
  }
}

TEST(CustomCalls, GetTheirArraysAndConfigurationAndMayFail) {
  register_custom_call("scale",
                       [](std::span<const Array> operands, std::span<const Array> results, std::string_view config) {
                         const std::span<float> x = operands[0].values<float>();
                         if (x[0] < 0) throw Error(ErrorCode::FailedPrecondition, "it is negative");
                         for (size_t i = 0; i < x.size(); ++i)
                           results[0].values<float>()[i] = x[i] * std::stof(std::string(config));
                       });
  const Module module = Module::parse(R"(ENTRY f { x = f32[2] parameter(0)
    ROOT y = f32[2] custom-call(x), custom_call_target="scale", backend_config="3" })");
  for (const char* backend : {"cpu", "interpreter"}) {
    const Executable executable = client_without_cache().compile(module, {.backend = backend});
    EXPECT_EQ(run_on(executable, {1, 2}), (Floats32{3, 6}));
    EXPECT_EQ(error_of([&] { run_on(executable, {-1, 2}); }, ErrorCode::FailedPrecondition),
              "<text>:2:10: it is negative");
  }
}

}  // namespace
}  // namespace rabbet::testing
