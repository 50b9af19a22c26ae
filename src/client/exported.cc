#include "client/exported.h"

#include <algorithm>

namespace rabbet::client {

runtime::Export::Function read_exported(std::string name, std::string_view bytes, const std::string& file,
                                        const formats::ReadOptions& options,
                                        const std::function<Module(formats::Recording)>& adapt) {
  // Reads the program with `rows` for every symbolic dimension, and also returns whether there was any.
  const auto read = [=](int64_t rows) {
    bool is_open = false;
    formats::ReadOptions sized = options;
    sized.choose_shapes = [&](std::vector<Type> types) {
      is_open = true;
      for (Type& type : types) std::ranges::replace_if(type.dims, [](int64_t size) { return size < 0; }, rows);
      return types;
    };
    std::vector<formats::Reading> readings = formats::read_program_file(bytes, file, sized);
    if (const Error* error = std::get_if<Error>(&readings.front())) throw *error;
    if (readings.size() > 1) throw invalid({}, "the file holds {} programs, but a function is of one", readings.size());
    return std::pair(adapt(std::get<formats::Recording>(std::move(readings.front()))), is_open);
  };
  auto [module, is_open] = read(1);
  runtime::Export::Function function = {std::move(name), std::move(module)};
  if (is_open) function.with_rows = [read](int64_t rows) { return read(rows).first; };
  return function;
}

}  // namespace rabbet::client
