// Reading and building modules.

#include <algorithm>
#include <cstdlib>

#include "api/objects.h"
#include "api/program_bytes.h"
#include "formats/layout.h"
#include "formats/narrow.h"
#include "formats/program_file.h"
#include "ir/builder.h"

namespace rabbet::api {
namespace {

// Sets `*modules` to an array that the caller must free().
void read_modules(const ProgramBytes& source, const formats::ReadOptions& options, RabbetObject*** modules,
                  size_t* count) {
  std::vector<Owned> owned;
  source.naming_file([&] {
    for (formats::Reading& reading : formats::read_program_file(source.bytes(), source.file(), options)) {
      if (const Error* error = std::get_if<Error>(&reading)) throw *error;
      owned.emplace_back(new ModuleObject(std::move(std::get<formats::Recording>(reading).module)));
    }
  });
  *modules = static_cast<RabbetObject**>(std::calloc(owned.size(), sizeof(RabbetObject*)));
  if (*modules == nullptr) throw std::bad_alloc();
  std::ranges::transform(owned, *modules, &Owned::release);
  *count = owned.size();
}

class BuilderObject final : public RabbetObject {
 public:
  explicit BuilderObject(std::string name) : name_(std::move(name)), builder_(name_) {}

  int64_t add_parameter(const RabbetShape& shape, std::string name) {
    require_open();
    if (shape.layout.count > 0) throw invalid({}, "a parameter's layout is set by the options of compilation");
    const int64_t number = keep({builder_.parameter(type_of(shape))});
    ports_.push_back({.name = std::move(name)});
    return number;
  }

  int64_t add_constant(const RabbetShape& shape, RabbetText elements) {
    require_open();
    const Type type = type_of(shape);
    if (elements.count != type.bytes()) throw invalid({}, "{} bytes do not fill {}", elements.count, type);
    const Literal stored = Literal::of<char>(type, {elements.bytes, elements.count});
    formats::check_narrow_elements(stored, "a constant");
    return keep({builder_.constant(formats::to_row_major(stored, dims_of(shape.layout)))});
  }

  Values add(const RabbetOp& op) {
    Values operands = values_of(op.operands);
    if (op.region_count == 0) return builder_.splice(*graph_of(op, operands), operands);
    const std::optional<Op> code = op_from_hlo(string_of(op.opcode));
    if (code != Op::Call && code != Op::While && code != Op::Case)
      throw invalid({}, "{} takes no modules", string_of(op.opcode));
    Node node = {.op = *code, .operands = std::move(operands)};
    for (RabbetObject* region : std::span(op.regions, op.region_count)) {
      node.regions.push_back(object_as<ModuleObject>(region).original().entry);
    }
    return builder_.add(std::move(node)).results();
  }

  int64_t keep(const Values& values) {
    values_.insert(values_.end(), values.begin(), values.end());
    return std::ssize(values_) - std::ssize(values);
  }

  Values values_of(RabbetInts numbers) const {
    require_open();
    Values values;
    for (const int64_t number : dims_of(numbers)) {
      if (number < 0 || number >= std::ssize(values_)) throw invalid({}, "the builder has no value {}", number);
      values.push_back(values_[number]);
    }
    return values;
  }

  Module finish(RabbetInts results) {
    Module module = module_of(builder_.finish(values_of(results)), name_);
    module.parameters = ports_;
    is_finished_ = true;
    return module;
  }

 private:
  void require_open() const {
    if (is_finished_) throw Error(ErrorCode::FailedPrecondition, "the builder has finished its module");
  }

