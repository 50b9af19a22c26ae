#include <algorithm>

#include "backends/cpu/export/calls.h"
#include "backends/cpu/export/header.h"
#include "backends/cpu/export/host.h"
#include "backends/cpu/export/sources.h"
#include "backends/cpu/export/toolchain.h"
#include "backends/cpu/export/writers.h"
#include "base/arithmetic.h"
#include "base/trace.h"
#include "kernel/lower/lower.h"

namespace rabbet::cpu {
namespace {

constexpr std::string_view kAbout = R"( * Target:   {}, {}
 * Features: {}
 * Floats:   {}
 * Link:     {} {})";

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

std::vector<runtime::lapack::Invocation> lapack_calls_of(const Image& image) {
  std::vector<runtime::lapack::Invocation> invocations;
  for (const GraphPtr& holder : image.custom_calls) {
    const Node& node = *holder->nodes.back();
    std::optional<runtime::lapack::Invocation> invocation = runtime::lapack::invocation_of(node);
    if (!invocation) throw refusal_of_custom_call(node);
    invocations.push_back(*std::move(invocation));
  }
  return invocations;
}

NativeLibrary generate(Library& library, const codegen::Machine& machine, runtime::CompileOptions options) {
  options.tiering = runtime::Tiering::None;
  NativeLibrary native = {library};
  bool uses_tiles = false;
  for (Function& function : library.functions) {
    for (Slice& slice : function.slices) {
      const size_t number = native.programs.size();
      const Prefixes prefixes = {text("{}_{}_", library.identifier, number), library.identifier + '_'};
      NativeProgram& program = native.programs.emplace_back(
          NativeProgram{make_image(slice.module.name, slice.plan, machine, options, prefixes),
                        prefixes.functions + kernel::kEntryName});
      const Image& image = program.image;
      program.lapack_calls = lapack_calls_of(image);
      // The calling thread's tiles and LAPACK share the scratch at the end of the workspace, as they never run at once.
      int64_t scratch = image.scratch_bytes;
      for (const auto& invocation : program.lapack_calls) scratch = std::max(scratch, invocation.call.scratch_bytes);
      slice.workspace_bytes = image.scratch_offset() + scratch;
      slice.launch = launch_text(number);
      native.worker_bytes = std::max(native.worker_bytes, slice.rows > 0 ? slice.workspace_bytes : image.scratch_bytes);
      native.stack_bytes = std::max(native.stack_bytes, image.stack_bytes());
      uses_tiles |= image.uses_tiles;
    }
  }
  native.requirements = requirements_of(uses_tiles || !machine.is_x86() ? machine : codegen::without_tiles(machine));
  return native;
}

std::string header_of(const NativeLibrary& native, const codegen::Machine& machine, const std::string& file) {
  const std::vector<std::string_view>& features = native.requirements.names;
  const bool has_lapack = native.has_lapack();
  const std::string about = text(kAbout, machine.triple, machine.cpu,
                                 features.empty() ? "none beyond the architecture's own" : join(features, " "),
                                 native.programs.front().image.flushes_subnormals ? "fast" : "strict", file,
                                 has_lapack ? "-llapack -lblas -lm -pthread (it needs LAPACK)" : "-lm -pthread");
  const std::string needs = text("nothing{}, and takes up to {} kB of stack{}", has_lapack ? " unless LAPACK does" : "",
                                 ceil_divide(native.stack_bytes, 1000), has_lapack ? ", besides LAPACK's" : "");
  return header_text(native.library, {about, needs, /*has_system=*/true});
}

Words write_objects(const NativeLibrary& native, const Toolchain& tools, const Tool& compiler) {
  for (const auto& [path, contents] : support_sources()) tools.write(std::string(path), contents);
  if (!native.library.has_weights_file) tools.write(kWeightsFile, native.library.weights.bytes());

  Words objects;
  for (const auto& [name, source] : {std::pair("host", host_text(native)), {"routines", routines_text(native)}}) {
    if (source.empty()) continue;
    tools.write(text("{}.cc", name), source);
    tools.run(compiler,
              {"-c", "-std=c++20", "-O2", "-I.", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", "-fno-rtti",
               "-ffp-contract=off", "-ffunction-sections", "-fdata-sections", text("{}.cc", name)});
    objects.push_back(text("{}.o", name));
  }
  for (const NativeProgram& program : native.programs) {
    for (const std::string& object : program.image.objects)
      tools.write(objects.emplace_back(text("program_{}.o", objects.size())), object);
  }
  return objects;
}

std::string build(const NativeLibrary& native, const codegen::Machine& machine, const std::string& header,
                  const std::string& file) {
  const Span span("compile", "link");
  const bool is_cross = machine.is_x86() != codegen::host_machine().is_x86();
  const std::string prefix = !is_cross ? "" : machine.is_x86() ? "x86_64-linux-gnu-" : "aarch64-linux-gnu-";
  const std::string package = !is_cross ? "g++" : machine.is_x86() ? "g++-x86-64-linux-gnu" : "g++-aarch64-linux-gnu";
  const Tool compiler = {is_cross ? prefix + "g++" : "c++", package, "RABBET_CXX"};
  const Toolchain tools;
  tools.write(kHeaderFile, header);
  Words words = write_objects(native, tools, compiler);
  if (file.ends_with(".so")) {
    words.insert(words.end(), {"-shared", "-s", "-o", file, "-static-libgcc", "-pthread",
                               "-Wl,--as-needed,--gc-sections,-soname," + file, "-lm"});
    // When cross-compiling, LAPACK is left for the final program to link.
    if (native.has_lapack() && !is_cross) words.insert(words.end(), {"-l:liblapack.so.3", "-l:libblas.so.3"});
    tools.run(compiler, words);
  } else {
    words.insert(words.begin(), {"rcsD", file});
    tools.run({prefix + "ar", package}, words);
  }
  return tools.read(file);
}

}  // namespace

std::vector<File> write_native(Library& library, const codegen::Machine& machine,
                               const runtime::CompileOptions& options, bool is_shared) {
  const NativeLibrary native = generate(library, machine, options);
  const std::string file = text("lib{}.{}", library.name, is_shared ? "so" : "a");
  const std::string header = header_of(native, machine, file);
  const std::string package =
      fill_in(kCmake, {{"name", library.name},
                       {"kind", is_shared ? "SHARED" : "STATIC"},
                       {"file", file},
                       {"lapack", native.has_lapack() ? text(kCmakeLapack, library.name) : ""}});
  return {{file, build(native, machine, header, file)},
          {library.name + ".h", header},
          {library.name + "-config.cmake", package}};
}

}  // namespace rabbet::cpu
