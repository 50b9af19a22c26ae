#include "kernel/scalar/harness.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <random>

#include "codegen/codegen.h"
#include "eval/evaluate.h"
#include "ir/builder.h"
#include "kernel/code/operators.h"
#include "kernel/scalar/element.h"

namespace rabbet::kernel {
namespace {

int part_count(ElementType type) { return is(type, kComplex) ? 2 : 1; }
int64_t whole_vectors(int64_t size) { return (size + kVectorLanes - 1) / kVectorLanes * kVectorLanes; }
uint64_t bits_mask(ElementType type) { return ~uint64_t{0} >> (64 - bit_width(real_type(type))); }

Element load_element(ElementType type, Val pointer, int lanes) {
  Builder& builder = pointer.builder();
  const Val loaded = builder.load({memory_scalar(type), lanes * part_count(type)}, pointer, 0, {});
  if (!is(type, kComplex)) return {from_memory(type, loaded)};
  const auto part = [&](int which) {
    std::vector<int> pattern(lanes);
    for (int i = 0; i < lanes; ++i) pattern[i] = 2 * i + which;
    return builder.shuffle(loaded, {}, pattern);
  };
  return {part(0), part(1)};
}

void store_element(ElementType type, Element x, Val pointer, int lanes) {
  Builder& builder = pointer.builder();
  Val stored = builder.splat(to_memory(type, x.real), lanes);
  if (is(type, kComplex)) {
    std::vector<int> pattern;
    for (int i = 0; i < lanes; ++i) pattern.insert(pattern.end(), {i, lanes + i});
    stored = builder.shuffle(stored, builder.splat(x.imag, lanes), pattern);
  }
  builder.store(stored, pointer, 0);
}

// void kernel(result, operands...).
void add_kernel(Program& program, const std::string& name, const Node& node, const std::vector<Literal>& operands,
                const std::vector<Passing>& passing, int lanes) {
  Builder builder(program, name);
  Vals pointers;
  for (int i = 0; i < 4; ++i) pointers.push_back(builder.parameter({Scalar::Ptr}));
  builder.counted_loop(builder.index(0), builder.index(node.type().size()), lanes, {}, [&](Val index, const Vals&) {
    std::vector<Element> elements;
    for (size_t i = 0; i < operands.size(); ++i) {
      const ElementType type = operands[i].type().element;
      const Passing how = i < passing.size() ? passing[i] : Passing::Loaded;
      const Val pointer = builder.offset(pointers[i + 1], index * byte_width(type));
      elements.push_back(how == Passing::Constant ? constant_element(builder, operands[i])
                                                  : load_element(type, pointer, how == Passing::Loaded ? lanes : 1));
    }
    const ElementType type = node.type().element;
    store_element(type, lower_elementwise(node, elements), builder.offset(pointers[0], index * byte_width(type)),
                  lanes);
    return Vals{};
  });
  program.add_function(builder.finish());
}

bool is_within(uint64_t ulps, const Literal& actual, const Literal& expected, int64_t index, int part) {
  const uint64_t a = actual.bits(index, part);
  const uint64_t b = expected.bits(index, part);
  if (a == b || !is(actual.type().element, kFloat | kComplex)) return a == b;
  const double x = actual.real(index, part);
  const double y = expected.real(index, part);
  if (std::isnan(x) || std::isnan(y)) return std::isnan(x) && std::isnan(y);
  return std::max(a, b) - std::min(a, b) <= ulps;
}

// Each a part's encoding.
std::vector<uint64_t> edge_bits(ElementType type) {
  const int width = bit_width(type);
  std::vector<uint64_t> all;
  if (width <= 8) {
    for (uint64_t bits = 0; bits <= bits_mask(type); ++bits) all.push_back(bits);
    return all;
  }
  const uint64_t sign = uint64_t{1} << (width - 1);
  if (is(type, kInteger)) {
    for (const uint64_t n : {uint64_t{1}, uint64_t{4}, uint64_t{10}, uint64_t(width), sign >> (width / 2), sign}) {
      all.insert(all.end(), {n - 1, n, n + 1, -n - 1, -n, -n + 1});
    }
    return all;
  }
  const FloatFormat& format = info(type).format;
  for (const double x :
       {std::ldexp(1, 1 - format.bias - format.mantissa_bits), std::ldexp(1, 1 - format.bias), 0.5, 1.0, 2.5, 3.0,
        128.0, std::ldexp(1, format.mantissa_bits), 0x1p31, 0x1p32, 0x1p63, 0x1p64, HUGE_VAL}) {
    const uint64_t bits = encode_float(type, x);
    for (const uint64_t near : {bits - 1, bits, bits + 1}) all.insert(all.end(), {near, near | sign});
  }
  return all;
}

uint64_t random_bits(ElementType type, std::mt19937_64& random) {
  const int width = bit_width(type);
  const uint64_t modest =
      is(type, kFloat)
          ? encode_float(type, std::ldexp(std::normal_distribution<>()(random), static_cast<int>(random() % 40) - 20))
          : static_cast<int64_t>(random()) >> (63 - random() % width);
  const uint64_t half = uint64_t{1} << (random() % width);
  switch (random() % 3) {
    case 0: return random();
    case 1: return modest;
    default: return (modest & ~(half - 1)) + random() % 3 - 1;
  }
}

Literal literal_of_bits(ElementType type, const std::vector<uint64_t>& parts) {
  const int count = part_count(type);
  Literal literal(Type{type, {whole_vectors(static_cast<int64_t>(parts.size()) / count)}});
  for (int64_t i = 0, size = literal.type().size() * count; i < size; ++i) {
    literal.set_bits(i / count, parts[i % parts.size()] & bits_mask(type), static_cast<int>(i % count));
  }
  return literal;
}

std::vector<uint64_t> edge_parts(ElementType type) {
  if (!is(type, kComplex)) return edge_bits(type);
  const double values[] = {0.0, -0.0, 1, -2.5, HUGE_VAL, -HUGE_VAL, NAN};
  std::vector<uint64_t> parts;
  for (const double real : values) {
    for (const double imag : values) parts.insert(parts.end(), {encode_float(type, real), encode_float(type, imag)});
  }
  return parts;
}

void append_random(std::vector<uint64_t>& parts, ElementType type, int64_t count, uint64_t seed) {
  std::mt19937_64 random(seed);
  for (int64_t i = 0; i < count * part_count(type); ++i) parts.push_back(random_bits(real_type(type), random));
}

std::string describe_element(const Literal& literal, int64_t index) {
  if (is(literal.type().element, kComplex)) return text("({}, {})", literal.real(index), literal.real(index, 1));
  return text("{} [{:#x}]", literal.real(index), literal.bits(index));
}

}  // namespace

Trial::Trial(Op op, std::vector<Literal> operands, SharedAttributes attributes, std::optional<ElementType> result)
    : operands_(std::move(operands)) {
  rabbet::Builder builder;
  Node node = {.op = op, .attributes = std::move(attributes)};
  for (const Literal& operand : operands_) node.operands.push_back(builder.parameter(operand.type()));
  if (result) node.types = {operands_[0].type().with(*result)};
  graph_ = builder.finish(builder.add(std::move(node)).results());
  node_ = graph_->results[0].node;
}

Literal Trial::interpreted() const { return eval::evaluate(*node_, operands_)[0]; }

Literal Trial::compiled(const std::vector<Passing>& passing, bool avoids_assists) const {
  Program program;
  program.avoids_assists = avoids_assists;
  program.keeps_nan_payloads = true;
  add_kernel(program, "scalars", *node_, operands_, passing, 1);
  add_kernel(program, "vectors", *node_, operands_, passing, kVectorLanes);
  const codegen::LoadedCode code(codegen::compile(program, codegen::host_machine()),
                                 [](const char*) -> void* { return nullptr; });
  const auto run = [&](const std::string& name) {
    const auto operand = [&](size_t i) { return i < operands_.size() ? operands_[i].data() : nullptr; };
    Literal result(node_->type());
    reinterpret_cast<void (*)(void*, const void*, const void*, const void*)>(code.address_of(name))(
        result.data(), operand(0), operand(1), operand(2));
    return result;
  };
  Literal result = run("vectors");
  expect_within(0, result, run("scalars"), "scalar code");
  return result;
}

void Trial::expect_interpreted(uint64_t ulps, const std::vector<Passing>& passing) const {
  expect_within(ulps, compiled(passing), interpreted(), "the interpreter");
}

std::string Trial::describe(int64_t index) const {
  std::string described = text("{} of {}", node_->op, operands_.back().type().element);
  for (const Literal& operand : operands_) described += " " + describe_element(operand, index);
  return text("{} to {}", described, node_->type().element);
}

void Trial::expect_within(uint64_t ulps, const Literal& actual, const Literal& expected, const char* reference) const {
  if (actual == expected) return;
  const int last_part = part_count(actual.type().element) - 1;
  // Literal::bits would hide stray high bits.
  const bool has_spare_bits = bit_width(actual.type().element) < 8;
  for (int64_t i = 0, size = actual.type().size(); i < size; ++i) {
    if (has_spare_bits ? actual.data()[i] == expected.data()[i]
                       : is_within(ulps, actual, expected, i, 0) && is_within(ulps, actual, expected, i, last_part)) {
      continue;
    }
    FAIL() << text("{} is {}, but {} gives {}", describe(i), describe_element(actual, i), reference,
                   describe_element(expected, i));
  }
}

std::vector<ElementType> types_in(Families families) {
  std::vector<ElementType> types;
  for (int i = 0; i < kElementTypeCount; ++i) {
    if (is(static_cast<ElementType>(i), families)) types.push_back(static_cast<ElementType>(i));
  }
  return types;
}

Literal literal_of(ElementType type, const std::vector<double>& values) {
  std::vector<uint64_t> parts;
  parts.reserve(values.size());
  for (const double value : values) {
    parts.push_back(is(type, kFloat | kComplex) ? encode_float(type, value) : static_cast<int64_t>(value));
  }
  return literal_of_bits(type, parts);
}

Literal filled(const Literal& source, int64_t index, int64_t size) {
  const int bytes = byte_width(source.type().element);
  Literal literal(Type{source.type().element, {size}});
  for (int64_t i = 0; i < size; ++i) std::memcpy(literal.data() + i * bytes, source.data() + index * bytes, bytes);
  return literal;
}

Literal sample_values(ElementType type, int64_t count) {
  std::vector<uint64_t> parts = edge_parts(type);
  if (bit_width(type) == 16 && count >= 1 << 16) {
    for (uint64_t bits = 0; bits < 1 << 16; ++bits) parts.push_back(bits);
  } else if (bit_width(type) > 8) {
    append_random(parts, type, count, 1);
  }
  return literal_of_bits(type, parts);
}

Literal tiny_values(ElementType type, int64_t count, uint64_t seed) {
  const FloatFormat& format = info(type).format;
  const int width = bit_width(real_type(type)), digits = format.mantissa_bits;
  const int fields[] = {
      -2, 0, digits, format.bias / 2, format.bias - digits, format.bias, format.bias + digits, 2 * format.bias - 3};
  std::mt19937_64 random(seed);
  std::vector<uint64_t> parts(count * part_count(type));
  for (uint64_t& bits : parts) {
    const uint64_t field = std::max(fields[random() % std::size(fields)] + static_cast<int>(random() % 7) - 3, 0);
    uint64_t mantissa = random() >> (64 - digits);
    if (random() % 2 == 0) mantissa >>= random() % digits;
    if (random() % 2 == 0) mantissa &= ~uint64_t{0} << random() % digits;
    bits = (random() % 2) << (width - 1) | field << digits | mantissa;
  }
  return literal_of_bits(type, parts);
}

std::vector<Literal> sample_pairs(ElementType type, int64_t count) {
  const std::vector<uint64_t> edges = edge_parts(type);
  const size_t step = part_count(type);
  std::vector<uint64_t> left;
  std::vector<uint64_t> right;
  for (size_t i = 0; i < edges.size(); i += step) {
    for (size_t j = 0; j < edges.size(); ++j) {
      left.push_back(edges[i + j % step]);
      right.push_back(edges[j]);
    }
  }
  append_random(left, type, count, 1);
  append_random(right, type, count, 2);
  return {literal_of_bits(type, left), literal_of_bits(type, right)};
}

}  // namespace rabbet::kernel
