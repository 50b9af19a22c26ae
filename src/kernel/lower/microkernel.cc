#include "kernel/lower/microkernel.h"

#include <array>
#include <numeric>

#include "base/arithmetic.h"
#include "kernel/code/operators.h"
#include "plan/gemm.h"

namespace rabbet::kernel {
namespace {

constexpr int64_t kUnroll = 4;

// In the order of the function's parameters.
std::vector<Val*> fields_of(MicrokernelArguments& arguments) {
  auto& [lhs_rows, rhs, rhs_ahead, result, lhs_stride, panel_stride, result_stride, ahead_step, last_row, panels, depth,
         block] = arguments;
  std::vector<Val*> fields = {&rhs,        &rhs_ahead, &result, &lhs_stride, &panel_stride, &result_stride,
                              &ahead_step, &last_row,  &panels, &depth,      &block};
  for (Val& row : lhs_rows) fields.push_back(&row);
  return fields;
}

// Finds or builds the microkernel for `tile`, and returns its number. Only the kinds of `arguments` matter.
int microkernel_for(Program& program, const RegisterTile& tile, MicrokernelArguments arguments) {
  const std::string name =
      text("gemm_{}_{}_{}_{}x{}_of_{}_by_{}_ahead_{}{}", tile.unit.name, tile.rhs, tile.unit.accumulator, tile.rows,
           tile.columns, tile.panel, tile.unroll, tile.prefetches, tile.flushes ? "_flushed" : "");
  if (const int known = program.find_function(name); known >= 0) return known;
  Builder builder(program, name);
  for (Val* field : fields_of(arguments)) *field = builder.parameter(field->kind());
  (tile.unit.has_tiles() ? multiply_in_tiles : multiply_in_vectors)(tile, arguments);
  std::unique_ptr<Function> function = builder.finish();
  function->is_microkernel = true;
  return program.add_function(std::move(function));
}

}  // namespace

Val prefetch_share(const RegisterTile& tile, Val ahead, Val step) {
  Builder& builder = ahead.builder();
  for (int64_t line = 0; line < tile.prefetches; ++line) builder.prefetch(ahead, line * plan::kCacheLine);
  return tile.prefetches == 0 ? ahead : builder.offset(ahead, step);
}

int call_microkernel(const RegisterTile& tile, MicrokernelArguments arguments) {
  Builder& builder = arguments.rhs.builder();
  Vals values;
  for (const Val* field : fields_of(arguments)) values.push_back(*field);
  const int number = microkernel_for(builder.program(), tile, arguments);
  builder.call(number, values);
  return number;
}

void call_microkernel(Frame& frame, const plan::TiledStage& gemm, const plan::Multiply& call, Val is_whole) {
  Procedure& procedure = frame.procedure;
  Builder& builder = procedure.builder;
  const Node& node = *gemm.root;
  const plan::Gemm sizes(node);
  const plan::MultiplyUnit& unit = sizes.unit;
  RegisterTile tile = {
      .unit = unit,
      .rhs = sizes.rhs_element,
      .rows = call.rows,
      .columns = call.columns,
      .panel = sizes.panel,
      .lanes = unit.columns(procedure.target),
      .unroll = unit.has_tiles() ? 1 : std::gcd(std::gcd(sizes.depth, sizes.terms) / unit.terms, kUnroll),
      .flushes = gemm.flush != plan::Flush::None};
  const int64_t ahead_step =
      call.shares == 0 || is_whole.as_integer() == 0 ? 0 : ceil_divide(tile.bytes_in_trip(), call.shares);
  tile.prefetches = ceil_divide(ahead_step, plan::kCacheLine);
  procedure.lowered.uses_tiles |= unit.has_tiles();

  const Array lhs = frame.array(gemm.reads[0].source), rhs = frame.array(node.operand(1)),
              result = frame.array(node.result());
  const auto address = [&](const Array& array, const Index& offset) {
    return address_at(procedure, array.address, memory_scalar(array.type), position_in(procedure, array, offset));
  };
  const auto stride = [&](const Array& array, int64_t elements) {
    return builder.index(elements * byte_width(array.type));
  };
  const auto word = [&](const Index& index) { return procedure.indexer.value_of(index); };
  // With nothing to prefetch, the microkernel keeps prefetching a line that is already in the cache.
  Val distance = builder.index(0);
  if (ahead_step > 0) {
    const Val share = word(call.panels) * ceil_divide(sizes.depth * sizes.panel, call.shares);
    distance = select(is_whole, (word(call.rhs_ahead - call.rhs) + word(call.share) * share) * byte_width(rhs.type), 0);
  }
  MicrokernelArguments arguments = {.rhs = address(rhs, call.rhs),
                                    .rhs_ahead = builder.offset(address(rhs, call.rhs), distance),
                                    .result = address(result, call.result),
                                    .lhs_stride = stride(lhs, call.lhs_stride),
                                    .panel_stride = stride(rhs, sizes.depth * sizes.panel),
                                    .result_stride = stride(result, result.pitch != 0 ? result.pitch : sizes.columns),
                                    .ahead_step = select(is_whole, builder.index(ahead_step), 0),
                                    .last_row = word(call.last_row),
                                    .panels = word(call.panels),
                                    .depth = word(call.depth),
                                    .block = word(call.block)};
  for (const Index& row : call.lhs) arguments.lhs_rows.push_back(address(lhs, row));
  const int number = call_microkernel(tile, arguments);
  // Credits the microkernel with its share of the GEMM's cycles. One for the right edge gets only the edge's columns.
  const int64_t columns = call.columns < sizes.panel ? call.columns : sizes.columns;
  const double whole = plan::multiply_cycles(sizes, sizes.batch * sizes.rows, procedure.target);
  procedure.in_microkernels.emplace_back(number,
                                         whole * static_cast<double>(columns) / static_cast<double>(sizes.columns));
}

}  // namespace rabbet::kernel
