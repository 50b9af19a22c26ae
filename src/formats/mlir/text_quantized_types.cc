// Quantized types in text:
//
//   !quant.uniform<i8:f32, 0.5:-3>                    one scale and zero point
//   !quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25}>   a narrower range, and a scale for each index along axis 0

#include <bit>

#include "formats/mlir/text_parser.h"

namespace rabbet::formats::mlir {
namespace {

// Parses a scale and a zero point, such as "0.5:-3". An omitted zero point is 0.
void parse_parameters(Lexer& lexer, Quantization& quantization) {
  Literal scale({ElementType::F64, {}});
  parse_element(lexer, scale, 0);
  quantization.scales.push_back(scale.real(0));
  quantization.zero_points.push_back(lexer.accept(":") ? lexer.integer() : 0);
}

}  // namespace

DeclaredType parse_quantized_type(AttributeParser& parser) {
  Lexer& lexer = parser.lexer;
  const Lexer start = lexer;
  const auto refuse = [&] {
    lexer = start;
    skip(lexer);
    return unsupported_type(kOtherQuantizedTypes);
  };
  lexer.expect("<");
  const std::string_view storage = lexer.word("a storage type");
  const bool is_signed = !storage.starts_with('u');
  uint64_t bits = 0;
  hlo::parse_number(storage.substr(std::min(storage.find_first_not_of("isu"), storage.size())), bits);
  if (storage.starts_with('f') || bits < 2 || bits > 32 || !std::has_single_bit(bits)) return refuse();

  Quantization quantization = {.min = is_signed ? -(int64_t{1} << (bits - 1)) : 0};
  quantization.max = quantization.min + (int64_t{1} << bits) - 1;
  if (lexer.accept("<")) {
    quantization.min = lexer.integer();
    lexer.expect(":");
    quantization.max = lexer.integer();
    lexer.expect(">");
  }
  lexer.expect(":");
  const DeclaredType& expressed = *parser.type();
  if (lexer.accept(":")) {
    if (lexer.sees("{")) return refuse();  // Blockwise quantization is not supported.
    quantization.axis = lexer.integer();
  }
  lexer.expect(",");
  const auto parse_one = [&] { parse_parameters(lexer, quantization); };
  quantization.axis ? lexer.list("{", "}", parse_one) : parse_one();
  lexer.expect(">");
  return quantized_type(scalar_type(signed_type(static_cast<int>(bits))), is_signed, expressed,
                        std::move(quantization));
}

}  // namespace rabbet::formats::mlir
