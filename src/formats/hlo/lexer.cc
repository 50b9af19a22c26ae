#include "formats/hlo/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace rabbet::formats::hlo {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kNone = std::string_view::npos;

class Characters {
 public:
  constexpr explicit Characters(std::string_view members, const Characters* others = nullptr) {
    if (others != nullptr) *this = *others;
    for (const unsigned char c : members) is_member_[c] = true;
  }

  bool has(char c) const { return is_member_[static_cast<unsigned char>(c)]; }

  // The longest prefix of `source` that consists of characters in this set.
  std::string_view run_in(std::string_view source) const {
    size_t length = 0;
    while (length < source.size() && has(source[length])) ++length;
    return source.substr(0, length);
  }

 private:
  std::array<bool, 256> is_member_ = {};
};

constexpr Characters kDigits("0123456789");
constexpr Characters kInWord("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_.-+?$", &kDigits);
constexpr Characters kInPhrase("[]{},", &kInWord);
constexpr Characters kSpaces(" \t\n\v\f\r");
constexpr Characters kAfterValue(",)]}/", &kSpaces);
constexpr Characters kOpening("([{"), kClosing(")]}"), kQuotes("\"'");

template <typename T, typename... Base>
bool parse_all(std::string_view digits, T& number, Base... base) {
  const char* const end = digits.data() + digits.size();
  const std::from_chars_result result = std::from_chars(digits.data(), end, number, base...);
  return result.ec == std::errc() && result.ptr == end;
}

}  // namespace

bool parse_number(std::string_view digits, int64_t& number) { return parse_all(digits, number); }
bool parse_number(std::string_view digits, uint64_t& number, int base) { return parse_all(digits, number, base); }
bool parse_number(std::string_view digits, double& number) { return parse_all(digits, number); }

Lexer::Lexer(std::string_view source, std::string_view file, int first_line)
    : source_(source), file_(file), line_(first_line) {
  if (sees("\xFF\xFE") || sees("\xFE\xFF")) throw invalid(location(), "the text is UTF-16; save it as UTF-8");
  if (sees(kByteOrderMark)) source_.remove_prefix(kByteOrderMark.size());
  skip_blanks();
}

void Lexer::move_to(size_t position) {
  for (; position_ < position; ++position_) {
    const char c = source_[position_];
    if (c != '\n' && (c != '\r' || sees("\r\n"))) continue;
    ++line_;
    line_start_ = position_ + 1;
  }
}

void Lexer::skip_blanks() {
  while (!at_end()) {
    if (source_[position_] == ' ') {
      ++position_;
    } else if (kSpaces.has(source_[position_])) {
      move_to(position_ + 1);
    } else if (source_[position_] != '/') {
      return;
    } else if (sees("//")) {
      move_to(std::min(source_.find_first_of("\r\n", position_), source_.size()));
    } else if (sees("/*")) {
      const size_t end = source_.find("*/", position_ + 2);
      if (end == kNone) throw invalid(location(), "this comment never ends");
      move_to(end + 2);
    } else {
      return;
    }
  }
}

bool Lexer::sees_digit() const { return !at_end() && kDigits.has(source_[position_]); }

void Lexer::throw_missing(std::string_view punctuation) const { throw unexpected(text("'{}'", punctuation)); }

std::string_view Lexer::peek_word() const {
  const std::string_view rest = source_.substr(position_);
  size_t length = kInWord.run_in(rest).size();
  // The '-' of a following "->" is not part of the word.
  if (length > 0 && rest.substr(length - 1).starts_with("->")) --length;
  return rest.substr(0, length);
}

std::string_view Lexer::peek_phrase(size_t longest) const {
  return kInPhrase.run_in(source_.substr(position_, longest));
}

std::string_view Lexer::word(std::string_view wanted) {
  const std::string_view word = peek_word();
  if (word.empty()) throw unexpected(wanted);
  consume(word.size());
  return word;
}

std::string_view Lexer::name() {
  accept("%");
  return word("a name");
}

int64_t Lexer::integer() {
  const std::string_view digits = peek_word();
  int64_t number = 0;
  if (!parse_number(digits, number)) throw unexpected("an integer of at most 64 bits");
  consume(digits.size());
  return number;
}

size_t Lexer::end_of_string(size_t start) const {
  for (size_t i = start + 1; i < source_.size(); i += source_[i] == '\\' ? 2 : 1) {
    if (source_[i] == source_[start]) return i + 1;
  }
  throw invalid(location(), "a string never ends");
}

std::string Lexer::string(Escapes escapes) {
  if (!sees("\"") && !sees("'")) throw unexpected("a string");
  const size_t length = end_of_string(position_) - position_;
  std::optional<std::string> bytes = unescape(source_.substr(position_ + 1, length - 2), escapes);
  if (!bytes) throw invalid(location(), "this string has a backslash that escapes nothing");
  move_to(position_ + length);
  skip_blanks();
  return std::move(*bytes);
}

std::string_view Lexer::raw_value() {
  const size_t start = position_;
  size_t end = start;
  // A value ends at a space outside brackets, unless braces follow, as in "f32[2] {1, 2}".
  do {
    int64_t depth = 0;
    for (end = position_; end < source_.size();) {
      const char c = source_[end];
      if (depth == 0 && kAfterValue.has(c)) break;
      depth += kOpening.has(c) ? 1 : kClosing.has(c) ? -1 : 0;
      end = kQuotes.has(c) ? end_of_string(end) : end + 1;
    }
    if (depth > 0) throw invalid(location(), "a bracket in this value is never closed");
    if (end == start) throw unexpected("a value");
    move_to(end);
    skip_blanks();
  } while (sees("{"));
  return source_.substr(start, end - start);
}

void Lexer::list(std::string_view open, std::string_view close, FunctionRef<void()> item) {
  expect(open);
  if (accept(close)) return;
  do {
    item();
  } while (accept(","));
  if (!accept(close)) throw unexpected(text("',' or '{}'", close));
}

Location Lexer::location(std::string name) const {
  return Location({std::string(file_), line_, static_cast<int>(position_ - line_start_ + 1), std::move(name)});
}

Error Lexer::unexpected(std::string_view wanted) const {
  if (at_end()) return invalid(location(), "expected {}, got the end of the text", wanted);
  constexpr size_t kLongest = 40;
  const size_t length = std::clamp<size_t>(peek_word().size(), 1, kLongest);
  return invalid(location(), "expected {}, got {}", wanted, quote(source_.substr(position_, length)));
}

}  // namespace rabbet::formats::hlo
