#include "formats/hlo/ffi_config.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/error.h"
#include "formats/hlo/strings.h"

namespace rabbet::formats::hlo {
namespace {

std::string mlir_name(ElementType element) {
  if (is(element, kPred | kInteger)) return text("{}i{}", is(element, kUnsigned) ? "u" : "", bit_width(element));
  if (is(element, kComplex)) return text("complex<{}>", real_type(element));
  // MLIR writes f8e4m3fn as f8E4M3FN.
  std::string name = to_string(element);
  if (bit_width(element) <= 8) std::transform(name.begin() + 1, name.end(), name.begin() + 1, toupper);
  return name;
}

std::string number_text(const Literal& literal, int64_t index, int part) {
  const ElementType element = real_type(literal.type().element);
  if (element == ElementType::Pred) return literal.bits(index) != 0 ? "true" : "false";
  if (is(element, kSigned)) return std::to_string(literal.integer(index));
  if (is(element, kUnsigned)) return std::to_string(literal.bits(index));
  const double value = literal.real(index, part);
  return std::isfinite(value) ? text("{:#}", value) : text("0x{:X}", literal.bits(index, part));
}

std::string literal_text(const Literal& literal) {
  const Type& type = literal.type();
  const std::string name = mlir_name(type.element);
  std::vector<std::string> elements;
  for (int64_t i = 0; i < type.size(); ++i) {
    const std::string real = number_text(literal, i, 0);
    elements.push_back(is(type.element, kComplex) ? text("({},{})", real, number_text(literal, i, 1)) : real);
  }
  if (type.rank() > 0) return text("dense<[{}]> : tensor<{}x{}>", join(elements, ", "), type.size(), name);
  return type.element == ElementType::Pred ? elements[0] : text("{} : {}", elements[0], name);
}

std::string key_text(const std::string& name) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  const bool is_bare = !name.empty() && std::ranges::all_of(name, is_plain) && name[0] > '9';
  return is_bare ? name : quote(name, Escapes::Mlir);
}

}  // namespace

std::string print_ffi_config(const Config& config) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : config) {
    std::string entry = key_text(name) + " = ";
    if (const auto* literal = std::get_if<Literal>(&value)) entry += literal_text(*literal);
    if (const auto* string = std::get_if<std::string>(&value)) entry += quote(*string, Escapes::Mlir);
    if (const auto* members = std::get_if<Config>(&value)) entry += print_ffi_config(*members);
    entries.push_back(std::move(entry));
  }
  return "{" + join(entries, ", ") + "}";
}

}  // namespace rabbet::formats::hlo
