// Holds portable C to the interpreter. Each program is exported, compiled with warnings as errors and with UBSan's
// traps, loaded, and called through its header.

#include <dlfcn.h>
#include <gtest/gtest.h>

#include "backends/cpu/backend.h"
#include "backends/cpu/export/signature.h"
#include "backends/cpu/export/toolchain.h"
#include "differential/seeds.h"

namespace rabbet::differential {
namespace {

struct Build {
  const char* name;
  const char* compiler;
  cpu::Words flags;
  std::string cpu;  // To plan for.
};

void PrintTo(const Build& build, std::ostream* out) { *out << build.name; }

// Without -march, x86 has no fused multiply-add.
const Build kBuilds[] = {{"Gcc", "gcc", {"-O1"}},
                         {"Clang", "clang-19", {"-O1"}},
                         {"GccNative", "gcc", {"-O2", "-march=native"}, "native"},
                         {"ClangNative", "clang-19", {"-O2", "-march=native"}, "native"},
                         {"WithoutVectors", "gcc", {"-O0", "-DRABBET_NO_VECTORS"}}};

// A function of (buffers, workspace) that calls the header's.
std::string adapter_for(const Module& module) {
  const cpu::CSignature signature(module);
  std::string arguments;
  for (int64_t i = 0; i < std::ssize(signature.parameters); ++i) {
    const cpu::CParameter& parameter = signature.parameters[i];
    arguments += text("{}buffers[{}], ", parameter.is_value() ? text("*({})", parameter.declaration("*")) : "",
                      std::ranges::find(signature.places, i) - signature.places.begin());
  }
  return text(R"(#include "library.h"
const long workspace_bytes = LIBRARY_WORKSPACE_BYTES;
int call(void *const *buffers, void *workspace) {{ return (void)buffers, library_run({}workspace); }}
)",
              arguments);
}

class Loaded final : public runtime::Executable {
 public:
  explicit Loaded(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW)) {
    if (handle_ == nullptr) throw bug("{}", dlerror());
  }
  ~Loaded() override { dlclose(handle_); }

  runtime::Footprint footprint() const override { return {*static_cast<int64_t*>(dlsym(handle_, "workspace_bytes"))}; }
  bool is_short() const override { return false; }
  void run(const runtime::Invocation& invocation) const override {
    const auto call = reinterpret_cast<int (*)(void* const*, void*)>(dlsym(handle_, "call"));
    if (const int status = call(invocation.buffers.data(), invocation.workspace)) throw bug("it returned {}", status);
  }

 private:
  void* handle_;
};

class PortableBackend final : public runtime::Backend {
 public:
  explicit PortableBackend(const Build& build) : build_(build) {}

  std::string_view name() const override { return "portable"; }
  Module optimize(const Module& module, const runtime::CompileOptions&) const override { return module; }

  std::unique_ptr<runtime::Executable> generate(const Module& module, const runtime::CompileOptions&) const override {
    const cpu::Toolchain tools;
    cpu::make_backend()->export_library(
        {.path = tools.path_of("library"), .target = "c", .cpu = build_.cpu, .functions = {{"run", module}}}, {});
    tools.write("adapter.c", adapter_for(module));
    cpu::Words words = {"-std=c99",
                        "-pedantic",
                        "-Wall",
                        "-Wextra",
                        "-Werror",
                        "-fsanitize=undefined,float-cast-overflow",
                        "-fsanitize-undefined-trap-on-error",
                        "-shared",
                        "-fPIC",
                        "library.c",
                        "adapter.c",
                        "-lm"};
    words.insert(words.end(), build_.flags.begin(), build_.flags.end());
    tools.run({build_.compiler, build_.compiler}, words);
    return std::make_unique<Loaded>(tools.path_of("a.out"));
  }

 private:
  const Build& build_;
};

class Portable : public ::testing::TestWithParam<Build> {
 protected:
  static std::string check(const Program& program) {
    // These are refused.
    const bool needs_host = any_node(*program.module.entry, [](const Node& node) {
      return node.op == Op::CustomCall || node.op == Op::Eigh || node.op == Op::Svd;
    });
    return needs_host ? "" : check_backend(PortableBackend(GetParam()), program);
  }
};

TEST_P(Portable, Programs) { check_programs(3, &check); }

TEST_P(Portable, Products) { check_programs(1, &check, &generate_products); }

// The C compiler takes long, so these run only when asked for.
TEST_P(Portable, DISABLED_BatchedLoops) { check_programs(10, &check, &generate_batched_loop); }

TEST_P(Portable, DISABLED_Segments) { check_programs(10, &check, &generate_segments); }

TEST_P(Portable, DISABLED_LongSums) {
  check_programs(10, &check, [](uint64_t seed) { return generate_long_sum(seed, /*is_huge=*/false); });
}

INSTANTIATE_TEST_SUITE_P(Differential, Portable, ::testing::ValuesIn(kBuilds), ::testing::PrintToStringParamName());

}  // namespace
}  // namespace rabbet::differential
