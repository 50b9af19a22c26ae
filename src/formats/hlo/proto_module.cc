#include "formats/hlo/proto_module.h"

#include <algorithm>
#include <unordered_map>

#include "formats/hlo/item.h"
#include "formats/hlo/proto_arrays.h"
#include "formats/hlo/proto_attributes.h"

namespace rabbet::formats::hlo {
namespace {

// Field numbers, by message.
namespace of_module {
constexpr int kName = 1, kEntryName = 2, kComputations = 3, kSignature = 4, kEntry = 6, kFrames = 17, kPayloads = 22;
}
namespace of_computation {
constexpr int kName = 1, kInstructions = 2, kSignature = 4, kId = 5, kRoot = 6;
}
namespace of_instruction {
constexpr int kName = 1, kOpcode = 2, kShape = 3, kMetadata = 7, kLiteral = 8, kParameter = 9, kId = 35, kOperands = 36,
              kCallees = 38, kConvention = 77, kPayload = 99;
}
namespace of_metadata {
constexpr int kOpName = 2, kFile = 3, kLine = 4, kFrame = 15;
}

// The names that HLO text gives to an op's called computations, in the proto's order. A plural name takes them all.
std::vector<std::string_view> callee_attributes(std::string_view opcode) {
  if (opcode == "while") return {"body", "condition"};
  if (opcode == "select-and-scatter") return {"select", "scatter"};
  if (opcode == "conditional") return {"branch_computations"};
  if (opcode == "custom-call") return {"called_computations"};
  return {opcode == "fusion" || opcode.starts_with("async-") ? "calls" : "to_apply"};
}

// Maps ids to indices. XLA lists computations and instructions after those that they use, so one pass is enough.
class Ids {
 public:
  explicit Ids(std::string_view kind) : kind_(kind) {}

  void define(const Message& in, int64_t id) {
    if (!places_.emplace(id, places_.size()).second) throw in.invalid("two {}s have the id {}", kind_, id);
  }

  int64_t find(const Message& in, int64_t id) const {
    const auto found = places_.find(id);
    if (found == places_.end()) throw in.invalid("no earlier {} has the id {}", kind_, id);
    return found->second;
  }

 private:
  std::string_view kind_;
  std::unordered_map<int64_t, int64_t> places_;
};

// The high half of an instruction's id is its computation's id, which some writers omit from references.
int64_t local_id(int64_t id) { return id & 0xFFFFFFFF; }

class Decoder {
 public:
  Decoder(const Message& module, const ConstantMaker& make_up_constant)
      : module_(module), make_up_constant_(make_up_constant), payloads_(module.strings(of_module::kPayloads)) {
    const Message index = module.message(of_module::kFrames);
    files_ = index.strings(1);
    places_ = index.messages(3);
    frames_ = index.messages(4);
  }

  Syntax run() {
    Syntax syntax = {.name = std::string(module_.bytes(of_module::kName)),
                     .attributes = decode_module_attributes(module_)};
    for (const Message& in : module_.messages(of_module::kComputations)) {
      syntax.computations.push_back(decode_computation(in));
      computations_.define(in, in.integer(of_computation::kId));
    }
    syntax.entry = computations_.find(module_, module_.integer(of_module::kEntry));
    return syntax;
  }

 private:
  Computation decode_computation(const Message& in) const {
    Computation computation = {.name = std::string(in.bytes(of_computation::kName))};
    Ids instructions("instruction");
    for (const Message& encoded : in.messages(of_computation::kInstructions)) {
      Instruction& instruction = computation.instructions.emplace_back(decode_instruction(encoded));
      for (const int64_t id : encoded.integers(of_instruction::kOperands)) {
        instruction.operands.push_back(instructions.find(encoded, local_id(id)));
      }
      Dims callees = encoded.integers(of_instruction::kCallees);
      for (int64_t& id : callees) computation.callees.push_back(id = computations_.find(encoded, id));
      const std::vector<std::string_view> names = callee_attributes(instruction.opcode);
      for (size_t i = 0; i < std::min(names.size(), callees.size()); ++i) {
        instruction.attributes.push_back({names[i], names[i].ends_with("computations") ? callees : Dims{callees[i]}});
      }
      instructions.define(encoded, local_id(encoded.integer(of_instruction::kId)));
    }
    computation.root = instructions.find(in, local_id(in.integer(of_computation::kRoot)));
    return computation;
  }

  Instruction decode_instruction(const Message& in) const {
    Instruction instruction = {.opcode = in.bytes(of_instruction::kOpcode),
                               .shape = std::make_shared<const Shape>(decode_shape(in.message(of_instruction::kShape))),
                               .parameter_number = in.integer(of_instruction::kParameter),
                               .location = location_of(in)};
    instruction.attributes = decode_attributes(in, instruction.opcode);
    if (instruction.opcode == "custom-call" && in.has(of_instruction::kPayload)) {
      std::erase_if(instruction.attributes, [](const Attribute& other) { return other.name == "backend_config"; });
      instruction.attributes.push_back(
          {"backend_config", std::string(payload_of(in.message(of_instruction::kPayload)))});
    }
    if (instruction.opcode != "constant") return instruction;
    if (!in.has(of_instruction::kLiteral) || lacks_elements(in.message(of_instruction::kLiteral))) {
      if (!make_up_constant_) {
        throw in.invalid("the elements of this {} were left out; it runs only with --use_fake_data",
                         *instruction.shape);
      }
      for (const Shape* array : arrays_of({&*instruction.shape, 1}))
        instruction.literals.push_back(make_up_constant_(array->array));
      return instruction;
    }
    decode_literal(in.message(of_instruction::kLiteral), instruction.literals);
    if (instruction.literals.size() != arrays_of({&*instruction.shape, 1}).size()) {
      throw in.invalid("the literal of this constant is no {}", *instruction.shape);
    }
    return instruction;
  }

