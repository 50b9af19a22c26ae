#include <algorithm>

#include "backends/cpu/export/calls.h"
#include "backends/cpu/export/sources.h"
#include "backends/cpu/export/toolchain.h"
#include "backends/cpu/export/writers.h"
#include "base/arithmetic.h"
#include "base/trace.h"

namespace rabbet::cpu {
namespace {

using Role = CParameter::Role;

constexpr std::string_view kScript = R"(// Written by Rabbet. {name}.d.mts describes it.

const LIBRARY = {{
  module: "{name}.wasm",
  weights: {weights},
  symbolPrefix: "{identifier}",
  workspaceBytes: {workspace},
  functions: {{
{functions}  }},
}};

{wrapper})";

constexpr std::string_view kTypes = R"(// Written by Rabbet. Arrays are flat and row-major.

export interface Library {{
{functions}}}

/** Bytes, or a URL, which may be relative to this file. */
export type Source = string | URL | ArrayBuffer | ArrayBufferView;

/** Each load has a memory of its own. By default, the files are those beside this one. */
export function load(sources?: {{ module?: Source{weights} }}): Promise<Library>;
)";

// The reserved words of JavaScript that C does not also reserve.
constexpr std::string_view kKeywords =
    " arguments await debugger eval extends finally function implements import in instanceof interface let null "
    "package super var with yield ";

std::string array_class(const CParameter& parameter) {
  const ElementType part = real_type(parameter.type.element);
  const int64_t bits = int64_t{8} * byte_width(part);
  if (part == ElementType::F32 || part == ElementType::F64) return text("Float{}Array", bits);
  return text("{}{}{}Array", bits == 64 ? "Big" : "", is(part, kSigned) ? "Int" : "Uint", bits);
}

bool is_scalar(const CParameter& parameter) { return !parameter.has_rows && parameter.dims().empty(); }

std::string describe(const Function& function) {
  std::string lines;
  for (const CParameter& parameter : function.signature.parameters) {
    const std::string_view role = parameter.is_value()               ? "value"
                                  : parameter.role == Role::Argument ? "array"
                                  : parameter.role == Role::Updated  ? "updated"
                                                                     : "result";
    lines += text("      {{ name: \"{}\", role: \"{}\", Type: {}, length: {}{}{}{} }},\n", parameter.name, role,
                  array_class(parameter), product(parameter.dims()), parameter.has_rows ? ", hasRows: true" : "",
                  is_scalar(parameter) ? ", isScalar: true" : "",
                  parameter.type.element == ElementType::Pred ? ", isBoolean: true" : "");
  }
  return text("    {}: [\n{}    ],\n", function.name, lines);
}

std::string declare(const Function& function) {
  std::string comment;
  std::vector<std::string> arguments, results;
  for (const CParameter& parameter : function.signature.parameters) {
    const std::string array = array_class(parameter), number = array.starts_with("Big") ? "bigint" : "number";
    const std::string given = parameter.type.element == ElementType::Pred ? "boolean | number" : number;
    const bool is_keyword = kKeywords.find(text(" {} ", parameter.name)) != std::string_view::npos;
    const std::string name = is_keyword ? '$' + parameter.name : parameter.name;
    comment +=
        text("   * {} {} {}\n", parameter.role == Role::Result ? "@returns" : "@param", name, parameter.remark());
    if (parameter.role == Role::Result) {
      results.push_back(is_scalar(parameter) ? number : array);
    } else {
      const std::string type = parameter.is_value()              ? given
                               : parameter.role == Role::Updated ? array
                                                                 : text("ArrayLike<{}>", given);
      arguments.push_back(text("{}: {}", name, type));
    }
  }
  const std::string result = results.empty()       ? "void"
                             : results.size() == 1 ? results[0]
                                                   : text("[{}]", join(results, ", "));
  return text("  /**\n{}   */\n  \"{}\"({}): {};\n", comment, function.name, join(arguments, ", "), result);
}

std::string compile(const Library& library, const std::vector<File>& sources, int64_t stack_bytes) {
  const Span span("compile", "link");
  // The stack comes first in memory, so that an overflow traps.
  constexpr int64_t kPage = 64 << 10;
  // The code is already vectorised, and clang 14's SLP vectoriser may hang on it.
  Words words = {"--target=wasm32", "-O2", "-msimd128", "-mbulk-memory", "-mnontrapping-fptoint", "-fno-slp-vectorize"};
  words.insert(words.end(), {"-ffreestanding", "-nostdlib", sources.front().name, "-o", "module.wasm"});
  words.push_back(text("-Wl,--no-entry,--strip-all,--export=__heap_base,--stack-first,-z,stack-size={}",
                       round_up(2 * stack_bytes, kPage)));
  for (const Function& function : library.functions)
    words.push_back(text("-Wl,--export={}_{}", library.identifier, function.name));
  if (library.has_weights_file) words.push_back(text("-Wl,--export={}_use_weights", library.identifier));
  const Toolchain tools;
  for (const File& file : sources) tools.write(file.name, file.bytes);
  tools.run({"clang", "clang lld", "RABBET_CLANG"}, words);
  return tools.read("module.wasm");
}

}  // namespace

std::vector<File> write_wasm(Library& library, const plan::Target& target) {
  int64_t stack_bytes = 0;
  const std::vector<File> sources = write_portable(library, target, &stack_bytes);
  std::string descriptions, declarations;
  for (const Function& function : library.functions) {
    if (function.name == "then")
      throw invalid({}, "JavaScript would take a library with a function \"then\" for a promise");
    descriptions += describe(function);
    declarations += declare(function);
  }
  const std::string script =
      fill_in(kScript, {{"name", library.name},
                        {"weights", library.has_weights_file ? text("\"{}\"", library.weights_file()) : "null"},
                        {"identifier", library.identifier},
                        {"workspace", std::to_string(workspace_bytes(library))},
                        {"functions", descriptions},
                        {"wrapper", portable_source("wrapper.js")}});
  const std::string types =
      fill_in(kTypes, {{"functions", declarations}, {"weights", library.has_weights_file ? "; weights?: Source" : ""}});
  return {{library.name + ".wasm", compile(library, sources, stack_bytes)},
          {library.name + ".mjs", script},
          {library.name + ".d.mts", types}};
}

}  // namespace rabbet::cpu
