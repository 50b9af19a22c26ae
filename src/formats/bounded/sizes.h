#pragma once

#include <string_view>

#include "formats/recording.h"
#include "ir/builder.h"

// Lowers bounded dynamic sizes, such as that of f32[<=8], which the IR does not have. An importer types each such array
// by its bounds, and emits a custom call for each op that reads or sets a size. `remove_dynamic_sizes` then replaces
// those calls. It carries each size as a scalar beside its array, and masks the padding wherever an op could read it:
//
//   y = f32[<=8] set-dimension-size(x, n)        mask = iota(8) < n
//   s = f32[] reduce(y, 0), to_apply=add         s = reduce(select(mask, x, 0), 0), to_apply=add

namespace rabbet::formats::bounded {

// The targets of those custom calls. The first two are XLA's own, so programs that XLA has optimised contain them too.
inline constexpr std::string_view kGetSizes = "PadToStatic";     // x -> (x at its bounds, an s32 for each axis).
inline constexpr std::string_view kSetSizes = "SliceToDynamic";  // Takes x, and a size for each axis.
inline constexpr std::string_view kReshapeToSizes = "rabbet.dynamic_reshape";  // Takes x, and the result's sizes.
inline constexpr std::string_view kReshapeAlong = "rabbet.bounded_reshape";  // Takes x, and the result's bounded axes.

Value get_size(Builder& builder, Value x, int64_t axis);
Value set_size(Builder& builder, Value x, int64_t axis, Value size);
Value set_sizes(Builder& builder, Value x, const Values& sizes);
Value reshape_to_sizes(Builder& builder, Value x, Dims bounds, const Values& sizes);
// Reshapes `x` to `bounds`. The sizes of the result's `bounded_axes` are inferred from the sizes of `x`.
Value reshape_along(Builder& builder, Value x, Dims bounds, const Dims& bounded_axes);

// A dynamic slice that may run past the end of `x` and read zeros, instead of clamping its starts. A null start is 0.
Value slice_past_end(Builder& builder, Value x, const Values& starts, const Dims& sizes);

// `parameters` lists the bounded axes of the entry's parameters. Each takes its size from `options.argument_types`, or
// else is at its bound. A module with no such axes and none of the calls above is returned unchanged.
Recording remove_dynamic_sizes(Module module, const std::vector<BoundedAxis>& parameters, const ReadOptions& options);

}  // namespace rabbet::formats::bounded
