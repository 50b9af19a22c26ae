// Reads and writes the messages that XLA wraps around a module. A file does not say which message it holds, so that is
// inferred from the depth at which the module lies:
//
//   HloSnapshot { HloProto { HloModuleProto }, arguments, result }
//   HloUnoptimizedSnapshot { HloModuleProto, partitions }
//   HloProto { HloModuleProto }
//   HloModuleProto

#include "formats/bytes.h"
#include "formats/hlo/import.h"
#include "formats/hlo/parse.h"
#include "formats/hlo/proto_arrays.h"
#include "formats/hlo/proto_module.h"
#include "formats/hlo_proto.h"
#include "formats/hlo_text.h"

namespace rabbet::formats {
namespace {

using hlo::Message;

// Each wrapper holds the wrapped message in field 1, which in a module holds the name.
constexpr int kWrapped = 1;
constexpr int kComputations = 3;                // HloModuleProto
constexpr int kArguments = 2, kResult = 3;      // HloSnapshot
constexpr int kPartitions = 2;                  // HloUnoptimizedSnapshot
constexpr int kLiterals = 1, kDescriptors = 2;  // HloInputs
constexpr int kStreamedBytes = 2;               // LiteralDescriptor

// Whether a module lies exactly `depth` wrappers deep in `message`.
bool wraps_module(Message message, int depth) {
  try {
    for (; depth > 0; --depth) message = message.message(kWrapped);
    return !message.strings(kComputations).empty();
  } catch (const Error&) {
    return false;
  }
}

Recording recording_of(const Message& module, const ReadOptions& options) {
  return hlo::import_module(hlo::decode_module(module, options.make_up_constant), options);
}

std::vector<Literal> decode_all(const std::vector<Message>& literals) {
  std::vector<Literal> arrays;
  for (const Message& literal : literals) hlo::decode_literal(literal, arrays);
  return arrays;
}

Recording read_snapshot(const Message& snapshot, const ReadOptions& options) {
  Recording recording = recording_of(snapshot.message(kWrapped).message(kWrapped), options);
  if (snapshot.has(kArguments)) recording.arguments = decode_all(snapshot.messages(kArguments));
  // XLA records an empty tuple as the result of a run with a donated argument, so that counts as no record.
  if (std::vector<Literal> results = decode_all(snapshot.messages(kResult)); !results.empty()) {
    recording.results = std::move(results);
  }
  return recording;
}

// Also reads an HloProto, which looks like such a snapshot without partitions. Arguments that were too large for the
// message follow it in `file`, from the offset `stream`.
Recording read_unoptimized_snapshot(const Message& snapshot, std::string_view file, size_t stream,
                                    const ReadOptions& options) {
  const std::vector<Message> partitions = snapshot.messages(kPartitions);
  if (partitions.size() > 1) {
    throw unimplemented({}, "no support for several devices, but the snapshot has {} partitions", partitions.size());
  }
  Recording recording = recording_of(snapshot.message(kWrapped), options);
  if (partitions.empty()) return recording;
  recording.arguments = decode_all(partitions.front().messages(kLiterals));
  for (const Message& descriptor : partitions.front().messages(kDescriptors)) {
    const std::string_view literal = bytes_at(file, stream, descriptor.integer(kStreamedBytes));
    hlo::decode_streamed_literal(literal, file.data(), *recording.arguments);
    stream += literal.size();
  }
  return recording;
}

}  // namespace

Recording read_hlo_proto(std::string_view bytes, const ReadOptions& options) {
  const auto unknown = [] { return invalid({}, "at byte 0: this is no StableHLO or HLO program in any known format"); };
  // A bare message starts with the tag of a low-numbered field, which is a varint of one byte. A streamed snapshot
  // starts with the length of its message, which is a longer varint.
  std::string_view rest = bytes;
  const uint64_t first = hlo::take_varint(rest, bytes.data());
  if (const size_t start = bytes.size() - rest.size(); start > 1) {
    if (!rest.starts_with('\n')) throw unknown();
    return read_unoptimized_snapshot({bytes_at(bytes, start, first), bytes.data()}, bytes, start + first, options);
  }
  constexpr uint64_t kDelimited = 2;
  if (first % 8 != kDelimited || first / 8 > kComputations) throw unknown();
  const Message outer(bytes, bytes.data());
  if (wraps_module(outer, 2)) return read_snapshot(outer, options);
  if (wraps_module(outer, 1)) return read_unoptimized_snapshot(outer, bytes, bytes.size(), options);
  if (wraps_module(outer, 0)) return recording_of(outer, options);
  throw unknown();
}

// Prints the module as text and parses that, so that only the printer needs to know how the IR maps to HLO.
std::string write_hlo_proto(const Module& module) {
  const std::string source = print_hlo_text(module);
  return hlo::encode_module(hlo::parse_module(source, "")).finish();
}

SnapshotWriter::SnapshotWriter(const Module& module)
    : hlo_proto_(hlo::MessageWriter().bytes(kWrapped, write_hlo_proto(module)).finish()),
      parameter_trees_(module.parameter_trees),
      result_tree_(module.result_tree) {}

std::string SnapshotWriter::write(std::span<const Literal> arguments, std::span<const Literal> results) const {
  hlo::MessageWriter out;
  out.bytes(kWrapped, hlo_proto_);
  for (const TupleTree& tree : parameter_trees_) out.message(kArguments, hlo::encode_literal(tree, arguments));
  return out.message(kResult, hlo::encode_literal(result_tree_, results)).finish();
}

}  // namespace rabbet::formats
