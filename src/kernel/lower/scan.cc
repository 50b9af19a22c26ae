// The loops of a scan. They are a reduction's, but store the running total at each term. A long scan has one more loop
// around them, over its parts: see plan/scan_parts.h.

#include "kernel/code/operators.h"
#include "kernel/lower/reduction.h"

namespace rabbet::kernel {

// A prefix scan within one vector (Hillis and Steele). Each round doubles how many lanes each lane has summed.
Elements Reduction::scan_lanes(Elements terms, int lanes) const {
  for (int distance = 1; distance < lanes; distance *= 2) {
    const Element running = splat(terms.front(), lanes);
    const Element earlier =
        shuffle_lanes(combiner_.identity(lanes).front(), running, lane_run(lanes - distance, lanes));
    terms = combiner_.merge({earlier}, {running});
  }
  return terms;
}

Vals Reduction::scan_terms(const Places& points, const Index& first, int64_t count, Cascade& cascade,
                           const Vals& carried, Stores* output) {
  const auto take_in = [&](const Places& terms, const Vals& now) {
    Totals running = cascade.totals_of(now);
    std::vector<std::pair<Index, Element>> written;
    for (const Place& term : terms) {
      for (size_t i = 0; i < points.size(); ++i) {
        const Elements local = scan_lanes(evaluator_.terms_at(anchor_, points[i].point, term.point), term.lanes);
        const Elements result = combiner_.include(running[i], local);
        const Point point = plan::term_source(procedure_.indexer.space(), anchor_, 0, points[i].point, term.point);
        if (output)
          written.emplace_back(plan::flatten(point, anchor_.type().dims), cascade.running_total(i, result).front());
        // This equals the result's last lane, but the next vector need not wait for that to be moved.
        running[i] = term.lanes == 1 ? result : combiner_.include(running[i], {extract(local.front(), term.lanes - 1)});
        running[i] = splat_each(running[i], points[i].lanes);
      }
    }
    for (const auto& [offset, element] : written) output->add(offset, element);
    if (output) output->flush();
    return parts_of(running);
  };
  plan::Loops loops = schedule_.terms;
  loops.loops.front().extent = count;
  return walk(procedure_, loops, {{first}, {count}}, Overlap::None, carried, take_in, &cascade);
}

void Reduction::scan(const Places& places, const plan::Share& share, Stores& output) {
  Builder& builder = procedure_.builder;
  Indexer& indexer = procedure_.indexer;
  const Places points = anchor_places(places);
  Totals initial;
  for (const Place& point : points) initial.push_back(splat_each(evaluator_.initial_of(anchor_), point.lanes));
  Cascade cascade(builder, combiner_, initial);
  const int64_t length = stage_.terms.front(), size = schedule_.part;
  if (size == 0) {
    scan_terms(points, 0, length, cascade, parts_of(initial), &output);
    return;
  }

  const int64_t parts = length / size;
  const Val first = indexer.value_of(share.first), end = first + indexer.value_of(share.count);
  const auto scan_part = [&](Val part, const Vals& carried, Stores* stores) {
    return scan_terms(points, indexer.index_of(part, {0, parts - 1}) * size, size, cascade, carried, stores);
  };
  // The subtotals are laid out like the result, with a part in place of each term.
  Dims dims = anchor_.type().dims;
  dims[stage_.scanned_axis()] = parts;
  const Array subtotals = {anchor_.type().element, procedure_.subtotals, builder.epoch(), product(dims)};
  const auto offset_of = [&](Val part, Point point) {
    point[stage_.scanned_axis()] = indexer.index_of(part, {0, parts - 1});
    return plan::flatten(point, dims);
  };

  if (share.kind == plan::Share::Kind::Subtotals) {
    builder.counted_loop(first, end, 1, {}, [&](Val part, const Vals&) {
      cascade.subtotal(parts_of(initial), [&](const Vals& fresh) {
        const Vals subtotal = scan_part(part, fresh, nullptr);
        const Totals totals = cascade.totals_of(subtotal);
        Stores stores(procedure_, subtotals);
        for (size_t i = 0; i < points.size(); ++i) stores.add(offset_of(part, points[i].point), totals[i].front());
        stores.flush();
        return subtotal;
      });
      return Vals();
    });
    return;
  }

  // A combiner that is exact gives the same bits in any grouping, so it saves the work of keeping a subtotal apart.
  const auto apart = [&](const Vals& carried, FunctionRef<Vals(const Vals&)> body) {
    return combiner_.longest_chain() == 0 ? body(carried) : cascade.subtotal(carried, body);
  };
  const Vals total = cascade.loop_of_subtotals(end, parts, parts_of(initial), [&](Val part, const Vals& carried) {
    const auto load_subtotal = [&] {
      Totals totals = cascade.totals_of(carried);
      for (size_t i = 0; i < points.size(); ++i) {
        const Element subtotal = load(procedure_, subtotals, offset_of(part, points[i].point));
        totals[i] = splat_each(combiner_.merge(totals[i], {subtotal}), points[i].lanes);
      }
      return parts_of(totals);
    };
    return builder.branch(part < first, load_subtotal, [&] {
      return apart(carried, [&](const Vals& now) { return scan_part(part, now, &output); });
    });
  });
  if (length % size == 0) return;
  builder.when(eq(end, parts), [&] {
    apart(total,
          [&](const Vals& now) { return scan_terms(points, parts * size, length % size, cascade, now, &output); });
  });
}

}  // namespace rabbet::kernel
