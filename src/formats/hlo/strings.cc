#include "formats/hlo/strings.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace rabbet::formats::hlo {
namespace {

// Consumes from the front of `rest` a byte that is written with `fewest` to `most` digits.
std::optional<char> take_byte(std::string_view& rest, int base, size_t fewest, size_t most) {
  unsigned char byte = 0;
  const auto [end, error] = std::from_chars(rest.data(), rest.data() + std::min(most, rest.size()), byte, base);
  if (error != std::errc() || end < rest.data() + fewest) return std::nullopt;
  rest.remove_prefix(end - rest.data());
  return static_cast<char>(byte);
}

// Consumes the escape sequence that follows a backslash.
std::optional<char> take_escape(std::string_view& rest, Escapes escapes) {
  constexpr std::string_view kLetters = "abfnrtv\\\"'?", kMeanings = "\a\b\f\n\r\t\v\\\"'?";
  if (rest.empty()) return std::nullopt;
  if (const auto byte = escapes == Escapes::Hlo ? take_byte(rest, 8, 1, 3) : take_byte(rest, 16, 2, 2)) return byte;
  const char letter = rest.front();
  rest.remove_prefix(1);
  if (letter == 'x') return take_byte(rest, 16, 1, 2);
  const size_t index = kLetters.find(letter);
  return index < kLetters.size() ? std::optional(kMeanings[index]) : std::nullopt;
}

}  // namespace

std::string_view find_word(std::string_view words, std::string_view word) {
  for (size_t at = 0; (at = words.find(word, at)) != std::string_view::npos; ++at) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) {
      return words.substr(at, word.size());
    }
  }
  return {};
}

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

std::optional<std::string> unescape(std::string_view body, Escapes escapes) {
  std::string bytes;
  for (size_t plain = 0; (plain = body.find('\\')) != std::string_view::npos;) {
    bytes += body.substr(0, plain);
    body.remove_prefix(plain + 1);
    const std::optional<char> byte = take_escape(body, escapes);
    if (!byte) return std::nullopt;
    bytes += *byte;
  }
  bytes += body;
  return bytes;
}

}  // namespace rabbet::formats::hlo
