#include "client/saved.h"

#include "base/trace.h"
#include "formats/hlo_text.h"
#include "formats/sharding.h"

// The serialised form is kSignature, the digest of all that follows in hexadecimal, and an archive of
// integers and strings:
//   the version; 1 if floats are fast; the module's name; its HLO text; a list of the memory kinds of its parameters
//   and results; a list of the bytes of its large constants; the origin of the code; the code; the device assignment,
//   as a list of lists; and a list that has, for each parameter and result, the three lists {tiles}, {unreduced} and
//   {devices} of its sharding.
// This is version 2, the first that was released, and every later release must read it. Only the code may change its
// form freely.

namespace rabbet::client {
namespace {

constexpr std::string_view kSignature = "rabbet executable\n";
constexpr int64_t kVersion = 2;
// In the HLO text, a custom call with this target replaces each large constant. Its configuration is the constant's
// index in the list of constants.
constexpr std::string_view kConstantTarget = "rabbet.constant";

GraphPtr without_constants(const GraphPtr& graph, std::vector<Literal>& constants) {
  return rewrite(graph, [&](Builder& builder, const Node& node, const auto&, const auto&) -> std::optional<Values> {
    if (node.op != Op::Constant || node.type().bytes() < kLargeLiteralBytes) return std::nullopt;
    const CustomCallAttrs attrs = {
        .target = std::string(kConstantTarget), .typed_ffi = false, .opaque = std::to_string(constants.size())};
    constants.push_back(node.attrs<Literal>());
    return builder.add({.op = Op::CustomCall, .types = node.types, .attributes = attrs}).results();
  });
}

GraphPtr with_constants(const GraphPtr& graph, const std::vector<Literal>& constants) {
  return rewrite(graph, [&](Builder& builder, const Node& node, const auto&, const auto&) -> std::optional<Values> {
    if (node.op != Op::CustomCall || node.attrs<CustomCallAttrs>().target != kConstantTarget) return std::nullopt;
    return Values{
        builder.constant(constants.at(std::stoul(node.attrs<CustomCallAttrs>().opaque)).viewed_as(node.type()))};
  });
}

std::vector<Port*> ports_of(Module& module) {
  std::vector<Port*> ports;
  for (Port& port : module.parameters) ports.push_back(&port);
  for (Port& port : module.results) ports.push_back(&port);
  return ports;
}

}  // namespace

Digest origin_of(const runtime::Backend& backend) {
  return digest_of(text("{} {} {}", build_digest(), backend.name(), backend.identity()));
}

std::string save_code(const Compiled& compiled, const SharedData& shared_data) {
  return save_code(compiled.optimized, [&](ArchiveWriter& archive) { compiled.code->save(archive); }, shared_data);
}

std::string save_code(const Module& optimized, FunctionRef<void(ArchiveWriter&)> save, const SharedData& shared_data) {
  ArchiveWriter archive(shared_data);
  archive.write(optimized);
  save(archive);
  return std::move(archive).finish();
}

Compiled load_code(const BackendPtr& backend, runtime::FloatMode floats, std::string_view bytes,
                   SharedData shared_data) {
  const Span span("compile", "load");
  ArchiveReader archive(bytes, std::move(shared_data));
  return {backend, floats, archive.next<Module>(), backend->load(archive), /*was_loaded=*/true};
}

std::string serialize(const Compiled& compiled, const Dims& device_ids) {
  SharedData shared_data;
  Module module = compiled.optimized;
  module.entry = without_constants(module.entry, shared_data.literals);
  std::vector<std::string_view> memory_kinds, constants;
  std::vector<Dims> shardings;
  for (const Port* port : ports_of(module)) {
    memory_kinds.push_back(port->memory_kind);
    shardings.insert(shardings.end(), {port->sharding.tiles, {port->sharding.unreduced}, port->sharding.devices});
  }
  for (const Literal& constant : shared_data.literals) constants.push_back(constant.bytes());
  const bool has_code = !compiled.backend->identity().empty();
  compiled.code->finish();

  ArchiveWriter archive;
  archive.write(kVersion);
  archive.write(compiled.floats == runtime::FloatMode::Fast ? 1 : 0);
  archive.write(module.name);
  archive.write(formats::print_hlo_text(module));
  archive.write(memory_kinds);
  archive.write(constants);
  archive.write(has_code ? to_string(origin_of(*compiled.backend)) : "");
  archive.write(has_code ? save_code(compiled, shared_data) : "");
  archive.write(formats::in_groups(device_ids, module.grid.partitions, {}));
  archive.write(shardings);
  std::string bytes = std::move(archive).finish();
  return std::move(bytes.insert(0, text("{}{}", kSignature, digest_of(bytes))));
}

Serialized::Serialized(std::string_view bytes) {
  if (!bytes.starts_with(kSignature)) throw invalid({}, "this is not an executable that Rabbet serialised");
  bytes.remove_prefix(kSignature.size());
  const std::string_view checksum = bytes.substr(0, to_string(Digest()).size());
  bytes.remove_prefix(checksum.size());
  if (checksum != to_string(digest_of(bytes))) throw Error(ErrorCode::DataLoss, "the serialised executable is damaged");

  ArchiveReader archive(bytes);
  const auto version = archive.next<int64_t>();
  if (version > kVersion) {
    throw unimplemented({}, "the executable is of version {}, which needs a later Rabbet", version);
  }
  if (version < kVersion)
    throw invalid({}, "the executable is of version {}, which was never released: compile it again", version);
  floats_ = archive.next<int64_t>() == 1 ? runtime::FloatMode::Fast : runtime::FloatMode::Strict;
  archive.read(name_);
  archive.read(text_);
  archive.read(memory_kinds_);
  archive.read(constants_);
  archive.read(origin_);
  archive.read(code_);
  archive.read(assignment_);
  archive.read(shardings_);
}

std::vector<Literal> Serialized::constants() const {
  std::vector<Literal> literals;
  for (const std::string_view bytes : constants_) {
    literals.push_back(Literal::of<char>({ElementType::U8, {std::ssize(bytes)}}, bytes));
  }
  return literals;
}

std::optional<Compiled> Serialized::code_for(const BackendPtr& backend) const {
  if (origin_ != to_string(origin_of(*backend))) return std::nullopt;
  return load_code(backend, floats_, code_, {.literals = constants()});
}

Module Serialized::module() const {
  Module module = formats::read_hlo_text(text_);
  module.name = name_;
  module.entry = with_constants(module.entry, constants());
  module.is_local = true;
  size_t i = 0;
  for (Port* port : ports_of(module)) {
    port->memory_kind = memory_kinds_.at(i);
    port->sharding = {.tiles = shardings_.at(3 * i),
                      .unreduced = shardings_.at(3 * i + 1).at(0),
                      .devices = shardings_.at(3 * i + 2)};
    ++i;
  }
  return module;
}

}  // namespace rabbet::client
