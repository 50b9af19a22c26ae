#include "formats/mlir/document.h"

namespace rabbet::formats::mlir {

DeclaredType DeclaredType::tuple(std::vector<const DeclaredType*> members) {
  int64_t leaf_count = 0;
  for (const DeclaredType* member : members) {
    if (member->kind == Kind::Unsupported) return *member;
    leaf_count += member->leaf_count;
  }
  return {.kind = Kind::Tuple, .members = std::move(members), .leaf_count = leaf_count};
}

bool DeclaredType::is_static() const { return kind == Kind::Array && !contains(array.dims, kDynamic); }

const Attribute* find(const NamedAttributes& attributes, std::string_view name) {
  for (const NamedAttribute& attribute : attributes) {
    if (attribute.name == name) return attribute.value;
  }
  return nullptr;
}

}  // namespace rabbet::formats::mlir
