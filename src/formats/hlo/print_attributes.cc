#include "formats/hlo/print_attributes.h"

#include <algorithm>

#include "formats/hlo/ffi_config.h"
#include "formats/hlo/spelling.h"
#include "formats/hlo/strings.h"
#include "formats/hlo/text_devices.h"

namespace rabbet::formats::hlo {
namespace {

class AttributeWriter {
 public:
  explicit AttributeWriter(const Node& node) : node_(node) {}

  std::string write() && {
    if (is_printed_as_call(node_.op)) put("custom_call_target", text("\"{}{}\"", kOwnOpPrefix, info(node_.op).hlo));
    std::visit([&](const auto& attributes) { write(attributes); }, *node_.attributes);
    return std::move(out_);
  }

 private:
  void put(std::string_view name, std::string_view value) { out_ += text(", {}={}", name, value); }
  void put_number(std::string_view name, int64_t value) { put(name, std::to_string(value)); }
  void put_list(std::string_view name, const Dims& items) { put(name, "{" + join(items) + "}"); }
  void put_list_if_any(std::string_view name, const Dims& items) {
    if (!items.empty()) put_list(name, items);
  }
  void put_flag(std::string_view name, bool is_set) {
    if (is_set) put(name, "true");
  }
  void put_frontend_flags(std::initializer_list<std::pair<std::string_view, bool>> flags) {
    std::vector<std::string> entries;
    for (const auto& [key, is_set] : flags) {
      if (is_set) entries.push_back(text("{}=\"true\"", key));
    }
    if (!entries.empty()) put("frontend_attributes", "{" + join(entries, ",") + "}");
  }
  void put_precision(bool keeps_subnormals, bool allows_tf32 = false) {
    if (keeps_subnormals) put("operand_precision", allows_tf32 ? "{high,high}" : "{highest,highest}");
  }
  template <typename Enum>
  void put_choice(std::string_view name, std::span<const std::string_view> words, Enum value) {
    put(name, words[static_cast<size_t>(value)]);
  }

  void write(std::monostate) {
    if (node_.op == Op::DynamicSlice) put_list("dynamic_slice_sizes", node_.type().dims);
    if (node_.op == Op::Map) put_list("dimensions", all_axes(node_.type().rank()));
  }

  // A parameter's number and a constant's literal are printed in the parentheses, not as attributes.
  void write(const ParameterAttrs&) {}
  void write(const Literal&) {}

  void write(const AxisAttrs& attrs) {
    if (node_.op == Op::HouseholderProduct) return put_frontend_flags({{kAdjointKey, attrs.axis == 0}});
    node_.op == Op::Iota ? put_number("iota_dimension", attrs.axis) : put_list("dimensions", {attrs.axis});
  }

  void write(const AxesAttrs& attrs) { put_list("dimensions", attrs.axes); }

  void write(const CompareAttrs& attrs) {
    put_choice("direction", kComparisons, attrs.direction);
    if (attrs.total_order) put("type", "TOTALORDER");
  }

  void write(const PrecisionAttrs& attrs) {
    put_number("exponent_bits", attrs.exponent_bits);
    put_number("mantissa_bits", attrs.mantissa_bits);
  }

  void write(const SliceAttrs& attrs) {
    std::vector<std::string> ranges;
    for (size_t i = 0; i < attrs.starts.size(); ++i) {
      ranges.push_back(
          text(attrs.strides[i] == 1 ? "[{}:{}]" : "[{}:{}:{}]", attrs.starts[i], attrs.limits[i], attrs.strides[i]));
    }
    put("slice", "{" + join(ranges, ", ") + "}");
  }

  void write(const PadAttrs& attrs) {
    const bool has_interior = std::ranges::any_of(attrs.interior, [](int64_t gap) { return gap != 0; });
    std::vector<std::string> axes;
    for (size_t i = 0; i < attrs.low.size(); ++i) {
      axes.push_back(text(has_interior ? "{}_{}_{}" : "{}_{}", attrs.low[i], attrs.high[i], attrs.interior[i]));
    }
    put("padding", join(axes, "x"));
  }

  void write(const IndexingAxes& axes, const IndexingNames& names) {
    put_list(names.window, axes.window);
    put_list(names.collapsed, axes.collapsed);
    put_list(names.indexed, axes.indexed);
    put_list_if_any(names.operand_batching, axes.operand_batching);
    put_list_if_any(names.indices_batching, axes.indices_batching);
    put_number("index_vector_dim", axes.index_vector);
  }

