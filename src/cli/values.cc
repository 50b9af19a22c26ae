#include "cli/values.h"

#include <cmath>

#include "base/function_ref.h"
#include "cli/console.h"

namespace rabbet::cli {
namespace {

constexpr int64_t kLongest = 32, kAtEachEnd = 4;

bool is_abridged(const Literal& array, bool full) { return !full && array.type().size() > kLongest; }

std::string describe_values(const Literal& array, bool full) {
  // An empty array may have any number of empty rows.
  if (array.type().size() == 0) return "{}";
  if (!is_abridged(array, full)) return to_string(array);
  std::vector<std::string> first, last;
  for (int64_t i = 0; i < kAtEachEnd; ++i) {
    first.push_back(element_text(array, i));
    last.push_back(element_text(array, array.type().size() - kAtEachEnd + i));
  }
  return text("{{{}, ..., {}}}", join(first, ", "), join(last, ", "));
}

std::string describe_tree(const TupleTree& tree, FunctionRef<std::string()> next_leaf) {
  if (tree.is_leaf) return next_leaf();
  std::vector<std::string> members;
  for (const TupleTree& child : tree.children) members.push_back(describe_tree(child, next_leaf));
  return text("({})", join(members, ", "));
}

// JSON has no infinity or NaN, so those are strings.
std::string json_float(double value) { return text(std::isfinite(value) ? "{}" : "\"{}\"", value); }

std::string json_element(const Literal& array, int64_t i) {
  const ElementType element = array.type().element;
  if (is(element, kComplex)) return text("[{}, {}]", json_float(array.real(i)), json_float(array.real(i, 1)));
  return is(element, kFloat) ? json_float(array.real(i)) : element_text(array, i);
}

}  // namespace

std::string describe_results(std::span<const Literal> results, const TupleTree& tree, bool full) {
  const auto describe = [&](FunctionRef<std::string(const Literal&)> leaf) {
    size_t next = 0;
    return describe_tree(tree, [&] { return next < results.size() ? leaf(results[next++]) : "?"; });
  };
  return describe([](const Literal& array) { return to_string(array.type()); }) + ":" +
         describe([&](const Literal& array) { return describe_values(array, full); });
}

std::string json_string(std::string_view bytes) {
  std::string quoted = "\"";
  for (const char c : printable(bytes)) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::string json_results(std::span<const Literal> results, bool full) {
  std::vector<std::string> objects;
  for (const Literal& array : results) {
    const int64_t size = array.type().bytes() == 0 ? 0 : array.type().size();
    std::string values;
    for (int64_t i = 0; i < (is_abridged(array, full) ? kLongest : size); ++i) {
      values += (i > 0 ? ", " : "") + json_element(array, i);
    }
    objects.push_back(
        text(R"({{"type": "{}", "values": [{}], "abridged": {}}})", array.type(), values, is_abridged(array, full)));
  }
  return text("[{}]", join(objects, ", "));
}

}  // namespace rabbet::cli
