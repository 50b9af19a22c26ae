#include "formats/hlo/proto_attributes.h"

#include <algorithm>
#include <array>

#include "formats/hlo/proto_arrays.h"
#include "formats/hlo/proto_devices.h"
#include "formats/hlo/strings.h"

namespace rabbet::formats::hlo {
namespace {

using AttributeValue = decltype(Attribute::value);

// How one kind of attribute value is decoded from a field, and encoded into it.
struct Codec {
  AttributeValue (*decode)(const Message& in, int field);
  void (*encode)(const AttributeValue& value, int field, MessageWriter& out);
};

constexpr Codec kInteger = {
    [](const Message& in, int field) -> AttributeValue { return in.integer(field); },
    [](const AttributeValue& value, int field, MessageWriter& out) { out.integer(field, std::get<int64_t>(value)); }};

// A group count, which older writers omit when it is 1.
constexpr Codec kCount = {
    [](const Message& in, int field) -> AttributeValue { return in.has(field) ? in.integer(field) : 1; },
    kInteger.encode};

constexpr Codec kIntegers = {
    [](const Message& in, int field) -> AttributeValue { return in.integers(field); },
    [](const AttributeValue& value, int field, MessageWriter& out) { out.integers(field, std::get<Dims>(value)); }};

// A single integer that is stored in a repeated field.
constexpr Codec kAxis = {[](const Message& in, int field) -> AttributeValue {
                           const Dims axes = in.integers(field);
                           if (axes.size() != 1) throw in.invalid("there must be one axis, got {{{}}}", join(axes));
                           return axes.front();
                         },
                         kInteger.encode};

constexpr Codec kReal = {[](const Message& in, int field) -> AttributeValue { return double{in.real(field)}; },
                         [](const AttributeValue& value, int field, MessageWriter& out) {
                           out.real(field, static_cast<float>(std::get<double>(value)));
                         }};

constexpr Codec kString = {
    [](const Message& in, int field) -> AttributeValue { return std::string(in.bytes(field)); },
    [](const AttributeValue& value, int field, MessageWriter& out) { out.bytes(field, std::get<std::string>(value)); }};

// `words` lists the enumerators in numerical order, separated by spaces.
template <const std::string_view& words>
constexpr Codec kEnum = {[](const Message& in, int field) -> AttributeValue {
                           const std::vector<std::string_view> list = split(words, ' ');
                           const uint64_t number = in.integer(field);
                           return number < list.size() ? std::string(list[number]) : std::to_string(number);
                         },
                         [](const AttributeValue& value, int field, MessageWriter& out) {
                           const std::vector<std::string_view> list = split(words, ' ');
                           out.integer(field, std::ranges::find(list, std::get<std::string>(value)) - list.begin());
                         }};

constexpr std::string_view kPaddingTypes = "PADDING_INVALID PADDING_VALID PADDING_SAME";
constexpr std::string_view kFftKinds = "FFT IFFT RFFT IRFFT";
constexpr std::string_view kDistributions = "rng_invalid rng_uniform rng_normal";
constexpr std::string_view kGenerators = "rng_default rng_three_fry rng_philox";
constexpr std::string_view kTranspositions = "TRANSPOSE_INVALID NO_TRANSPOSE TRANSPOSE ADJOINT";
constexpr std::string_view kConventions =
    "API_VERSION_UNSPECIFIED API_VERSION_ORIGINAL API_VERSION_STATUS_RETURNING API_VERSION_STATUS_RETURNING_UNIFIED "
    "API_VERSION_TYPED_FFI";
constexpr std::string_view kDotAlgorithms =
    "unset dot_any_f8_any_f8_f32 dot_any_f8_any_f8_f32_fast_accum dot_f16_f16_f16 dot_f16_f16_f32 dot_bf16_bf16_bf16 "
    "dot_bf16_bf16_f32 dot_bf16_bf16_f32_x3 dot_bf16_bf16_f32_x6 dot_tf32_tf32_f32 dot_tf32_tf32_f32_x3 "
    "dot_f32_f32_f32 dot_f64_f64_f64 dot_bf16_bf16_f32_x9";

// A repeated message field as a list. `decode` and `encode` convert one item.
template <typename Item, Item (*decode)(const Message&), MessageWriter (*encode)(const Item&)>
constexpr Codec kList = {[](const Message& in, int field) -> AttributeValue {
                           std::vector<Item> items;
                           for (const Message& item : in.messages(field)) items.push_back(decode(item));
                           return items;
                         },
                         [](const AttributeValue& value, int field, MessageWriter& out) {
                           for (const Item& item : std::get<std::vector<Item>>(value)) out.message(field, encode(item));
                         }};

// A repeated message of three integers, one message for each axis, as the three lists of an `Attrs`.
template <typename Attrs>
constexpr Codec kTriples = {[](const Message& in, int field) -> AttributeValue {
                              std::array<Dims, 3> lists;
                              for (const Message& axis : in.messages(field)) {
                                for (int i = 0; i < 3; ++i) lists[i].push_back(axis.integer(i + 1));
                              }
                              return Attrs{lists[0], lists[1], lists[2]};
                            },
                            [](const AttributeValue& value, int field, MessageWriter& out) {
                              const auto& [a, b, c] = std::get<Attrs>(value);
                              for (size_t i = 0; i < a.size(); ++i) {
                                out.message(field, MessageWriter().integer(1, a[i]).integer(2, b[i]).integer(3, c[i]));
                              }
                            }};

WindowAxis decode_window(const Message& in) {
  return {in.integer(1), in.integer(2), in.integer(3), in.integer(4), in.integer(6), in.integer(5), in.integer(7) != 0};
}

MessageWriter encode_window(const WindowAxis& axis) {
  MessageWriter out;
  out.integer(1, axis.size).integer(2, axis.stride).integer(3, axis.pad_low).integer(4, axis.pad_high);
  return out.integer(5, axis.window_dilation).integer(6, axis.base_dilation).integer(7, axis.reversed);
}

// A path in two fields: `first` chooses an operand, and `first + 1` holds the tuple indices within it.
template <int first>
Dims decode_path(const Message& in) {
  return concatenated(Dims{in.integer(first)}, in.integers(first + 1));
}

template <int first>
MessageWriter encode_path(const Dims& path) {
  return MessageWriter().integer(first, path.front()).integers(first + 1, std::span(path).subspan(1));
}

AliasPaths decode_alias(const Message& in) { return {in.integers(1), decode_path<2>(in)}; }
MessageWriter encode_alias(const AliasPaths& alias) {
  return encode_path<2>(alias.operand_path).integers(1, alias.result_path);
}
MessageWriter encode_optional_alias(const AliasPaths& alias) { return encode_alias(alias).integer(4, 1); }

Dims decode_group(const Message& in) { return in.integers(1); }
MessageWriter encode_group(const Dims& group) { return MessageWriter().integers(1, group); }

Dims decode_pair(const Message& in) { return {in.integer(1), in.integer(2)}; }
MessageWriter encode_pair(const Dims& pair) { return MessageWriter().integer(1, pair.at(0)).integer(2, pair.at(1)); }

using Entry = Dictionary::value_type;
Entry decode_entry(const Message& in) { return Entry(in.bytes(1), in.bytes(2)); }
MessageWriter encode_entry(const Entry& entry) { return MessageWriter().bytes(1, entry.first).bytes(2, entry.second); }

// For the input, the kernel and the output: the field numbers of its two non-spatial axes, and of its spatial axes.
constexpr int kLabelFields[3][3] = {{7, 8, 11}, {3, 4, 6}, {9, 10, 12}};
constexpr Codec kLabels = {[](const Message& in, int field) -> AttributeValue {
                             const Message labels = in.message(field);
                             std::vector<Dims> arrays;
                             for (const auto& [a, b, spatial] : kLabelFields) {
                               const Dims lettered = {labels.integer(a), labels.integer(b)};
                               arrays.push_back(concatenated(lettered, labels.integers(spatial)));
                             }
                             return arrays;
                           },
                           [](const AttributeValue& value, int field, MessageWriter& out) {
                             MessageWriter labels;
                             const Dims* axes = std::get<std::vector<Dims>>(value).data();
                             for (const auto& [a, b, spatial] : kLabelFields) {
                               labels.integer(a, (*axes)[0]).integer(b, (*axes)[1]);
                               labels.integers(spatial, std::span(*axes++).subspan(2));
                             }
                             out.message(field, labels);
                           }};

struct Row {
  // The opcodes that always have this attribute, even when the proto omits the field because it is zero. If this is
  // empty, any instruction has the attribute when the field is present.
  std::string_view opcodes;
  std::string_view name;
  Codec codec;
  int field;
  int inner_field = 0;  // If nonzero, `field` is a nested message, and the value is in this field of it.
};

constexpr std::string_view kBatchNorms = "batch-norm-grad batch-norm-inference batch-norm-training";
constexpr std::string_view kWindowed = "convolution reduce-window select-and-scatter";

constexpr Row kInstructionRows[] = {
    {"all-gather all-gather-start broadcast concatenate get-dimension-size map reduce reduce-scatter reverse scan "
     "set-dimension-size sort transpose",
     "dimensions", kIntegers, 14},
    {"iota", "iota_dimension", kAxis, 14},
    {"get-tuple-element", "index", kInteger, 13},
    {"slice", "slice", kTriples<SliceAttrs>, 17},
    {"pad", "padding", kTriples<PadAttrs>, 21, 1},
    {"dynamic-slice", "dynamic_slice_sizes", kIntegers, 20},
    {"compare", "direction", kString, 63},
    {"", "type", kString, 72},
    {"compare", "order", kString, 102},
    {"reduce-precision", "exponent_bits", kInteger, 18},
    {"reduce-precision", "mantissa_bits", kInteger, 19},
    {"rng", "distribution", kEnum<kDistributions>, 23},
    {"rng-bit-generator", "algorithm", kEnum<kGenerators>, 70},
    {"topk", "k", kInteger, 81},
    {"topk", "largest", kInteger, 85},
    {"scan", "is_reverse", kInteger, 94},
    {"scan", "num_carries", kInteger, 95},
    {"scan", "is_associative", kInteger, 96},

    {"gather", "offset_dims", kIntegers, 33, 1},
    {"gather", "collapsed_slice_dims", kIntegers, 33, 2},
    {"gather", "start_index_map", kIntegers, 33, 3},
    {"gather", "index_vector_dim", kInteger, 33, 4},
    {"gather", "operand_batching_dims", kIntegers, 33, 5},
    {"gather", "start_indices_batching_dims", kIntegers, 33, 6},
    {"gather", "slice_sizes", kIntegers, 34},
    {"scatter", "update_window_dims", kIntegers, 48, 1},
    {"scatter", "inserted_window_dims", kIntegers, 48, 2},
    {"scatter", "scatter_dims_to_operand_dims", kIntegers, 48, 3},
    {"scatter", "index_vector_dim", kInteger, 48, 4},
    {"scatter", "input_batching_dims", kIntegers, 48, 5},
    {"scatter", "scatter_indices_batching_dims", kIntegers, 48, 6},
    {"", "indices_are_sorted", kInteger, 67},
    {"", "unique_indices", kInteger, 69},

    {"dot", "lhs_contracting_dims", kIntegers, 30, 1},
    {"dot", "rhs_contracting_dims", kIntegers, 30, 2},
    {"dot", "lhs_batch_dims", kIntegers, 30, 3},
    {"dot", "rhs_batch_dims", kIntegers, 30, 4},
    {"convolution dot", "operand_precision", kIntegers, 51, 1},
    {"dot", "algorithm", kEnum<kDotAlgorithms>, 51, 2},
    {kWindowed, "window", kList<WindowAxis, decode_window, encode_window>, 15, 1},
    {"convolution", "dim_labels", kLabels, 16},
    {"convolution", "feature_group_count", kCount, 50},
    {"convolution", "batch_group_count", kCount, 58},
    {"fft", "fft_type", kEnum<kFftKinds>, 31},
    {"fft", "fft_length", kIntegers, 32},
    {"cholesky", "lower", kInteger, 62, 1},
    {"triangular-solve", "left_side", kInteger, 59, 1},
    {"triangular-solve", "lower", kInteger, 59, 2},
    {"triangular-solve", "unit_diagonal", kInteger, 59, 3},
    {"triangular-solve", "transpose_a", kEnum<kTranspositions>, 59, 4},
    {kBatchNorms, "epsilon", kReal, 24},
    {kBatchNorms, "feature_index", kInteger, 25},

    {"custom-call", "custom_call_target", kString, 28},
    {"custom-call", "api_version", kEnum<kConventions>, 77},
    {"", "backend_config", kString, 43},
    {"", "custom_call_has_side_effect", kInteger, 65},
    {"", "operand_layout_constraints", kList<Shape, decode_shape, encode_shape>, 57},
    {"", "output_to_operand_aliasing", kList<AliasPaths, decode_alias, encode_alias>, 74},
    {"", "frontend_attributes", kList<Entry, decode_entry, encode_entry>, 68, 1},

    {"", "replica_groups", kList<Dims, decode_group, encode_group>, 49},
    {"", "replica_groups", kList<Dims, decode_group, encode_group>, 87, 1},
    {"", "source_target_pairs", kList<Dims, decode_pair, encode_pair>, 52},
    {"", "channel_id", kInteger, 26},
    {"", "is_host_transfer", kInteger, 47},
    {"", "use_global_device_ids", kInteger, 71},
};

// The attributes of the custom calls for windows over dynamic sizes. Rabbet reads these calls, but never writes them.
constexpr Row kWindowCallRows[] = {
    {"", "window", kList<WindowAxis, decode_window, encode_window>, 15, 1},
    {"", "dim_labels", kLabels, 16},
    {"", "feature_group_count", kCount, 50},
    {"", "batch_group_count", kCount, 58},
    {"", "padding_type", kEnum<kPaddingTypes>, 75},
};

constexpr Row kModuleRows[] = {
    {"", "input_output_alias", kList<AliasPaths, decode_alias, encode_optional_alias>, 8, 1},
    {"", "buffer_donor", kList<Dims, decode_path<1>, encode_path<1>>, 18, 1},
    {"", "frontend_attributes", kList<Entry, decode_entry, encode_entry>, 19, 1},
};

constexpr int kLiteral = 8, kDimensions = 14, kSharding = 40, kConstrainsLayout = 56, kIsStable = 60, kIotaGroups = 92,
              kMeshGroups = 93;

AttributeList decode_rows(std::span<const Row> rows, const Message& in, std::string_view opcode) {
  AttributeList attributes;
  for (const Row& row : rows) {
    if (row.opcodes.empty() ? !in.has(row.field) : find_word(row.opcodes, opcode).empty()) continue;
    attributes.push_back({row.name, row.inner_field == 0 ? row.codec.decode(in, row.field)
                                                         : row.codec.decode(in.message(row.field), row.inner_field)});
  }
  return attributes;
}

void encode_rows(std::span<const Row> rows, const AttributeList& attributes, std::string_view opcode,
                 MessageWriter& out) {
  // Rows that share a nested message are adjacent, so `inner` is written out when the outer field changes.
  std::optional<MessageWriter> inner;
  for (const Row& row : rows) {
    const bool is_of_op = !find_word(row.opcodes, opcode).empty();
    if (is_of_op && row.inner_field != 0 && !inner) inner.emplace();
    const auto found = std::ranges::find(attributes, row.name, &Attribute::name);
    if (found != attributes.end() && (is_of_op || row.opcodes.empty())) {
      if (row.inner_field == 0) {
        row.codec.encode(found->value, row.field, out);
      } else {
        row.codec.encode(found->value, row.inner_field, inner ? *inner : inner.emplace());
      }
    }
    if (inner && (&row == &rows.back() || (&row + 1)->field != row.field)) {
      out.message(row.field, *std::exchange(inner, std::nullopt));
    }
  }
}

}  // namespace

AttributeList decode_attributes(const Message& instruction, std::string_view opcode) {
  AttributeList attributes = decode_rows(kInstructionRows, instruction, opcode);
  if (opcode == "custom-call") {
    std::ranges::move(decode_rows(kWindowCallRows, instruction, opcode), std::back_inserter(attributes));
  }
  const auto read = [&](int field, std::string_view name, const auto& decode) {
    if (instruction.has(field)) attributes.push_back({name, decode(instruction.message(field))});
  };
  read(kIotaGroups, "replica_groups", decode_iota_groups);
  read(kMeshGroups, "replica_groups", decode_mesh_groups);
  read(kSharding, "sharding", decode_shardings);
  // For these ops, an absent attribute means something different from an empty one.
  if (opcode == "all-to-all" && instruction.has(kDimensions))
    attributes.push_back({"dimensions", instruction.integers(kDimensions)});
  if (opcode == "custom-call" && instruction.has(kLiteral)) attributes.push_back({"literal", std::string()});
  if (opcode == "custom-call" && instruction.integer(kConstrainsLayout) != 0) {
    attributes.push_back({"operand_layout_constraints", std::vector<Shape>()});
  }
  return attributes;
}

void encode_attributes(const Instruction& instruction, MessageWriter& out) {
  encode_rows(kInstructionRows, instruction.attributes, instruction.opcode, out);
  if (const Dims* axis = find_attribute<Dims>(instruction.attributes, "dimensions");
      axis && instruction.opcode == "all-to-all") {
    out.integers(kDimensions, *axis);
  }
  if (instruction.opcode == "sort") out.integer(kIsStable, 1);
  if (find_attribute<std::vector<Shape>>(instruction.attributes, "operand_layout_constraints") != nullptr) {
    out.integer(kConstrainsLayout, 1);
  }
}

AttributeList decode_module_attributes(const Message& module) {
  constexpr int kSchedule = 7;
  AttributeList attributes = decode_rows(kModuleRows, module, "");
  attributes.push_back({"is_scheduled", int64_t{module.has(kSchedule)}});
  return attributes;
}

void encode_module_attributes(const AttributeList& attributes, MessageWriter& out) {
  encode_rows(kModuleRows, attributes, "", out);
}

}  // namespace rabbet::formats::hlo
