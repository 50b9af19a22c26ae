#include "formats/zip.h"

#include <zlib.h>

#include "formats/bytes.h"
#include "formats/compression.h"

namespace rabbet::formats {
namespace {

constexpr std::string_view kMember = "PK\3\4", kEntry = "PK\1\2", kEnd = "PK\5\6", kWideEnd = "PK\6\6",
                           kWideLocator = "PK\6\7";
// This value in a 32-bit field says that the real value is among the ZIP64 extra fields.
constexpr uint64_t kElsewhere = 0xFFFFFFFF;
constexpr uint64_t kWideFields = 1, kWideVersion = 45, kStored = 0, kDeflated = 8;

uint32_t checksum_of(std::string_view bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

uint64_t find_directory(std::string_view archive) {
  const size_t end = archive.rfind(kEnd);
  if (end == std::string_view::npos) throw invalid({}, "the zip archive has no directory; it may be cut short");
  constexpr size_t kLocatorBytes = 20;
  if (end < kLocatorBytes || !archive.substr(end - kLocatorBytes).starts_with(kWideLocator)) {
    return number_at(archive, end + 16, 4);
  }
  return number_at(bytes_at(archive, number_at(archive, end - 12, 8), 56), 48, 8);
}

std::string_view wide_fields_in(std::string_view extensions) {
  for (size_t at = 0; at < extensions.size();) {
    const std::string_view fields = bytes_at(extensions, at + 4, number_at(extensions, at + 2, 2));
    if (number_at(extensions, at, 2) == kWideFields) return fields;
    at += 4 + fields.size();
  }
  return {};
}

// Each field is a value and its width in bytes.
void append_fields(std::string& out, std::initializer_list<std::pair<uint64_t, int>> fields) {
  for (const auto& [value, width] : fields) append_number(out, value, width);
}

}  // namespace

void for_each_member(std::string_view archive,
                     FunctionRef<void(std::string_view name, std::string_view contents)> visit) {
  uint64_t unread = archive.size();
  for (uint64_t at = find_directory(archive); bytes_at(archive, at, 4) == kEntry;) {
    const auto field = [&](int offset, int width) { return number_at(archive, at + offset, width); };
    const std::string_view name = bytes_at(archive, at + 46, field(28, 2));
    std::string_view wide = wide_fields_in(bytes_at(archive, at + 46 + name.size(), field(30, 2)));
    const auto wide_field = [&](int offset) {
      if (field(offset, 4) != kElsewhere) return field(offset, 4);
      const uint64_t value = number_at(wide, 0, 8);
      wide.remove_prefix(8);
      return value;
    };
    const uint64_t size = wide_field(24), stored_size = wide_field(20), start = wide_field(42), method = field(10, 2);
    if (method != kStored && method != kDeflated) {
      throw unimplemented({}, "at byte {}: no support for the compression method {}", at, method);
    }
    if (stored_size > unread) throw invalid({}, "at byte {}: the members are larger than the archive", at);
    unread -= stored_size;
    const std::string_view header = bytes_at(archive, start, 30);
    const uint64_t data = start + header.size() + number_at(header, 26, 2) + number_at(header, 28, 2);
    const std::string_view stored = bytes_at(archive, data, stored_size);
    const std::string inflated = method == kDeflated ? decompress_bare(stored, size) : "";
    const std::string_view contents = method == kDeflated ? inflated : stored;
    if (checksum_of(contents) != field(16, 4)) throw invalid({}, "at byte {}: {} fails its checksum", data, name);
    visit(name, contents);
    at += 46 + name.size() + field(30, 2) + field(32, 2);
  }
}

// Always writes ZIP64 sizes and offsets, so that large archives need no code path of their own.
void ZipWriter::add(std::string_view name, std::string_view contents) {
  constexpr uint64_t kEpoch = 0x21 << 16;  // The first of January 1980.
  const uint64_t size = contents.size(), start = members_.size();
  std::string common;
  append_fields(common, {{kWideVersion, 2}, {0, 2}, {kStored, 2}, {kEpoch, 4}, {checksum_of(contents), 4}});
  append_fields(common, {{kElsewhere, 4}, {kElsewhere, 4}, {name.size(), 2}});

  members_.append(kMember).append(common);
  append_number(members_, 20, 2);
  append_fields(members_.append(name), {{kWideFields, 2}, {16, 2}, {size, 8}, {size, 8}});
  members_.append(contents);

  append_number(directory_.append(kEntry), kWideVersion, 2);
  append_fields(directory_.append(common), {{28, 2}, {0, 2}, {0, 2}, {0, 2}, {0, 4}, {kElsewhere, 4}});
  append_fields(directory_.append(name), {{kWideFields, 2}, {24, 2}, {size, 8}, {size, 8}, {start, 8}});
  ++count_;
}

std::string ZipWriter::finish() && {
  const uint64_t start = members_.size(), size = directory_.size();
  std::string archive = std::move(members_.append(directory_));
  // Readers recognise an empty archive only if it starts with the plain end record, so it gets no ZIP64 records.
  if (count_ == 0) return std::string(kEnd).append(18, '\0');
  append_fields(archive.append(kWideEnd), {{44, 8}, {kWideVersion, 2}, {kWideVersion, 2}, {0, 8}});
  append_fields(archive, {{count_, 8}, {count_, 8}, {size, 8}, {start, 8}});
  append_fields(archive.append(kWideLocator), {{0, 4}, {start + size, 8}, {1, 4}});
  append_fields(archive.append(kEnd), {{0, 4}, {kElsewhere, 4}, {kElsewhere, 4}, {kElsewhere, 4}, {0, 2}});
  return archive;
}

}  // namespace rabbet::formats
