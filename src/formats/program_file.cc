#include "formats/program_file.h"

#include <algorithm>

#include "base/function_ref.h"
#include "formats/compression.h"
#include "formats/hlo/import.h"
#include "formats/hlo/parse.h"
#include "formats/hlo_proto.h"
#include "formats/jax_export.h"
#include "formats/mlir/bytecode.h"
#include "formats/mlir/text.h"
#include "formats/records.h"
#include "formats/stablehlo/import.h"
#include "formats/stablehlo_text.h"

namespace rabbet::formats {
namespace {

bool is_binary(std::string_view bytes) {
  // UTF-16 counts as text, so that a text parser can tell the user to save the file as UTF-8.
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return false;
  constexpr size_t kEnough = 1024;
  return std::ranges::any_of(bytes.substr(0, kEnough),
                             [](unsigned char c) { return c < ' ' && (c < '\t' || c > '\r'); });
}

// Returns `source` without its leading byte-order mark, white space and line comments.
std::string_view first_words(std::string_view source) {
  if (source.starts_with("\xEF\xBB\xBF")) source.remove_prefix(3);
  while (true) {
    source.remove_prefix(std::min(source.find_first_not_of(" \t\r\n"), source.size()));
    if (!source.starts_with("//")) return source;
    source.remove_prefix(std::min(source.find_first_of("\r\n"), source.size()));
  }
}

bool is_mlir(std::string_view source) {
  constexpr std::string_view kOpenings[] = {
      "module ",   "module\t", "module\n", "module\r", "module{", "module@", "builtin.module",
      "func.func", "func @",   "sdy.mesh", "{-#",      "\"",      "#",       "!"};
  const std::string_view start = first_words(source);
  return std::ranges::any_of(kOpenings, [&](std::string_view opening) { return start.starts_with(opening); });
}

class Reader {
 public:
  Reader(const std::string& file, const ReadOptions& options) : file_(file), options_(options) {}

  std::vector<Reading> run(std::string_view bytes) && {
    attempt([&] { is_compressed(bytes) ? read(decompress(bytes)) : read(bytes); });
    if (readings_.empty()) readings_.emplace_back(invalid({}, "the file holds no program"));
    return std::move(readings_);
  }

 private:
  void attempt(FunctionRef<void()> work) {
    try {
      work();
    } catch (...) {
      readings_.emplace_back(current_error());
    }
  }

  void read(std::string_view bytes) {
    if (bytes.starts_with("ML\xEFR")) {
      readings_ = stablehlo::import_each(mlir::read_bytecode(bytes), options_);
    } else if (is_jax_export(bytes)) {
      readings_.emplace_back(Recording{.module = read_jax_export(bytes, options_)});
    } else if (is_record_file(bytes)) {
      for_each_record(bytes, [&](std::string_view record) {
        attempt([&] { readings_.emplace_back(read_hlo_proto(record, options_)); });
      });
    } else if (is_binary(bytes)) {
      readings_.emplace_back(read_hlo_proto(bytes, options_));
    } else if (is_mlir(bytes)) {
      read_mlir(bytes);
    } else if (!first_words(bytes).empty()) {
      readings_.emplace_back(hlo::import_module(hlo::parse_module(bytes, file_, options_.make_up_constant), options_));
    }
  }

  void read_mlir(std::string_view source) {
    for (const Chunk& chunk : split_chunks(source)) {
      attempt([&] {
        const mlir::Document document = mlir::read_text(chunk.text, file_, chunk.first_line);
        std::ranges::move(stablehlo::import_programs(document, options_), std::back_inserter(readings_));
      });
    }
  }

  const std::string& file_;
  const ReadOptions& options_;
  std::vector<Reading> readings_;
};

}  // namespace

std::vector<Reading> read_program_file(std::string_view bytes, const std::string& file, const ReadOptions& options) {
  return Reader(file, options).run(bytes);
}

}  // namespace rabbet::formats
