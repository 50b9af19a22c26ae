#include "formats/numpy.h"

#include <algorithm>
#include <charconv>

#include "base/arithmetic.h"
#include "formats/bytes.h"
#include "formats/layout.h"
#include "formats/narrow.h"
#include "formats/zip.h"

namespace rabbet::formats {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

struct Dtype {
  std::string_view code;
  ElementType element;
};

using enum ElementType;
// The last three codes give only a width, and are read as untyped arrays.
constexpr Dtype kDtypes[] = {{"b1", Pred}, {"i1", S8},    {"i2", S16}, {"i4", S32}, {"i8", S64}, {"u1", U8},
                             {"u2", U16},  {"u4", U32},   {"u8", U64}, {"f2", F16}, {"f4", F32}, {"f8", F64},
                             {"c8", C64},  {"c16", C128}, {"V1", U8},  {"V2", U16}, {"f1", U8}};

const Dtype* dtype_of(ElementType element) {
  const Dtype* found = std::ranges::find(kDtypes, element, &Dtype::element);
  return found != std::end(kDtypes) ? found : nullptr;
}

// Returns the text that follows `key` in the header, up to any character of `ends`. The header is a Python dictionary,
// such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3)}.
std::string_view header_value(std::string_view header, std::string_view key, std::string_view ends) {
  const size_t start = header.find_first_not_of(" :'\"(", std::min(header.find(key), header.size()) + key.size());
  const size_t end = header.find_first_of(ends, start);
  if (end == std::string_view::npos) throw invalid({}, "the array's header has no '{}'", key);
  return header.substr(start, end - start);
}

Dims parse_dims(std::string_view list) {
  Dims dims;
  for (size_t at = 0; (at = list.find_first_not_of(", ", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(list.data() + at, list.data() + list.size(), dims.emplace_back());
    if (error != std::errc()) throw invalid({}, "the array's shape must list integers, got ({})", list);
    at = end - list.data();
  }
  return dims;
}

NumpyArray read_npy(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) throw invalid({}, "this is neither a .npy nor a .npz file");
  const int length_bytes = number_at(bytes, kMagic.size(), 1) == 1 ? 2 : 4;
  const size_t start = kMagic.size() + 2 + length_bytes;
  const std::string_view header = bytes_at(bytes, start, number_at(bytes, start - length_bytes, length_bytes));
  const std::string_view descr = header_value(header, "descr", "'\"");
  const Dtype* dtype = std::ranges::find(kDtypes, descr.substr(descr.empty() ? 0 : 1), &Dtype::code);
  if (dtype == std::end(kDtypes)) throw invalid({}, "the array must hold numbers, but its dtype is '{}'", descr);
  const Type type = {dtype->element, parse_dims(header_value(header, "shape", ")"))};
  if (type.rank() > kMaxRank || !is_valid(type)) throw invalid({}, "no array can have the type {}", type);

  Literal array = Literal::of<char>(type, bytes_at(bytes, start + header.size(), type.bytes()));
  if (descr.starts_with('>')) {
    const int width = byte_width(real_type(type.element));
    for (int64_t at = 0, end = type.bytes(); at < end; at += width)
      std::reverse(array.data() + at, array.data() + at + width);
  }
  const bool is_fortran = header_value(header, "fortran_order", ",}").starts_with("True");
  return {is_fortran ? to_row_major(array, all_axes(type.rank())) : array,
          /*is_untyped=*/dtype != dtype_of(dtype->element)};
}

}  // namespace

std::vector<NumpyArray> read_numpy_file(std::string_view bytes) {
  if (!bytes.starts_with("PK")) return {read_npy(bytes)};
  std::vector<NumpyArray> arrays;
  for_each_member(bytes, [&](std::string_view name, std::string_view contents) {
    try {
      arrays.push_back(read_npy(contents));
    } catch (const Error& error) {
      throw Error(error.code(), text("in {}: {}", name, error.message()));
    }
  });
  return arrays;
}

Literal restore_element(const NumpyArray& array, ElementType wanted, std::string_view name) {
  const Literal& stored = array.literal;
  const ElementType element = stored.type().element;
  if (dtype_of(wanted) != nullptr) {
    if (array.is_untyped) throw invalid({}, "{} must have {} elements, but has untyped ones", name, wanted);
    check_narrow_elements(stored, name);
    return stored;
  }
  if (!is(element, is(wanted, kFloat) ? kUnsigned : kInteger) || byte_width(element) != byte_width(wanted))
    return stored;
  Literal restored = stored.viewed_as(stored.type().with(wanted));
  if (is(wanted, kInteger) && !array.is_untyped) {
    for (int64_t i = 0, size = stored.type().size(); i < size; ++i) {
      if (restored.integer(i) == stored.integer(i)) continue;
      throw invalid({}, "{} must be {}, but its element {} is {}, which does not fit", name, restored.type(), i,
                    stored.integer(i));
    }
  }
  check_narrow_elements(restored, name);
  return restored;
}

std::string write_npy(const Literal& array) {
  Type type = array.type();
  if (type.element == Token) type = {Pred, {0}};
  if (is(type.element, kInteger) && bit_width(type.element) < 8) type.element = is(type.element, kSigned) ? S8 : U8;
  const Dtype* dtype = dtype_of(type.element);
  std::string header = text("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}",
                            dtype != nullptr ? std::string(dtype->code) : text("V{}", byte_width(type.element)),
                            join(type.dims, ", "), type.rank() == 1 ? "," : "");
  constexpr int64_t kPrefixBytes = 10, kAlignment = 64;
  header.resize(round_up(kPrefixBytes + std::ssize(header) + 1, kAlignment) - kPrefixBytes, ' ');
  header.back() = '\n';

  std::string file(kMagic);
  append_number(file, 1, 2);
  append_number(file, header.size(), 2);
  file += header;
  if (type.element == array.type().element)
    return file.append(reinterpret_cast<const char*>(array.data()), type.bytes());
  for (int64_t i = 0, size = type.size(); i < size; ++i) file += static_cast<char>(array.integer(i));
  return file;
}

}  // namespace rabbet::formats
