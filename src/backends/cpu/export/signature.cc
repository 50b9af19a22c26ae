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

// What C lacks is given as its bits.
std::string c_type_of(ElementType element) {
  const ElementType part = real_type(element);
  if (part == ElementType::Pred) return "bool";
  if (part == ElementType::F32 || part == ElementType::F64) return part == ElementType::F32 ? "float" : "double";
  return text("{}int{}_t", is(part, kSigned) ? "" : "u", 8 * byte_width(part));
}

Dims c_dims_of(const Type& type) { return is(type.element, kComplex) ? concatenated(type.dims, Dims{2}) : type.dims; }

std::string declare(const Type& type, const std::string& name, bool is_read_only) {
  const std::string element = c_type_of(type.element);
  const std::string_view qualifier = is_read_only ? "const " : "";
  const Dims dims = c_dims_of(type);
  if (dims.empty() && is_read_only) return text("{} {}", element, name);
  if (dims.empty() || type.size() == 0) return text("{}{} *{}", qualifier, element, name);
  return text("{}{} {}[{}]", qualifier, element, name, join(dims, "]["));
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

CSignature::CSignature(const Module& module) {
  Names names;
  const auto add = [&](const Type& type, std::string_view wanted, const std::string& fallback, bool is_read_only,
                       const std::string& role) {
    if (type.element == ElementType::Token) return addresses.push_back("nullptr");
    const std::string name = names.choose(wanted, fallback);
    declarations.push_back(declare(type, name, is_read_only));
    remarks.push_back(text("{}: {}", role, type));
    addresses.push_back(text("(void*){}{}", is_read_only && c_dims_of(type).empty() ? "&" : "", name));
  };
  const Graph& entry = *module.entry;
  for (int64_t i = 0; i < std::ssize(entry.parameters); ++i) {
    const auto alias = std::ranges::find(module.aliases, i, &Alias::operand);
    const bool is_updated = alias != module.aliases.end();
    add(entry.parameters[i].type(), module.parameters[i].name, text("argument_{}", i), !is_updated,
        is_updated ? text("in, and out as result {}", alias->result) : "in");
  }
  for (int64_t i = 0; i < std::ssize(entry.results); ++i) {
    if (const auto alias = std::ranges::find(module.aliases, i, &Alias::result); alias != module.aliases.end()) {
      addresses.push_back(addresses[alias->operand]);
    } else {
      add(entry.results[i].type(), module.results[i].name, text("result_{}", i), false, "out");
    }
  }
}

}  // namespace rabbet::cpu
