// Builds a layer of a network in code, compiles it, and runs it on two threads at once.

#include <rabbet/rabbet.h>

#include <cstdio>
#include <future>

namespace {

rabbet::Module dense_layer() {
  rabbet::Builder builder("dense");
  const rabbet::Value weights = builder.parameter({"f32", {2, 3}});
  const rabbet::Value x = builder.parameter({"f32", {3}});
  const rabbet::Value sums = builder.op("dot", {weights, x}, "lhs_contracting_dims={1}, rhs_contracting_dims={0}");
  return builder.finish({builder.op("tanh", {sums})});
}

}  // namespace

int main() {
  try {
    const rabbet::Layout column_major = {0, 1};
    const rabbet::Executable layer = rabbet::Client().compile(dense_layer(), {.argument_layouts = {column_major}});
    const auto weights = rabbet::Array::of<float>({2, 3}, {1, 4, 2, 5, 3, 6}, column_major);
    const auto apply = [&](float scale) {
      return layer.run({weights, rabbet::Array::of<float>({3}, {scale, 0, 0})})[0];
    };

    std::future<rabbet::Array> first = std::async(std::launch::async, apply, 0.1F);
    const rabbet::Array second = apply(0.2F);
    for (const rabbet::Array& y : {first.get(), second}) {
      std::printf("%s: %.4f %.4f\n", layer.backend().c_str(), y.values<float>()[0], y.values<float>()[1]);
    }
  } catch (const rabbet::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