  // Builds a one-op graph by printing HLO text and parsing it, as the HLO reader already knows every op's attributes.
  static GraphPtr graph_of(const RabbetOp& op, const Values& operands) {
    std::string source;
    std::vector<std::string> names;
    for (const Value operand : operands) {
      source += text("x{0} = {1} parameter({0})\n", names.size(), operand.type());
      names.push_back(text("x{}", names.size()));
    }
    const std::string attributes = string_of(op.attributes);
    source += text("ROOT y = {} {}({}){}{}", string_of(op.shape), string_of(op.opcode), join(names),
                   attributes.empty() ? "" : ", ", attributes);
    try {
      const GraphPtr graph = formats::read_hlo_text(text("ENTRY op {{\n{}\n}}", source), "<builder>").entry;
      if (graph->parameters.size() != operands.size()) throw invalid({}, "only parameter() makes parameters");
      return graph;
    } catch (const Error& error) {
      throw Error(error.code(), error.message());
    }
  }

  std::string name_;
  Builder builder_;
  Values values_;
  std::vector<Port> ports_;
  bool is_finished_ = false;
};

}  // namespace

RABBET_EXPORT RabbetStatus rabbet_read(const char* file, const RabbetText* contents, const RabbetShape* arguments,
                                       size_t argument_count, RabbetObject*** modules, size_t* count) {
  return report_compiling([&] {
    formats::ReadOptions options;
    if (argument_count > 0) options.argument_types.emplace();
    for (const RabbetShape& shape : std::span(arguments, argument_count))
      options.argument_types->push_back(type_of(shape));
    read_modules({file, contents}, options, modules, count);
  });
}

RABBET_EXPORT RabbetStatus rabbet_read_open(const char* file, const RabbetText* contents, RabbetObject** parameters,
                                            RabbetObject*** modules, size_t* count) {
  return report_compiling([&] {
    Owned open;
    const auto stop_reading = [&](std::vector<Type> types) -> std::vector<Type> {
      for (Type& type : types) std::ranges::replace_if(type.dims, [](int64_t size) { return size < 0; }, -1);
      open.reset(new Described(string_of(file), types));
      throw Error(ErrorCode::Aborted, "the program has symbolic sizes");
    };
    try {
      read_modules({file, contents}, {.choose_shapes = stop_reading}, modules, count);
    } catch (const Error&) {
      if (!open) throw;
    }
    *parameters = open.release();
  });
}

RABBET_EXPORT RabbetStatus rabbet_module_text(RabbetObject* module, RabbetText* text) {
  return report_compiling([&] {
    auto& object = object_as<ModuleObject>(module);
    std::call_once(object.has_text, [&] { object.text = formats::print_hlo_text(object.module); });
    *text = {object.text.data(), object.text.size()};
  });
}

RABBET_EXPORT RabbetStatus rabbet_builder_new(const char* name, RabbetObject** builder) {
  return report([&] { *builder = new BuilderObject(string_of(name)); });
}

RABBET_EXPORT RabbetStatus rabbet_builder_input(RabbetObject* builder, const RabbetShape* shape,
                                                const RabbetText* elements, const char* name, int64_t* value) {
  return report([&] {
    auto& object = object_as<BuilderObject>(builder);
    *value =
        elements != nullptr ? object.add_constant(*shape, *elements) : object.add_parameter(*shape, string_of(name));
  });
}

RABBET_EXPORT RabbetStatus rabbet_builder_op(RabbetObject* builder, const RabbetOp* op, int64_t* first, size_t* count) {
  return report_compiling([&] {
    auto& object = object_as<BuilderObject>(builder);
    const Values results = object.add(whole(op));
    *first = object.keep(results);
    *count = results.size();
  });
}

RABBET_EXPORT RabbetStatus rabbet_builder_shape(RabbetObject* builder, int64_t value, RabbetShape* shape) {
  return report([&] { *shape = shape_of(object_as<BuilderObject>(builder).values_of({&value, 1}).front().type()); });
}

RABBET_EXPORT RabbetStatus rabbet_builder_finish(RabbetObject* builder, RabbetInts results, RabbetObject** module) {
  return report_compiling([&] { *module = new ModuleObject(object_as<BuilderObject>(builder).finish(results)); });
}

}  // namespace rabbet::api
