#include "formats/hlo/strings.h"

#include "base/text.h"

namespace rabbet::formats::hlo {

std::string quote(std::string_view bytes, Escapes escapes) {
  std::string out = "\"";
  for (const char c : bytes) {
    if (c == '"' || c == '\\') out += '\\';
    if (' ' <= c && c <= '~') {
      out += c;
    } else {
      out += text(escapes == Escapes::Hlo ? "\\{:03o}" : "\\{:02X}", int{static_cast<unsigned char>(c)});
    }
  }
  return out + '"';
}

}  // namespace rabbet::formats::hlo
