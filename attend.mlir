module @jit__lambda attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1x1024x4x16xf32>, %arg1: tensor<1x1024x4x16xf32>, %arg2: tensor<1x1024x4x16xf32>) -> (tensor<f32> {jax.result_info = "result[0]"}, tensor<1x1024x4x16xf32> {jax.result_info = "result[1][0]"}, tensor<1x1024x4x16xf32> {jax.result_info = "result[1][1]"}, tensor<1x1024x4x16xf32> {jax.result_info = "result[1][2]"}) {
    %0 = stablehlo.iota dim = 0 : tensor<1024xi32>
    %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<1024xi32>) -> tensor<1024x1xi32>
    %2 = stablehlo.iota dim = 0 : tensor<1024xi32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [1] : (tensor<1024xi32>) -> tensor<1x1024xi32>
    %4 = stablehlo.broadcast_in_dim %1, dims = [0, 1] : (tensor<1024x1xi32>) -> tensor<1024x1024xi32>
    %5 = stablehlo.broadcast_in_dim %3, dims = [0, 1] : (tensor<1x1024xi32>) -> tensor<1024x1024xi32>
    %6 = stablehlo.subtract %4, %5 : tensor<1024x1024xi32>
    %7 = stablehlo.abs %6 : tensor<1024x1024xi32>
    %cst = stablehlo.constant dense<8.000000e+00> : tensor<f32>
    %8 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<1x1024x4x16xf32>
    %9 = stablehlo.divide %arg0, %8 : tensor<1x1024x4x16xf32>
    %10 = stablehlo.dot_general %9, %arg1, batching_dims = [0, 2] x [0, 2], contracting_dims = [3] x [3], precision = [DEFAULT, DEFAULT] : (tensor<1x1024x4x16xf32>, tensor<1x1024x4x16xf32>) -> tensor<1x4x1024x1024xf32>
    %11 = stablehlo.convert %7 : (tensor<1024x1024xi32>) -> tensor<1024x1024xf32>
    %cst_0 = stablehlo.constant dense<0.00999999977> : tensor<f32>
    %12 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<1024x1024xf32>
    %13 = stablehlo.multiply %12, %11 : tensor<1024x1024xf32>
    %14 = stablehlo.convert %13 : tensor<1024x1024xf32>
    %15 = stablehlo.broadcast_in_dim %14, dims = [2, 3] : (tensor<1024x1024xf32>) -> tensor<1x1x1024x1024xf32>
    %16 = stablehlo.broadcast_in_dim %15, dims = [0, 1, 2, 3] : (tensor<1x1x1024x1024xf32>) -> tensor<1x4x1024x1024xf32>
    %17 = stablehlo.subtract %10, %16 : tensor<1x4x1024x1024xf32>
    %cst_1 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %18 = stablehlo.reduce(%17 init: %cst_1) applies stablehlo.maximum across dimensions = [3] : (tensor<1x4x1024x1024xf32>, tensor<f32>) -> tensor<1x4x1024xf32>
    %cst_2 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %19 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<1x4x1024xf32>
    %20 = stablehlo.maximum %19, %18 : tensor<1x4x1024xf32>
    %21 = stablehlo.broadcast_in_dim %20, dims = [0, 1, 2] : (tensor<1x4x1024xf32>) -> tensor<1x4x1024x1xf32>
    %22 = stablehlo.broadcast_in_dim %21, dims = [0, 1, 2, 3] : (tensor<1x4x1024x1xf32>) -> tensor<1x4x1024x1024xf32>
    %23 = stablehlo.subtract %17, %22 : tensor<1x4x1024x1024xf32>
    %24 = stablehlo.exponential %23 : tensor<1x4x1024x1024xf32>
    %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %25 = stablehlo.reduce(%24 init: %cst_3) applies stablehlo.add across dimensions = [3] : (tensor<1x4x1024x1024xf32>, tensor<f32>) -> tensor<1x4x1024xf32>
    %26 = stablehlo.broadcast_in_dim %25, dims = [0, 1, 2] : (tensor<1x4x1024xf32>) -> tensor<1x4x1024x1xf32>
    %27 = stablehlo.broadcast_in_dim %26, dims = [0, 1, 2, 3] : (tensor<1x4x1024x1xf32>) -> tensor<1x4x1024x1024xf32>
    %28 = stablehlo.divide %24, %27 : tensor<1x4x1024x1024xf32>
    %29 = stablehlo.dot_general %arg2, %28, batching_dims = [0, 2] x [0, 1], contracting_dims = [1] x [3], precision = [DEFAULT, DEFAULT] : (tensor<1x1024x4x16xf32>, tensor<1x4x1024x1024xf32>) -> tensor<1x4x16x1024xf32>
    %30 = stablehlo.transpose %29, dims = [0, 3, 1, 2] : (tensor<1x4x16x1024xf32>) -> tensor<1x1024x4x16xf32>
    %31 = stablehlo.sine %30 : tensor<1x1024x4x16xf32>
    %32 = stablehlo.cosine %30 : tensor<1x1024x4x16xf32>
    %cst_4 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %33 = stablehlo.reduce(%31 init: %cst_4) applies stablehlo.add across dimensions = [0, 1, 2, 3] : (tensor<1x1024x4x16xf32>, tensor<f32>) -> tensor<f32>
    %cst_5 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %34 = stablehlo.broadcast_in_dim %cst_5, dims = [] : (tensor<f32>) -> tensor<1x1024x4x16xf32>
    %35 = stablehlo.multiply %34, %32 : tensor<1x1024x4x16xf32>
    %36 = stablehlo.transpose %35, dims = [0, 2, 3, 1] : (tensor<1x1024x4x16xf32>) -> tensor<1x4x16x1024xf32>
    %37 = stablehlo.dot_general %36, %arg2, batching_dims = [0, 1] x [0, 2], contracting_dims = [2] x [3], precision = [DEFAULT, DEFAULT] : (tensor<1x4x16x1024xf32>, tensor<1x1024x4x16xf32>) -> tensor<1x4x1024x1024xf32>
    %38 = stablehlo.dot_general %36, %28, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [2], precision = [DEFAULT, DEFAULT] : (tensor<1x4x16x1024xf32>, tensor<1x4x1024x1024xf32>) -> tensor<1x4x16x1024xf32>
    %39 = stablehlo.transpose %38, dims = [0, 3, 1, 2] : (tensor<1x4x16x1024xf32>) -> tensor<1x1024x4x16xf32>
    %40 = stablehlo.multiply %28, %37 : tensor<1x4x1024x1024xf32>
    %41 = stablehlo.negate %40 : tensor<1x4x1024x1024xf32>
    %cst_6 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %42 = stablehlo.reduce(%41 init: %cst_6) applies stablehlo.add across dimensions = [3] : (tensor<1x4x1024x1024xf32>, tensor<f32>) -> tensor<1x4x1024xf32>
    %43 = stablehlo.reshape %42 : (tensor<1x4x1024xf32>) -> tensor<1x4x1024x1xf32>
    %44 = stablehlo.reshape %43 : (tensor<1x4x1024x1xf32>) -> tensor<4x1024xf32>
    %45 = stablehlo.broadcast_in_dim %44, dims = [1, 2] : (tensor<4x1024xf32>) -> tensor<1x4x1024xf32>
    %46 = stablehlo.broadcast_in_dim %45, dims = [0, 1, 2] : (tensor<1x4x1024xf32>) -> tensor<1x4x1024x1024xf32>
    %47 = stablehlo.multiply %28, %46 : tensor<1x4x1024x1024xf32>
    %48 = stablehlo.add %40, %47 : tensor<1x4x1024x1024xf32>
    %49 = stablehlo.dot_general %48, %9, batching_dims = [0, 1] x [0, 2], contracting_dims = [2] x [1], precision = [DEFAULT, DEFAULT] : (tensor<1x4x1024x1024xf32>, tensor<1x1024x4x16xf32>) -> tensor<1x4x1024x16xf32>
    %50 = stablehlo.transpose %49, dims = [0, 2, 1, 3] : (tensor<1x4x1024x16xf32>) -> tensor<1x1024x4x16xf32>
    %51 = stablehlo.dot_general %48, %arg1, batching_dims = [0, 1] x [0, 2], contracting_dims = [3] x [1], precision = [DEFAULT, DEFAULT] : (tensor<1x4x1024x1024xf32>, tensor<1x1024x4x16xf32>) -> tensor<1x4x1024x16xf32>
    %52 = stablehlo.transpose %51, dims = [0, 2, 1, 3] : (tensor<1x4x1024x16xf32>) -> tensor<1x1024x4x16xf32>
    %cst_7 = stablehlo.constant dense<8.000000e+00> : tensor<f32>
    %53 = stablehlo.broadcast_in_dim %cst_7, dims = [] : (tensor<f32>) -> tensor<1x1024x4x16xf32>
    %54 = stablehlo.divide %52, %53 : tensor<1x1024x4x16xf32>
    return %33, %54, %50, %39 : tensor<f32>, tensor<1x1024x4x16xf32>, tensor<1x1024x4x16xf32>, tensor<1x1024x4x16xf32>
  }
}
