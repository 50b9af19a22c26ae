#include <algorithm>

#include "formats/mlir/unversioned.h"

namespace rabbet::formats::mlir {
namespace {

struct Layout {
  std::string_view ops;  // Space-separated names. StableHLO's ops have no dialect prefix.
  std::string_view properties;
};

// An op has a row for each list of properties that it has had. The reader tells the lists apart by their lengths.
constexpr Layout kLayouts[] = {
    {"arith.addf arith.divf arith.mulf arith.subf arith.truncf", "fastmath?"},
    {"arith.addf arith.divf arith.mulf arith.subf arith.truncf", "fastmath? roundingmode?"},
    {"arith.cmpf", "fastmath? predicate"},
    {"arith.cmpf arith.cmpi", "predicate"},
    {"arith.constant chlo.constant chlo.constant_like sdy.constant shape.const_size constant", "value"},
    {"builtin.module", "sym_name? ..."},
    {"cf.assert shape.cstr_require", "msg"},
    {"chlo.broadcast_compare", "broadcast_dimensions? compare_type? comparison_direction"},
    {"chlo.ragged_dot", "precision_config? ragged_dot_dimension_numbers"},
    {"chlo.scan", "dimension is_associative? is_reverse? ..."},
    {"chlo.top_k", "is_stable? k"},
    {"chlo.top_k", "k"},
    {"func.call", "arg_attrs? callee no_inline? res_attrs?"},
    {"func.call", "callee"},
    {"func.call", "callee no_inline?"},
    {"func.func", "arg_attrs? function_type no_inline? res_attrs? sym_name sym_visibility?"},
    {"func.func", "arg_attrs? function_type no_inline? res_attrs? sym_name sym_visibility? dlti?"},
    {"func.func", "arg_attrs? function_type res_attrs? sym_name sym_visibility?"},
    {"mhlo.topk", "k largest?"},
    {"sdy.manual_computation", "in_shardings manual_axes out_shardings"},
    {"sdy.mesh", "mesh sym_name ..."},
    {"sdy.reshard sdy.sharding_constraint", "sharding ..."},
    {"shape.const_shape", "shape"},
    {"shape.const_witness", "passing"},
    {"all_gather", "all_gather_dim channel_handle? replica_groups use_global_device_ids?"},
    {"all_reduce", "channel_handle? replica_groups use_global_device_ids?"},
    {"all_to_all", "channel_handle? concat_dimension replica_groups split_count split_dimension"},
    {"batch_norm_grad batch_norm_inference batch_norm_training", "epsilon feature_index"},
    {"broadcast", "broadcast_sizes"},
    {"broadcast_in_dim dynamic_broadcast_in_dim", "broadcast_dimensions ..."},
    {"cholesky", "lower?"},
    {"collective_broadcast", "channel_handle? has_dynamic_root? replica_groups"},
    {"collective_broadcast", "channel_handle? replica_groups"},
    {"collective_permute", "channel_handle? source_target_pairs"},
    {"collective_reduce", "channel_handle? has_dynamic_root? replica_groups use_global_device_ids?"},
    {"compare", "compare_type? comparison_direction"},
    {"composite", "composite_attributes? decomposition name version?"},
    {"concatenate get_dimension_size set_dimension_size", "dimension"},
    {"convolution",
     "batch_group_count dimension_numbers feature_group_count lhs_dilation? padding? precision_config? rhs_dilation? "
     "window_reversal? window_strides?"},
    {"cross-replica-sum", "replica_groups"},
    {"custom_call",
     "api_version? backend_config? call_target_name called_computations? has_side_effect? operand_layouts? "
     "output_operand_aliases? result_layouts?"},
    {"custom_call",
     "api_version? backend_config? call_target_name called_computations? has_side_effect? operand_layouts? "
     "output_operand_aliases? result_layouts? result_tilings?"},
    {"dot", "precision_config?"},
    {"dot_general", "algorithm? block_scaling_config? dot_dimension_numbers precision_config? sparsity_config?"},
    {"dot_general", "algorithm? dot_dimension_numbers precision_config?"},
    {"dot_general", "dot_dimension_numbers precision_config?"},
    {"dynamic_conv",
     "batch_group_count dimension_numbers feature_group_count lhs_dilation? precision_config? rhs_dilation? "
     "window_reversal? window_strides?"},
    {"dynamic_gather", "dimension_numbers indices_are_sorted?"},
    {"dynamic_iota iota", "iota_dimension"},
    {"dynamic_slice", "slice_sizes"},
    {"einsum unary_einsum", "einsum_config"},
    {"fft", "fft_length fft_type"},
    {"gather", "dimension_numbers indices_are_sorted? slice_sizes"},
    {"get_tuple_element", "index"},
    {"map reduce reverse", "dimensions"},
    {"pad", "edge_padding_high edge_padding_low interior_padding"},
    {"recv send", "channel_handle is_host_transfer?"},
    {"recv send", "channel_handle is_host_transfer? source_target_pairs?"},
    {"reduce_precision", "exponent_bits mantissa_bits"},
    {"reduce_scatter", "channel_handle? replica_groups scatter_dimension use_global_device_ids?"},
    {"reduce_window", "base_dilations? padding? window_dilations? window_dimensions window_strides?"},
    {"rng", "rng_distribution"},
    {"rng_bit_generator", "rng_algorithm"},
    {"scatter", "indices_are_sorted? scatter_dimension_numbers unique_indices?"},
    {"select_and_scatter", "padding? window_dimensions? window_strides?"},
    {"slice", "limit_indices start_indices strides"},
    {"sort", "dimension? is_stable?"},
    {"torch_index_select", "batch_dims dim"},
    {"transpose", "permutation"},
    {"triangular_solve", "left_side lower transpose_a unit_diagonal"},
    {"tensor.collapse_shape", "reassociation"},
    {"tensor.concat", "dim"},
    {"tensor.expand_shape", "reassociation static_output_shape"},
    {"tensor.expand_shape", "reassociation"},
};

}  // namespace

OpSchema unversioned_op_schema(std::string name) {
  OpSchema schema = {std::move(name)};
  const std::string_view wanted = without_own_dialect(schema.name);
  for (const auto& [ops, properties] : kLayouts) {
    if (ops.find(wanted) == std::string_view::npos || std::ranges::count(split(ops, ' '), wanted) == 0) continue;
    schema.properties.push_back(split(properties, ' '));
  }
  if (schema.properties.empty() && wanted.starts_with("chlo.broadcast_"))
    schema.properties = {{"broadcast_dimensions?"}};
  return schema;
}

}  // namespace rabbet::formats::mlir
