#include "backends/cpu/export/texts.h"

#include <algorithm>
#include <cctype>

#include "backends/cpu/routines/algebra.h"
#include "backends/cpu/routines/call.h"
#include "base/arithmetic.h"
#include "kernel/lower/lower.h"
#include "support/algebra.h"
#include "support/standalone/library.h"

namespace rabbet::cpu {
namespace {

using support::Library;

constexpr std::string_view kHeader = R"(/* {name}: {program}, compiled by Rabbet.
 *
 * Target:   {triple}, {cpu}
 * Features: {features}
 * Floats:   {floats}
 * Link:     {file} {links}
 */

#ifndef RABBET_{NAME}_H
#define RABBET_{NAME}_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#define {NAME}_WORKSPACE_BYTES {workspace}

enum {{
  {NAME}_OK = {ok},
  {NAME}_UNSUPPORTED_CPU = {unsupported}, /* It lacks one of the features above. */
  {NAME}_NO_WORKSPACE = {null}
}};

/* Returns one of the codes above. Arrays are row-major, and what is written must not overlap anything else.
 * A call allocates nothing{caveat}, and takes up to {stack} kB of stack{lapack_stack}.
 * Any number may run at once, each with a workspace of its own. */
int {name}_run(
{parameters}    void *workspace /* {NAME}_WORKSPACE_BYTES, with any contents and alignment{optional} */
);

/* Starts or stops threads until `count`, the caller's among them, share the large ops of a call. It is 1 at first,
 * and has no effect on results. Returns the count that was reached. Set it to 1 before unloading the library. */
int {name}_set_threads(int count);

#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr std::string_view kCmake =
    R"(# Defines the target {name}::{name}. Include this file, or give its folder to find_package({name} PATHS ...).

if(NOT TARGET {name}::{name})
  add_library({name}::{name} {kind} IMPORTED)
  set_target_properties({name}::{name} PROPERTIES
    IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}}/{file}"
    INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}}")
  find_package(Threads REQUIRED)
  target_link_libraries({name}::{name} INTERFACE Threads::Threads m)
{lapack}endif()
)";

constexpr std::string_view kCmakeLapack = R"(  find_package(LAPACK REQUIRED)
  target_link_libraries({0}::{0} INTERFACE LAPACK::LAPACK)
)";

constexpr std::string_view kHost = R"(#pragma GCC visibility push(default)
{include_header}
#pragma GCC visibility pop
{prelude}#include "support/standalone/library.h"

namespace rabbet::support {{
extern "C" int32_t {name}_{entry}(void* const*, void*, Context*);
{declarations}
constexpr Library kLibrary = {{{name}_{entry}, {custom_call}, {{{{{features}}}}}, {needs_workspace}, {flushes},
                              {scratch_offset}, {scratch_bytes}, {stack_bytes}}};
}}

int {name}_run({parameters}void* workspace) {{
  void* const rabbet_buffers_[] = {{{addresses}}};
  return rabbet::support::kLibrary.run(rabbet_buffers_, workspace);
}}

int {name}_set_threads(int count) {{ return rabbet::support::kLibrary.set_threads(count); }}
)";

constexpr std::string_view kConstant = R"(extern "C" __attribute__((visibility("hidden"))) char {0}[];
asm(".pushsection .rodata\n.balign 64\n{0}: .incbin \"{1}\"\n.popsection");
)";

constexpr std::string_view kLapack = R"(int32_t call_site(Context* context, int64_t site, void* const* buffers) {{
  static constexpr LapackRoutine kRoutines[] = {{{}}};
  static constexpr int64_t kCalls[][sizeof(LapackCall) / sizeof(int64_t)] = {{{}}};
  call_lapack(kRoutines[site], __builtin_bit_cast(LapackCall, kCalls[site]), buffers, context->scratch[0]);
  return kOk;
}}
)";

