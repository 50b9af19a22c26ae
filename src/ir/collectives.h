#pragma once

#include <vector>

#include "ir/builder.h"

// What readers and passes share about collectives.

namespace rabbet {

// The mode of a collective, from the attributes that StableHLO and HLO give it.
GroupMode group_mode(Op op, bool has_channel, bool uses_global_ids);

// The groups or pairs of `node`, as ranks in `grid`. Throws InvalidArgument if they do not suit the grid or the arrays.
std::vector<Dims> ranks_of(const Node& node, const Grid& grid);

// The smallest grid that has `least`'s devices and all those that `graph` needs.
Grid grid_for(const Graph& graph, Grid least);

// An all-to-all that splits `x` along the axis of `attrs` among a group of `size` devices, and concatenates what
// arrives along `join_axis`.
Value add_all_to_all(Builder& builder, Value x, const CollectiveAttrs& attrs, int64_t join_axis, int64_t size);

// What a device gives in place of a result that another one computes.
Value blank(Builder& builder, const Type& type);

// `dims` with `axis` cut in two, of which the first has `count` elements.
Dims with_axis_split(Dims dims, int64_t axis, int64_t count);

}  // namespace rabbet
