#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/function_ref.h"
#include "formats/hlo/strings.h"

namespace rabbet::formats::hlo {

// A cursor over HLO or MLIR text, which is always positioned after any white space and comments. There is no token
// stream: the parser asks for the token that it expects, as "1x2" or "0_1" mean different things in different places.
// Copy a lexer to look ahead.
class Lexer {
 public:
  Lexer(std::string_view source, std::string_view file, int first_line = 1);

  bool at_end() const { return position_ == source_.size(); }
  size_t remaining() const { return source_.size() - position_; }
  bool sees(std::string_view punctuation) const {
    if (punctuation.size() > remaining()) return false;
    // Most tokens are short or differ in the first character, so this loop is faster than a call of memcmp.
    for (size_t i = 0; i < punctuation.size(); ++i) {
      if (source_[position_ + i] != punctuation[i]) return false;
    }
    return true;
  }
  bool sees_digit() const;
  // The next character, or empty at the end of the text.
  std::string_view peek() const { return source_.substr(position_, 1); }
  bool accept(std::string_view punctuation) {
    if (!sees(punctuation)) return false;
    consume(punctuation.size());
    return true;
  }
  void expect(std::string_view punctuation) {
    if (!accept(punctuation)) throw_missing(punctuation);
  }

  // The next word, or empty if there is none. A word is a name, a number, or a pattern such as "0_1x2_2".
  std::string_view peek_word() const;
  // The next run of words, brackets, braces and commas, such as "f32[2,3]{1,0}", up to `longest` characters.
  std::string_view peek_phrase(size_t longest) const;
  bool sees_word(std::string_view word) const { return sees(word) && peek_word().size() == word.size(); }
  bool accept_word(std::string_view word) { return sees_word(word) && accept(word); }
  // Consumes a word. If there is none, throws an error that says that `wanted` was expected.
  std::string_view word(std::string_view wanted);
  // Consumes a word, and drops the percent sign that may come before it.
  std::string_view name();
  int64_t integer();
  std::string string(Escapes escapes = Escapes::Hlo);
  // Consumes an attribute's value of any form, and returns its text unparsed.
  std::string_view raw_value();

  // Parses a comma-separated list between `open` and `close`, calling `item` to parse each element.
  void list(std::string_view open, std::string_view close, FunctionRef<void()> item);

  Location location(std::string name = {}) const;
  // The error "expected `wanted`, got ...", which quotes the next token.
  [[nodiscard]] Error unexpected(std::string_view wanted) const;

 private:
  // Advances by `count` characters, none of them a line break, and then past white space and comments.
  void consume(size_t count) {
    position_ += count;
    if (!at_end() && (source_[position_] <= ' ' || source_[position_] == '/')) skip_blanks();
  }
  void skip_blanks();
  void move_to(size_t position);
  size_t end_of_string(size_t start) const;
  [[noreturn]] void throw_missing(std::string_view punctuation) const;

  std::string_view source_;
  std::string_view file_;
  size_t position_ = 0;
  size_t line_start_ = 0;
  int line_;
};

// Parses `digits` into `number`. Returns false unless the whole string is a number in range.
bool parse_number(std::string_view digits, int64_t& number);
bool parse_number(std::string_view digits, uint64_t& number, int base = 10);
bool parse_number(std::string_view digits, double& number);

}  // namespace rabbet::formats::hlo
