#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace rabbet::formats::hlo {

// Finds `word` in the space-separated list `words`. Returns a view into `words`, or an empty one if it is absent.
std::string_view find_word(std::string_view words, std::string_view word);

// Quotes any bytes as a string literal of printable ASCII. Other bytes are escaped: in octal for HLO, and as two hex
// digits for MLIR.
enum class Escapes : bool { Hlo, Mlir };
std::string quote(std::string_view bytes, Escapes escapes = Escapes::Hlo);

// Decodes the text between the quotes of a string literal. Returns nothing if an escape is malformed.
std::optional<std::string> unescape(std::string_view body, Escapes escapes);

}  // namespace rabbet::formats::hlo