constexpr std::string_view kAlgebra = R"(
extern "C" void {}_{}(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context) {{
  using namespace rabbet::support::{}::algebra;
  {}<{}>(parameters, buffers, context);
}}
)";

// The C names of src/support, apart from those of the vector routines.
constexpr std::string_view kCore[] = {"parallel_for", "fork", "join",         "for_all", "custom_call",
                                      "copy",         "fill", "sort_indices", "bucket",  "find_segments"};
constexpr std::string_view kRoutines[] = {"sort", "top_k", "fft_pass", "fft_untangle"};

// So that several libraries link into one program.
std::string renamings(const Description& library) {
  std::string lines = text("#define rabbet {}_rabbet\n", library.identifier);
  for (const auto names : {std::span<const std::string_view>(kCore), std::span<const std::string_view>(kRoutines)}) {
    for (const std::string_view name : names)
      lines += text("#define rabbet_{1} {0}_rabbet_{1}\n", library.identifier, name);
  }
  return lines;
}

// Without the room for aligning it. The caller's tiles and LAPACK take turns with the scratch at its end.
int64_t workspace_bytes(const Description& library) {
  int64_t scratch = library.image.scratch_bytes;
  for (const auto& invocation : library.lapack_calls) scratch = std::max(scratch, invocation.call.scratch_bytes);
  return library.image.scratch_offset() + scratch;
}

std::string lapack_text(const Description& library) {
  std::string declarations;
  std::vector<std::string> symbols, calls;
  for (const auto& invocation : library.lapack_calls) {
    declarations += text("extern \"C\" void {}();\n", symbols.emplace_back(invocation.symbol));
    calls.push_back(text("{{{}}}", join(routines::words_of(invocation.call))));
  }
  return declarations + text(kLapack, join(symbols), join(calls, ",\n"));
}

std::string_view level_of(const Requirements& requirements) {
  const auto has_all = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::all_of(names, [&](auto name) { return std::ranges::count(requirements.names, name) > 0; });
  };
  if (!has_all({"avx2", "fma", "bmi", "bmi2"})) return "baseline";
  return has_all({"avx512vl", "avx512dq", "avx512bw"}) ? "avx512" : "avx2";
}

}  // namespace

std::string constant_file(size_t number) { return text("constant_{}", number); }

std::string header_text(const Description& library) {
  const CSignature& signature = library.signature;
  size_t width = 0;
  for (const std::string& declaration : signature.declarations) width = std::max(width, declaration.size() + 1);
  std::string parameters;
  for (size_t i = 0; i < signature.declarations.size(); ++i) {
    parameters += text("    {:{}} /* {} */\n", signature.declarations[i] + ',', width, signature.remarks[i]);
  }
  std::string capitals = library.identifier;
  for (char& c : capitals) c = static_cast<char>(std::toupper(c));
  const bool has_lapack = !library.lapack_calls.empty();
  const std::vector<std::string_view>& features = library.requirements.names;
  return fill_in(kHeader, {{"name", library.identifier},
                           {"NAME", capitals},
                           {"program", identifier_from(library.image.name)},
                           {"triple", library.machine.triple},
                           {"cpu", library.machine.cpu},
                           {"features", features.empty() ? "none beyond the architecture's own" : join(features, " ")},
                           {"floats", library.image.flushes_subnormals ? "fast" : "strict"},
                           {"file", library.library_file},
                           {"links", has_lapack ? "-llapack -lblas -lm -pthread (it needs LAPACK)" : "-lm -pthread"},
                           {"workspace", std::to_string(workspace_bytes(library) + support::kScratchAlignment)},
                           {"ok", std::to_string(Library::kDone)},
                           {"unsupported", std::to_string(Library::kUnsupportedProcessor)},
                           {"null", std::to_string(Library::kNoWorkspace)},
                           {"caveat", has_lapack ? " unless LAPACK does" : ""},
                           {"stack", std::to_string(ceil_divide(library.image.stack_bytes(), 1000))},
                           {"lapack_stack", has_lapack ? ", besides LAPACK's" : ""},
                           {"parameters", parameters},
                           {"optional", workspace_bytes(library) == 0 ? "; or NULL" : ""}});
}

