// Walks a document's ops in order, and maps each MLIR value to IR values. MLIR's regions may use values from outside,
// but the IR's may not, so such values become extra operands. For a loop that uses an outer %w:
//
//   while(%x) { body(%a): return add(%a, %w) }    becomes    while(x, w) { body(a, w): return add(a, w), w }
//
// With dynamic shapes, types are inferred forwards from the arguments, and shape arithmetic is constant-folded on the
// way.

#include "formats/stablehlo/importer.h"

#include <algorithm>
#include <utility>

#include "formats/known_integers.h"
#include "formats/stablehlo/quantization.h"
#include "formats/stablehlo/rules.h"
#include "ir/open_size.h"

namespace rabbet::formats::stablehlo {
namespace {

using Kind = mlir::DeclaredType::Kind;

constexpr size_t kMaxInstances = 1024;

bool refines(const Type& actual, const mlir::DeclaredType& declared) {
  if (declared.kind == Kind::Foreign) return true;
  if (actual.element != declared.array.element) return false;
  return declared.kind == Kind::Unranked ||
         std::ranges::equal(actual.dims, declared.array.dims,
                            [](int64_t size, int64_t wanted) { return size == wanted || wanted == mlir::kDynamic; });
}

void check_types(std::span<const Value> leaves, const mlir::DeclaredType& declared, std::string_view name,
                 const Location& where) {
  if (declared.kind == Kind::Tuple) {
    for (const mlir::DeclaredType* member : declared.members) {
      check_types(leaves.first(member->leaf_count), *member, name, where);
      leaves = leaves.subspan(member->leaf_count);
    }
  } else if (!refines(leaves.front().type(), declared)) {
    throw invalid(where, "{}: a value of type {} is declared as {}", name, leaves.front().type(), declared);
  }
}

bool is_copied_into_regions(Value value) {
  return value.op() == Op::Constant || is_open_size(value) || splat_of(value) != nullptr;
}

Value copy_constant(Builder& builder, Value value) {
  if (is_open_size(value)) return with_slopes(builder, copy_constant(builder, value->operand(0)), slopes_of(value));
  if (value.op() == Op::Constant) return builder.copy(*value.node, {}).result();
  return builder.splat(value.dims(), *splat_of(value));
}

bool may_be_sizes(Value value) {
  constexpr int64_t kLongestShape = 32;
  return is(value.element(), kPred | kInteger) && value.type().size() <= kLongestShape;
}

// Constant-folds a value that may be a size as soon as it is computed, so that regions and callees see the constant
// too.
Value fold_sizes(Builder& builder, Value value) {
  constexpr int kDeepestRule = 4;
  if (!may_be_sizes(value) || is_copied_into_regions(value)) return value;
  const std::optional<Dims> known = known_integers(value, kDeepestRule);
  if (!known) return value;
  Literal literal(value.type());
  for (int64_t i = 0; i < std::ssize(*known); ++i) literal.set_bits(i, (*known)[i]);
  return with_slopes(builder, builder.constant(std::move(literal)), known_slopes(value));
}

// Values are numbered in order, so the ones defined outside the regions are those below `first_inner`.
void collect_free_values(const mlir::Operation& op, mlir::ValueId first_inner, std::vector<mlir::ValueId>& found) {
  for (const mlir::Region& region : op.regions) {
    for (const mlir::Operation& inner : region.operations) {
      for (mlir::ValueId id : inner.operands) {
        if (id < first_inner) found.push_back(id);
      }
      collect_free_values(inner, first_inner, found);
    }
  }
}

}  // namespace

Importer::Importer(const mlir::Document& document, const ReadOptions& options, Sizes sizes)
    : options(options),
      document_(document),
      sizes_(sizes),
      value_types_(document.value_types),
      bindings_(value_types_.size()) {
  for (const mlir::DeclaredType*& type : value_types_) {
    if (pads()) type = at_bounds(type);
    has_dynamic_shapes_ |= type->is_dynamic();
  }
  for (const std::string& name : document.op_names) meanings_.push_back(meaning_of(name));
  const mlir::Operation& module = document.module;
  if (module.regions.size() != 1) throw invalid(module.location, "the program is not a module");
  const AttributeReader attributes(module.attributes, "module", module.location);
  for (const mlir::Operation& op : module.regions.front().operations) {
    const std::string& name = document.op_names[op.name];
    const AttributeReader symbol(op.attributes, name, op.location);
    if (name == "func.func") functions_[symbol.string("sym_name")].op = &op;
    if (name == "sdy.mesh") meshes_.define(symbol.string("sym_name"), symbol.dictionary("mesh"));
  }
  const bool states_partitions = mlir::find(module.attributes, "mhlo.num_partitions") != nullptr;
  grid = checked_grid(attributes.integer("mhlo.num_replicas", 1),
                      states_partitions ? attributes.integer("mhlo.num_partitions") : implied_partitions(*this));
}

const mlir::DeclaredType* Importer::at_bounds(const mlir::DeclaredType* type) {
  if (type->bounds.empty() && type->members.empty()) return type;
  const auto [entry, is_new] = padded_types_.try_emplace(type, *type);
  mlir::DeclaredType& padded = entry->second;
  if (!is_new) return &padded;
  for (const int64_t axis : type->bounded_axes()) padded.array.dims[axis] = type->bounds[axis];
  for (const mlir::DeclaredType*& member : padded.members) member = at_bounds(member);
  return &padded;
}

Importer::Meaning Importer::meaning_of(std::string_view name) {
  if (name.ends_with(".return") || name == "shape.assuming_yield") return {.is_return = true};
  for (std::span<const NamedRule> family :
       {arith_rules(), array_rules(), chlo_rules(), control_rules(), custom_call_rules(), device_rules(),
        elementwise_rules(), linear_algebra_rules(), reduction_rules(), shape_rules(), sharding_rules(),
        transfer_rules()}) {
    const auto found = std::ranges::find_if(family, [&](const NamedRule& row) {
      return row.name.ends_with('.') ? name.starts_with(row.name) : row.name == mlir::without_own_dialect(name);
    });
    if (found != family.end()) return {found->rule, op_from_stablehlo(found->name).value_or(Op::Parameter)};
  }
  const std::optional<Op> op = op_from_stablehlo(mlir::without_own_dialect(name));
  return op && has(*op, kElementwise) ? Meaning{import_plain, *op} : Meaning{};
}

const mlir::Operation& Importer::function_named(std::string_view name, const Location& caller) const {
  const auto found = functions_.find(name);
  if (found == functions_.end()) throw invalid(caller, "the module has no function named {}", name);
  const mlir::Operation& op = *found->second.op;
  if (op.regions.size() != 1 || op.regions.front().operations.empty()) {
    throw invalid(caller, "function {} has no body", name);
  }
  return op;
}

GraphPtr Importer::import_function(std::string_view name, const std::vector<Type>& arguments, const Location& caller,
                                   const Values& operands) {
  const mlir::Operation& op = function_named(name, caller);
  Function& function = functions_[name];
  if (function.in_progress) throw invalid(caller, "call: function {} is recursive", name);
  Instance wanted{arguments, std::vector<std::optional<Literal>>(arguments.size()),
                  std::vector<Dims>(arguments.size())};
  // Once a function has many specialisations, its integer arguments are probably data, and are no longer specialised
  // on.
  for (size_t i = 0; has_dynamic_shapes_ && function.instances.size() < kMaxInstances / 2 && i < operands.size(); ++i) {
    const Value operand = is_open_size(operands[i]) ? operands[i]->operand(0) : operands[i];
    if (operand.op() != Op::Constant || !may_be_sizes(operand)) continue;
    wanted.constants[i] = operand->attrs<Literal>();
    wanted.slopes[i] = slopes_of(operands[i]);
  }
  for (const Instance& instance : function.instances) {
    if (instance.types == wanted.types && instance.constants == wanted.constants && instance.slopes == wanted.slopes)
      return instance.graph;
  }
  if (function.instances.size() == kMaxInstances) {
    throw invalid(caller, "call: function {} may be called with at most {} lists of shapes", name, kMaxInstances);
  }

  Builder builder{std::string(name)};
  builder.set_location(caller);
  Values parameters;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Value parameter = builder.parameter(arguments[i]);
    parameters.push_back(wanted.constants[i]
                             ? with_slopes(builder, builder.constant(*wanted.constants[i]), wanted.slopes[i])
                             : parameter);
  }
  function.in_progress = true;
  const size_t outer_leaf_count = leaves_.size();
  wanted.graph = builder.finish(inline_region(op.regions.front(), parameters, builder, caller));
  leaves_.resize(outer_leaf_count);
  function.in_progress = false;
  return function.instances.emplace_back(std::move(wanted)).graph;
}

