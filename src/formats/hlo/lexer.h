#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/function_ref.h"
#include "formats/hlo/strings.h"

namespace rabbet::formats::hlo {

// A cursor over HLO or MLIR text, which always rests after white space and comments. The parser asks for the token that
// it expects, as "1x2" or "0_1" mean different things in different places. Copy a lexer to look ahead.
class Lexer {
 public:
  Lexer(std::string_view source, std::string_view file, int first_line = 1);

  bool at_end() const { return position_ == source_.size(); }
  size_t remaining() const { return source_.size() - position_; }
  bool sees(std::string_view punctuation) const {
    if (punctuation.size() > remaining()) return false;
    // Most are short or differ at once, so this is quicker than a call of memcmp.
    for (size_t i = 0; i < punctuation.size(); ++i) {
      if (source_[position_ + i] != punctuation[i]) return false;
    }
    return true;
  }
  bool sees_digit() const;
  // The next character, or nothing at the end.
  std::string_view peek() const { return source_.substr(position_, 1); }
  bool accept(std::string_view punctuation) {
    if (!sees(punctuation)) return false;
    consume(punctuation.size());
    return true;
  }
  void expect(std::string_view punctuation) {
    if (!accept(punctuation)) throw_missing(punctuation);
  }

  // A word is a name, a number or a pattern. This gives the next one, or nothing.
  std::string_view peek_word() const;
  // Words, brackets, braces and commas with nothing between them, as in "f32[2,3]{1,0}". At most `longest` characters.
  std::string_view peek_phrase(size_t longest) const;
  bool sees_word(std::string_view word) const { return sees(word) && peek_word().size() == word.size(); }
  bool accept_word(std::string_view word) { return sees_word(word) && accept(word); }
  // `wanted` is for the message if there is none.
  std::string_view word(std::string_view wanted);
  // A word, without the percent sign that may come before it.
  std::string_view name();
  int64_t integer();
  std::string string(Escapes escapes = Escapes::Hlo);
  // An attribute's value of any form, as it is written.
  std::string_view raw_value();

  // `open`, any number of items with commas between them, and `close`.
  void list(std::string_view open, std::string_view close, FunctionRef<void()> item);

  Location location(std::string name = {}) const;
  // "expected `wanted`, got" what is next.
  [[nodiscard]] Error unexpected(std::string_view wanted) const;

 private:
  // Moves on by `count` characters of this line, then past white space and comments.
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

// Whether all of `digits` is a number that fits `number`.
bool parse_number(std::string_view digits, int64_t& number);
bool parse_number(std::string_view digits, uint64_t& number, int base = 10);
bool parse_number(std::string_view digits, double& number);

}  // namespace rabbet::formats::hlo
