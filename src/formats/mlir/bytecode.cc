// Reads MLIR bytecode into a Document. After the magic number, the version and the producer's name, a file is a list of
// sections. Most are tables (strings, op names, attributes and types, properties), which the IR section refers to by
// index. For example, `%2 = add %0, %1` is stored as these fields, all varints but the mask:
//
//   op name   mask of the parts present    location    results   operands
//   index     kHasResults | kHasOperands   attribute   1, type   2, slot 0, slot 1
//
// Results have no names: each takes the next free slot. entries.h decodes the attributes and types on demand.

#include "formats/mlir/bytecode.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "formats/mlir/entries.h"
#include "formats/mlir/unversioned.h"
#include "formats/mlir/vhlo.h"
#include "ir/graph.h"

namespace rabbet::formats::mlir {
namespace {

constexpr std::string_view kMagic = "ML\xEFR";

// The bytecode version that introduced each feature.
constexpr uint64_t kDialectVersions = 1, kNestedSections = 2, kUseListOrders = 3, kOptionalArgumentLocations = 4,
                   kProperties = 5, kNewestVersion = 6;

enum SectionId : uint8_t {
  kStrings = 0,
  kDialects = 1,
  kEntryData = 2,
  kEntrySizes = 3,
  kIr = 4,
  kResourceData = 5,
  kResourceSizes = 6,
  kPropertyLists = 8
};
constexpr int kSectionCount = 9;

// The bits of the mask that says which parts of an op are present.
constexpr uint8_t kHasAttributes = 1, kHasResults = 2, kHasOperands = 4, kHasSuccessors = 8, kHasRegions = 16,
                  kHasUseListOrders = 32, kHasProperties = 64;

std::vector<std::string_view> read_strings(ByteReader in) {
  std::vector<std::string_view> strings(in.length());
  std::vector<uint64_t> sizes(strings.size());
  for (size_t i = sizes.size(); i-- > 0;) sizes[i] = in.varint();
  for (size_t i = 0; i < sizes.size(); ++i) strings[i] = in.bytes(sizes[i]).substr(0, sizes[i] - 1);  // Drops the NUL.
  return strings;
}

std::vector<std::string_view> read_property_lists(ByteReader in) {
  std::vector<std::string_view> lists(in.empty() ? 0 : in.length());
  for (std::string_view& list : lists) list = in.blob();
  return lists;
}

// Chooses among the property lists that the op has had in different releases. Each property is one varint, so their
// count identifies the list. Returns null if none matches.
const std::vector<std::string_view>* layout_of(const OpSchema& schema, ByteReader properties) {
  if (schema.properties.front().back() == "...") return &schema.properties.front();
  size_t count = 0;
  for (; !properties.empty(); ++count) properties.varint();
  const auto found = std::ranges::find(schema.properties, count, &std::vector<std::string_view>::size);
  return found != schema.properties.end() ? &*found : nullptr;
}

class BytecodeReader {
 public:
  explicit BytecodeReader(std::string_view bytes) : file_(bytes) {}

  Document read() && {
    const std::array<std::string_view, kSectionCount> sections = read_sections();
    strings_ = read_strings(ByteReader(sections[kStrings]));
    property_lists_ = read_property_lists(ByteReader(sections[kPropertyLists]));
    const std::vector<Dialect> dialects = read_dialects(ByteReader(sections[kDialects]));
    read_resources(ByteReader(sections[kResourceSizes]), ByteReader(sections[kResourceData]));
    entries_.emplace(document_, strings_, dialects, resource_keys_, sections[kEntrySizes], sections[kEntryData]);

    ByteReader in(sections[kIr]);
    Region top = read_block(in);
    if (top.operations.size() != 1) throw_corrupt("it does not hold one module");
    document_.module = std::move(top.operations.front());
    return std::move(document_);
  }

 private:
  struct Section {
    uint8_t id;
    std::string_view bytes;
  };

  static constexpr ValueId kUndefined = UINT32_MAX;

  void skip_padding(ByteReader& in, uint64_t alignment) const {
    if (!std::has_single_bit(alignment)) throw_corrupt("an alignment is not a power of two");
    in.bytes(static_cast<uint64_t>(file_.data() - in.rest().data()) & (alignment - 1));
  }

  Section read_section(ByteReader& in) const {
    constexpr uint8_t kAligned = 0x80;
    const uint8_t head = in.byte();
    const uint64_t size = in.varint();
    if (head & kAligned) skip_padding(in, in.varint());
    return {static_cast<uint8_t>(head & ~kAligned), in.bytes(size)};
  }

