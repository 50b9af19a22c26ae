#include "codegen/c/helpers.h"

#include "base/text.h"

namespace rabbet::codegen::c {

std::string bare(const Expression& x) {
  int depth = 0;
  for (size_t i = 0; i + 1 < x.text.size(); ++i) {
    depth += x.text[i] == '(' ? 1 : x.text[i] == ')' ? -1 : 0;
    if (depth == 0) return x.text;
  }
  return depth == 0 ? x.text : x.text.substr(1, x.text.size() - 2);
}

Expression displaced(const Expression& address, int64_t bytes) {
  if (bytes == 0) return address;
  return {text("({} {} {})", bare(address), bytes < 0 ? '-' : '+', std::abs(bytes)), address.kind};
}

// Integers are unsigned, as only those wrap in C. An F16 is held as its bits.
std::string Helpers::type(Kind kind) {
  static constexpr const char* kNames[] = {"void", "bool", "u8", "u16", "u32", "u64", "u16", "f32", "f64", "ptr"};
  const std::string scalar = kNames[static_cast<int>(kind.scalar)];
  if (kind.lanes == 1) return scalar;
  std::string name = text("{}x{}", scalar, kind.lanes);
  if (!defined_.insert(name).second) return name;
  const std::string definition = is_wide(kind)
                                     ? text("typedef struct {{ {} lo, hi; }} {};\n", type(half_of(kind)), name)
                                     : text("VECTOR({}, {}, {});\n", name, scalar, kind.lanes);
  definitions_ += definition;
  return name;
}

std::string Helpers::signed_type(Kind kind) {
  if (kind.scalar == Scalar::Ptr) return "intptr_t";
  const std::string scalar = text("i{}", bit_width(kind.scalar));
  std::string name = kind.lanes == 1 ? scalar : text("{}x{}", scalar, kind.lanes);
  if (kind.lanes > 1 && !is_wide(kind) && defined_.insert(name).second)
    definitions_ += text("VECTOR({}, {}, {});\n", name, scalar, kind.lanes);
  return name;
}

Expression Helpers::call(const std::string& name, Kind result, const Expressions& arguments, Body body) {
  if (defined_.insert(name).second) {
    Expressions parameters;
    std::vector<std::string> declarations;
    for (const Expression& argument : arguments) {
      parameters.push_back({std::string(1, static_cast<char>('a' + parameters.size())), argument.kind});
      declarations.push_back(text("{} {}", type(argument.kind), parameters.back().text));
    }
    // Generating the body defines the helpers that it calls, which must precede this definition.
    const std::string head = text("INLINE {} {}({})", type(result), name, join(declarations, ", "));
    const std::string statements = body(parameters);
    const bool is_short = head.size() + statements.size() < 115 && statements.find('\n') == std::string::npos;
    const std::string_view opening = is_short ? " " : statements.starts_with('#') ? "\n" : "\n  ";
    definitions_ += text("{} {{{}{}{}}}\n", head, opening, statements, is_short ? ' ' : '\n');
  }
  std::vector<std::string> texts;
  for (const Expression& argument : arguments) texts.push_back(bare(argument));
  return {text("{}({})", name, join(texts, ", ")), result};
}

Expression Helpers::define(const std::string& name, Kind result, const Expressions& arguments, Formula formula) {
  return call(name, result, arguments, [&](const Expressions& x) { return text("return {};", bare(formula(x))); });
}

}  // namespace rabbet::codegen::c