Captures Importer::find_captures(const mlir::Operation& op) const {
  Captures captures;
  if (op.regions.empty()) return captures;
  collect_free_values(op, op.regions.front().arguments.first, captures.ids);
  std::ranges::sort(captures.ids);
  captures.ids.erase(std::unique(captures.ids.begin(), captures.ids.end()), captures.ids.end());
  for (mlir::ValueId id : captures.ids) {
    for (Value leaf : leaves_of(id, op.location)) {
      if (!is_copied_into_regions(leaf)) captures.carried.push_back(leaf);
    }
  }
  return captures;
}

GraphPtr Importer::import_region(const mlir::Region& region, const std::vector<Type>& arguments,
                                 const Captures& captures, const Location& where, Carry carry) {
  Builder builder;
  builder.set_location(where);
  Values parameters;
  parameters.reserve(arguments.size());
  for (const Type& type : arguments) parameters.push_back(builder.parameter(type));

  // While the region is imported, each captured value is rebound to a parameter or a constant of the region's own.
  const size_t outer_leaf_count = leaves_.size();
  std::vector<Binding> outer_bindings;
  Values carried;
  for (mlir::ValueId id : captures.ids) {
    const Binding outer = outer_bindings.emplace_back(bindings_[id]);
    bindings_[id].first = static_cast<uint32_t>(leaves_.size());
    for (uint32_t i = 0; i < outer.count; ++i) {
      const Value leaf = leaves_[outer.first + i];
      leaves_.push_back(is_copied_into_regions(leaf) ? copy_constant(builder, leaf)
                                                     : carried.emplace_back(builder.parameter(leaf.type())));
    }
  }
  Values results = inline_region(region, parameters, builder, where);
  for (size_t i = 0; i < captures.ids.size(); ++i) bindings_[captures.ids[i]] = outer_bindings[i];
  leaves_.resize(outer_leaf_count);

  if (carry == Carry::Through) results.insert(results.end(), carried.begin(), carried.end());
  return builder.finish(std::move(results));
}

