#include "backends/cpu/export/host.h"

#include <algorithm>

#include "backends/cpu/export/calls.h"
#include "backends/cpu/export/header.h"
#include "backends/cpu/routines/call.h"

namespace rabbet::cpu {
namespace {

constexpr std::string_view kHost = R"(#pragma GCC visibility push(default)
{include_header}
#pragma GCC visibility pop
#define COPY __builtin_memcpy
{prelude}
namespace rabbet::support {{
{programs}constexpr Library kLibrary = {{{{{{{features}}}}}, {{{stack_bytes}, {scratch_bytes}}}}};
}}
{weights}{calls}
int {name}_set_threads(int count) {{ return rabbet::support::kLibrary.set_threads(count); }}
)";

constexpr std::string_view kProgram = R"(extern "C" int32_t {0}(void* const*, void*, Context*);
constexpr ExportedProgram kProgram{1} = {{{0}, {2}, {3}, {4}}};
)";

constexpr std::string_view kOwnWeights = R"(extern "C" __attribute__((visibility("hidden"))) char rabbet_weights[];
asm(".pushsection .rodata\n.balign 64\nrabbet_weights: .incbin \"{}\"\n.popsection");
)";

constexpr std::string_view kLoadWeights = R"(
int {name}_load_weights(const char* path) {{
  static rabbet::support::Mapping loaded;
  rabbet::support::Mapping next;
  if (path != nullptr && !next.open(path)) return {NAME}_UNREADABLE_WEIGHTS;
  if (path == nullptr) rabbet_weights = nullptr;
  const int status = path == nullptr ? {NAME}_OK : rabbet_take_weights(next.bytes, next.size);
  (status == {NAME}_OK ? loaded : next).close();
  if (status == {NAME}_OK) loaded = next;
  return status;
}}
)";

constexpr std::string_view kLapack = R"(int32_t call_site_{}(Context* context, int64_t site, void* const* buffers) {{
  static constexpr LapackRoutine kRoutines[] = {{{}}};
  static constexpr int64_t kCalls[][sizeof(LapackCall) / sizeof(int64_t)] = {{{}}};
  call_lapack(kRoutines[site], __builtin_bit_cast(LapackCall, kCalls[site]), buffers, context->scratch[0]);
  return kOk;
}}
)";

// The C names of src/support, apart from those of the vector routines.
constexpr std::string_view kCore[] = {"parallel_for", "share", "fork",         "join",   "for_all",      "custom_call",
                                      "copy",         "fill",  "sort_indices", "bucket", "find_segments"};
constexpr std::string_view kRoutines[] = {"sort", "top_k", "fft_pass", "fft_untangle"};

// Macros that prefix the support code's symbols, so that several exported libraries can link into one program.
std::string renamings(const Library& library) {
  std::string lines = text("#define rabbet {}_rabbet\n", library.identifier);
  for (const auto names : {std::span<const std::string_view>(kCore), std::span<const std::string_view>(kRoutines)}) {
    for (const std::string_view name : names)
      lines += text("#define rabbet_{1} {0}_rabbet_{1}\n", library.identifier, name);
  }
  return lines;
}

std::string lapack_text(const NativeProgram& program, size_t number) {
  std::string declarations;
  std::vector<std::string> symbols, calls;
  for (const auto& invocation : program.lapack_calls) {
    declarations += text("extern \"C\" void {}();\n", symbols.emplace_back(invocation.symbol));
    calls.push_back(text("{{{}}}", join(routines::words_of(invocation.call))));
  }
  return declarations + text(kLapack, number, join(symbols), join(calls, ",\n"));
}

std::string_view level_of(const Requirements& requirements) {
  const auto has_all = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::all_of(names, [&](auto name) { return std::ranges::count(requirements.names, name) > 0; });
  };
  if (!has_all({"avx2", "fma", "bmi", "bmi2"})) return "baseline";
  return has_all({"avx512vl", "avx512dq", "avx512bw"}) ? "avx512" : "avx2";
}

}  // namespace

bool NativeLibrary::has_lapack() const {
  return std::ranges::any_of(programs, [](const NativeProgram& program) { return !program.lapack_calls.empty(); });
}

bool NativeLibrary::calls(const std::string& external) const {
  return std::ranges::any_of(
      programs, [&](const auto& program) { return std::ranges::count(program.image.externals, external) > 0; });
}

std::string launch_text(size_t number) {
  return text("rabbet::support::kProgram{}.run(buffers, workspace, may_use_threads);", number);
}

std::string host_text(const NativeLibrary& native) {
  const Library& library = native.library;
  std::string prelude = renamings(library), programs;
  for (const std::string_view name :
       {"bytes.cc", "context.cc", "merge_sort.cc", "pool.cc", "segments.cc", "standalone/library.h"})
    prelude += text("#include \"support/{}\"\n", name);
  if (native.has_lapack()) prelude += "#include \"support/lapack.cc\"\n";
  if (library.has_weights_file) prelude += "#include \"support/standalone/mapping.h\"\n";
  for (size_t i = 0; i < native.programs.size(); ++i) {
    const NativeProgram& program = native.programs[i];
    const bool has_lapack = !program.lapack_calls.empty();
    if (has_lapack) programs += lapack_text(program, i);
    programs += text(kProgram, program.entry, i, has_lapack ? text("call_site_{}", i) : "nullptr",
                     program.image.flushes_subnormals, program.image.scratch_offset());
  }
  std::string calls = calls_text(library, {.is_supported = "rabbet::support::kLibrary.is_supported()",
                                           .share = "rabbet::support::Library::share_slices"});
  if (library.has_weights_file)
    calls += fill_in(kLoadWeights, {{"name", library.identifier}, {"NAME", macro_prefix(library)}});
  return fill_in(kHost, {{"include_header", text("#include \"{}\"", kHeaderFile)},
                         {"prelude", prelude},
                         {"name", library.identifier},
                         {"programs", programs},
                         {"features", join(native.requirements.bits.words)},
                         {"stack_bytes", std::to_string(native.stack_bytes)},
                         {"scratch_bytes", std::to_string(native.worker_bytes)},
                         {"weights", library.has_weights_file ? "" : text(kOwnWeights, kWeightsFile)},
                         {"calls", calls}});
}

std::string routines_text(const NativeLibrary& native) {
  const std::string_view level = level_of(native.requirements);
  std::string functions;
  for (const std::string_view name : kRoutines) {
    if (!native.calls(text("rabbet_{}", name))) continue;
    functions += text(
        "void rabbet_{0}(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context) {{\n"
        "  rabbet::support::{1}::{0}(parameters, buffers, context);\n}}\n",
        name, level);
  }
  if (functions.empty()) return {};
  return text("{}#include \"support/vector/{}.h\"\n{}", renamings(native.library),
              level == "baseline" ? "routines" : level, functions);
}

}  // namespace rabbet::cpu