  void write(const GatherAttrs& attrs) {
    write(attrs.axes, kGatherNames);
    put_list("slice_sizes", attrs.slice_sizes);
    put_flag("indices_are_sorted", attrs.sorted);
  }

  void write(const ScatterAttrs& attrs) {
    write(attrs.axes, kScatterNames);
    put_flag("indices_are_sorted", attrs.sorted);
    put_flag("unique_indices", attrs.unique);
  }

  void write(const Window& window) {
    if (window.empty()) return;
    std::vector<std::string> fields;
    const auto add = [&](std::string_view name, std::string (*spell)(const WindowAxis&)) {
      std::vector<std::string> axes;
      for (const WindowAxis& axis : window) axes.push_back(spell(axis));
      const bool is_default = name != "size" && std::ranges::count(axes, spell({})) == std::ssize(axes);
      if (!is_default) fields.push_back(text("{}={}", name, join(axes, "x")));
    };
    add("size", [](const WindowAxis& axis) { return std::to_string(axis.size); });
    add("stride", [](const WindowAxis& axis) { return std::to_string(axis.stride); });
    add("pad", [](const WindowAxis& axis) { return text("{}_{}", axis.pad_low, axis.pad_high); });
    add("lhs_dilate", [](const WindowAxis& axis) { return std::to_string(axis.base_dilation); });
    add("rhs_dilate", [](const WindowAxis& axis) { return std::to_string(axis.window_dilation); });
    add("rhs_reversal", [](const WindowAxis& axis) { return std::to_string(int{axis.reversed}); });
    put("window", "{" + join(fields, " ") + "}");
  }

  void write(const ScanAttrs& attrs) {
    put_list("dimensions", {attrs.axis});
    put_number("num_carries", 1);
    put_flag("is_reverse", attrs.reverse);
  }

  void write(const SortAttrs& attrs) {
    put_list("dimensions", {attrs.axis});
    put("is_stable", "true");
  }

  void write(const TopKAttrs& attrs) {
    put_number("k", attrs.k);
    put("largest", attrs.largest ? "true" : "false");
  }

  void write(const DotAttrs& attrs) {
    put_list_if_any("lhs_batch_dims", attrs.lhs_batch);
    put_list("lhs_contracting_dims", attrs.lhs_contracting);
    put_list_if_any("rhs_batch_dims", attrs.rhs_batch);
    put_list("rhs_contracting_dims", attrs.rhs_contracting);
    if (attrs.bf16_passes != 0) put("algorithm", text("dot_bf16_bf16_f32_x{}", attrs.bf16_passes));
    put_precision(attrs.keeps_subnormals, attrs.allows_tf32);
  }

  void write(const GemmAttrs& attrs) {
    put("instruction", text("{}", attrs.instruction));
    put_precision(attrs.keeps_subnormals);
  }

  void write(const ConvolutionAttrs& attrs) {
    if (attrs.window.size() > 10) throw unimplemented(node_.location, "HLO text has labels for only 10 spatial axes");
    const auto labels = [](std::string_view letters, int64_t first, int64_t second, const Dims& spatial) {
      std::string axes(spatial.size() + 2, ' ');
      axes[first] = letters[0];
      axes[second] = letters[1];
      for (size_t i = 0; i < spatial.size(); ++i) axes[spatial[i]] = static_cast<char>('0' + i);
      return axes;
    };
    write(attrs.window);
    put("dim_labels", text("{}_{}->{}", labels("bf", attrs.input_batch, attrs.input_feature, attrs.input_spatial),
                           labels("io", attrs.kernel_input, attrs.kernel_output, attrs.kernel_spatial),
                           labels("bf", attrs.output_batch, attrs.output_feature, attrs.output_spatial)));
    if (attrs.feature_groups != 1) put_number("feature_group_count", attrs.feature_groups);
    if (attrs.batch_groups != 1) put_number("batch_group_count", attrs.batch_groups);
    put_precision(attrs.keeps_subnormals, attrs.allows_tf32);
  }

  void write(const FftAttrs& attrs) {
    put_choice("fft_type", kFftKinds, attrs.kind);
    put_list("fft_length", attrs.lengths);
  }

  void write(const CholeskyAttrs& attrs) {
    put_flag("lower", attrs.lower);
    put_frontend_flags({{kKeepsZerosKey, attrs.keeps_zeros}});
  }

  void write(const SpectrumAttrs& attrs) { put_frontend_flags({{kVectorsKey, attrs.vectors}, {kFullKey, attrs.full}}); }

