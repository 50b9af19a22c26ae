#include "kernel/lower/stage_body.h"

#include <algorithm>

#include "kernel/code/operators.h"
#include "kernel/lower/reduction.h"

namespace rabbet::kernel {
namespace {

Totals reduce_flushed(Builder& builder, Reduction& reduction, const Places& places) {
  Totals totals;
  const Vals yielded = builder.flushed([&] {
    totals = reduction.reduce(places);
    return parts_of(totals);
  });
  std::span<const Val> parts = yielded;
  for (Elements& total : totals) take_parts(total, parts);
  return totals;
}

}  // namespace

void StageBody::run(const Places& places, const plan::Schedule& schedule, const plan::Share& share,
                    bool flushes_terms) {
  if (root_.op == Op::Scatter) {
    scatter(places);
  } else if (root_.op == Op::DynamicUpdateSlice) {
    update(places);
  } else if (!stage_.anchor) {
    write_outputs(places, {});
  } else {
    const Combiner combiner(procedure_, *stage_.anchor, stage_.reassociates, region_);
    Reduction reduction(procedure_, evaluator_, combiner, stage_, schedule);
    if (stage_.scans()) {
      Stores stores(procedure_, frame_.array(root_.result()));
      reduction.scan(places, share, stores);
    } else if (stage_.is_ragged()) {
      write_outputs(places, reduction.reduce_segment(places));
    } else {
      write_outputs(places,
                    flushes_terms ? reduce_flushed(procedure_.builder, reduction, places) : reduction.reduce(places));
    }
  }
}

// An output may overwrite an input, so all that a place needs is loaded before anything is stored for it.
void StageBody::write_outputs(const Places& places, std::vector<Elements> anchors) {
  std::vector<Stores> stores;
  for (const Value output : stage_.outputs) {
    if (!in_registers_) stores.emplace_back(procedure_, frame_.array(output));
  }
  for (size_t i = 0; i < places.size(); ++i) {
    if (stage_.anchor) evaluator_.set_anchor(std::move(anchors[i]));
    const Index offset = plan::flatten(places[i].point, stage_.dims);
    Elements results;
    for (const Value output : stage_.outputs) {
      const bool is_same_shape = output.dims() == stage_.dims;
      results.push_back(
          evaluator_.at(output, is_same_shape ? places[i].point : plan::unflatten(space(), offset, output.dims())));
    }
    for (size_t k = 0; k < stores.size(); ++k) stores[k].add(offset, results[k]);
    for (size_t k = 0; k < results.size() && in_registers_; ++k) {
      Elements& held = frame_.tiny(stage_.outputs[k]).elements;
      for (int lane = 0; lane < places[i].lanes; ++lane)
        held[space().lane_of(offset, lane).constant()] = extract(results[k], lane);
    }
  }
  for (Stores& pending : stores) pending.flush();
}

void StageBody::update(const Places& places) {
  const Point starts = evaluator_.starts_of(root_, stage_.dims);
  Stores stores(procedure_, frame_.array(root_.result()));
  for (const Place& place : places) {
    const Index offset = plan::flatten(starts, root_.type().dims) + plan::flatten(place.point, root_.type().dims);
    stores.add(offset, evaluator_.at(root_.operand(1), place.point));
  }
  stores.flush();
}

StageBody::Update StageBody::update_at(const Point& point) {
  Update update = target_at(point);
  update.values = values_at(point);
  return update;
}

Elements StageBody::values_at(const Point& point) {
  Elements values;
  for (const Value updates : std::span(root_.operands).last(root_.types.size()))
    values.push_back(evaluator_.at(updates, point));
  return values;
}

StageBody::Update StageBody::target_at(const Point& point) {
  const IndexingAxes& axes = root_.attrs<ScatterAttrs>().axes;
  const size_t count = root_.types.size();
  const Value indices = root_.operand(count);
  const Dims window = plan::window_extents(axes, root_.type(), root_.operands.back().type());
  Update update = {.is_inside = procedure_.builder.boolean(true)};
  Point starts;
  for (const int64_t axis : axes.indexed) {
    const Element index = evaluator_.at(indices, plan::start_source(axes, indices.type(), point, std::ssize(starts)));
    const Val start = procedure_.builder.resize(index.real, Scalar::I64, is(indices.element(), kSigned));
    const int64_t slack = root_.type().dims[axis] - window[axis];
    update.is_inside = update.is_inside & ule(start, slack);
    starts.push_back(procedure_.indexer.index_of(start, {0, slack}));
  }
  update.offset = plan::flatten(plan::indexed_point(axes, root_.type(), point, starts), root_.type().dims);
  return update;
}

Elements StageBody::load_totals(const Index& offset) {
  Elements totals;
  for (const Value result : root_.results()) {
    Array array = frame_.array(result);
    array.epoch = procedure_.builder.epoch();
    totals.push_back(load(procedure_, array, offset));
  }
  return totals;
}

void StageBody::store_total(Value result, const Index& offset, Element total) {
  Stores stores(procedure_, frame_.array(result));
  stores.add(offset, total);
  stores.flush();
}

void StageBody::store_totals(const Index& offset, const Elements& totals) {
  for (const Value result : root_.results()) store_total(result, offset, totals[result.index]);
}

void StageBody::fill_sparse_outputs(const Places& places) {
  for_updates_inside(places, [&](const Index& offset, const Point&) {
    for (const Value output : stage_.sparse_outputs)
      store_total(output, offset, constant_element(procedure_.builder, *splat_of(root_.operand(output.index))));
  });
}

void StageBody::scatter(const Places& places) {
  const Combiner combiner(procedure_, root_, false, region_);
  for_updates_inside(places, [&](const Index& offset, const Point& point) {
    const Elements values = values_at(point);
    store_totals(offset, combiner.include(load_totals(offset), values));
  });
}

void StageBody::for_updates_inside(const Places& places, FunctionRef<void(const Index& offset, const Point&)> visit) {
  std::vector<Update> updates;
  for (const Place& place : places) updates.push_back(target_at(place.point));
  for (Update& update : updates) update.is_inside = update.is_inside | procedure_.builder.boolean(is_inside_);
  for (auto first = updates.begin(); first != updates.end();) {
    const auto end =
        std::find_if(first, updates.end(), [&](const Update& other) { return other.is_inside != first->is_inside; });
    procedure_.builder.when(first->is_inside, [&] {
      for (auto update = first; update != end; ++update) visit(update->offset, places[update - updates.begin()].point);
    });
    first = end;
  }
}

}  // namespace rabbet::kernel
