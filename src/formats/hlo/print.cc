// Prints graphs as HLO computations. The IR has no tuples, so the printer adds them where HLO needs them. For example,
// a While with operands x and y prints as follows, less its shapes and regions:
//
//   t = tuple(x, y)
//   w = while(t)
//   a = get-tuple-element(w), index=0
//   b = get-tuple-element(w), index=1

#include <algorithm>
#include <cctype>
#include <map>

#include "formats/hlo/print_attributes.h"
#include "formats/hlo/spelling.h"
#include "formats/hlo/text_devices.h"
#include "formats/hlo_text.h"

namespace rabbet::formats {
namespace hlo {
namespace {

// The channel ids made up for collectives start here, above those that programs use for sends and receives.
constexpr int kFirstChannel = 1 << 20;

// An instruction that has been printed.
struct Printed {
  std::string name;
  std::string shape;
};

// HLO passes one value where the IR passes a list, so a list is packed as a tuple unless it has exactly one value.
TupleTree packing(size_t count) { return count == 1 ? TupleTree{} : TupleTree{false, std::vector<TupleTree>(count)}; }

// The shape of `tree` as text. The leaves' types come from `next`, which is advanced past them.
std::string tree_shape(const TupleTree& tree, Values::const_iterator& next) {
  if (tree.is_leaf) return to_string(next++->type());
  std::vector<std::string> members;
  for (const TupleTree& child : tree.children) members.push_back(tree_shape(child, next));
  return "(" + join(members, ", ") + ")";
}

std::string result_shape(const Node& node) {
  const auto* call = std::get_if<CustomCallAttrs>(&*node.attributes);
  std::vector<std::string> shapes;
  for (const Type& type : node.types) {
    shapes.push_back(call != nullptr ? shape_text(type, call->result_layouts, shapes.size()) : to_string(type));
  }
  return shapes.size() == 1 ? shapes[0] : "(" + join(shapes, ", ") + ")";
}

std::string identifier(std::string name, std::string_view fallback) {
  std::ranges::replace_if(name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  return name.empty() || name[0] <= '9' ? std::string(fallback) + name : name;
}

// The sharding attribute for the arrays of one parameter, or of the result. Empty if none of them has a sharding.
std::string sharding_text(std::span<const Port> ports, bool is_tuple) {
  if (std::ranges::count(ports, Sharding(), &Port::sharding) == std::ssize(ports)) return {};
  std::vector<std::string> members;
  for (const Port& port : ports) {
    members.push_back(to_string(port.sharding == Sharding() ? WrittenSharding() : as_written(port.sharding)));
  }
  return is_tuple ? ", sharding={" + join(members, ", ") + "}" : ", sharding=" + members.front();
}

// The state that all computations of one module share while they are printed.
struct Output {
  bool with_provenance = false;  // Whether to print the names of graphs and the locations of nodes.
  std::string text;
  int name_count = 0;
  std::map<std::pair<const Graph*, bool>, std::string> regions;

  std::string fresh_name(std::string_view stem) { return rabbet::text("%{}.{}", stem, ++name_count); }
};

// The instructions of one computation.
class Body {
 public:
  explicit Body(Output& output) : output_(output) {}

  Printed add(std::string shape, std::string_view opcode, std::string_view operands, std::string_view rest = {}) {
    std::string name = output_.fresh_name(opcode);
    last_ = name;
    last_start_ = lines_.size();
    lines_ += text("  {} = {} {}({}){}\n", name, shape, opcode, operands, rest);
    return {std::move(name), std::move(shape)};
  }

  Printed tuple(const std::vector<Printed>& members) {
    std::vector<std::string_view> names, shapes;
    for (const Printed& member : members) {
      names.push_back(member.name);
      shapes.push_back(member.shape);
    }
    return add("(" + join(shapes, ", ") + ")", "tuple", join(names, ", "));
  }

  Printed member(const Printed& tuple, size_t index, std::string shape) {
    return add(std::move(shape), "get-tuple-element", tuple.name, text(", index={}", index));
  }

  // Appends the computation to the output.
  void finish(std::string_view heading, const Printed& root) {
    const size_t start = root.name == last_ ? last_start_ : lines_.find(text("  {} = ", root.name));
    lines_.insert(start + 2, "ROOT ");
    output_.text += text("\n{} {{\n", heading);
    output_.text += lines_;
    output_.text += "}\n";
  }

 private:
  Output& output_;
  std::string lines_;
  std::string last_;
  size_t last_start_ = 0;
};

class GraphPrinter {
 public:
  GraphPrinter(Output& output, const Graph& graph)
      : output_(output), graph_(graph), body_(output), values_(graph.value_count) {}

  // Prints the computation, and returns its name. `module` is null unless this is the entry.
  std::string print(const std::vector<TupleTree>& parameters, const TupleTree& result, const Module* module) {
    const bool is_entry = module != nullptr, has_shardings = is_entry && !module->is_local;
    auto parameter = graph_.parameters.begin();
    for (size_t i = 0; i < parameters.size(); ++i) {
      auto leaves = parameter;
      std::string shape = tree_shape(parameters[i], leaves), rest;
      if (has_shardings) {
        const std::span ports =
            std::span(module->parameters).subspan(parameter - graph_.parameters.begin(), leaves - parameter);
        rest = sharding_text(ports, !parameters[i].is_leaf);
      }
      if (parameters[i].is_leaf) rest += metadata(*parameter->node);
      const Printed whole = body_.add(std::move(shape), "parameter", std::to_string(i), rest);
      unpack(whole, parameters[i], parameter);
    }
    for (const auto& node : graph_.nodes) {
      if (node->op != Op::Parameter) print(*node);
    }
    auto next = graph_.results.begin();
    Printed root = pack(result, next);
    if (const std::string rest = has_shardings ? sharding_text(module->results, !result.is_leaf) : ""; !rest.empty()) {
      root = body_.add(root.shape, "copy", root.name, rest);
    }
    std::string name =
        output_.fresh_name(identifier(output_.with_provenance ? graph_.name : "", is_entry ? "main" : "region"));
    body_.finish(is_entry ? "ENTRY " + name : name, root);
    return name;
  }

 private:
  void unpack(const Printed& whole, const TupleTree& tree, Values::const_iterator& next) {
    if (tree.is_leaf) values_[next++->id()] = whole;
    for (size_t i = 0; i < tree.children.size(); ++i) {
      auto leaves = next;
      unpack(body_.member(whole, i, tree_shape(tree.children[i], leaves)), tree.children[i], next);
    }
  }

  Printed pack(const TupleTree& tree, Values::const_iterator& next) {
    if (tree.is_leaf) return values_[next++->id()];
    std::vector<Printed> members;
    for (const TupleTree& child : tree.children) members.push_back(pack(child, next));
    return body_.tuple(members);
  }

  std::string packed_operands(const Node& node, int first = 0) {
    auto next = node.operands.begin() + first;
    return pack(packing(node.operands.size() - first), next).name;
  }

  std::string listed_operands(const Node& node) const {
    std::vector<std::string_view> names;
    for (const Value operand : node.operands) names.push_back(values_[operand.id()].name);
    return join(names, ", ");
  }

  std::string region(const Node& node, size_t index) {
    const Graph& graph = *node.regions[index];
    const bool is_packed = (node.op == Op::While || node.op == Op::Case) && graph.parameters.size() != 1;
    std::string& name = output_.regions[{&graph, is_packed}];
    if (name.empty()) {
      const size_t count = graph.parameters.size();
      name = GraphPrinter(output_, graph)
                 .print(is_packed ? std::vector{packing(count)} : std::vector<TupleTree>(count),
                        packing(graph.results.size()), nullptr);
    }
    return name;
  }

  std::string regions_text(const Node& node) {
    std::vector<std::string> names;
    for (size_t i = 0; i < node.regions.size(); ++i) names.push_back(region(node, i));
    switch (node.op) {
      case Op::While: return text(", condition={}, body={}", names[0], names[1]);
      case Op::SelectAndScatter: return text(", select={}, scatter={}", names[0], names[1]);
      case Op::Case:
        if (node.operand(0).element() != ElementType::Pred) return ", branch_computations={" + join(names, ", ") + "}";
        return text(", true_computation={}, false_computation={}", names[1], names[0]);
      default: return names.empty() ? "" : ", to_apply=" + names[0];
    }
  }

  std::string operands_text(const Node& node) {
    switch (node.op) {
      case Op::Constant: return to_string(node.attrs<Literal>());
      case Op::While:
      case Op::Barrier: return packed_operands(node);
      case Op::Case:
        return text("{}, {}", values_[node.operand(0).id()].name,
                    join(std::vector(node.regions.size(), packed_operands(node, 1)), ", "));
      default: return listed_operands(node);
    }
  }

  std::string metadata(const Node& node) const { return output_.with_provenance ? metadata_text(node.location) : ""; }

  // HLO's scan steps through whole slices, so the scalar combiner is wrapped in a map. It also returns the final carry,
  // which is dropped.
  Printed print_scan(const Node& node) {
    Type slice = node.type();
    slice.dims.erase(slice.dims.begin() + node.attrs<ScanAttrs>().axis);
    const std::string shape = to_string(slice);

    Body step(output_);
    const Printed input = step.add(shape, "parameter", "0");
    const Printed carry = step.add(shape, "parameter", "1");
    const Printed next = step.add(shape, "map", text("{}, {}", carry.name, input.name),
                                  text(", dimensions={{{}}}{}", join(all_axes(slice.rank())), regions_text(node)));
    const std::string step_name = output_.fresh_name("step");
    step.finish(step_name, step.tuple({next, next}));

    const Printed init = body_.add(shape, "broadcast", values_[node.operand(1).id()].name, ", dimensions={}");
    const Printed both = body_.add(text("({}, {})", node.type(), shape), "scan",
                                   text("{}, {}", values_[node.operand(0).id()].name, init.name),
                                   text("{}, to_apply={}{}", attributes_text(node), step_name, metadata(node)));
    return body_.member(both, 0, to_string(node.type()));
  }

  // Prints a sharding op as GSPMD's custom calls. Entering or leaving a manual region takes two: one that gives the
  // operand's sharding, and one that crosses the boundary.
  Printed print_annotation(const Node& node) {
    const auto call = [&](Op op, const Printed& x, const Type& type, const WrittenSharding& sharding) {
      return body_.add(
          to_string(type), "custom-call", x.name,
          text(", custom_call_target=\"{}\", sharding={}{}", op, hlo::to_string(sharding), metadata(node)));
    };
    const auto& sharding = node.attrs<Sharding>();
    const Printed& x = values_[node.operand(0).id()];
    if (node.op == Op::Constrain) return call(node.op, x, node.type(), as_written(sharding));
    const WrittenSharding local = local_side_of(sharding), global = global_side_of(sharding);
    const bool enters = node.op == Op::ToLocal;
    return call(node.op, call(Op::Constrain, x, node.operand(0).type(), enters ? global : local), node.type(),
                enters ? local : global);
  }

  // Prints a send or a receive as HLO's asynchronous start, followed at once by its "-done".
  Printed print_transfer(const Node& node) {
    const bool sends = node.op == Op::Send;
    const Printed token = body_.add("token[]", "after-all", "");
    const std::string data = to_string(sends ? node.operand(0).type() : node.type());
    const std::string rest = attributes_text(node) + metadata(node);
    const Printed start = body_.add(text("({}, u32[], token[])", data), info(node.op).hlo,
                                    sends ? listed_operands(node) + ", " + token.name : token.name, rest);
    if (sends) return body_.add("token[]", "send-done", start.name, rest);
    return body_.member(body_.add(text("({}, token[])", data), "recv-done", start.name, rest), 0, data);
  }

  std::string channel_text(const Node& node) {
    const auto* attrs = std::get_if<CollectiveAttrs>(&*node.attributes);
    return attrs == nullptr || attrs->mode == GroupMode::Replicas
               ? ""
               : text(", channel_id={}", kFirstChannel + output_.name_count);
  }

  Printed instruction(const Node& node) {
    if (node.op == Op::Scan) return print_scan(node);
    if (has(node.op, kAnnotation)) return print_annotation(node);
    if (node.op == Op::Send || node.op == Op::Receive) return print_transfer(node);
    // HLO has no syntax for a token's literal, or for padding a scalar.
    if (node.op == Op::Constant && node.type().element == ElementType::Token) {
      return body_.add(result_shape(node), "after-all", "");
    }
    if (node.op == Op::Pad && node.type().rank() == 0) return values_[node.operand(0).id()];
    const std::string operands = operands_text(node);
    const std::string rest = channel_text(node) + attributes_text(node) + regions_text(node) + metadata(node);
    const bool is_call = node.op == Op::Routine || is_printed_as_call(node.op);
    return body_.add(result_shape(node), info(is_call ? Op::CustomCall : node.op).hlo, operands, rest);
  }

  void print(const Node& node) {
    const Values results = node.results();
    auto next = results.begin();
    unpack(instruction(node), packing(results.size()), next);
  }

  Output& output_;
  const Graph& graph_;
  Body body_;
  std::vector<Printed> values_;
};

// For each leaf of `tree`, appends to `paths` the tuple indices that lead to it, prefixed with `path`.
void append_paths(const TupleTree& tree, Dims path, std::vector<Dims>& paths) {
  if (tree.is_leaf) paths.push_back(path);
  path.push_back(0);
  for (const TupleTree& child : tree.children) {
    append_paths(child, path, paths);
    ++path.back();
  }
}

std::string donation_text(const Module& module) {
  std::vector<Dims> parameters, results;
  append_paths({false, module.parameter_trees}, {}, parameters);
  append_paths(module.result_tree, {}, results);
  const auto parameter_text = [&](size_t leaf) {
    return text("{}, {{{}}}", parameters[leaf][0], join(std::span(parameters[leaf]).subspan(1)));
  };

  std::vector<std::string> aliases, donors;
  std::vector<bool> is_aliased(parameters.size());
  for (const auto& [result, parameter] : module.aliases) {
    aliases.push_back(text("{{{}}}: ({}, may-alias)", join(results[result]), parameter_text(parameter)));
    is_aliased[parameter] = true;
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (module.parameters[i].donated && !is_aliased[i]) donors.push_back("(" + parameter_text(i) + ")");
  }
  return (aliases.empty() ? "" : ", input_output_alias={ " + join(aliases, ", ") + " }") +
         (donors.empty() ? "" : ", buffer_donor={ " + join(donors, ", ") + " }");
}

std::string grid_text(const Grid& grid) {
  return (grid.replicas == 1 ? "" : text(", replica_count={}", grid.replicas)) +
         (grid.partitions == 1 ? "" : text(", num_partitions={}", grid.partitions));
}

std::string print_module(const Module& module, bool with_provenance) {
  Output output = {.with_provenance = with_provenance,
                   .text = text("HloModule {}{}{}\n", identifier(module.name, "module"), donation_text(module),
                                grid_text(module.grid))};
  GraphPrinter(output, *module.entry).print(module.parameter_trees, module.result_tree, &module);
  return std::move(output.text);
}

}  // namespace
}  // namespace hlo

std::string print_hlo_text(const Module& module) { return hlo::print_module(module, /*with_provenance=*/true); }

std::string print_hlo_text(const GraphPtr& graph) {
  return hlo::print_module(module_of(graph), /*with_provenance=*/false);
}

}  // namespace rabbet::formats