  std::array<std::string_view, kSectionCount> read_sections() {
    if (!file_.starts_with(kMagic)) throw invalid({}, "the program is not MLIR bytecode: it lacks the magic number");
    ByteReader in(file_.substr(kMagic.size()));
    version_ = in.varint();
    producer_ = in.bytes(in.rest().find('\0'));
    in.byte();
    if (version_ > kNewestVersion) {
      throw unimplemented({}, "version {} of MLIR bytecode, from {}, is not supported", version_, producer_);
    }
    std::array<std::string_view, kSectionCount> sections;
    while (!in.empty()) {
      const Section section = read_section(in);
      entry_at(sections, section.id) = section.bytes;
    }
    return sections;
  }

  // Reads a varint that carries a flag from version `since` on. In older versions, the flag is `flag_before`.
  Flagged read_flagged(ByteReader& in, uint64_t since, bool flag_before = false) const {
    return version_ >= since ? in.flagged() : Flagged{in.varint(), flag_before};
  }

  std::vector<Dialect> read_dialects(ByteReader in) {
    std::vector<std::string_view> names(in.length());
    std::vector<Dialect> dialects;
    for (std::string_view& name : names) {
      const auto [string, has_version] = read_flagged(in, kDialectVersions);
      if (has_version) read_section(in);
      name = entry_at(strings_, string);
      dialects.push_back(dialect_named(name));
    }
    if (version_ >= kOptionalArgumentLocations) in.varint();  // Skips the number of op names.
    while (!in.empty()) {
      const std::string_view dialect = entry_at(names, in.varint());
      for (size_t left = in.length(); left > 0; --left) {
        const std::string_view op = entry_at(strings_, read_flagged(in, kProperties).value);
        schemas_.push_back(dialect == "vhlo" ? vhlo_op_schema(op) : unversioned_op_schema(text("{}.{}", dialect, op)));
        document_.op_names.push_back(schemas_.back().name);
      }
    }
    return dialects;
  }

  // Resources come in groups: first those of external tools, which are skipped, and then those of dialects. Attributes
  // refer to the dialects' resources by index.
  void read_resources(ByteReader sizes, ByteReader data) {
    constexpr uint8_t kBlob = 0;
    const uint64_t tool_count = sizes.empty() ? 0 : sizes.varint();
    for (uint64_t group = 0; !sizes.empty(); ++group) {
      sizes.varint();  // Skips the group's owner.
      for (size_t left = sizes.length(); left > 0; --left) {
        const std::string_view key = entry_at(strings_, sizes.varint());
        ByteReader resource(data.bytes(sizes.varint()));
        const bool is_blob = sizes.byte() == kBlob;
        if (group < tool_count) continue;
        resource_keys_.push_back(key);
        if (!is_blob || resource.empty()) continue;
        const uint64_t alignment = resource.varint(), size = resource.varint();
        skip_padding(resource, alignment);
        document_.resources[key] = resource.bytes(size);
      }
    }
  }

  // An operand refers to a value by its slot number. A region's slots are numbered after all those of the enclosing
  // regions, or from zero if the region is isolated from above.
  Region read_region(ByteReader& in) {
    const uint64_t block_count = in.varint();
    if (block_count == 0) return {.arguments = {next_value()}};
    if (block_count > 1) throw_corrupt("a region has several blocks");
    const size_t outer_size = slots_.size();
    const size_t outer_next = std::exchange(next_slot_, outer_size);
    slots_.resize(outer_size + in.length(), kUndefined);
    Region region = read_block(in);
    if (next_slot_ != slots_.size()) throw_corrupt("a region has fewer values than it declares");
    slots_.resize(outer_size);
    next_slot_ = outer_next;
    return region;
  }

  Region read_block(ByteReader& in) {
    const auto [operation_count, has_arguments] = in.flagged();
    std::vector<const DeclaredType*> types(has_arguments ? in.length() : 0);
    std::vector<std::string> labels;
    for (const DeclaredType*& type : types) {
      const auto [index, has_location] = read_flagged(in, kOptionalArgumentLocations, true);
      type = &entries_->type(index);
      const Location location = has_location ? entries_->location(in.varint()) : Location();
      labels.push_back(location ? location->name : "");
    }
    if (has_arguments && version_ >= kUseListOrders && in.byte() != 0) skip_use_list_orders(in, types.size());

    Region region{.arguments = define_values(types), .argument_labels = std::move(labels)};
    for (size_t left = in.fitting(operation_count); left > 0; --left) region.operations.push_back(read_operation(in));
    return region;
  }

