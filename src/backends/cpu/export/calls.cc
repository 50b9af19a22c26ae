#include "backends/cpu/export/calls.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/export/header.h"
#include "backends/cpu/export/sources.h"
#include "base/arithmetic.h"

namespace rabbet::cpu {
namespace {

constexpr int64_t kAlignment = 64;

constexpr std::string_view kTakeWeights = R"(
static const unsigned char *rabbet_weights;

static int rabbet_take_weights(const unsigned char *file, size_t size) {{
  static const uint64_t head[8] = {{{head}u}};
  const int verdict = rabbet_check_weights(file, size, head);
  if (verdict != rabbet_sound) return verdict == rabbet_wrong ? {NAME}_WRONG_WEIGHTS : {NAME}_DAMAGED_WEIGHTS;
  rabbet_weights = file + sizeof head;
  return {NAME}_OK;
}}
)";

constexpr std::string_view kProgram = R"(
static void {}(void *const *arrays, size_t first, char *workspace, bool may_use_threads) {{
  const uint64_t buffers[] = {{
      {}}};
  (void)arrays, (void)first, (void)may_use_threads;
  {}
}}
)";

constexpr std::string_view kFunction = R"(
int {symbol}({parameters}void *workspace) {{
{checks}  char *const aligned = (char *)(((uintptr_t)workspace + 63) / 64 * 64);
  void *const arrays[] = {{{arrays}}};
  {run}
  return {NAME}_OK;
}}
)";

constexpr std::string_view kWalk = R"(void *const padded[] = {{{padded}}};
  static const rabbet_slice slices[] = {{{slices}{{NULL, 0, 0}}}};
  static const rabbet_array shapes[] = {{{shapes}}};
  static const rabbet_batch batch = {{slices, shapes, {count}, {share}}};
  rabbet_walk(&batch, arrays, padded, count, aligned);)";

int64_t row_bytes(const CParameter& parameter) { return parameter.has_rows ? parameter.type.bytes() : 0; }

// A call's workspace holds the slices' own workspace, followed by a padding buffer for each batched parameter. Returns
// the offset of each parameter's buffer, and then the end of the last.
Dims workspace_offsets(const Function& function) {
  Dims offsets = {0};
  for (const Slice& slice : function.slices)
    offsets[0] = std::max(offsets[0], round_up(slice.workspace_bytes, kAlignment));
  const int64_t most_rows = function.slices.front().rows, padded_rows = most_rows > 1 ? most_rows : 0;
  for (const CParameter& parameter : function.signature.parameters)
    offsets.push_back(offsets.back() + round_up(padded_rows * row_bytes(parameter), kAlignment));
  return offsets;
}

std::string program_name(const Function& function, const Slice& slice) {
  return text("rabbet_program_{}_{}", function.name, slice.rows);
}

std::string program_text(const Function& function, const Slice& slice) {
  std::vector<std::string> buffers;
  for (const int64_t place : function.signature.places) {
    const int64_t stride = place < 0 ? 0 : row_bytes(function.signature.parameters[place]);
    buffers.push_back(
        place < 0 ? "0" : text("(uintptr_t)arrays[{}]{}", place, stride > 0 ? text(" + first * {}", stride) : ""));
  }
  for (const int64_t offset : slice.constants) buffers.push_back(text("(uintptr_t)rabbet_weights + {}", offset));
  // C has no empty arrays.
  if (buffers.empty()) buffers.emplace_back("0");
  return text(kProgram, program_name(function, slice), join(buffers, ",\n      "), slice.launch);
}

std::string walk_text(const Function& function, const CallHooks& hooks) {
  const Dims offsets = workspace_offsets(function);
  std::vector<std::string> padded, shapes;
  for (const CParameter& parameter : function.signature.parameters) {
    const size_t i = padded.size();
    padded.push_back(row_bytes(parameter) > 0 ? text("aligned + {}", offsets[i]) : text("arrays[{}]", i));
    shapes.push_back(text("{{{}, {}, {}}}", row_bytes(parameter), parameter.role != CParameter::Role::Result,
                          parameter.role != CParameter::Role::Argument));
  }
  std::string slices;
  for (const Slice& slice : function.slices) {
    const double worth_sharing = std::ceil(plan::kParallelCycles / std::max(slice.plan.entry.cycles, 1.0));
    slices += text("{{{}, {}, {}}}, ", program_name(function, slice), slice.rows, std::max(worth_sharing, 1.0));
  }
  return fill_in(kWalk, {{"padded", join(padded, ", ")},
                         {"slices", slices},
                         {"shapes", join(shapes, ", ")},
                         {"count", std::to_string(shapes.size())},
                         {"share", hooks.share.empty() ? "NULL" : hooks.share}});
}

// Parameters are named p0, p1 and so on here, as their real names might collide with other names in the file.
std::string function_text(const Library& library, const Function& function, const CallHooks& hooks) {
  std::string parameters = function.signature.takes_count ? "size_t count, " : "", checks;
  std::vector<std::string> arrays;
  for (const CParameter& parameter : function.signature.parameters) {
    const std::string name = text("p{}", arrays.size());
    parameters += parameter.declaration(name) + ", ";
    arrays.push_back(text("(void *){}{}", parameter.is_value() ? "&" : "", name));
  }
  const auto check = [&](bool applies, const std::string& condition, std::string_view code) {
    if (applies) checks += text("  if (!{}) return {}_{};\n", condition, macro_prefix(library), code);
  };
  check(!hooks.is_supported.empty(), hooks.is_supported, "UNSUPPORTED_CPU");
  check(needs_workspace(function), "workspace", "NO_WORKSPACE");
  check(library.has_weights_file, "rabbet_weights", "NO_WEIGHTS");
  const std::string run = function.signature.takes_count
                              ? walk_text(function, hooks)
                              : text("{}(arrays, 0, aligned, true);", program_name(function, function.slices.front()));
  return fill_in(kFunction, {{"symbol", text("{}_{}", library.identifier, function.name)},
                             {"parameters", parameters},
                             {"checks", checks},
                             {"arrays", arrays.empty() ? "NULL" : join(arrays, ", ")},
                             {"run", run},
                             {"NAME", macro_prefix(library)}});
}

}  // namespace

std::string calls_text(const Library& library, const CallHooks& hooks) {
  std::string whole;
  if (library.has_weights_file) {
    whole += '\n' + portable_source("weights.h");
    whole += fill_in(kTakeWeights, {{"head", join(library.weights.head(), "u, ")}, {"NAME", macro_prefix(library)}});
  }
  if (std::ranges::any_of(library.functions, [](const Function& function) { return function.signature.takes_count; }))
    whole += '\n' + portable_source("batch.h");
  for (const Function& function : library.functions) {
    for (const Slice& slice : function.slices) whole += program_text(function, slice);
    whole += function_text(library, function, hooks);
  }
  return whole;
}

bool needs_workspace(const Function& function) { return workspace_offsets(function).back() > 0; }

int64_t workspace_bytes(const Library& library) {
  int64_t most = 0;
  for (const Function& function : library.functions) most = std::max(most, workspace_offsets(function).back());
  return most + kAlignment;
}

Error refusal_of_custom_call(const Node& node) {
  const std::string& target = node.attrs<CustomCallAttrs>().target;
  if (target.find("python") != std::string::npos)
    return unimplemented(node.location, "custom_call: a host callback needs Python, which an exported library lacks");
  return unimplemented(node.location, "custom_call: an exported library has no handler for \"{}\"", target);
}

}  // namespace rabbet::cpu
