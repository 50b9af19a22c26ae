func.func @main() -> (tensor<3xi1>, tensor<10xi1>, tensor<3xi1>, tensor<20xi1>, tensor<3xi4>, tensor<2xui2>,
                      tensor<2xf4E2M1FN>, tensor<2xbf16>, tensor<2xi64>, tensor<2xcomplex<f64>>,
                      tensor<1000x1000xf32>, tensor<0x3xf32>) {
  %0 = stablehlo.constant dense<[true, false, false]> : tensor<3xi1>
  %1 = stablehlo.constant dense<[false, true, true, false, false, false, false, false, false, true]> : tensor<10xi1>
  %2 = stablehlo.constant dense<true> : tensor<3xi1>
  %3 = stablehlo.constant dense<true> : tensor<20xi1>
  %4 = stablehlo.constant dense<[-8, -1, 7]> : tensor<3xi4>
  %5 = stablehlo.constant dense<[3, 1]> : tensor<2xui2>
  %6 = stablehlo.constant dense<[-6.0, 0.5]> : tensor<2xf4E2M1FN>
  %7 = stablehlo.constant dense<[1.5, -2.0]> : tensor<2xbf16>
  %8 = stablehlo.constant dense<[-1, 1099511627776]> : tensor<2xi64>
  %9 = stablehlo.constant dense<[(1.0, 2.0), (3.0, 4.0)]> : tensor<2xcomplex<f64>>
  %10 = stablehlo.constant dense<0.25> : tensor<1000x1000xf32>
  %11 = stablehlo.constant dense<> : tensor<0x3xf32>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11
      : tensor<3xi1>, tensor<10xi1>, tensor<3xi1>, tensor<20xi1>, tensor<3xi4>, tensor<2xui2>, tensor<2xf4E2M1FN>,
        tensor<2xbf16>, tensor<2xi64>, tensor<2xcomplex<f64>>, tensor<1000x1000xf32>, tensor<0x3xf32>
}
