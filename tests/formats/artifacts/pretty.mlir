// Each pretty form that the other programs here lack, for comparison with what MLIR's own parser makes of it.
!row = tensor<4xf32>
#axes = array<i64: 1, 0>
func.func @main(%x: !row, %m: tensor<2x2xf32>, %i: tensor<i32>, %state: tensor<2xui64>, %image: tensor<1x2x5x5xf32>)
    -> tuple<!row, tensor<2x2xf32>, tensor<4xi32>, tensor<i32>, tensor<1x1x9x2xf32>, tensor<3x4xf32>, !stablehlo.token> {
  %zero = stablehlo.constant {note = "unused"} dense<0x80000000> : tensor<f32>
  %bytes = stablehlo.constant dense<"0x0000803F000000400000404000008040"> : !row
  %count = stablehlo.iota dim = 0 : tensor<4xi32>
  %kept:2 = stablehlo.optimization_barrier %x, %count : !row, tensor<4xi32>
  stablehlo.optimization_barrier()
  %best, %where = stablehlo.reduce(%kept#0 init: %zero), (%kept#1 init: %i) across dimensions = [0]
    : (!row, tensor<4xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)
  reducer(%a: tensor<f32>, %b: tensor<f32>) (%j: tensor<i32>, %k: tensor<i32>) {
    %wins = stablehlo.compare GT, %a, %b, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %value = stablehlo.select %wins, %a, %b : tensor<i1>, tensor<f32>
    %index = stablehlo.select %wins, %j, %k : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
    stablehlo.return %value, %index : tensor<f32>, tensor<i32>
  }
  %top = stablehlo.reduce(%x init: %best) applies stablehlo.maximum across dimensions = [0]
    : (!row, tensor<f32>) -> tensor<f32>
  %clamped = stablehlo.clamp %zero, %bytes, %top : (tensor<f32>, !row, tensor<f32>) -> !row
  %rounded = stablehlo.reduce_precision %clamped, format = e5m10 : !row
  %z = stablehlo.complex %rounded, %x : tensor<4xcomplex<f32>>
  %spectrum = stablehlo.fft %z, type = IFFT, length = [4] : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  %sizes = stablehlo.abs %spectrum : (tensor<4xcomplex<f32>>) -> !row
  %back = stablehlo.reverse %sizes, dims = [0] : !row
  %pair = stablehlo.dynamic_slice %back, %where, sizes = [2] : (!row, tensor<i32>) -> tensor<2xf32>
  %updated = stablehlo.dynamic_update_slice %x, %pair, %i : (!row, tensor<2xf32>, tensor<i32>) -> !row
  %negated = stablehlo.composite "my.negate" %updated {decomposition = @"negate it"} : (!row) -> !row

  %spread = stablehlo.broadcast_in_dim %pair, dims = [1] : (tensor<2xf32>) -> tensor<2x2xf32>
  %root = stablehlo.cholesky %m, lower = true : tensor<2x2xf32>
  %turned = "stablehlo.transpose"(%root) <{permutation = #axes}> : (tensor<2x2xf32>) -> tensor<2x2xf32>
  %product = stablehlo.dot %turned, %spread, precision = [DEFAULT, HIGHEST]
    : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  %outer = stablehlo.dot_general %product, %pair, batching_dims = [1] x [0], contracting_dims = [] x []
    : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  %summed = stablehlo.einsum %outer, %m, config = "ab,cb->ca" : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>

  %next, %bits = stablehlo.rng_bit_generator %state, algorithm = PHILOX
    : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xui32>)
  %signed = stablehlo.bitcast_convert %bits : (tensor<4xui32>) -> tensor<4xi32>
  %kernel = stablehlo.constant dense<[[[[1.0, 2.0], [3.0, 4.0]], [[5.0, 6.0], [7.0, -8.5e-1]]]]> : tensor<1x2x2x2xf32>
  %features = stablehlo.convolution(%image, %kernel) dim_numbers = [b, f, 1, 0]x[o, i, 0, 1]->[b, f, 0, 1],
    window = {stride = [1, 2], pad = [[0, 1], [0, 0]], lhs_dilate = [2, 1], rhs_dilate = [1, 2], reverse = [false, true]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
    : (tensor<1x2x5x5xf32>, tensor<1x2x2x2xf32>) -> tensor<1x1x9x2xf32>
  %rows = stablehlo.broadcast %x, sizes = [3] : (!row) -> tensor<3x4xf32>
  %first = stablehlo.create_token : !stablehlo.token
  %done = stablehlo.after_all %first, %first : !stablehlo.token
  %all = stablehlo.tuple %negated, %summed, %signed, %where, %features, %rows, %done
    : tuple<!row, tensor<2x2xf32>, tensor<4xi32>, tensor<i32>, tensor<1x1x9x2xf32>, tensor<3x4xf32>, !stablehlo.token>
  func.return %all
    : tuple<!row, tensor<2x2xf32>, tensor<4xi32>, tensor<i32>, tensor<1x1x9x2xf32>, tensor<3x4xf32>, !stablehlo.token>
}

"func.func"() <{function_type = (!row) -> !row, sym_name = "negate it", sym_visibility = "private"}> ({
^bb0(%x: !row):
  %y = "stablehlo.negate"(%x) : (!row) -> !row
  "func.return"(%y) : (!row) -> ()
}) : () -> ()
