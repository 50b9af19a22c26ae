#include <algorithm>

#include "backends/cpu/export/calls.h"
#include "backends/cpu/export/header.h"
#include "backends/cpu/export/sources.h"
#include "backends/cpu/export/writers.h"
#include "base/arithmetic.h"
#include "base/trace.h"
#include "codegen/c/print.h"
#include "kernel/lower/lower.h"
#include "support/context.h"

namespace rabbet::cpu {
namespace {

constexpr std::string_view kAbout = R"( * Target: portable C99, planned for vectors of {} bytes
 * Build:  cc -O2 -c {}.c, and link with -lm)";

constexpr std::string_view kUseWeights = R"(
int {}_use_weights(const void *bytes, size_t size) {{ return rabbet_take_weights(bytes, size); }}
)";

// Stack for the frames of the public function, of the loop over a batch, and of a routine such as the sort.
constexpr int64_t kHostStackBytes = 256;

// A file of src/support/portable, and substrings that show that code needs it. In the list below, each file depends
// only on later ones.
struct Piece {
  const char* file;
  std::vector<std::string_view> signs;
};

std::string with_pieces(std::string code) {
  const Piece pieces[] = {{"segments.h", {"rabbet_bucket(", "rabbet_find_segments("}},
                          {"sort.h", {"rabbet_sort_indices("}},
                          {"routines.h", {"CALL_WITH_SCRATCH("}},
                          {"half.h", {"widen_half(", "round_to_half("}},
                          {"fma.h", {"FMA_F"}},
                          {"bits.h", {"leading_zeros(", "count_ones("}}};
  for (const auto& [file, signs] : pieces) {
    if (std::ranges::any_of(signs, [&](std::string_view sign) { return code.find(sign) != std::string::npos; }))
      code.insert(0, portable_source(file) + '\n');
  }
  return portable_source("prelude.h") + '\n' + code;
}

// Returns the code of the slice, whose workspace and launch it fills in.
codegen::c::Printed print_slice(Slice& slice, const std::string& prefix, const plan::Target& target,
                                codegen::c::Helpers& helpers) {
  kernel::Lowered lowered;
  kernel::lower(slice.plan, target, lowered);
  if (!lowered.custom_calls.empty()) throw refusal_of_custom_call(*lowered.custom_calls.front());
  const int64_t scratch_offset = round_up(lowered.workspace_bytes, support::kScratchAlignment);
  slice.workspace_bytes = scratch_offset + lowered.scratch_bytes;
  slice.launch = text("CALL_WITH_SCRATCH({}{}, (ptr)workspace + {}, (ptr)buffers, (ptr)workspace);", prefix,
                      kernel::kEntryName, scratch_offset);
  return codegen::c::print(lowered.program, kernel::kEntryName, prefix, helpers);
}

}  // namespace

std::vector<File> write_portable(Library& library, const plan::Target& target, int64_t* stack_bytes) {
  const Span span("compile", "print C");
  codegen::c::Helpers helpers(target.vector_bytes);
  std::string programs;
  int64_t stack = 0, count = 0;
  for (Function& function : library.functions) {
    for (Slice& slice : function.slices) {
      const codegen::c::Printed printed = print_slice(slice, text("p{}_", count++), target, helpers);
      programs += printed.text;
      // The lists of arrays and buffers are on the stack too.
      const int64_t addresses = 3 * std::ssize(function.signature.places) + std::ssize(slice.constants);
      stack = std::max(stack, printed.stack_bytes + 8 * addresses + kHostStackBytes);
    }
  }
  if (stack_bytes != nullptr) *stack_bytes = stack;

  std::string code = helpers.definitions() + programs, calls = calls_text(library, {});
  for (const Function& function : library.functions) {
    const std::string symbol = text("{}_{}", library.identifier, function.name);
    if (with_pieces(code).find(text(" {}(", symbol)) != std::string::npos)
      throw invalid({}, "the C file has a function called {} of its own, so the library needs another name", symbol);
  }
  if (library.has_weights_file) {
    calls += text(kUseWeights, library.identifier);
  } else if (!library.weights.bytes().empty()) {
    code += '\n' + codegen::c::print_array("rabbet_weights", library.weights.bytes());
  }
  const HeaderFacts facts = {
      text(kAbout, target.vector_bytes, library.name),
      text("nothing. Compiled with optimisation, it takes up to about {} bytes of stack", stack)};
  return {{library.name + ".c",
           text("/* Written by Rabbet. */\n\n#include \"{}.h\"\n\n{}", library.name, with_pieces(code + calls))},
          {library.name + ".h", header_text(library, facts)}};
}

}  // namespace rabbet::cpu
