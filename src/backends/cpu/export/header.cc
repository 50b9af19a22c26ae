#include "backends/cpu/export/header.h"

#include <algorithm>
#include <cctype>

#include "backends/cpu/export/calls.h"

namespace rabbet::cpu {
namespace {

constexpr std::string_view kHeader = R"(/* {name}: {programs}, compiled by Rabbet.
 *
{about}
 */

#ifndef RABBET_{NAME}_H
#define RABBET_{NAME}_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

#define {NAME}_WORKSPACE_BYTES {workspace}

enum {{
  {NAME}_OK = 0,{unsupported}
  {NAME}_NO_WORKSPACE = 2{weight_codes}
}};

/* {returns} one of the codes above. Arrays are row-major, and what is written must not overlap anything else.
 * A call allocates {needs}.
 * Any number may run at once, each with a workspace of its own. */
{functions}{others}
#ifdef __cplusplus
}}
#endif

#endif
)";

constexpr std::string_view kUnsupported = "\n  {0}_UNSUPPORTED_CPU = 1, /* It lacks one of the features above. */";

constexpr std::string_view kWeightCodes = R"(,
  {0}_NO_WEIGHTS = 3,         /* None have been given yet. */
  {0}_UNREADABLE_WEIGHTS = 4, /* The file cannot be opened. */
  {0}_WRONG_WEIGHTS = 5,      /* They are of another library, or another version of the format. */
  {0}_DAMAGED_WEIGHTS = 6     /* They have the wrong length or checksum. */)";

constexpr std::string_view kLoadWeights = R"(
/* Maps and checks {1}, which has to come before any call. If it fails, the earlier weights stay. NULL unmaps
 * them. No call may be running. */
int {0}_load_weights(const char *path);
)";

constexpr std::string_view kUseWeights = R"(
/* Checks the contents of {1}, which has to come before any call. Calls read them where they are, and are
 * quickest if they are aligned to 64 bytes. If it fails, the earlier weights stay. No call may be running. */
int {0}_use_weights(const void *bytes, size_t size);
)";

constexpr std::string_view kThreads = R"(
/* Starts or stops threads until `count`, the caller's among them, share the large ops of a call. It is 1 at first,
 * and has no effect on results. Returns the count that was reached. Set it to 1 before unloading the library. */
int {0}_set_threads(int count);
)";

std::string declaration_of(const Library& library, const Function& function) {
  std::vector<std::pair<std::string, std::string>> lines;
  if (function.signature.takes_count) {
    Dims sizes;
    for (const Slice& slice : function.slices) sizes.push_back(slice.rows);
    lines.emplace_back("size_t count,", text("of rows, which run in slices of {}", join(sizes, ", ")));
  }
  for (const CParameter& parameter : function.signature.parameters)
    lines.emplace_back(parameter.declaration(parameter.name) + ',', parameter.remark());
  size_t width = 0;
  for (const auto& [declaration, remark] : lines) width = std::max(width, declaration.size());
  std::string whole = text("int {}_{}(\n", library.identifier, function.name);
  for (const auto& [declaration, remark] : lines) whole += text("    {:{}} /* {} */\n", declaration, width, remark);
  return whole + text("    void *workspace /* {}_WORKSPACE_BYTES, with any contents and alignment{} */\n);\n",
                      macro_prefix(library), needs_workspace(function) ? "" : "; or NULL");
}

}  // namespace

std::string macro_prefix(const Library& library) {
  std::string capitals = library.identifier;
  for (char& c : capitals) c = static_cast<char>(std::toupper(c));
  return capitals;
}

std::string header_text(const Library& library, const HeaderFacts& facts) {
  const std::string capitals = macro_prefix(library);
  std::vector<std::string> programs, functions;
  for (const Function& function : library.functions) {
    programs.push_back(identifier_from(function.slices.front().module.name));
    functions.push_back(declaration_of(library, function));
  }
  std::string others;
  if (library.has_weights_file)
    others += text(facts.has_system ? kLoadWeights : kUseWeights, library.identifier, library.weights_file());
  if (facts.has_system) others += text(kThreads, library.identifier);
  return fill_in(kHeader, {{"name", library.identifier},
                           {"NAME", capitals},
                           {"programs", join(programs, ", ")},
                           {"about", facts.about},
                           {"workspace", std::to_string(workspace_bytes(library))},
                           {"unsupported", facts.has_system ? text(kUnsupported, capitals) : ""},
                           {"weight_codes", library.has_weights_file ? text(kWeightCodes, capitals) : ""},
                           {"returns", functions.size() == 1 ? "Returns" : "Each returns"},
                           {"needs", facts.needs},
                           {"functions", join(functions, "\n")},
                           {"others", others}});
}

}  // namespace rabbet::cpu
