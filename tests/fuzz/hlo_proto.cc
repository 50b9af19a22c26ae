#include "formats/hlo_proto.h"

#include "fuzz.h"

void read_input(std::string_view bytes) { rabbet::formats::read_hlo_proto(bytes); }
