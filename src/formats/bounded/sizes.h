#pragma once

#include <string_view>

#include "formats/recording.h"
#include "ir/builder.h"

// Bounded dynamic sizes, such as that of f32[<=8]. The IR has none, so a reader gives each such array the type of its
// bounds, and spells what reads or sets a size as a custom call. `remove_dynamic_sizes` then replaces those calls: it
// carries each size as a scalar beside its array, and keeps every op from reading what lies past it.
//
//   y = f32[<=8] set-dimension-size(x, n)        mask = iota(8) < n
//   s = f32[] reduce(y, 0), to_apply=add         s = reduce(select(mask, x, 0), 0), to_apply=add

namespace rabbet::formats::bounded {

// The first two are XLA's own, so its optimised programs have them too.
inline constexpr std::string_view kGetSizes = "PadToStatic";     // Of x: x at its bounds, and an s32 for each axis.
inline constexpr std::string_view kSetSizes = "SliceToDynamic";  // Of (x, a size for each axis).
inline constexpr std::string_view kReshapeToSizes = "rabbet.dynamic_reshape";  // Of the same.
inline constexpr std::string_view kReshapeAlong = "rabbet.bounded_reshape";    // Of (x, the result's bounded axes).

Value get_size(Builder& builder, Value x, int64_t axis);
Value set_size(Builder& builder, Value x, int64_t axis, Value size);
Value set_sizes(Builder& builder, Value x, const Values& sizes);
Value reshape_to_sizes(Builder& builder, Value x, Dims bounds, const Values& sizes);
// The sizes of the result's `bounded_axes` follow from those of `x`.
Value reshape_along(Builder& builder, Value x, Dims bounds, const Dims& bounded_axes);

// A dynamic slice that may run past the end of `x`, where its starts are not moved back. A null start is 0.
Value slice_past_end(Builder& builder, Value x, const Values& starts, const Dims& sizes);

// `parameters` take their sizes from the types of the arguments, or else are full. A module without those or any of
// the calls above is left as it is.
Recording remove_dynamic_sizes(Module module, const std::vector<BoundedAxis>& parameters, const ReadOptions& options);

}  // namespace rabbet::formats::bounded
