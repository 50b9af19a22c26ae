// Ops with many attributes, for corruption to reach the rules that read them.
func.func @main(%x: tensor<4x6xf32>, %i: tensor<2x1xi32>, %image: tensor<1x5x2xf32>, %kernel: tensor<3x2x4xf32>)
    -> (tensor<4x6xf32>, tensor<4x4xf32>, tensor<1x3x4xf32>, tensor<2x6xf32>, tensor<4x2xf32>, tensor<?x?xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %rows = "stablehlo.gather"(%x, %i) {
    dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0],
                                          index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 6>} : (tensor<4x6xf32>, tensor<2x1xi32>) -> tensor<2x6xf32>
  %scattered = "stablehlo.scatter"(%x, %i, %rows) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      stablehlo.return %b : tensor<f32>
    }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0],
                                                       scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<4x6xf32>, tensor<2x1xi32>, tensor<2x6xf32>) -> tensor<4x6xf32>
  %sorted = "stablehlo.sort"(%scattered) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %less = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1>
    }) {dimension = -1 : i64} : (tensor<4x6xf32>) -> tensor<4x6xf32>
  %turned = stablehlo.transpose %x, dims = [1, 0] : (tensor<4x6xf32>) -> tensor<6x4xf32>
  %gram = stablehlo.dot_general %x, %turned, contracting_dims = [1] x [0],
    algorithm = <lhs_precision_type = tf32, rhs_precision_type = tf32, accumulation_type = f32, lhs_component_count = 1,
                 rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false>
    : (tensor<4x6xf32>, tensor<6x4xf32>) -> tensor<4x4xf32>
  %features = stablehlo.convolution(%image, %kernel) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
    window = {stride = [2], pad = [[1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x5x2xf32>, tensor<3x2x4xf32>) -> tensor<1x3x4xf32>
  %pooled = "stablehlo.reduce_window"(%x, %zero) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %sum = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
    }) {window_dimensions = array<i64: 2, 1>, window_strides = array<i64: 2, 1>}
    : (tensor<4x6xf32>, tensor<f32>) -> tensor<2x6xf32>
  %padded = stablehlo.pad %x, %zero, low = [1, 0], high = [0, -1], interior = [0, 1]
    : (tensor<4x6xf32>, tensor<f32>) -> tensor<5x10xf32>
  %part = stablehlo.slice %padded [1:5, 0:8:4] : (tensor<5x10xf32>) -> tensor<4x2xf32>
  %size = stablehlo.get_dimension_size %x, dim = 1 : (tensor<4x6xf32>) -> tensor<i32>
  %columns = stablehlo.reshape %size : (tensor<i32>) -> tensor<1xi32>
  %double = stablehlo.add %columns, %columns : tensor<1xi32>
  %two = stablehlo.constant dense<2> : tensor<1xi32>
  %shape = stablehlo.concatenate %double, %two, dim = 0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
  %reshaped = stablehlo.dynamic_reshape %x, %shape : (tensor<4x6xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  return %sorted, %gram, %features, %pooled, %part, %reshaped
      : tensor<4x6xf32>, tensor<4x4xf32>, tensor<1x3x4xf32>, tensor<2x6xf32>, tensor<4x2xf32>, tensor<?x?xf32>
}
