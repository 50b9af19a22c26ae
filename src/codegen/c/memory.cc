// Loads and stores. All go through memcpy, which asks for no alignment and may alias anything.

#include "base/text.h"
#include "codegen/c/helpers.h"

namespace rabbet::codegen::c {

// A pointer has eight bytes in memory on any machine, so that closures have one layout.
Expression Helpers::load(Kind kind, int lanes, const Expression& address) {
  if (lanes <= 0) return constant(kind, 0);
  if (kind.scalar == Scalar::Ptr) return convert(Opcode::Bitcast, load({Scalar::I64}, 1, address), Scalar::Ptr);
  const std::string name = lanes >= kind.lanes ? "load_" + type(kind) : text("load_{}_of_{}", lanes, type(kind));
  return call(name, kind, {address}, [&](const Expressions& x) {
    if (lanes >= kind.lanes && !is_wide(kind))
      return text("{} r; COPY(&r, (void *)a, sizeof r); return r;", type(kind));
    const Kind part = half_of(kind);
    const Expression low = load(part, lanes, x[0]),
                     high = load(part, lanes - part.lanes, displaced(x[0], bytes_of(part)));
    return text("return {};", bare(from_halves(low, high)));
  });
}

Expression Helpers::store(const Expression& x, int lanes, const Expression& address) {
  const Kind kind = x.kind;
  if (kind.scalar == Scalar::Ptr) return store(convert(Opcode::Bitcast, x, Scalar::I64), 1, address);
  const std::string name = lanes >= kind.lanes ? "store_" + type(kind) : text("store_{}_of_{}", lanes, type(kind));
  return call(name, {}, {address, x}, [&](const Expressions& a) -> std::string {
    if (lanes >= kind.lanes && !is_wide(kind)) return "COPY((void *)a, &b, sizeof b);";
    const Kind part = half_of(kind);
    const std::string low = store(half(a[1], 0), lanes, a[0]).text;
    if (lanes <= part.lanes) return low + ';';
    return text("{}; {};", low, store(half(a[1], 1), lanes - part.lanes, displaced(a[0], bytes_of(part))).text);
  });
}

// A function with one statement for each lane. It returns `r`, unless its `result` is void.
Expression Helpers::access_lanes(std::string name, Kind result, Kind kind, Expressions arguments, const Lanes& lanes,
                                 LaneAccess access) {
  const size_t address = arguments.size();
  name += text("_{}_of_{}", lanes.count, type(kind));
  arguments.push_back(lanes.address);
  for (const auto& [word, operand] : {std::pair("at", lanes.elements), {"if", lanes.mask}}) {
    if (!operand) continue;
    arguments.push_back(*operand);
    name += text("_{}_{}", word, type(operand->kind));
  }
  return call(name, result, arguments, [&](const Expressions& x) {
    const int64_t bytes = bytes_of({kind.scalar});
    std::vector<std::string> lines;
    for (int i = 0; i < lanes.count; ++i) {
      Expression place = displaced(x[address], i * bytes);
      if (lanes.elements) {
        const Expression element = lane(x[address + 1], i);
        place.text = text("({} + (ptr)({}){} * {})", x[address].text, signed_type(element.kind), element.text, bytes);
      }
      const std::string guard = lanes.mask ? text("if ({}) ", lane(x.back(), i).text) : "";
      lines.push_back(text("{}{};", guard, access(x, i, place)));
    }
    if (result == Kind()) return join(lines, "\n  ");
    return text("{} r = {};\n  {}\n  return r;", type(kind), constant(kind, 0).text, join(lines, "\n  "));
  });
}

Expression Helpers::gather(Kind kind, const Lanes& lanes) {
  return access_lanes("gather", kind, kind, {}, lanes, [&](const Expressions&, int i, const Expression& address) {
    return text("{} = {}", lane({"r", kind}, i).text, load({kind.scalar}, 1, address).text);
  });
}

Expression Helpers::scatter(const Expression& x, const Lanes& lanes) {
  return access_lanes("scatter", {}, x.kind, {x}, lanes, [&](const Expressions& a, int i, const Expression& address) {
    return store(lane(a[0], i), 1, address).text;
  });
}

}  // namespace rabbet::codegen::c
