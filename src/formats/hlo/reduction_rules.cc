// Reductions, sorts and scans.

#include <algorithm>

#include "formats/hlo/rules.h"
#include "formats/scans.h"

namespace rabbet::formats::hlo {
namespace {

Item import_applying(const Site& site, SharedAttributes attributes) {
  return import_with(site, std::move(attributes), {site.callee("to_apply").graph});
}

Item import_map(const Site& site) { return import_applying(site, {}); }

Item import_reduce(const Site& site) {
  Dims axes = site.get<Dims>("dimensions");
  std::ranges::sort(axes);
  return import_applying(site, AxesAttrs{std::move(axes)});
}

Item import_reduce_window(const Site& site) { return import_applying(site, site.get_or<Window>("window")); }

Item import_select_and_scatter(const Site& site) {
  return import_with(site, site.get_or<Window>("window"), {site.callee("select").graph, site.callee("scatter").graph});
}

Item import_sort(const Site& site) { return import_applying(site, SortAttrs{site.axis()}); }

Item import_top_k(const Site& site) {
  return import_with(site, TopKAttrs{site.get<int64_t>("k"), site.flag("largest", true)});
}

// Imports HLO's scan, whose step takes a slice of each input and the carries, and returns a slice of each output and
// the carries. It becomes an Op::Scan if it is a simple running reduction, and otherwise a while loop.
class SteppedScan {
 public:
  explicit SteppedScan(const Site& site)
      : site_(site), step_(site.callee("to_apply").graph), axis_(site.axis()), is_reverse_(site.flag("is_reverse")) {
    const Values operands = site.arrays();
    const int64_t carry_count = site.get<int64_t>("num_carries");
    if (carry_count < 0 || carry_count >= std::ssize(operands) || carry_count > std::ssize(step_->results)) {
      throw site.invalid("there must be an input, and an operand and a result for each of {} carries", carry_count);
    }
    inputs_.assign(operands.begin(), operands.end() - carry_count);
    carries_.assign(operands.end() - carry_count, operands.end());
    for (const Value input : inputs_) {
      if (axis_ < 0 || axis_ >= input.type().rank() || input.dims()[axis_] != length()) {
        throw site.invalid("each input must have an axis {}, all of one size, got {}", axis_, input.type());
      }
    }
    for (const int64_t operand : std::span(site.source.operands).first(inputs_.size())) {
      const ShapePtr& shape = site.computation.instructions[operand].shape;
      if (shape && contains(shape->bounded_axes, axis_)) {
        throw site.unimplemented("no support for a dynamic size along axis {}", axis_);
      }
    }
    for (const Value slice : std::span(step_->results).first(step_->results.size() - carry_count)) {
      if (axis_ > slice.type().rank()) throw site.invalid("{} cannot be stacked on axis {}", slice.type(), axis_);
      outputs_.push_back(site.builder.splat({slice.element(), with_axis(slice.dims(), length())}, 0));
    }
  }

  // Returns the outputs, followed by the final carries.
  Values build() const {
    if (length() == 0) return joined(outputs_, carries_);
    // A proto stores this flag as a TriState, in which 2 means false.
    const bool is_associative = site_.get_or<int64_t>("is_associative") == 1;
    std::optional<Values> scanned;
    if (carries_.size() == 1) {
      scanned =
          as_running_reduction(site_.builder, *step_, joined(inputs_, carries_), {axis_, is_reverse_}, is_associative);
    }
    return scanned ? *scanned : build_loop();
  }

 private:
  static Values joined(Values first, const Values& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  int64_t length() const { return inputs_.front().dims()[axis_]; }

  Dims with_axis(Dims dims, int64_t size) const {
    dims.insert(dims.begin() + axis_, size);
    return dims;
  }

  Dims without_axis(Dims dims) const {
    dims.erase(dims.begin() + axis_);
    return dims;
  }

  Values parameters_like(Builder& builder, const Values& values) const {
    builder.set_location(site_.source.location);
    Values parameters;
    for (const Value value : values) parameters.push_back(builder.parameter(value.type()));
    return parameters;
  }

  static Value index(Builder& builder, int64_t number) {
    return builder.constant(Literal::scalar_bits(ElementType::S64, number));
  }

  GraphPtr loop_body(const Values& first_state) const {
    Builder builder;
    Values state = parameters_like(builder, first_state);
    const Value position = state.back();
    const auto starts_in = [&](Value x) {
      Values starts(x.dims().size(), index(builder, 0));
      starts[axis_] = position;
      return starts;
    };
    const auto outputs = std::span(state).first(outputs_.size());
    const auto carries = std::span(state).subspan(outputs.size(), carries_.size());

    Values arguments;
    for (const Value input : std::span(state).subspan(outputs.size() + carries.size(), inputs_.size())) {
      const Dims dims = without_axis(input.dims());
      arguments.push_back(builder.reshape(builder.dynamic_slice(input, starts_in(input), with_axis(dims, 1)), dims));
    }
    arguments.insert(arguments.end(), carries.begin(), carries.end());
    const Values results = builder.add({.op = Op::Call, .operands = arguments, .regions = {step_}}).results();
    for (size_t i = 0; i < outputs.size(); ++i) {
      const Value slice = builder.reshape(results[i], with_axis(results[i].dims(), 1));
      outputs[i] = builder.dynamic_update_slice(outputs[i], slice, starts_in(outputs[i]));
    }
    std::ranges::copy(std::span(results).last(carries.size()), carries.begin());
    state.back() = builder.binary(Op::Add, position, index(builder, is_reverse_ ? -1 : 1));
    return builder.finish(std::move(state));
  }

  // The loop's state is the outputs, the carries, the inputs and the position.
  Values build_loop() const {
    Values state = joined(joined(outputs_, carries_), inputs_);
    state.push_back(index(site_.builder, is_reverse_ ? length() - 1 : 0));
    Builder condition;
    const Value position = parameters_like(condition, state).back();
    const Value goes_on = condition.compare(Comparison::Ne, position, index(condition, is_reverse_ ? -1 : length()));
    Values results =
        site_.builder
            .add({.op = Op::While, .operands = state, .regions = {condition.finish({goes_on}), loop_body(state)}})
            .results();
    results.resize(step_->results.size());
    return results;
  }

  const Site& site_;
  GraphPtr step_;
  int64_t axis_;
  bool is_reverse_;
  Values inputs_, carries_, outputs_;
};

// A scan without num_carries is Rabbet's own short form, which XLA lacks: an Op::Scan with a combiner on scalars.
Item import_scan(const Site& site) {
  if (site.find<int64_t>("num_carries") == nullptr) {
    return import_applying(site, ScanAttrs{site.axis(), site.flag("is_reverse")});
  }
  return site.shaped(site.callee("to_apply").result_tree, SteppedScan(site).build());
}

constexpr NamedRule kRules[] = {
    {"map", import_map},
    {"reduce", import_reduce},
    {"reduce-window", import_reduce_window},
    {"scan", import_scan},
    {"select-and-scatter", import_select_and_scatter},
    {"sort", import_sort},
    {"topk", import_top_k},
};

}  // namespace

std::span<const NamedRule> reduction_rules() { return kRules; }

}  // namespace rabbet::formats::hlo
