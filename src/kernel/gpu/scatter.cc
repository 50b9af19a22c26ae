// Scatters with one thread per update, where several updates may hit the same element.

#include "kernel/code/operators.h"
#include "kernel/gpu/stage.h"
#include "kernel/lower/stage_body.h"

namespace rabbet::kernel::gpu {
namespace {

using Update = StageBody::Update;

Opcode opcode_of(Op combiner, ElementType element) {
  switch (combiner) {
    case Op::And: return Opcode::And;
    case Op::Or: return Opcode::Or;
    case Op::Xor: return Opcode::Xor;
    case Op::Minimum: return is(element, kSigned) ? Opcode::Min : Opcode::UMin;
    case Op::Maximum: return is(element, kSigned) ? Opcode::Max : Opcode::UMax;
    default: return Opcode::Add;
  }
}

}  // namespace

void update_atomically(Frame& frame, const plan::Stage& scatter, const Point& point) {
  Procedure& procedure = frame.procedure;
  frame.refresh();
  const Update update = StageBody(frame, scatter).update_at(point);
  const Array array = frame.array(scatter.root->result());
  const Val value = update.values.front().real;
  procedure.builder.when(update.is_inside, [&] {
    procedure.builder.atomic(opcode_of(plan::atomic_combiner_of(*scatter.root).value(), array.type),
                             address_at(procedure, array.address, value.scalar(), update.offset), value);
  });
}

// Handles sorted updates, where those for one element are adjacent along the first axis. The thread of the first update
// in each such run combines them all.
void update_run(Frame& frame, const plan::Stage& scatter, const Point& point) {
  Procedure& procedure = frame.procedure;
  Builder& builder = procedure.builder;
  Indexer& indexer = procedure.indexer;
  const int64_t count = scatter.dims.front();
  frame.refresh();
  StageBody body(frame, scatter);
  const Update first = body.update_at(point);
  // An update that does not exist, or goes elsewhere, is not inside the run.
  const auto member_at = [&](const Index& number) {
    Point other = point;
    other.front() = indexer.space().clamp(number, count - 1);
    Update update = body.update_at(other);
    update.is_inside =
        update.is_inside & indexer.holds({number, count}) & eq(indexer.value_of(update.offset - first.offset), 0);
    return update;
  };
  builder.when(first.is_inside & ~member_at(point.front() - 1).is_inside, [&] {
    const Combiner combiner(procedure, *scatter.root);
    if (!scatter.sparse_outputs.empty()) body.fill_sparse_outputs({{point}});
    Elements total = body.load_totals(first.offset);
    const auto state_of = [&](Val number) {
      Vals state;
      append_parts(total, state);
      state.push_back(builder.resize(number, Scalar::I64, true));
      return state;
    };
    Update next;
    const auto goes_on = [&](const Vals& state) {
      next = member_at(indexer.index_of(state.back(), {0, count}));
      return next.is_inside;
    };
    const auto include = [&](std::span<const Val> state) {
      take_parts(total, state);
      total = combiner.include(total, next.values);
      return state_of(state.back() + 1);
    };
    const Vals last = builder.while_loop(state_of(indexer.value_of(point.front())), goes_on, include);
    std::span<const Val> parts = last;
    take_parts(total, parts);
    body.store_totals(first.offset, total);
  });
}

}  // namespace rabbet::kernel::gpu