  void write(const TriangularSolveAttrs& attrs) {
    put_flag("left_side", attrs.left_side);
    put_flag("lower", attrs.lower);
    put_flag("unit_diagonal", attrs.unit_diagonal);
    put_choice("transpose_a", kTranspositions, attrs.transposition);
  }

  void write(const BatchNormAttrs& attrs) {
    put("epsilon", to_string(Literal::scalar(ElementType::F32, attrs.epsilon)));
    put_number("feature_index", attrs.feature_axis);
  }

  void write(const RngAttrs& attrs) { put_choice("distribution", kDistributions, attrs.normal); }

  void write(const RngBitsAttrs& attrs) { put_choice("algorithm", kRngAlgorithms, attrs.algorithm); }

  void write(const std::vector<Alias>& aliases) {
    if (aliases.empty()) return;
    std::vector<std::string> pairs;
    for (const auto& [result, operand] : aliases) {
      pairs.push_back(text("{{{}}}: ({}, {{}})", node_.types.size() == 1 ? "" : std::to_string(result), operand));
    }
    put("output_to_operand_aliasing", "{" + join(pairs, ", ") + "}");
  }

  void write(const CustomCallAttrs& attrs) {
    put("custom_call_target", quote(attrs.target));
    // XLA honours a result's layout only if the operands have layout constraints, so those are printed for either.
    if (!attrs.operand_layouts.empty() || !attrs.result_layouts.empty()) {
      std::vector<std::string> shapes;
      for (const Value operand : node_.operands) {
        const Dims axes = all_axes(operand.type().rank());
        shapes.push_back(attrs.operand_layouts.empty()
                             ? shape_text(operand.type(), {Dims(axes.rbegin(), axes.rend())}, 0)
                             : shape_text(operand.type(), attrs.operand_layouts, shapes.size()));
      }
      put("operand_layout_constraints", "{" + join(shapes, ", ") + "}");
    }
    put_flag("custom_call_has_side_effect", attrs.has_side_effect);
    write(attrs.aliases);
    if (attrs.partition >= 0) put("sharding", text("{{maximal device={}}}", attrs.partition));
    if (attrs.typed_ffi) put("api_version", kTypedFfi);
    put_frontend_flags({{kLaidOutKey, attrs.laid_out}});
    if (!attrs.config.empty()) put("backend_config", quote(print_ffi_config(attrs.config)));
    if (!attrs.opaque.empty()) put("backend_config", quote(attrs.opaque));
  }

  void write(const RoutineAttrs& attrs) {
    put("custom_call_target", quote(attrs.symbol));
    write(attrs.aliases);
    put("frontend_attributes", text("{{{}=\"{}\"}}", kRoutineKey, join(attrs.parameters)));
  }

  // Only sends and receives print a channel id here. print.cc makes one up for other collectives that need one.
  void write(const CollectiveAttrs& attrs) {
    if (node_.op == Op::Send || node_.op == Op::Receive) {
      if (attrs.channel != 0) put_number("channel_id", attrs.channel);
      if (!attrs.groups.empty()) put("frontend_attributes", text("{{{}={}}}", kPairsKey, groups_text(attrs.groups)));
      return;
    }
    put(lists_pairs(node_.op) ? "source_target_pairs" : "replica_groups", groups_text(attrs.groups));
    put_flag("use_global_device_ids", attrs.mode == GroupMode::Ranks);
    if (splits_an_axis(node_.op)) put_list("dimensions", {attrs.axis});
  }

  // print.cc prints sharding annotations itself, as they may take more than one instruction.
  void write(const Sharding&) {}

  const Node& node_;
  std::string out_;
};

}  // namespace

std::string attributes_text(const Node& node) { return AttributeWriter(node).write(); }

std::string metadata_text(const Location& location) {
  if (!location) return {};
  std::vector<std::string> fields;
  if (!location->name.empty()) fields.push_back("op_name=" + quote(location->name));
  if (!location->file.empty()) {
    fields.push_back(text("source_file={} source_line={}", quote(location->file), location->line));
  }
  return fields.empty() ? "" : ", metadata={" + join(fields, " ") + "}";
}

std::string shape_text(const Type& type, const std::vector<Dims>& layouts, size_t index) {
  return layouts.empty() || type.rank() == 0 ? to_string(type) : text("{}{{{}}}", type, join(layouts[index]));
}

}  // namespace rabbet::formats::hlo