  Operation read_operation(ByteReader& in) {
    Operation op;
    const uint64_t name = in.varint();
    entry_at(document_.op_names, name);
    op.name = static_cast<uint32_t>(name);
    const uint8_t parts = in.byte();
    op.location = entries_->location(in.varint());
    if (parts & kHasAttributes) {
      for (const NamedAttribute& attribute : entries_->read_attribute(in).members)
        add_attribute(op.attributes, attribute);
    }
    if (parts & kHasProperties) read_properties(ByteReader(entry_at(property_lists_, in.varint())), op);
    std::vector<const DeclaredType*> types(parts & kHasResults ? in.length() : 0);
    for (const DeclaredType*& type : types) type = &entries_->read_type(in);
    op.operands.resize(parts & kHasOperands ? in.length() : 0);
    for (ValueId& operand : op.operands) operand = read_operand(in);
    if (parts & kHasSuccessors) throw_corrupt("an op branches");
    if (parts & kHasUseListOrders) skip_use_list_orders(in, types.size());
    if (parts & kHasRegions) op.regions = read_regions(in);
    op.results = define_values(types);
    return op;
  }

  void read_properties(ByteReader in, Operation& op) {
    const OpSchema& schema = schemas_[op.name];
    if (schema.properties.empty()) return;
    const std::vector<std::string_view>* names = layout_of(schema, in);
    if (names == nullptr) {
      throw unimplemented(op.location,
                          "{}: {} stores this op in a way that is not known; use text or a portable artifact",
                          schema.name, producer_);
    }
    op.attributes.reserve(op.attributes.size() + names->size());
    for (std::string_view name : *names) {
      if (name == "...") break;
      const bool is_optional = name.ends_with('?');
      name.remove_suffix(is_optional ? 1 : 0);
      const auto [index, is_present] = is_optional ? in.flagged() : Flagged{in.varint(), true};
      if (is_present) add_attribute(op.attributes, {name, &entries_->attribute(index)});
    }
  }

  ValueId read_operand(ByteReader& in) const {
    const std::span visible = std::span(slots_).subspan(first_visible_slot_);
    const ValueId value = entry_at(visible, in.varint());
    if (value == kUndefined) throw_corrupt("a value is used before it is defined");
    return value;
  }

  std::vector<Region> read_regions(ByteReader& in) {
    if (++depth_ > kMaxNesting) throw invalid({}, "regions may nest at most {} deep", kMaxNesting);
    const auto [count, is_isolated] = in.flagged();
    std::optional<ByteReader> section;
    if (is_isolated && version_ >= kNestedSections) section.emplace(read_section(in).bytes);
    ByteReader& source = section ? *section : in;

    const size_t outer_first = first_visible_slot_;
    if (is_isolated) first_visible_slot_ = slots_.size();
    std::vector<Region> regions;
    for (size_t left = source.fitting(count); left > 0; --left) regions.push_back(read_region(source));
    first_visible_slot_ = outer_first;
    --depth_;
    return regions;
  }

  static void skip_use_list_orders(ByteReader& in, size_t value_count) {
    for (size_t left = value_count > 1 ? in.length() : 1; left > 0; --left) {
      if (value_count > 1) in.varint();
      for (uint64_t uses = in.flagged().value; uses > 0; --uses) in.varint();
    }
  }

  ValueId next_value() const { return static_cast<ValueId>(document_.value_types.size()); }

  ValueRange define_values(const std::vector<const DeclaredType*>& types) {
    const ValueRange range{next_value(), static_cast<uint32_t>(types.size())};
    for (const DeclaredType* type : types) {
      entry_at(slots_, next_slot_++) = next_value();
      document_.value_types.push_back(type);
    }
    return range;
  }

  std::string_view file_;
  uint64_t version_ = 0;
  std::string_view producer_;
  std::vector<std::string_view> strings_;
  std::vector<std::string_view> property_lists_;
  std::vector<std::string_view> resource_keys_;
  std::vector<OpSchema> schemas_;  // Indexed like Document::op_names.
  Document document_;
  std::optional<Entries> entries_;

  std::vector<ValueId> slots_;
  size_t first_visible_slot_ = 0;
  size_t next_slot_ = 0;
  int depth_ = 0;
};

}  // namespace

bool is_bytecode(std::string_view bytes) { return bytes.starts_with(kMagic); }

Document read_bytecode(std::string_view bytes) { return BytecodeReader(bytes).read(); }

}  // namespace rabbet::formats::mlir