Values Importer::inline_region(const mlir::Region& region, const Values& arguments, Builder& builder,
                               const Location& where) {
  if (region.operations.empty() || !meanings_[region.operations.back().name].is_return) {
    throw invalid(where, "a region does not end in a return");
  }
  if (++depth_ > kMaxNesting) throw invalid(where, "calls and regions may nest at most {} deep", kMaxNesting);
  constexpr std::string_view kName = "the arguments of a region or function";
  check_supported(region.arguments, kName, where);
  bind(region.arguments, arguments, kName, where);
  for (const mlir::Operation& op : std::span(region.operations).first(region.operations.size() - 1)) {
    // JAX gives no source file to the ops in its own library's functions, so they take their first caller's location.
    import_operation(op, builder, has_file(op.location) || !has_file(where) ? op.location : where);
  }
  --depth_;
  return operands_of(region.operations.back(), where);
}

void Importer::import_operation(const mlir::Operation& op, Builder& builder, const Location& where) {
  const std::string_view name = mlir::without_own_dialect(document_.op_names[op.name]);
  const Meaning& meaning = meanings_[op.name];
  check_supported(op.results, name, where);
  if (meaning.rule == nullptr) throw unimplemented(where, "{}: this op is not supported", name);
  builder.set_location(where);
  Site site(*this, builder, op, name, meaning.op, where, operands_of(op, where));
  Values results = has_quantized_types(site) ? import_quantized(site, meaning.rule) : meaning.rule(site);
  if (marks_sizes && name == "get_dimension_size") results = {with_slopes(builder, results[0], {1})};
  if (has_dynamic_shapes_) {
    for (Value& result : results) result = fold_sizes(builder, result);
  }
  bind(op.results, results, name, where);
}

void Importer::check_supported(mlir::ValueRange range, std::string_view name, const Location& where) const {
  for (uint32_t i = 0; i < range.count; ++i) {
    const mlir::DeclaredType& type = type_of(range.first + i);
    if (type.kind == Kind::Unsupported) throw unimplemented(where, "{}: no support for {}", name, type.description);
  }
}

void Importer::bind(mlir::ValueRange range, std::span<const Value> values, std::string_view name,
                    const Location& where) {
  int64_t declared_count = 0;
  for (uint32_t i = 0; i < range.count; ++i) declared_count += type_of(range.first + i).leaf_count;
  if (declared_count != std::ssize(values)) {
    throw invalid(where, "{}: {} values are declared, but there are {}", name, declared_count, values.size());
  }
  for (mlir::ValueId id = range.first; id < range.first + range.count; ++id) {
    const std::span<const Value> leaves = values.first(type_of(id).leaf_count);
    check_types(leaves, type_of(id), name, where);
    bindings_[id] = {static_cast<uint32_t>(leaves_.size()), static_cast<uint32_t>(leaves.size()), true};
    leaves_.insert(leaves_.end(), leaves.begin(), leaves.end());
    values = values.subspan(leaves.size());
  }
}

std::span<const Value> Importer::leaves_of(mlir::ValueId id, const Location& where) const {
  const Binding& binding = bindings_[id];
  if (!binding.is_bound) throw invalid(where, "a function uses a value from outside it");
  return std::span(leaves_).subspan(binding.first, binding.count);
}

Values Importer::operands_of(const mlir::Operation& op, const Location& where) const {
  Values operands;
  operands.reserve(op.operands.size());
  for (mlir::ValueId id : op.operands) {
    for (Value leaf : leaves_of(id, where)) operands.push_back(leaf);
  }
  return operands;
}

}  // namespace rabbet::formats::stablehlo
