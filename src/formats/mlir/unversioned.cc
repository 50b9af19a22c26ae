#include "formats/mlir/unversioned.h"

#include "formats/mlir/vhlo.h"

namespace rabbet::formats::mlir {
namespace {

enum class AttributeCode : uint64_t {
  ChannelHandle = 1,
  ComparisonDirection = 2,
  ComparisonType = 3,
  ConvolutionAxes = 4,
  DotAxes = 5,
  FftType = 6,
  GatherAxes = 7,
  Precision = 8,
  RngAlgorithm = 9,
  RngDistribution = 10,
  ScatterAxes = 11,
  Transpose = 12,
  Bounds = 13,
  OutputOperandAlias = 14,
  DotAlgorithm = 15,
  GroupsAlongAxes = 18,
  SubAxis = 19,
  Axis = 20,
  MeshAxis = 21,
  Mesh = 22,
};

// Gather and scatter gained their two lists of batching axes in StableHLO 1.1. The encoding has no version, so this
// looks ahead to see whether any bytes follow the old fields.
Attribute read_indexing_axes(Entries& entries, ByteReader& in, std::string_view names) {
  ByteReader ahead = in;
  for (int i = 0; i < 3; ++i) read_integers(ahead);
  ahead.varint();
  Fields fields(entries, in);
  for (const std::string_view name : split(names, ' ')) {
    if (!ahead.empty() || !name.ends_with("batching_dims")) fields.integers(name);
  }
  return fields.integer("index_vector_dim");
}

Attribute read_convolution_axes(Entries& entries, ByteReader& in) {
  Fields fields(entries, in);
  fields.integer("input_batch_dimension").integer("input_feature_dimension").integers("input_spatial_dimensions");
  fields.integer("kernel_input_feature_dimension").integer("kernel_output_feature_dimension");
  fields.integers("kernel_spatial_dimensions").integer("output_batch_dimension").integer("output_feature_dimension");
  return fields.integers("output_spatial_dimensions");
}

Attribute read_dot_algorithm(Entries& entries, ByteReader& in) {
  Fields fields(entries, in);
  for (const std::string_view name : {"lhs_precision_type", "rhs_precision_type", "accumulation_type"}) {
    fields.add(name, entries.read_type_name(in));
  }
  return fields.integer("lhs_component_count").integer("rhs_component_count").integer("num_primitive_operations");
}

}  // namespace

Attribute read_stablehlo_attribute(Entries& entries, ByteReader& in) {
  Fields fields(entries, in);
  switch (static_cast<AttributeCode>(in.varint())) {
    case AttributeCode::ChannelHandle: return fields.integer("handle").integer("type");
    case AttributeCode::ConvolutionAxes: return read_convolution_axes(entries, in);
    case AttributeCode::DotAxes:
      fields.integers("lhs_batching_dimensions").integers("rhs_batching_dimensions");
      return fields.integers("lhs_contracting_dimensions").integers("rhs_contracting_dimensions");
    case AttributeCode::GatherAxes:
      return read_indexing_axes(
          entries, in,
          "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims start_index_map");
    case AttributeCode::ScatterAxes:
      return read_indexing_axes(
          entries, in,
          "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims "
          "scatter_dims_to_operand_dims");
    case AttributeCode::Bounds: return fields.integers("bounds");
    case AttributeCode::OutputOperandAlias: return read_alias(entries, in);
    case AttributeCode::DotAlgorithm: return read_dot_algorithm(entries, in);
    case AttributeCode::GroupsAlongAxes: return fields.attribute("mesh").add("axes", entries.read_array(in));
    case AttributeCode::SubAxis: return fields.integer("pre_size").integer("size");
    case AttributeCode::Axis:
      fields.add("name", entries.read_string(in));
      return in.byte() != 0 ? fields.attribute("sub_axis_info") : fields;
    case AttributeCode::MeshAxis: return fields.add("name", entries.read_string(in)).integer("size");
    case AttributeCode::Mesh: fields.attribute("axes"); return in.byte() != 0 ? fields.attribute("device_ids") : fields;
    case AttributeCode::ComparisonDirection: return read_enumerator(Enumeration::ComparisonDirection, in);
    case AttributeCode::ComparisonType: return read_enumerator(Enumeration::ComparisonType, in);
    case AttributeCode::FftType: return read_enumerator(Enumeration::FftType, in);
    case AttributeCode::Precision: return read_enumerator(Enumeration::Precision, in);
    case AttributeCode::RngAlgorithm: return read_enumerator(Enumeration::RngAlgorithm, in);
    case AttributeCode::RngDistribution: return read_enumerator(Enumeration::RngDistribution, in);
    case AttributeCode::Transpose: return read_enumerator(Enumeration::Transpose, in);
    default: return {};
  }
}

DeclaredType read_stablehlo_type(Entries& entries, ByteReader& in) {
  constexpr uint64_t kTokenCode = 0, kFutureCode = 1;
  const uint64_t code = in.varint();
  if (code == kTokenCode) return scalar_type(ElementType::Token);
  return code == kFutureCode ? entries.read_tuple_type(in) : unsupported_type("types of a newer StableHLO");
}

Attribute read_chlo_attribute(ByteReader& in) {
  const uint64_t code = in.varint();
  if (code > 1) return {};
  return read_enumerator(code == 0 ? Enumeration::ComparisonDirection : Enumeration::ComparisonType, in);
}

DeclaredType read_quant_type(Entries& entries, ByteReader& in) {
  constexpr uint64_t kPerTensorCode = 4, kPerAxisCode = 5;
  const uint64_t code = in.varint();
  if (code == kPerTensorCode || code == kPerAxisCode) return entries.read_quantized_type(in, code == kPerAxisCode);
  return unsupported_type(kOtherQuantizedTypes);
}

}  // namespace rabbet::formats::mlir
