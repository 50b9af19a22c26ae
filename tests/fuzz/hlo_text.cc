#include "formats/hlo_text.h"

#include "fuzz.h"

void read_input(std::string_view bytes) { rabbet::formats::read_hlo_text(bytes); }
