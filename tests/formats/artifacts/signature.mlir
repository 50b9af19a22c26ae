#stack = loc(callsite("inner"("model.py":12:4 to :20) at "outer"("train.py":40:8 to :30)))
module @jit_step attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  sdy.mesh @mesh = <["x"=1]>
  func.func @main(%a: tensor<2x3xf32> {jax.buffer_donor = true},
                  %b: tensor<2x3xf32> {tf.aliasing_output = 0 : i32},
                  %c: tensor<5xi8> {jax.buffer_donor = true, mhlo.memory_kind = "pinned_host"},
                  %t: tuple<tensor<f32>, tuple<!stablehlo.token>>)
      -> (tensor<2x3xf32>, tensor<2x3xf32>, tuple<!stablehlo.token>, tensor<i32> {mhlo.memory_kind = "pinned_host"}) {
    %placed = sdy.sharding_constraint %a <@mesh, [{"x"}, {}]> : tensor<2x3xf32>
    %sine = stablehlo.sine %placed : tensor<2x3xf32> loc("sin:"("jit(step)/sin"(#stack)))
    %cosine = call @library(%sine) : (tensor<2x3xf32>) -> tensor<2x3xf32> loc(fused["jit(step)/jit", "train.py":41:2])
    %solved:2 = stablehlo.custom_call @solve(%c, %b) {
      has_side_effect = true,
      mhlo.backend_config = {uplo = 76 : ui8, shift = -3 : i32, scale = 0.5 : f64, fast = true, mode = "lower",
                             sizes = array<i64: 7, 7>, inner = {depth = 2 : i64}},
      operand_layouts = [dense<0> : tensor<1xindex>, dense<[0, 1]> : tensor<2xindex>],
      result_layouts = [dense<> : tensor<0xindex>, dense<[0, 1]> : tensor<2xindex>],
      output_operand_aliases = [
        #stablehlo.output_operand_alias<output_tuple_indices = [1], operand_index = 1, operand_tuple_indices = []>]
    } : (tensor<5xi8>, tensor<2x3xf32>) -> (tensor<i32>, tensor<2x3xf32>)
    %inner = stablehlo.get_tuple_element %t[1] : (tuple<tensor<f32>, tuple<!stablehlo.token>>) -> tuple<!stablehlo.token>
    return %solved#1, %cosine, %inner, %solved#0 : tensor<2x3xf32>, tensor<2x3xf32>, tuple<!stablehlo.token>, tensor<i32>
  }
  func.func private @library(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
    %y = stablehlo.cosine %x : tensor<2x3xf32> loc("cos")
    return %y : tensor<2x3xf32>
  }
}
