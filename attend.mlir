module @jit__lambda attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1x1024x4x16xf32>, %arg1: tensor<1x1024x4x16xf32>, %arg2: tensor<1x1024x4x16xf32>) -> (tensor<f32> {jax.result_info = "result[0]"}, tensor<1x1024x4x16xf32> {jax.result_info = "result[1][0]"}, tensor<1x1024x4x16xf32> {jax.result_info = "result[1][1]"}, tensor<1x1024x4x16xf32> {jax.result_info = "result[1][2]"}) {
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<1024x1024xf32>
    %1 = call @triu(%0) : (tensor<1024x1024xf32>) -> tensor<1024x1024xf32>
    %2 = stablehlo.dot_general %arg0, %arg1, batching_dims = [0, 2] x [0, 2], contracting_dims = [3] x [3], precision = [DEFAULT, DEFAULT] : (tensor<1x1024x4x16xf32>, tensor<1x1024x4x16xf32>) -> tensor<1x4x1024x1024xf32>
    %cst_0 = stablehlo.constant dense<4.000000e+00> : tensor<f32>
    %3 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<1x4x1024x1024xf32>
    %4 = stablehlo.divide %2, %3 : tensor<1x4x1024x1024xf32>
    %5 = stablehlo.convert %1 : tensor<1024x1024xf32>
    %6 = stablehlo.broadcast_in_dim %5, dims = [2, 3] : (tensor<1024x1024xf32>) -> tensor<1x1x1024x1024xf32>
    %7 = stablehlo.broadcast_in_dim %6, dims = [0, 1, 2, 3] : (tensor<1x1x1024x1024xf32>) -> tensor<1x4x1024x1024xf32>
    %8 = stablehlo.add %4, %7 : tensor<1x4x1024x1024xf32>
    %cst_1 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %9 = stablehlo.reduce(%8 init: %cst_1) applies stablehlo.maximum across dimensions = [3] : (tensor<1x4x1024x1024xf32>, tensor<f32>) -> tensor<1x4x1024xf32>
    %cst_2 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %10 = stablehlo.broadcast_in_dim %cst_2, dims = [] : (tensor<f32>) -> tensor<1x4x1024xf32>
    %11 = stablehlo.maximum %10, %9 : tensor<1x4x1024xf32>
    %12 = stablehlo.broadcast_in_dim %11, dims = [0, 1, 2] : (tensor<1x4x1024xf32>) -> tensor<1x4x1024x1xf32>
    %13 = stablehlo.broadcast_in_dim %12, dims = [0, 1, 2, 3] : (tensor<1x4x1024x1xf32>) -> tensor<1x4x1024x1024xf32>
    %14 = stablehlo.subtract %8, %13 : tensor<1x4x1024x1024xf32>
    %15 = stablehlo.exponential %14 : tensor<1x4x1024x1024xf32>
    %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %16 = stablehlo.reduce(%15 init: %cst_3) applies stablehlo.add across dimensions = [3] : (tensor<1x4x1024x1024xf32>, tensor<f32>) -> tensor<1x4x1024xf32>
    %17 = stablehlo.broadcast_in_dim %16, dims = [0, 1, 2] : (tensor<1x4x1024xf32>) -> tensor<1x4x1024x1xf32>
    %18 = stablehlo.broadcast_in_dim %17, dims = [0, 1, 2, 3] : (tensor<1x4x1024x1xf32>) -> tensor<1x4x1024x1024xf32>
    %19 = stablehlo.divide %15, %18 : tensor<1x4x1024x1024xf32>
    %20 = stablehlo.multiply %17, %17 : tensor<1x4x1024x1xf32>
    %cst_4 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %21 = stablehlo.broadcast_in_dim %cst_4, dims = [] : (tensor<f32>) -> tensor<1x4x1024x1xf32>
    %22 = stablehlo.divide %21, %20 : tensor<1x4x1024x1xf32>
    %23 = stablehlo.dot_general %arg2, %19, batching_dims = [0, 2] x [0, 1], contracting_dims = [1] x [3], precision = [DEFAULT, DEFAULT] : (tensor<1x1024x4x16xf32>, tensor<1x4x1024x1024xf32>) -> tensor<1x4x16x1024xf32>
    %24 = stablehlo.transpose %23, dims = [0, 3, 1, 2] : (tensor<1x4x16x1024xf32>) -> tensor<1x1024x4x16xf32>
    %25 = stablehlo.sine %24 : tensor<1x1024x4x16xf32>
    %26 = stablehlo.cosine %24 : tensor<1x1024x4x16xf32>
    %cst_5 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %27 = stablehlo.reduce(%25 init: %cst_5) applies stablehlo.add across dimensions = [0, 1, 2, 3] : (tensor<1x1024x4x16xf32>, tensor<f32>) -> tensor<f32>
    %cst_6 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %28 = stablehlo.broadcast_in_dim %cst_6, dims = [] : (tensor<f32>) -> tensor<1x1024x4x16xf32>
    %29 = stablehlo.multiply %28, %26 : tensor<1x1024x4x16xf32>
    %30 = stablehlo.transpose %29, dims = [0, 2, 3, 1] : (tensor<1x1024x4x16xf32>) -> tensor<1x4x16x1024xf32>
    %31 = stablehlo.dot_general %30, %arg2, batching_dims = [0, 1] x [0, 2], contracting_dims = [2] x [3], precision = [DEFAULT, DEFAULT] : (tensor<1x4x16x1024xf32>, tensor<1x1024x4x16xf32>) -> tensor<1x4x1024x1024xf32>
    %32 = stablehlo.dot_general %30, %19, batching_dims = [0, 1] x [0, 1], contracting_dims = [3] x [2], precision = [DEFAULT, DEFAULT] : (tensor<1x4x16x1024xf32>, tensor<1x4x1024x1024xf32>) -> tensor<1x4x16x1024xf32>
    %33 = stablehlo.transpose %32, dims = [0, 3, 1, 2] : (tensor<1x4x16x1024xf32>) -> tensor<1x1024x4x16xf32>
    %34 = stablehlo.broadcast_in_dim %22, dims = [0, 1, 2, 3] : (tensor<1x4x1024x1xf32>) -> tensor<1x4x1024x1024xf32>
    %35 = stablehlo.multiply %31, %34 : tensor<1x4x1024x1024xf32>
    %36 = stablehlo.multiply %35, %15 : tensor<1x4x1024x1024xf32>
    %cst_7 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %37 = stablehlo.reduce(%36 init: %cst_7) applies stablehlo.add across dimensions = [3] : (tensor<1x4x1024x1024xf32>, tensor<f32>) -> tensor<1x4x1024xf32>
    %38 = stablehlo.reshape %37 : (tensor<1x4x1024xf32>) -> tensor<1x4x1024x1xf32>
    %39 = stablehlo.negate %38 : tensor<1x4x1024x1xf32>
    %40 = stablehlo.broadcast_in_dim %17, dims = [0, 1, 2, 3] : (tensor<1x4x1024x1xf32>) -> tensor<1x4x1024x1024xf32>
    %41 = stablehlo.divide %31, %40 : tensor<1x4x1024x1024xf32>
    %cst_8 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %42 = stablehlo.reduce(%39 init: %cst_8) applies stablehlo.add across dimensions = [0, 3] : (tensor<1x4x1024x1xf32>, tensor<f32>) -> tensor<4x1024xf32>
    %43 = stablehlo.broadcast_in_dim %42, dims = [1, 2] : (tensor<4x1024xf32>) -> tensor<1x4x1024xf32>
    %44 = stablehlo.broadcast_in_dim %43, dims = [0, 1, 2] : (tensor<1x4x1024xf32>) -> tensor<1x4x1024x1024xf32>
    %45 = stablehlo.add %41, %44 : tensor<1x4x1024x1024xf32>
    %46 = stablehlo.multiply %45, %15 : tensor<1x4x1024x1024xf32>
    %cst_9 = stablehlo.constant dense<4.000000e+00> : tensor<f32>
    %47 = stablehlo.broadcast_in_dim %cst_9, dims = [] : (tensor<f32>) -> tensor<1x4x1024x1024xf32>
    %48 = stablehlo.divide %46, %47 : tensor<1x4x1024x1024xf32>
    %49 = stablehlo.dot_general %48, %arg0, batching_dims = [0, 1] x [0, 2], contracting_dims = [2] x [1], precision = [DEFAULT, DEFAULT] : (tensor<1x4x1024x1024xf32>, tensor<1x1024x4x16xf32>) -> tensor<1x4x1024x16xf32>
    %50 = stablehlo.transpose %49, dims = [0, 2, 1, 3] : (tensor<1x4x1024x16xf32>) -> tensor<1x1024x4x16xf32>
    %51 = stablehlo.dot_general %48, %arg1, batching_dims = [0, 1] x [0, 2], contracting_dims = [3] x [1], precision = [DEFAULT, DEFAULT] : (tensor<1x4x1024x1024xf32>, tensor<1x1024x4x16xf32>) -> tensor<1x4x1024x16xf32>
    %52 = stablehlo.transpose %51, dims = [0, 2, 1, 3] : (tensor<1x4x1024x16xf32>) -> tensor<1x1024x4x16xf32>
    return %27, %52, %50, %33 : tensor<f32>, tensor<1x1024x4x16xf32>, tensor<1x1024x4x16xf32>, tensor<1x1024x4x16xf32>
  }
  func.func private @triu(%arg0: tensor<1024x1024xf32>) -> tensor<1024x1024xf32> {
    %0 = stablehlo.iota dim = 0 : tensor<1024x1024xi32>
    %c = stablehlo.constant dense<0> : tensor<i32>
    %1 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<1024x1024xi32>
    %2 = stablehlo.add %0, %1 : tensor<1024x1024xi32>
    %3 = stablehlo.iota dim = 1 : tensor<1024x1024xi32>
    %4 = stablehlo.compare GE, %2, %3, SIGNED : (tensor<1024x1024xi32>, tensor<1024x1024xi32>) -> tensor<1024x1024xi1>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %5 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<1024x1024xf32>
    %6 = stablehlo.select %4, %5, %arg0 : tensor<1024x1024xi1>, tensor<1024x1024xf32>
    return %6 : tensor<1024x1024xf32>
  }
}
