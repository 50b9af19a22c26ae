#include "client/client.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "formats/hlo_text.h"
#include "ir/builder.h"
#include "runtime/transfer.h"

namespace rabbet::client {
namespace {

using runtime::BufferPtr;
using runtime::Invocation;

const Type kScalar = {ElementType::S32};

// A back end whose programs all do as the test says.
struct Script {
  std::function<void(const Invocation&)> run;
  bool is_short = false;
  int64_t workspace_bytes = 0;
};

class ScriptedBackend final : public runtime::Backend {
 public:
  explicit ScriptedBackend(Script script) : script_(std::move(script)) {}
  std::string_view name() const override { return "scripted"; }
  Module optimize(const Module& module, const runtime::CompileOptions&) const override { return module; }
  std::unique_ptr<runtime::Executable> generate(const Module&, const runtime::CompileOptions&) const override {
    return std::make_unique<Program>(script_);
  }

 private:
  struct Program final : runtime::Executable {
    explicit Program(const Script& script) : script(script) {}
    runtime::Footprint footprint() const override { return {.workspace_bytes = script.workspace_bytes}; }
    bool is_short() const override { return script.is_short; }
    void run(const Invocation& invocation) const override { script.run(invocation); }
    const Script& script;
  };
  Script script_;
};

Client scripted(Script script) { return Client({.backends = {std::make_shared<ScriptedBackend>(std::move(script))}}); }

void increment(const Invocation& call) {
  *static_cast<int32_t*>(call.buffers[1]) = *static_cast<int32_t*>(call.buffers[0]) + 1;
}

Module scalar_module(bool donating) {
  Builder builder;
  const Value x = builder.parameter(kScalar);
  Module module = module_of(builder.finish({builder.binary(Op::Add, x, builder.splat(kScalar, 1))}));
  module.parameters[0].donated = donating;
  if (donating) module.aliases = {{0, 0}};
  return module;
}

BufferPtr scalar(int32_t value) { return runtime::copy_from_host({kScalar, &value}, runtime::PoolAllocator::shared()); }

int32_t read(const BufferPtr& buffer) {
  int32_t value = 0;
  await(runtime::copy_to_host(buffer, &value));
  return value;
}

// An initializer list would keep a second pointer to the argument.
BufferPtr call(const Executable& executable, BufferPtr argument) {
  std::vector<BufferPtr> arguments;
  arguments.push_back(std::move(argument));
  return executable.execute(std::move(arguments)).results[0];
}

std::string failure_of(FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Options, ComeFromTheEnvironment) {
  setenv("RABBET_BACKEND", "interpreter", 1);
  setenv("RABBET_FLOATS", "fast", 1);
  EXPECT_EQ(options_from_environment().backends, backends_named("interpreter"));
  EXPECT_EQ(options_from_environment().compile.floats, runtime::FloatMode::Fast);
  setenv("RABBET_FLOATS", "loose", 1);
  EXPECT_EQ(failure_of([] { options_from_environment(); }), "RABBET_FLOATS is \"loose\", but must be strict or fast");
  setenv("RABBET_FLOATS", "", 1);
  unsetenv("RABBET_BACKEND");
  EXPECT_EQ(options_from_environment().backends, backends_named("cpu, interpreter"));
  EXPECT_EQ(options_from_environment().compile.floats, runtime::FloatMode::Strict);
}

TEST(Client, DumpsTextThatReadsBack) {
  const std::filesystem::path folder = text("{}/rabbet-dump-{}", testing::TempDir(), getpid());
  const Client client({.backends = backends_named("interpreter"), .dump_folder = folder});
  Module module = scalar_module(false);
  module.name = "../odd name";
  client.compile(module);
  std::vector<std::string> stages;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    stages.push_back(file.path().stem().extension());
    std::string contents;
    std::getline(std::ifstream(file.path()), contents, '\0');
    const Client plain({.backends = backends_named("interpreter")});
    EXPECT_EQ(read(call(*plain.compile(formats::read_hlo_text(contents)), scalar(4))), 5);
  }
  std::filesystem::remove_all(folder);
  std::sort(stages.begin(), stages.end());
  EXPECT_EQ(join(stages, ""), ".input.optimized");
}

TEST(Executable, ChecksItsArguments) {
  const Client client = scripted({increment});
  const auto executable = client.compile(scalar_module(false));
  const BufferPtr empty = runtime::copy_from_host({{ElementType::F32, {0}}}, runtime::PoolAllocator::shared());
  EXPECT_EQ(failure_of([&] { executable->execute({}); }), "main takes 1 arguments, but was given 0");
  EXPECT_EQ(failure_of([&] { call(*executable, empty); }), "argument 0 of main must be s32[], but is f32[0]");
}

TEST(Executable, RunsShortProgramsHereOnceTheirInputsAreReady) {
  std::thread::id runner;
  const Client client = scripted({[&](const Invocation&) { runner = std::this_thread::get_id(); }, true});
  const auto executable = client.compile(scalar_module(false));
  EXPECT_EQ(call(*executable, scalar(1))->written, nullptr);
  EXPECT_EQ(runner, std::this_thread::get_id());

  runtime::Buffer pending = *scalar(1);
  pending.written = std::make_shared<runtime::Event>();
  const BufferPtr result = call(*executable, std::make_shared<const runtime::Buffer>(pending));
  EXPECT_FALSE(is_finished(result->written));
  pending.written->finish();
  await(result->written);
  EXPECT_NE(runner, std::this_thread::get_id());
}

TEST(Executable, KeepsALoopThatMayNotEndOffTheCallersThread) {
  const Client client = scripted({increment});
  const auto executable = client.compile(formats::read_hlo_text(R"(
    test { x = s32[] parameter(0)  ROOT c = pred[] compare(x, x), direction=EQ }
    step { x = s32[] parameter(0)  ROOT y = s32[] negate(x) }
    ENTRY f { x = s32[] parameter(0)  ROOT w = s32[] while(x), condition=test, body=step })"));
  for (int i = 0; i < 5; ++i) {
    const BufferPtr result = call(*executable, scalar(i));
    EXPECT_NE(result->written, nullptr);
    EXPECT_EQ(read(result), i + 1);
  }
}

TEST(Executable, PassesAFailureOnToWhatUsesItsResults) {
  runtime::Event gate;
  int runs = 0;
  const Client client = scripted({[&](const Invocation&) {
    gate.wait();
    throw invalid({}, "run {} failed", ++runs);
  }});
  const auto executable = client.compile(scalar_module(false));
  const BufferPtr result = call(*executable, call(*executable, scalar(1)));
  gate.finish();
  EXPECT_EQ(failure_of([&] { read(result); }), "run 1 failed");
}

TEST(Executable, TakesOverOnlyMemoryThatNothingElseCanSee) {
  for (const bool is_short : {false, true}) {
    const Client client = scripted({increment, is_short});
    const auto executable = client.compile(scalar_module(true));
    BufferPtr x = scalar(1);
    const std::byte* address = x->data();
    EXPECT_EQ(read(call(*executable, x)), 2);
    EXPECT_EQ(read(x), 1);
    const BufferPtr y = call(*executable, std::move(x));
    EXPECT_EQ(y->data(), address);
    EXPECT_EQ(read(y), 2);

    const int32_t lent = 7;
    EXPECT_EQ(read(call(*executable, runtime::borrow_from_host({kScalar, &lent}, [] {}))), 8);
    EXPECT_EQ(lent, 7);
  }
}

TEST(Executable, DonatesInPlaceBehindQueuedReaders) {
  runtime::Event gate;
  const Client client = scripted({[&](const Invocation& invocation) {
    gate.wait();
    increment(invocation);
  }});
  const auto reader = client.compile(scalar_module(false)), writer = client.compile(scalar_module(true));
  BufferPtr state = scalar(0);
  const std::byte* address = state->data();
  std::vector<BufferPtr> readings;
  for (int i = 0; i < 5; ++i) {
    readings.push_back(call(*reader, state));
    state = call(*writer, std::move(state));
  }
  gate.finish();
  EXPECT_EQ(state->data(), address);
  EXPECT_EQ(read(state), 5);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(read(readings[i]), i + 1);
}

TEST(Executable, BlamesALackOfMemoryOnTheLargestStoredArray) {
  constexpr int64_t kHuge = int64_t{1} << 44;
  const auto module_returning = [](bool everything) {
    Builder builder;
    const Value x = builder.parameter(kScalar);
    builder.set_location(Location({.file = "never_stored.py", .line = 1}));
    const Value rows = builder.reduce(Op::Add, builder.broadcast(x, {kHuge, 16}), {1});
    builder.set_location(Location({.file = "large.py", .line = 2}));
    const Value negated = builder.unary(Op::Negate, rows);
    return module_of(builder.finish({everything ? negated : builder.reduce(Op::Add, negated, {0})}));
  };
  const Client client = scripted({increment, false, 8 * kHuge});
  for (const bool everything : {false, true}) {
    const std::string failure =
        failure_of([&] { read(call(*client.compile(module_returning(everything)), scalar(1))); });
    EXPECT_TRUE(failure.starts_with("large.py:2: negate: out of memory: cannot allocate")) << failure;
    EXPECT_TRUE(failure.ends_with("s32[17592186044416] (64.0 TiB)")) << failure;
  }
}

TEST(Client, CancelsWhatIsQueuedWhenItIsDestroyed) {
  std::vector<BufferPtr> results;
  {
    const Client client = scripted({[](const Invocation& invocation) {
      while (*invocation.cancelled == 0) std::this_thread::yield();
    }});
    for (int i = 0; i < 2; ++i) results.push_back(call(*client.compile(scalar_module(false)), scalar(1)));
  }
  EXPECT_EQ(failure_of([&] { read(results.back()); }), "the device has been shut down");
}

}  // namespace
}  // namespace rabbet::client
