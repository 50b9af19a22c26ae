#include "formats/program_file.h"

#include "fuzz.h"

void read_input(std::string_view bytes) {
  for (const rabbet::formats::Reading& reading :
       rabbet::formats::read_program_file(bytes, "input", {.takes_bounded_results = true})) {
    if (const auto* error = std::get_if<rabbet::Error>(&reading)) throw *error;
  }
}
