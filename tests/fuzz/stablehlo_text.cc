#include "formats/stablehlo_text.h"

#include "fuzz.h"

void read_input(std::string_view bytes) {
  using namespace rabbet;
  const std::vector<Type> arguments = {{ElementType::F32, {6, 4}}};
  for (const formats::Chunk& chunk : formats::split_chunks(bytes)) formats::read_stablehlo_text(chunk, "", arguments);
}
