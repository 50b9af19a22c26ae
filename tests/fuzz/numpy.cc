#include "formats/numpy.h"

#include "fuzz.h"

void read_input(std::string_view bytes) { rabbet::formats::read_numpy_file(bytes); }
