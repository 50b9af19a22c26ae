#include "formats/stablehlo_text.h"

#include <algorithm>

#include "formats/mlir/text.h"
#include "formats/stablehlo/import.h"

namespace rabbet::formats {

std::vector<Chunk> split_chunks(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF", kSeparator = "// -----", kBlanks = " \t";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::vector<Chunk> chunks;
  size_t chunk_start = 0;
  int first_line = 1;
  bool has_code = false;
  const auto end_chunk = [&](size_t end) {
    if (has_code) chunks.push_back({text.substr(chunk_start, end - chunk_start), first_line});
    has_code = false;
  };
  int number = 1;
  for (size_t start = 0; start < text.size(); ++number) {
    const size_t end =
        std::find_if(text.begin() + start, text.end(), [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
    const size_t next = std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1));
    std::string_view line = text.substr(start, end - start);
    line = line.substr(0, line.find_last_not_of(kBlanks) + 1);
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
    if (line == kSeparator) {
      end_chunk(start);
      chunk_start = next;
      first_line = number + 1;
    }
    has_code |= !line.empty() && !line.starts_with("//");
    start = next;
  }
  end_chunk(text.size());
  return chunks;
}

std::vector<Module> read_stablehlo_text(const Chunk& chunk, const std::string& file,
                                        const std::optional<std::vector<Type>>& argument_types) {
  const mlir::Document document = mlir::read_text(chunk.text, file, chunk.first_line);
  std::vector<Module> modules;
  for (Recording& program : stablehlo::import_programs(document, {argument_types})) {
    modules.push_back(std::move(program.module));
  }
  return modules;
}

}  // namespace rabbet::formats
