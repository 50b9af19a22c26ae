#include "formats/stablehlo_bytecode.h"

#include "formats/jax_export.h"
#include "fuzz.h"

void read_input(std::string_view bytes) {
  using namespace rabbet;
  const std::vector<Type> arguments = {{ElementType::F32, {6}}};
  if (formats::is_jax_export(bytes)) {
    formats::read_jax_export(bytes, {arguments});
  } else {
    formats::read_stablehlo_bytecode(bytes, arguments);
  }
}
