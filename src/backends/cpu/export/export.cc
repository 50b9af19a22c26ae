#include "backends/cpu/export/export.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "backends/cpu/export/plans.h"
#include "backends/cpu/export/processors.h"
#include "backends/cpu/export/writers.h"
#include "backends/cpu/tune.h"
#include "base/files.h"

namespace rabbet::cpu {
namespace {

void check_name(std::string_view owner, const std::string& name) {
  const auto is_allowed = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_' || c == '-'); };
  if (!name.empty() && std::ranges::all_of(name, is_allowed) && std::isalpha(name.front()) != 0) return;
  throw invalid({}, "a {}'s name must start with a letter, and have only letters, digits, _ and -; \"{}\" does not",
                owner, printable(name));
}

void check_names(const std::string& library, const runtime::Export& request) {
  check_name("library", library);
  std::set<std::string> taken = {"set_threads", "load_weights", "use_weights"};
  for (const runtime::Export::Function& function : request.functions) {
    check_name("function", function.name);
    if (!taken.insert(identifier_from(function.name)).second)
      throw invalid({}, "the library has another function called {}", identifier_from(function.name));
  }
}

// Looks up a CPU by name, for x86-64 and then for AArch64.
codegen::Machine machine_with(const std::string& cpu) {
  for (const char* architecture : {"x86_64", "aarch64"}) {
    try {
      return codegen::machine_named(architecture, cpu);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::InvalidArgument) throw;
    }
  }
  throw invalid({}, "LLVM knows no x86-64 or AArch64 CPU named \"{}\"; for any other, name none", printable(cpu));
}

// Without a CPU, the plan is for what SSE, NEON and WebAssembly have in common. A named CPU contributes only the sizes
// of its vectors and caches, as C has no masks, dot-product instructions or float modes.
plan::Target portable_target(const runtime::Export& request) {
  if (request.is_shared) throw invalid({}, "a shared library needs a Linux target, not {}", request.target);
  plan::Target target = {.vector_bytes = 16, .is_serial = true, .costs = plan::kNeonCosts};
  if (request.cpu.empty()) return target;
  if (request.target != "c") throw invalid({}, "{} has no CPUs to choose from", request.target);
  const plan::Target named = machine_with(request.cpu).target;
  target.vector_bytes = named.vector_bytes;
  target.vector_registers = named.vector_registers;
  target.l1_bytes = named.l1_bytes;
  target.l2_bytes = named.l2_bytes;
  return target;
}

std::vector<File> make_files(Library& library, const runtime::Export& request, const runtime::CompileOptions& options) {
  if (request.target == "c" || request.target == "wasm32") {
    const plan::Target target = portable_target(request);
    plan_functions(library, request, options, {target, /*has_routines=*/false});
    return request.target == "c" ? write_portable(library, target) : write_wasm(library, target);
  }
  const codegen::Machine machine = codegen::machine_named(request.target, request.cpu);
  plan_functions(library, request, options, {machine.target, /*has_routines=*/true});
  for (Function& function : library.functions) {
    for (Slice& slice : function.slices) {
      if (options.autotunes && runs_here(machine)) tune(slice.plan, machine, options);
    }
  }
  return write_native(library, machine, options, request.is_shared);
}

}  // namespace

void write_library(const runtime::Export& request, const runtime::CompileOptions& options) {
  const std::string folder = request.path.substr(0, request.path.rfind('/') + 1),
                    name = request.path.substr(folder.size());
  check_names(name, request);
  Library library = {.name = name, .identifier = identifier_from(name), .has_weights_file = request.has_weights_file};
  std::vector<File> files = make_files(library, request, options);
  if (library.has_weights_file) files.push_back({library.weights_file(), library.weights.file()});
  std::vector<FileContents> contents;
  for (const File& file : files) contents.push_back({folder + file.name, file.bytes});
  make_folders_for(contents.front().path);
  write_files(contents);
}

}  // namespace rabbet::cpu
