#include "formats/mlir/vhlo.h"

namespace rabbet::formats::mlir {
namespace {

enum class AttributeCode : uint64_t {
  Array = 1,
  Boolean = 2,
  ComparisonDirection = 3,
  ComparisonType = 4,
  ApiVersion = 5,
  Dictionary = 6,
  FftType = 7,
  Float = 8,
  Integer = 9,
  OutputOperandAlias = 10,
  Precision = 11,
  RngAlgorithm = 12,
  RngDistribution = 13,
  String = 14,
  Tensor = 15,
  Transpose = 16,
  Type = 17,
  Bounds = 18,
  SubAxis = 21,
  Axis = 22,
  GroupsAlongAxes = 23,
  MeshAxis = 24,
  Mesh = 25,
};

enum class TypeCode : uint64_t {
  Complex = 1,
  Function = 8,
  RankedTensor = 20,
  RankedTensorWithEncoding = 21,
  Tuple = 23,
  Quantized = 24,
  UnrankedTensor = 25,
  QuantizedPerAxis = 30,
  None = 33,
  Tf32 = 34,
  Buffer = 41,
  Future = 42,
};

using enum ElementType;
constexpr std::pair<uint64_t, ElementType> kElementCodes[] = {
    {0, Pred},        {2, BF16},           {3, F16},       {4, F32},       {5, F64},
    {6, F8E4M3FN},    {7, F8E5M2},         {9, S64},       {10, S4},       {11, S8},
    {12, S16},        {13, S32},           {14, S64},      {15, U4},       {16, U8},
    {17, U16},        {18, U32},           {19, U64},      {22, Token},    {27, F8E4M3FNUZ},
    {28, F8E5M2FNUZ}, {29, F8E4M3B11FNUZ}, {31, S2},       {32, U2},       {35, F8E4M3},
    {36, F8E3M4},     {37, F4E2M1FN},      {38, F6E2M3FN}, {39, F6E3M2FN}, {40, F8E8M0FNU},
};

// Decodes a mesh, or an attribute that refers to its axes, into a dictionary with the field names of the text form.
Attribute read_mesh_part(AttributeCode code, Entries& entries, ByteReader& in) {
  Fields fields(entries, in);
  if (code == AttributeCode::SubAxis) return fields.integer("pre_size").integer("size");
  if (code == AttributeCode::GroupsAlongAxes) return fields.attribute("mesh").attribute("axes");
  if (code == AttributeCode::MeshAxis) return fields.attribute("name").integer("size");
  fields.attribute(code == AttributeCode::Axis ? "name" : "axes");
  const uint64_t flagged = in.varint();
  if (flagged == 0) return fields;
  return code == AttributeCode::Axis ? fields.attribute("sub_axis_info")
                                     : fields.add("device_ids", entries.attribute(flagged >> 1));
}

}  // namespace

Attribute read_enumerator(Enumeration enumeration, ByteReader& in) {
  constexpr std::string_view kEnumerators[] = {"EQ NE GE GT LE LT",
                                               "NOTYPE FLOAT TOTALORDER SIGNED UNSIGNED",
                                               "FFT IFFT RFFT IRFFT",
                                               "DEFAULT HIGH HIGHEST",
                                               "DEFAULT THREE_FRY PHILOX",
                                               "INVALID UNIFORM NORMAL",
                                               "INVALID NO_TRANSPOSE TRANSPOSE ADJOINT"};
  const std::vector<std::string_view> names = split(kEnumerators[static_cast<int>(enumeration)], ' ');
  return string_attribute(entry_at(names, in.varint()));
}

Attribute read_alias(Entries& entries, ByteReader& in) {
  return Fields(entries, in)
      .integers("output_tuple_indices")
      .integer("operand_index")
      .integers("operand_tuple_indices");
}

Attribute read_vhlo_attribute(Entries& entries, ByteReader& in) {
  switch (const auto code = static_cast<AttributeCode>(in.varint())) {
    case AttributeCode::Array: return entries.read_array(in);
    case AttributeCode::Dictionary: return entries.read_dictionary(in);
    case AttributeCode::String: return entries.read_string(in);
    case AttributeCode::Tensor: return entries.read_tensor(in);
    case AttributeCode::Float:
    case AttributeCode::Integer: return entries.read_number(in);
    case AttributeCode::Boolean: return flag_attribute(in.varint() != 0);
    case AttributeCode::ApiVersion: return integer_attribute(static_cast<int64_t>(in.varint()));
    case AttributeCode::OutputOperandAlias: return read_alias(entries, in);
    case AttributeCode::SubAxis:
    case AttributeCode::Axis:
    case AttributeCode::GroupsAlongAxes:
    case AttributeCode::MeshAxis:
    case AttributeCode::Mesh: return read_mesh_part(code, entries, in);
    case AttributeCode::Type: return entries.read_type_name(in);
    case AttributeCode::Bounds: return Fields(entries, in).integers("bounds");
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

DeclaredType read_vhlo_type(Entries& entries, ByteReader& in) {
  const uint64_t code = in.varint();
  for (const auto& [element_code, element] : kElementCodes) {
    if (element_code == code) return scalar_type(element);
  }
  switch (static_cast<TypeCode>(code)) {
    case TypeCode::Complex: return complex_type_of(entries.read_type(in));
    case TypeCode::RankedTensorWithEncoding: return entries.read_tensor_type(in, entries.read_attribute(in));
    case TypeCode::RankedTensor: return entries.read_tensor_type(in);
    case TypeCode::UnrankedTensor: return unranked_type(entries.read_type(in));
    case TypeCode::Tuple:
    case TypeCode::Future: return entries.read_tuple_type(in);
    case TypeCode::Quantized: return entries.read_quantized_type(in, /*is_per_axis=*/false);
    case TypeCode::QuantizedPerAxis: return entries.read_quantized_type(in, /*is_per_axis=*/true);
    case TypeCode::Tf32: return unsupported_type(kTf32);
    case TypeCode::Buffer: return unsupported_type("buffer types");
    case TypeCode::Function:
    case TypeCode::None: return unsupported_type("values that are not arrays");
    default: return unsupported_type("types of a newer StableHLO");
  }
}

}  // namespace rabbet::formats::mlir
