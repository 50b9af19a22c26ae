#include "formats/hlo/parse_attributes.h"

#include <algorithm>
#include <cctype>
#include <unordered_map>

#include "formats/hlo/parse_arrays.h"
#include "formats/hlo/text_devices.h"

namespace rabbet::formats::hlo {
namespace {

using AttributeValue = decltype(Attribute::value);

// Parses a pattern such as "1_2x3_4" into {{1, 2}, {3, 4}}. Each axis must have from `fewest` to `most` numbers.
std::vector<Dims> parse_pattern(Lexer& lexer, size_t fewest, size_t most) {
  const std::string_view word = lexer.peek_word();
  std::vector<Dims> axes;
  for (const std::string_view axis : split(word, 'x')) {
    const std::vector<std::string_view> parts = split(axis, '_');
    Dims& numbers = axes.emplace_back(parts.size());
    bool is_sound = fewest <= parts.size() && parts.size() <= most;
    for (size_t i = 0; i < parts.size(); ++i) is_sound &= parse_number(parts[i], numbers[i]);
    if (!is_sound) throw lexer.unexpected(fewest == 1 ? "a pattern like 2x3" : "a pattern like 0_1x2_2");
  }
  lexer.accept(word);
  return axes;
}

AttributeValue integer(Lexer& lexer) { return lexer.integer(); }
AttributeValue integers(Lexer& lexer) { return parse_integers(lexer); }
AttributeValue word(Lexer& lexer) { return std::string(lexer.word("a word")); }
AttributeValue string(Lexer& lexer) { return lexer.sees("{") ? std::string(lexer.raw_value()) : lexer.string(); }
AttributeValue raw(Lexer& lexer) { return std::string(lexer.raw_value()); }

// Skips over a shape and its elements. raw_value() takes elements in braces with the shape, but others need a second
// call.
AttributeValue literal(Lexer& lexer) {
  const std::string_view shape = lexer.raw_value();
  return std::string(shape.ends_with('}') ? shape : lexer.raw_value());
}

AttributeValue flag(Lexer& lexer) {
  if (lexer.accept_word("true")) return int64_t{1};
  if (lexer.accept_word("false")) return int64_t{0};
  throw lexer.unexpected("true or false");
}

AttributeValue real(Lexer& lexer) {
  Literal number(Type{ElementType::F64, {}});
  parse_element(lexer, number, 0);
  return number.real(0);
}

// Parses "{default,highest}", in upper or lower case, into the numbers of XLA's enumerators.
AttributeValue precisions(Lexer& lexer) {
  constexpr std::string_view kPrecisions[] = {"default", "high", "highest", "packed_nibble"};
  Dims numbers;
  lexer.list("{", "}", [&] {
    const Lexer start = lexer;
    std::string written(lexer.word("a precision"));
    for (char& letter : written) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    const auto* found = std::ranges::find(kPrecisions, written);
    if (found == std::end(kPrecisions)) throw start.unexpected("a precision");
    numbers.push_back(found - kPrecisions);
  });
  return numbers;
}

AttributeValue shapes(Lexer& lexer) {
  std::vector<Shape> list;
  lexer.list("{", "}", [&] { list.push_back(parse_shape(lexer)); });
  return list;
}

AttributeValue device_groups(Lexer& lexer) { return parse_groups(lexer); }
AttributeValue shardings(Lexer& lexer) { return parse_shardings(lexer); }

// Parses a slice such as "{[0:4], [1:7:2]}".
AttributeValue slice(Lexer& lexer) {
  SliceAttrs attrs;
  lexer.list("{", "}", [&] {
    lexer.expect("[");
    attrs.starts.push_back(lexer.integer());
    lexer.expect(":");
    attrs.limits.push_back(lexer.integer());
    attrs.strides.push_back(lexer.accept(":") ? lexer.integer() : 1);
    lexer.expect("]");
  });
  return attrs;
}

AttributeValue padding(Lexer& lexer) {
  PadAttrs attrs;
  for (const Dims& axis : parse_pattern(lexer, 2, 3)) {
    attrs.low.push_back(axis[0]);
    attrs.high.push_back(axis[1]);
    attrs.interior.push_back(axis.size() == 3 ? axis[2] : 0);
  }
  return attrs;
}

bool set_window_field(WindowAxis& axis, std::string_view field, const Dims& numbers) {
  if (field == "rhs_reversal") {
    axis.reversed = numbers[0] != 0;
    return true;
  }
  int64_t* const member = field == "size"         ? &axis.size
                          : field == "stride"     ? &axis.stride
                          : field == "pad"        ? &axis.pad_low
                          : field == "lhs_dilate" ? &axis.base_dilation
                          : field == "rhs_dilate" ? &axis.window_dilation
                                                  : nullptr;
  if (member != nullptr) *member = numbers[0];
  if (field == "pad") axis.pad_high = numbers[1];
  return member != nullptr;
}

// Parses a window such as "{size=3x3 pad=1_1x1_1}".
AttributeValue window(Lexer& lexer) {
  Window axes;
  lexer.expect("{");
  while (!lexer.accept("}")) {
    const Lexer start = lexer;
    const std::string_view field = lexer.word("a field of a window");
    lexer.expect("=");
    const size_t count = field == "pad" ? 2 : 1;
    const std::vector<Dims> pattern = parse_pattern(lexer, count, count);
    if (axes.empty()) axes.resize(pattern.size());
    if (pattern.size() != axes.size()) {
      throw invalid(start.location(), "the window has {} axes, but its {} has {}", axes.size(), field, pattern.size());
    }
    for (size_t i = 0; i < axes.size(); ++i) {
      if (!set_window_field(axes[i], field, pattern[i])) throw start.unexpected("a field of a window");
    }
  }
  return axes;
}

// Parses labels such as "b01f_01io->b01f". For each of the input, the kernel and the output, the result lists the
// positions of its two letters, and then those of 0, 1 and so on. For that input it is {0, 3, 1, 2}.
AttributeValue dim_labels(Lexer& lexer) {
  const Lexer start = lexer;
  const auto malformed = [&] { return start.unexpected("labels like b01f_01io->b01f"); };
  std::vector<std::string_view> arrays = split(lexer.word("labels"), '_');
  if (arrays.size() != 2 || !lexer.accept("->")) throw malformed();
  arrays.push_back(lexer.word("labels"));

  std::vector<Dims> axes(arrays.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    const std::string_view labels =
        std::string_view(i == 1 ? "io0123456789" : "bf0123456789").substr(0, arrays[i].size());
    if (labels.size() < 2 || !std::ranges::is_permutation(labels, arrays[i])) throw malformed();
    for (const char label : labels) axes[i].push_back(static_cast<int64_t>(arrays[i].find(label)));
  }
  return axes;
}

// Parses "(1, {0})" into the path {1, 0}. A trailing "may-alias" or "must-alias" is ignored.
Dims parse_operand_path(Lexer& lexer) {
  lexer.expect("(");
  const Dims operand = {lexer.integer()};
  lexer.expect(",");
  const Dims path = parse_integers(lexer);
  if (lexer.accept(",")) lexer.word("may-alias or must-alias");
  lexer.expect(")");
  return concatenated(operand, path);
}

AttributeValue aliases(Lexer& lexer) {
  std::vector<AliasPaths> list;
  lexer.list("{", "}", [&] {
    Dims result = parse_integers(lexer);
    lexer.expect(":");
    list.push_back({std::move(result), parse_operand_path(lexer)});
  });
  return list;
}

AttributeValue donors(Lexer& lexer) {
  std::vector<Dims> paths;
  lexer.list("{", "}", [&] { paths.push_back(parse_operand_path(lexer)); });
  return paths;
}

// Parses a dictionary such as {a="x" b=2}, with or without commas.
AttributeValue dictionary(Lexer& lexer) {
  constexpr size_t kUsualEntries = 3;
  Dictionary entries;
  entries.reserve(kUsualEntries);
  lexer.expect("{");
  while (!lexer.accept("}")) {
    const std::string_view key = lexer.word("a name or '}'");
    lexer.expect("=");
    entries.emplace_back(key, lexer.sees("\"") ? lexer.string() : std::string(lexer.raw_value()));
    lexer.accept(",");
  }
  return entries;
}

// A parser, and the space-separated names of the attributes that it parses.
struct Form {
  AttributeValue (*parse)(Lexer&);
  std::string_view names;
};

constexpr std::string_view kComputations =
    "body branch_computations called_computations calls condition false_computation scatter select to_apply "
    "true_computation";

// Attributes that are skipped: hints, and those that matter only to ops that Rabbet refuses. An attribute that is in
// none of these lists is an error.
constexpr std::string_view kIgnored =
    "alias_passthrough_params allow_spmd_sharding_propagation_to_output allow_spmd_sharding_propagation_to_parameters "
    "async_execution_thread constrain_layout control-predecessors convolution_kind "
    "cross_program_prefetch_index delta domain entry_computation_layout execution_thread infeed_config "
    "inferred_dimension is_composite is_stable kind lhs_ragged_dims mode "
    "origin origin_recovery_table outfeed_config outfeed_shape parameter_replication "
    "result_accuracy rhs_group_dims schedule statistics";

constexpr Form kForms[] = {
    {integers,
     "dimensions dynamic_slice_sizes fft_length lhs_batch_dims lhs_contracting_dims rhs_batch_dims "
     "rhs_contracting_dims offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims "
     "start_index_map slice_sizes update_window_dims inserted_window_dims input_batching_dims "
     "scatter_indices_batching_dims scatter_dims_to_operand_dims"},
    {integer,
     "index batch_group_count channel_id exponent_bits feature_group_count feature_index index_vector_dim "
     "iota_dimension k "
     "mantissa_bits num_carries num_partitions replica_count"},
    {dictionary, "metadata frontend_attributes"},
    {word, "algorithm api_version direction distribution fft_type order padding_type transpose_a type"},
    {flag,
     "custom_call_has_side_effect indices_are_sorted is_reverse largest left_side lower unique_indices unit_diagonal "
     "is_associative is_host_transfer is_scheduled use_global_device_ids"},
    {string, "backend_config custom_call_target"},
    {raw, "sparsity_config"},
    {literal, "literal"},
    {real, "epsilon"},
    {precisions, "operand_precision"},
    {slice, "slice"},
    {padding, "padding"},
    {window, "window"},
    {dim_labels, "dim_labels"},
    {shapes, "operand_layout_constraints"},
    {aliases, "input_output_alias output_to_operand_aliasing"},
    {donors, "buffer_donor"},
    {device_groups, "replica_groups source_target_pairs"},
    {shardings, "sharding"},
};

auto parsers_by_name() {
  std::unordered_map<std::string_view, decltype(Form::parse)> parsers;
  for (const auto& [parse, names] : kForms) {
    for (const std::string_view name : split(names, ' ')) parsers.emplace(name, parse);
  }
  return parsers;
}

Dims parse_computations(Lexer& lexer, std::string_view name, FunctionRef<int64_t()> computation) {
  if (!name.ends_with("computations")) return {computation()};
  Dims list;
  lexer.list("{", "}", [&] { list.push_back(computation()); });
  return list;
}

std::optional<Attribute> parse_attribute(Lexer& lexer, FunctionRef<int64_t()> computation) {
  const Lexer start = lexer;
  const std::string_view written = lexer.word("an attribute");
  lexer.expect("=");
  static const auto kParsers = parsers_by_name();
  if (const auto found = kParsers.find(written); found != kParsers.end())
    return Attribute{found->first, found->second(lexer)};
  if (const std::string_view name = find_word(kComputations, written); !name.empty()) {
    return Attribute{name, parse_computations(lexer, name, computation)};
  }
  if (find_word(kIgnored, written).empty()) throw invalid(start.location(), "no attribute is named '{}'", written);
  lexer.raw_value();
  return std::nullopt;
}

}  // namespace

AttributeList parse_attributes(Lexer& lexer, FunctionRef<int64_t()> computation) {
  AttributeList attributes;
  while (lexer.accept(",")) {
    const Lexer start = lexer;
    std::optional<Attribute> attribute = parse_attribute(lexer, computation);
    if (!attribute) continue;
    if (std::ranges::count(attributes, attribute->name, &Attribute::name) > 0) {
      throw invalid(start.location(), "the attribute '{}' is given twice", attribute->name);
    }
    attributes.push_back(std::move(*attribute));
  }
  return attributes;
}

}  // namespace rabbet::formats::hlo