std::string cmake_text(const Description& library) {
  return fill_in(kCmake, {{"name", library.name},
                          {"kind", library.is_shared ? "SHARED" : "STATIC"},
                          {"file", library.library_file},
                          {"lapack", library.lapack_calls.empty() ? "" : text(kCmakeLapack, library.name)}});
}

std::string host_text(const Description& library) {
  const bool has_lapack = !library.lapack_calls.empty();
  std::string prelude = renamings(library);
  for (const std::string_view name : {"bytes", "context", "merge_sort", "pool", "segments"})
    prelude += text("#include \"support/{}.cc\"\n", name);
  if (has_lapack) prelude += "#include \"support/lapack.cc\"\n";
  std::string declarations = has_lapack ? lapack_text(library) : "", parameters;
  std::vector<std::string> addresses = library.signature.addresses;
  for (size_t i = 0; i < library.image.constants.size(); ++i) {
    const std::string symbol = text("{}_constant_{}", library.identifier, i);
    declarations += text(kConstant, symbol, constant_file(i));
    addresses.push_back("rabbet::support::" + symbol);
  }
  // C++ has no empty arrays.
  addresses.emplace_back("nullptr");
  for (const std::string& declaration : library.signature.declarations) parameters += declaration + ", ";
  return fill_in(kHost, {{"include_header", text("#include \"{}\"", kHeaderFile)},
                         {"prelude", prelude},
                         {"name", library.identifier},
                         {"entry", kernel::kEntryName},
                         {"declarations", declarations},
                         {"custom_call", has_lapack ? "call_site" : "nullptr"},
                         {"features", join(library.requirements.bits.words)},
                         {"needs_workspace", text("{}", workspace_bytes(library) > 0)},
                         {"flushes", text("{}", library.image.flushes_subnormals)},
                         {"scratch_offset", std::to_string(library.image.scratch_offset())},
                         {"scratch_bytes", std::to_string(library.image.scratch_bytes)},
                         {"stack_bytes", std::to_string(library.image.stack_bytes())},
                         {"parameters", parameters},
                         {"addresses", join(addresses, ", ")}});
}

std::string routines_text(const Description& library) {
  const std::string_view level = level_of(library.requirements);
  std::string functions;
  for (const std::string_view name : kRoutines) {
    if (std::ranges::count(library.image.externals, text("rabbet_{}", name)) == 0) continue;
    functions += text(
        "void rabbet_{0}(const int64_t* parameters, void* const* buffers, rabbet::support::Context* context) {{\n"
        "  rabbet::support::{1}::{0}(parameters, buffers, context);\n}}\n",
        name, level);
  }
  if (functions.empty()) return {};
  return text("{}#include \"support/vector/{}.h\"\n{}", renamings(library), level == "baseline" ? "routines" : level,
              functions);
}

std::string algebra_text(const Description& library) {
  const std::string_view level = level_of(library.requirements);
  std::string functions;
  for (const char* routine : support::kAlgebraNames) {
    for (const char* numbers : support::kNumbersNames) {
      const std::string symbol = routines::algebra_symbol(routine, numbers);
      if (std::ranges::count(library.image.externals, symbol) > 0)
        functions += text(kAlgebra, library.identifier, symbol, level, routine, numbers);
    }
  }
  if (functions.empty()) return {};
  const std::string header = level == "baseline" ? "RABBET_ROUTINES" : text("\"support/vector/{}.h\"", level);
  return text("{}#define RABBET_ROUTINES \"support/algebra/routines.h\"\n#include {}\n{}", renamings(library), header,
              functions);
}

}  // namespace rabbet::cpu