  // A payload is stored either inline or in the module's table.
  std::string_view payload_of(const Message& in) const {
    if (!in.has(2)) return in.bytes(1);
    const uint64_t number = in.integer(2);
    if (number >= payloads_.size()) throw in.invalid("the module has no payload {}", number);
    return payloads_[number];
  }

  // Ids in the stack frame tables count from 1. Returns null if there is no such entry.
  template <typename T>
  static const T* entry_of(const std::vector<T>& table, uint64_t id) {
    return id - 1 < table.size() ? &table[id - 1] : nullptr;
  }

  Location location_of(const Message& in) const {
    const Message metadata = in.message(of_instruction::kMetadata);
    const std::string_view op_name = metadata.bytes(of_metadata::kOpName);
    Location::Source source = {.file = std::string(metadata.bytes(of_metadata::kFile)),
                               .line = static_cast<int>(metadata.integer(of_metadata::kLine)),
                               .name = std::string(op_name)};
    if (op_name.empty()) source.name = text("%{} at byte {}", in.bytes(of_instruction::kName), in.offset());
    const Message* frame = entry_of(frames_, metadata.integer(of_metadata::kFrame));
    const Message* place = frame != nullptr ? entry_of(places_, frame->integer(1)) : nullptr;
    if (const std::string_view* file = place != nullptr ? entry_of(files_, place->integer(1)) : nullptr) {
      constexpr size_t kLongestPath = 4096;
      source.file = file->substr(0, kLongestPath);
      source.line = static_cast<int>(place->integer(3));
    }
    return Location(std::move(source));
  }

  const Message& module_;
  const ConstantMaker& make_up_constant_;
  std::vector<std::string_view> payloads_, files_;
  std::vector<Message> places_, frames_;
  Ids computations_{"computation"};
};

MessageWriter encode_signature(const Computation& computation) {
  std::vector<const Instruction*> parameters;
  for (const Instruction& instruction : computation.instructions) {
    if (instruction.opcode == "parameter") parameters.push_back(&instruction);
  }
  std::ranges::sort(parameters, {}, &Instruction::parameter_number);
  MessageWriter out;
  for (const Instruction* parameter : parameters) {
    out.message(1, encode_shape(*parameter->shape)).bytes(3, text("p{}", parameter->parameter_number));
  }
  return out.message(2, encode_shape(*computation.instructions[computation.root].shape));
}

MessageWriter encode_metadata(const Dictionary& metadata) {
  MessageWriter out;
  for (const auto& [key, value] : metadata) {
    if (key == "op_name") out.bytes(of_metadata::kOpName, value);
    if (key == "source_file") out.bytes(of_metadata::kFile, value);
    if (key == "source_line") out.integer(of_metadata::kLine, std::stoll(value));
  }
  return out;
}

MessageWriter encode_instruction(const Instruction& instruction, int64_t first_id, int64_t place) {
  using namespace of_instruction;
  MessageWriter out;
  out.bytes(kName, text("{}.{}.{}", instruction.opcode, first_id >> 32, place)).bytes(kOpcode, instruction.opcode);
  out.message(kShape, encode_shape(*instruction.shape)).integer(kId, first_id + place);
  if (instruction.opcode == "parameter") out.integer(kParameter, instruction.parameter_number);
  if (std::span<const Literal> arrays = instruction.literals; instruction.opcode == "constant") {
    out.message(kLiteral, encode_literal(tree_of(*instruction.shape), arrays));
  }
  for (const int64_t operand : instruction.operands) out.integer(kOperands, first_id + operand);
  std::vector<std::string_view> names = callee_attributes(instruction.opcode);
  names.insert(names.end(), {"true_computation", "false_computation"});
  for (const std::string_view name : names) {
    if (const Dims* callees = find_attribute<Dims>(instruction.attributes, name)) out.integers(kCallees, *callees);
  }
  if (const auto* metadata = find_attribute<Dictionary>(instruction.attributes, "metadata")) {
    out.message(kMetadata, encode_metadata(*metadata));
  }
  // HLO text may omit the default, API_VERSION_ORIGINAL, but a proto must state it.
  if (instruction.opcode == "custom-call" &&
      find_attribute<std::string>(instruction.attributes, "api_version") == nullptr)
    out.integer(kConvention, 1);
  encode_attributes(instruction, out);
  return out;
}

MessageWriter encode_computation(const Computation& computation, int64_t id) {
  using namespace of_computation;
  MessageWriter out;
  out.bytes(kName, computation.name);
  for (int64_t i = 0; i < std::ssize(computation.instructions); ++i) {
    out.message(kInstructions, encode_instruction(computation.instructions[i], id << 32, i));
  }
  out.message(kSignature, encode_signature(computation)).integer(kId, id).integer(kRoot, (id << 32) + computation.root);
  return out;
}

}  // namespace

Syntax decode_module(const Message& module, const ConstantMaker& make_up_constant) {
  return Decoder(module, make_up_constant).run();
}

MessageWriter encode_module(const Syntax& syntax) {
  using namespace of_module;
  const Computation& entry = syntax.computations[syntax.entry];
  MessageWriter out;
  out.bytes(kName, syntax.name).bytes(kEntryName, entry.name);
  for (int64_t i = 0; i < std::ssize(syntax.computations); ++i) {
    out.message(kComputations, encode_computation(syntax.computations[i], i));
  }
  out.message(kSignature, encode_signature(entry)).integer(kEntry, syntax.entry);
  encode_module_attributes(syntax.attributes, out);
  return out;
}

}  // namespace rabbet::formats::hlo
