#include "backends/cpu/export/signature.h"

#include <algorithm>
#include <set>

namespace rabbet::cpu {
namespace {

// Keywords of C and C++, the macros of their headers that are not in capitals, and the library's own names.
constexpr std::string_view kReserved =
    " I alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class co_await co_return "
    "co_yield compl complex concept const const_cast consteval constexpr constinit continue decltype default delete do "
    "double dynamic_cast else enum errno explicit export extern false float for friend goto if imaginary inline int "
    "linux long mutable namespace new noexcept noreturn not not_eq nullptr operator or or_eq private protected public "
    "rabbet register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast "
    "stderr stdin stdout struct switch template this thread_local throw true try typedef typeid typename typeof "
    "typeof_unqual union unix unsigned using virtual void volatile while workspace xor xor_eq ";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool may_be_taken(const std::string& name) {
  const bool is_like_macro = name.size() > 2 && std::ranges::none_of(name, [](char c) { return c >= 'a'; });
  const bool is_like_type = name.ends_with("_t") && name.size() > 5;
  return is_like_macro || is_like_type || kReserved.find(text(" {} ", name)) != std::string_view::npos;
}

class Names {
 public:
  std::string choose(std::string_view wanted, const std::string& fallback) {
    constexpr size_t kLongest = 60;
    std::string stem = identifier_from(wanted.substr(0, kLongest));
    if (stem.empty() || !is_letter(stem.front())) stem = fallback;
    std::string name = may_be_taken(stem) ? stem + '_' : stem;
    for (int copy = 2; !taken_.insert(name).second; ++copy) name = text("{}_{}", stem, copy);
    return name;
  }

 private:
  std::set<std::string> taken_;
};

// The C type of an element. A type that C lacks becomes an integer that holds its bits.
std::string c_type_of(ElementType element) {
  const ElementType part = real_type(element);
  if (part == ElementType::Pred) return "bool";
  if (part == ElementType::F32 || part == ElementType::F64) return part == ElementType::F32 ? "float" : "double";
  return text("{}int{}_t", is(part, kSigned) ? "" : "u", 8 * byte_width(part));
}

}  // namespace

std::string identifier_from(std::string_view name) {
  std::string identifier;
  for (const char c : name) {
    if (is_letter(c) || (c >= '0' && c <= '9')) {
      identifier += c;
    } else if (!identifier.empty() && identifier.back() != '_') {
      identifier += '_';
    }
  }
  if (identifier.ends_with('_')) identifier.pop_back();
  return identifier;
}

Dims CParameter::dims() const { return is(type.element, kComplex) ? concatenated(type.dims, Dims{2}) : type.dims; }

std::string CParameter::declaration(std::string_view as) const {
  if (is_value()) return text("{} {}", c_type_of(type.element), as);
  const std::string element = text("{}{}", role == Role::Argument ? "const " : "", c_type_of(type.element));
  if ((dims().empty() && !has_rows) || type.size() == 0) return text("{} *{}", element, as);
  return text("{} {}{}{}", element, as, has_rows ? "[]" : "", dims().empty() ? "" : text("[{}]", join(dims(), "][")));
}

std::string CParameter::remark() const {
  const std::string use = role == Role::Updated  ? text("in, and out as result {}", result)
                          : role == Role::Result ? "out"
                                                 : "in";
  if (!has_rows) return text("{}: {}", use, type);
  return text("{}: {}[count{}{}]", use, type.element, type.dims.empty() ? "" : ",", join(type.dims));
}

CSignature::CSignature(const Module& module, const std::vector<bool>& has_rows) : takes_count(!has_rows.empty()) {
  using enum CParameter::Role;
  Names names;
  if (takes_count) names.choose("count", {});
  const auto add = [&](CParameter parameter, const std::string& fallback) {
    if (parameter.type.element == ElementType::Token) return places.push_back(-1);
    parameter.name = names.choose(parameter.name, fallback);
    if (parameter.has_rows) parameter.type.dims.erase(parameter.type.dims.begin());
    places.push_back(std::ssize(parameters));
    parameters.push_back(std::move(parameter));
  };
  const Graph& entry = *module.entry;
  for (int64_t i = 0; i < std::ssize(entry.parameters); ++i) {
    const auto alias = std::ranges::find(module.aliases, i, &Alias::operand);
    const int64_t result = alias != module.aliases.end() ? alias->result : -1;
    add({module.parameters[i].name, entry.parameters[i].type(), result >= 0 ? Updated : Argument,
         takes_count && has_rows[i], result},
        text("argument_{}", i));
  }
  for (int64_t i = 0; i < std::ssize(entry.results); ++i) {
    if (const auto alias = std::ranges::find(module.aliases, i, &Alias::result); alias != module.aliases.end()) {
      places.push_back(places[alias->operand]);
    } else {
      add({module.results[i].name, entry.results[i].type(), Result, takes_count}, text("result_{}", i));
    }
  }
}

}  // namespace rabbet::cpu
