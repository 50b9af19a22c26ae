#pragma once

#include <string>
#include <string_view>

namespace rabbet::formats::hlo {

// Any bytes as a string literal of printable ASCII. HLO escapes the others in octal, and MLIR as two hex digits.
enum class Escapes : bool { Hlo, Mlir };
std::string quote(std::string_view bytes, Escapes escapes = Escapes::Hlo);

}  // namespace rabbet::formats::hlo
