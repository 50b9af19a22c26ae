#pragma once

#include "formats/hlo/lexer.h"
#include "formats/sharding.h"

// Parses and prints the shardings and replica groups of HLO text.

namespace rabbet::formats::hlo {

// Parses "{devices=[2,2]<=[4] last_tile_dim_replicate}", or a tuple of such shardings, one for each array.
std::vector<WrittenSharding> parse_shardings(Lexer& lexer);
std::string to_string(const WrittenSharding& sharding);

// Parses replica groups in any of their forms: "{{0,1},{2,3}}", "[2,2]<=[4]" or "mesh['x'=2,'y'=2] {'y'}".
std::vector<Dims> parse_groups(Lexer& lexer);
std::string groups_text(const std::vector<Dims>& groups);

}  // namespace rabbet::formats::hlo
