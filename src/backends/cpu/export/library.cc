#include "backends/cpu/export/library.h"

#include <algorithm>
#include <cctype>

#include "backends/cpu/export/sources.h"
#include "backends/cpu/export/texts.h"
#include "backends/cpu/export/toolchain.h"
#include "base/files.h"
#include "base/trace.h"

namespace rabbet::cpu {
namespace {

std::vector<runtime::lapack::Invocation> lapack_calls_of(const Image& image) {
  std::vector<runtime::lapack::Invocation> invocations;
  for (const GraphPtr& holder : image.custom_calls) {
    const Node& node = *holder->nodes.back();
    const std::string& target = node.attrs<CustomCallAttrs>().target;
    std::optional<runtime::lapack::Invocation> invocation = runtime::lapack::invocation_of(node);
    if (invocation) {
      invocations.push_back(*std::move(invocation));
    } else if (target.find("python") != std::string::npos) {
      throw unimplemented(node.location, "custom_call: a host callback needs Python, which an exported library lacks");
    } else {
      throw unimplemented(node.location, "custom_call: an exported library has no handler for \"{}\"", target);
    }
  }
  return invocations;
}

Words write_objects(const Description& library, const Toolchain& tools) {
  for (const auto& [path, contents] : support_sources()) tools.write(std::string(path), contents);
  for (size_t i = 0; i < library.image.constants.size(); ++i) {
    tools.write(constant_file(i), library.image.constants[i].bytes());
  }
  tools.write(kHeaderFile, header_text(library));

  Words objects;
  for (const auto& [name, source] : {std::pair("host", host_text(library)),
                                     {"routines", routines_text(library)},
                                     {"algebra", algebra_text(library)}}) {
    if (source.empty()) continue;
    tools.write(text("{}.cc", name), source);
    tools.compile({"-c", "-std=c++20", "-O2", "-I.", "-fPIC", "-fvisibility=hidden", "-fno-exceptions", "-fno-rtti",
                   "-ffp-contract=off", "-ffunction-sections", "-fdata-sections", text("{}.cc", name)});
    objects.push_back(text("{}.o", name));
  }
  for (const std::string& object : library.image.objects) {
    tools.write(objects.emplace_back(text("program_{}.o", objects.size())), object);
  }
  return objects;
}

std::string build(const Description& library) {
  const Span span("compile", "link");
  const Toolchain tools(library.machine);
  Words words = write_objects(library, tools);
  if (library.is_shared) {
    words.insert(words.end(), {"-shared", "-s", "-o", library.library_file, "-static-libgcc", "-pthread",
                               "-Wl,--as-needed,--gc-sections,-soname," + library.library_file, "-lm"});
    // Another machine's LAPACK is left for the program to bring.
    if (!library.lapack_calls.empty() && !tools.is_cross())
      words.insert(words.end(), {"-l:liblapack.so.3", "-l:libblas.so.3"});
    tools.compile(words);
  } else {
    words.insert(words.begin(), {"rcsD", library.library_file});
    tools.archive(words);
  }
  return tools.read(library.library_file);
}

}  // namespace

LibraryWriter::LibraryWriter(const runtime::Export& request)
    : folder_(request.path.substr(0, request.path.rfind('/') + 1)),
      name_(request.path.substr(folder_.size())),
      is_shared_(request.is_shared) {
  const auto is_allowed = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_' || c == '-'); };
  if (name_.empty() || !std::ranges::all_of(name_, is_allowed) || std::isalpha(name_.front()) == 0) {
    throw invalid({},
                  "a library's name must start with a letter, and have only letters, digits, _ and -; \"{}\" does not",
                  name_);
  }
}

std::string LibraryWriter::symbol_prefix() const { return identifier_from(name_) + '_'; }

void LibraryWriter::write(const Module& module, const Image& image, const codegen::Machine& machine) const {
  const Description library = {.name = name_,
                               .identifier = identifier_from(name_),
                               .library_file = text("lib{}.{}", name_, is_shared_ ? "so" : "a"),
                               .is_shared = is_shared_,
                               .image = image,
                               .machine = machine,
                               .requirements = requirements_of(
                                   image.uses_tiles || !machine.is_x86() ? machine : codegen::without_tiles(machine)),
                               .signature = CSignature(module),
                               .lapack_calls = lapack_calls_of(image)};
  const std::string code = build(library), header = header_text(library), package = cmake_text(library);
  const FileContents files[] = {{folder_ + library.library_file, code},
                                {text("{}{}.h", folder_, name_), header},
                                {text("{}{}-config.cmake", folder_, name_), package}};
  make_folders_for(files[0].path);
  write_files(files);
}

}  // namespace rabbet::cpu
