#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "formats/mlir/document.h"

namespace rabbet::formats::stablehlo {

// Checked access to the attributes of an op or a dictionary. Errors name their owner and its location.
class AttributeReader {
 public:
  AttributeReader(const mlir::NamedAttributes& attributes, std::string_view owner, const Location& location)
      : attributes_(attributes), owner_(owner), location_(location) {}

  std::string_view name() const { return owner_; }
  const Location& location() const { return location_; }
  // Returns null if the attribute is missing or of another kind.
  const mlir::Attribute* find(std::string_view name, mlir::Attribute::Kind kind) const;
  const mlir::Attribute& get(std::string_view name, mlir::Attribute::Kind kind) const;

  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback) != 0; }
  double real(std::string_view name) const;
  std::string_view string(std::string_view name, std::optional<std::string_view> fallback = {}) const;
  // Converts a string attribute to an enumerator, by its index in `names`.
  template <typename Enum>
  Enum choice(std::string_view name, std::initializer_list<std::string_view> names) const {
    return static_cast<Enum>(index_among(name, names));
  }

  // These return an empty result if the attribute is missing.
  Dims integers(std::string_view name) const;
  std::span<const mlir::NamedAttribute> array(std::string_view name) const;
  AttributeReader dictionary(std::string_view name) const;
  // Exactly `count` integers, which are all `fallback` if the attribute is missing.
  Dims integers(std::string_view name, int64_t count, int64_t fallback) const;

  // These read an attribute that is nested in another. `name` is only for error messages.
  Dims integers_in(const mlir::Attribute& attribute, std::string_view name) const;
  Literal vector_in(const mlir::Attribute& attribute, std::string_view name) const;
  AttributeReader dictionary_in(const mlir::Attribute& attribute) const {
    return {attribute.members, owner_, location_};
  }

  template <typename... Args>
  [[nodiscard]] Error invalid(std::string_view pattern, const Args&... arguments) const {
    return rabbet::invalid(location_, "{}: {}", owner_, text(pattern, arguments...));
  }
  template <typename... Args>
  [[nodiscard]] Error unimplemented(std::string_view pattern, const Args&... arguments) const {
    return rabbet::unimplemented(location_, "{}: {}", owner_, text(pattern, arguments...));
  }

 private:
  int index_among(std::string_view name, std::initializer_list<std::string_view> names) const;

  const mlir::NamedAttributes& attributes_;
  std::string_view owner_;
  const Location& location_;
};

}  // namespace rabbet::formats::stablehlo
