#include "backends/cpu/image.h"

#include <algorithm>

#include "backends/cpu/profile.h"
#include "base/arithmetic.h"
#include "base/trace.h"
#include "codegen/codegen.h"
#include "passes/excerpt.h"
#include "support/context.h"

namespace rabbet::cpu {
namespace {

// A program is short below this estimate, which is about the cost of waking another thread and waiting for it.
constexpr double kShortCycles = 100'000;
// Prefetchers stay within a page, so workers whose scratch is a page apart never pull in each other's lines.
constexpr int64_t kScratchGrain = 4096;

Dims words_of(const std::vector<plan::KeptPack>& packs) {
  Dims words;
  for (const auto& [source, bytes, layout] : packs)
    words.insert(words.end(), {source, bytes, static_cast<int64_t>(layout.high), static_cast<int64_t>(layout.low)});
  return words;
}

std::vector<plan::KeptPack> packs_of(const Dims& words) {
  std::vector<plan::KeptPack> packs;
  for (size_t i = 0; i + 3 < words.size(); i += 4)
    packs.push_back(
        {words[i], words[i + 1], {static_cast<uint64_t>(words[i + 2]), static_cast<uint64_t>(words[i + 3])}});
  return packs;
}

}  // namespace

int64_t Image::scratch_offset() const { return round_up(workspace_bytes, support::kScratchAlignment); }

int64_t Image::stack_bytes() const { return codegen::stack_bytes_of(objects) + kHostStackBytes; }

Image make_image(std::string name, const plan::ProgramPlan& plan, const codegen::Machine& machine,
                 const runtime::CompileOptions& options, const Prefixes& prefixes) {
  const bool is_fast = options.floats == runtime::FloatMode::Fast;
  Image image = {.name = std::move(name),
                 .constants = plan.constants,
                 .kept_packs = plan.kept_packs,
                 .is_short = plan.entry.cycles < kShortCycles,
                 .flushes_subnormals = is_fast};
  if (options.dump) options.dump("plan", [&] { return to_string(plan); });
  const auto lowered = std::make_shared<kernel::Lowered>();
  if (options.profiles) image.kernels = list_kernels(plan, *lowered, options.samples_brief_steps);
  {
    const Span span("compile", "lower");
    kernel::lower(plan, machine.target, *lowered);
  }
  image.uses_tiles = lowered->uses_tiles;
  image.workspace_bytes = lowered->workspace_bytes;
  image.scratch_bytes = round_up(lowered->scratch_bytes, kScratchGrain);
  for (const Node* call : lowered->custom_calls) image.custom_calls.push_back(passes::holder_of(*call));

  kernel::Program& program = lowered->program;
  image.externals = program.externals;
  for (const auto& function : program.functions) function->name.insert(0, prefixes.functions);
  for (std::string& external : program.externals) external.insert(0, prefixes.externals);
  const codegen::Options code_options = {.contract_floats = is_fast, .cancelled = options.cancelled};
  if (options.dump) {
    options.dump("kernels", [&] { return to_string(program); });
    options.dump("ll", [&] { return codegen::print_llvm_ir(program, machine, code_options); });
    options.dump("final.ll", [&] { return codegen::print_final_llvm_ir(program, machine, code_options); });
    options.dump("s", [&] { return codegen::print_assembly(program, machine, code_options); });
  }
  image.is_open_ended = std::ranges::any_of(program.functions, [](const auto& f) { return f->is_open_ended; });
  image.time_to_compile = std::chrono::microseconds(static_cast<int64_t>(1e6 * seconds_to_compile(program)));
  image.tier = choose_first_tier(program, machine, options.tiering);
  if (image.tier == Tier::Bytecode) {
    image.kernel_ir = {lowered, &program};
  } else {
    image.objects = codegen::compile(program, machine, code_options);
  }
  return image;
}

void write_image(const Image& image, ArchiveWriter& archive) {
  archive.write(image.name);
  archive.write(image.objects);
  archive.write(image.constants);
  archive.write(image.custom_calls);
  archive.write(words_of(image.kept_packs));
  archive.write(image.workspace_bytes);
  archive.write(image.scratch_bytes);
  archive.write(image.is_short ? 1 : 0);
  archive.write(image.flushes_subnormals ? 1 : 0);
  archive.write(static_cast<int64_t>(image.tier));
  archive.write(image.is_open_ended ? 1 : 0);
  archive.write(image.time_to_compile.count());
  archive.write(image.may_avoid_assists ? 1 : 0);
  archive.write(image.source ? 1 : 0);
  if (image.source) archive.write(*image.source);
}

Image read_image(ArchiveReader& archive) {
  return {.name = archive.next<std::string>(),
          .objects = archive.next<std::vector<std::string>>(),
          .constants = archive.next<std::vector<Literal>>(),
          .custom_calls = archive.next<std::vector<GraphPtr>>(),
          .kept_packs = packs_of(archive.next<Dims>()),
          .workspace_bytes = archive.next<int64_t>(),
          .scratch_bytes = archive.next<int64_t>(),
          .is_short = archive.next<int64_t>() != 0,
          .flushes_subnormals = archive.next<int64_t>() != 0,
          .tier = static_cast<Tier>(archive.next<int64_t>()),
          .is_open_ended = archive.next<int64_t>() != 0,
          .time_to_compile = std::chrono::microseconds(archive.next<int64_t>()),
          .may_avoid_assists = archive.next<int64_t>() != 0,
          .source = archive.next<int64_t>() != 0 ? std::optional(archive.next<Module>()) : std::nullopt};
}

}  // namespace rabbet::cpu
