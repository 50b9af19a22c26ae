func.func @main(%x: tensor<4xf32>, %n: tensor<i32>, %p: tensor<i1>) -> (tensor<4xf32>, tensor<4xf32>, tensor<f32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %twos = stablehlo.constant dense<2.0> : tensor<4xf32>
  %table = stablehlo.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %loop:2 = stablehlo.while(%i = %zero, %v = %x) : tensor<i32>, tensor<4xf32>
  cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %scaled = stablehlo.multiply %v, %twos : tensor<4xf32>
    %w = func.call @sum(%scaled, %table) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    stablehlo.return %next, %w : tensor<i32>, tensor<4xf32>
  }
  %chosen = "stablehlo.if"(%p) ({
    %w = func.call @sum(%x, %table) : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
    stablehlo.return %w : tensor<4xf32>
  }, {
    stablehlo.return %loop#1 : tensor<4xf32>
  }) : (tensor<i1>) -> tensor<4xf32>
  %cap = stablehlo.constant dense<9.0> : tensor<f32>
  %total = stablehlo.reduce(%x init: %cap) across dimensions = [0] : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  reducer(%a: tensor<f32>, %b: tensor<f32>) {
    %least = stablehlo.minimum %a, %b : tensor<f32>
    %capped = stablehlo.minimum %least, %cap : tensor<f32>
    stablehlo.return %capped : tensor<f32>
  }
  return %loop#1, %chosen, %total : tensor<4xf32>, tensor<4xf32>, tensor<f32>
}

func.func private @sum(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
  %sum = stablehlo.add %a, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}
