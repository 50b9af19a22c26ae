#include "formats/jax_export.h"

#include <algorithm>
#include <cstring>

#include "formats/mlir/bytecode.h"
#include "formats/stablehlo/import.h"

namespace rabbet::formats {
namespace {

// The numbers of two fields in JAX's FlatBuffer table `Exported`.
constexpr int kPlatforms = 9, kModule = 13;

// A minimal FlatBuffer reader. An out-of-bounds read gives zero, which in this format means that a field is absent.
class FlatBuffer {
 public:
  explicit FlatBuffer(std::string_view bytes) : bytes_(bytes) {}

  // Returns the position that the relative offset at `position` points to.
  int64_t follow(int64_t position) const { return position + number<uint32_t>(position); }

  // Returns the position of the vector in field `index` of the root table, or -1 if the field is absent.
  int64_t field(int index) const {
    const int64_t table = follow(0), layout = table - number<int32_t>(table), entry = 4 + 2 * index;
    const int64_t offset = entry < number<uint16_t>(layout) ? number<uint16_t>(layout + entry) : 0;
    return offset == 0 ? -1 : follow(table + offset);
  }

  int64_t length(int64_t vector) const { return std::min<int64_t>(number<uint32_t>(vector), std::ssize(bytes_)); }
  std::string_view string(int64_t vector) const {
    return length(vector) == 0 ? "" : bytes_.substr(vector + 4, length(vector));
  }

 private:
  template <typename T>
  T number(int64_t position) const {
    T value = 0;
    if (position >= 0 && position + sizeof(T) <= bytes_.size())
      std::memcpy(&value, bytes_.data() + position, sizeof(T));
    return value;
  }

  std::string_view bytes_;
};

std::optional<int64_t> platform_index(const FlatBuffer& exported) {
  const int64_t platforms = exported.field(kPlatforms), count = exported.length(platforms);
  if (count <= 1) return std::nullopt;
  for (int64_t i = 0; i < count; ++i) {
    if (exported.string(exported.follow(platforms + 4 * (i + 1))) == "cpu") return i;
  }
  return 0;
}

}  // namespace

bool is_jax_export(std::string_view bytes) {
  const FlatBuffer exported(bytes);
  return mlir::is_bytecode(exported.string(exported.field(kModule)));
}

Module read_jax_export(std::string_view bytes, const ReadOptions& options) {
  const FlatBuffer exported(bytes);
  return stablehlo::import_module(mlir::read_bytecode(exported.string(exported.field(kModule))), options,
                                  platform_index(exported))
      .module;
}

}  // namespace rabbet::formats
