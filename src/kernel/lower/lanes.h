#pragma once

#include <span>
#include <vector>

#include "kernel/scalar/element.h"

// Moving lanes between vectors.

namespace rabbet::kernel {

using Elements = std::vector<Element>;

// One lane of a vector, or a scalar.
struct Lane {
  Val source;
  int number = 0;
};

// The vector of these lanes, in about one shuffle for each vector that they come from.
Val assemble(std::span<const Lane> lanes);
// The same for elements that are scalars, some perhaps extracted from vectors.
Element assemble(std::span<const Element> scalars);
// How many instructions assemble() takes for `scalars`.
int assembly_cost(std::span<const Element> scalars);

// These take vectors of one kind, whose number is a power of two. Laid end to end, interleaved vectors hold the first
// lane of each input, then the second of each, and so on.
Vals interleave(const Vals& vectors);
Val deinterleave(Vals interleaved, int64_t which);

// {first, first + 1, ...}, for a shuffle.
std::vector<int> lane_run(int first, int count);

Element splat(Element x, int lanes);
Elements splat_each(Elements elements, int lanes);
Element extract(Element x, int lane);
Element shuffle_lanes(Element a, Element b, const std::vector<int>& pattern);

// Loops and branches carry plain values: these append the parts of `elements`, and replace them from `parts`.
void append_parts(const Elements& elements, Vals& parts);
void take_parts(Elements& elements, std::span<const Val>& parts);

}  // namespace rabbet::kernel
