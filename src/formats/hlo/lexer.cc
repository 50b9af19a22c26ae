#include "formats/hlo/lexer.h"

#include <algorithm>
#include <charconv>

namespace rabbet::formats::hlo {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr size_t kNone = std::string_view::npos;

bool is_one_of(char c, std::string_view characters) { return characters.find(c) != kNone; }
bool is_digit(char c) { return '0' <= c && c <= '9'; }
bool is_space(char c) { return c == ' ' || ('\t' <= c && c <= '\r'); }
bool is_in_word(char c) {
  return ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z') || is_digit(c) || c == '_' || c == '.' || c == '-' ||
         c == '+' || c == '?' || c == '$';
}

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
  consume(0);
}

void Lexer::move_to(size_t position) {
  for (; position_ < position; ++position_) {
    const char c = source_[position_];
    if (c != '\n' && (c != '\r' || sees("\r\n"))) continue;
    ++line_;
    line_start_ = position_ + 1;
  }
}

void Lexer::consume(size_t count) {
  move_to(position_ + count);
  while (!at_end()) {
    if (is_space(source_[position_])) {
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

bool Lexer::sees_digit() const { return !at_end() && is_digit(source_[position_]); }

bool Lexer::accept(std::string_view punctuation) {
  if (!sees(punctuation)) return false;
  consume(punctuation.size());
  return true;
}

void Lexer::expect(std::string_view punctuation) {
  if (!accept(punctuation)) throw unexpected(text("'{}'", punctuation));
}

std::string_view Lexer::peek_word() const {
  const std::string_view rest = source_.substr(position_);
  size_t length = 0;
  while (length < rest.size() && is_in_word(rest[length])) ++length;
  // A word stops short of an arrow.
  if (length > 0 && rest.substr(length - 1).starts_with("->")) --length;
  return rest.substr(0, length);
}

bool Lexer::accept_word(std::string_view word) { return peek_word() == word && accept(word); }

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
  consume(length);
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
      if (depth == 0 && (is_space(c) || is_one_of(c, ",)]}/"))) break;
      depth += is_one_of(c, "([{") ? 1 : is_one_of(c, ")]}") ? -1 : 0;
      end = is_one_of(c, "\"'") ? end_of_string(end) : end + 1;
    }
    if (depth > 0) throw invalid(location(), "a bracket in this value is never closed");
    if (end == start) throw unexpected("a value");
    consume(end - position_);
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
