#include "ir/archive.h"

#include <bit>
#include <map>
#include <unordered_map>

#include "base/fields.h"
#include "ir/builder.h"

// A location, a graph or a large literal is written in full the first time, after a -1, and from then on as its number.

namespace rabbet {
namespace {

constexpr int64_t kNew = -1;

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;
template <typename T>
concept Aggregate = std::is_aggregate_v<T>;

}  // namespace

struct ArchiveWriter::State {
  template <Number T>
  void put(T number) {
    // Seven bits a byte, lowest first. One is added to make -1 short.
    uint64_t bits = static_cast<uint64_t>(number) + 1;
    for (; bits >= 0x80; bits >>= 7) bytes += static_cast<char>(bits | 0x80);
    bytes += static_cast<char>(bits);
  }
  void put(float number) { put(std::bit_cast<uint32_t>(number)); }
  void put(std::string_view string) {
    put(string.size());
    bytes += string;
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    put(items.size());
    for (const T& item : items) put(item);
  }
  template <typename... Alternatives>
  void put(const std::variant<Alternatives...>& choice) {
    put(choice.index());
    std::visit([&](const auto& chosen) { put(chosen); }, choice);
  }
  template <Aggregate T>
  void put(const T& aggregate) {
    visit_fields(aggregate, [&](const auto&... fields) { (put(fields), ...); });
  }
  void put(const ConfigEntry& entry) {
    put(entry.name);
    put(entry.value);
  }
  void put(Value value) { put(value.id()); }

  void put(const Literal& literal) {
    put(literal.type());
    const std::string_view elements = literal.bytes();
    if (elements.size() < kLargeLiteralBytes) return put(elements);
    if (!is_new(literals, std::pair(elements.data(), elements.size()), literal_count)) return;
    if (!gathered) return put(elements);
    gathered->literals.push_back(literal);
    put(digest_of(elements));
  }

  void put(const Location& location) {
    if (gathered) return gathered->locations.push_back(location);
    if (!is_new(locations, location.operator->(), location_count)) return;
    put(static_cast<bool>(location));
    if (location) put(*location.operator->());
  }

  void put(const GraphPtr& graph) {
    if (!is_new(graphs, graph.get(), graph_count)) return;
    put(graph->name);
    put(graph->nodes.size());
    for (const auto& node : graph->nodes) {
      put(node->op);
      put(node->operands);
      put(node->types);
      put(*node->attributes);
      put(node->regions);
      put(node->location);
    }
    put(graph->results);
  }

  template <typename Numbers>
  bool is_new(Numbers& numbers, const typename Numbers::key_type& key, int64_t& count) {
    const auto [entry, is_added] = numbers.try_emplace(key, count);
    put(is_added ? kNew : entry->second);
    count += is_added ? 1 : 0;
    return is_added;
  }

  std::string bytes;
  std::unordered_map<const Location::Source*, int64_t> locations;
  std::map<std::pair<const char*, size_t>, int64_t> literals;
  std::unordered_map<const Graph*, int64_t> graphs;
  int64_t location_count = 0, literal_count = 0, graph_count = 0;
  SharedData* gathered = nullptr;  // Set when the bytes are only for a fingerprint.
};

ArchiveWriter::ArchiveWriter(const SharedData& shared_data) : state_(std::make_unique<State>()) {
  for (const Location& location : shared_data.locations) {
    state_->locations.try_emplace(location.operator->(), state_->location_count++);
  }
  for (const Literal& literal : shared_data.literals) {
    state_->literals.try_emplace({literal.bytes().data(), literal.bytes().size()}, state_->literal_count++);
  }
}

ArchiveWriter::~ArchiveWriter() = default;

void ArchiveWriter::write(int64_t number) { state_->put(number); }
void ArchiveWriter::write(std::string_view bytes) { state_->put(bytes); }
void ArchiveWriter::write(const Literal& literal) { state_->put(literal); }
void ArchiveWriter::write(const GraphPtr& graph) { state_->put(graph); }
void ArchiveWriter::write(const Module& module) { state_->put(module); }
std::string ArchiveWriter::finish() && { return std::move(state_->bytes); }

Fingerprint fingerprint_of(const Module& module) {
  Fingerprint fingerprint;
  ArchiveWriter program, locations;
  program.state_->gathered = &fingerprint.shared_data;
  program.write(module);
  locations.state_->put(fingerprint.shared_data.locations);
  fingerprint.program = digest_of(program.state_->bytes);
  fingerprint.locations = digest_of(locations.state_->bytes);
  return fingerprint;
}

struct ArchiveReader::State {
  std::string_view take(size_t count) {
    if (count > rest.size()) throw Error(ErrorCode::DataLoss, "the archive is cut short");
    const std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }

  template <typename T>
  T next() {
    T value = {};
    get(value);
    return value;
  }

  template <Number T>
  void get(T& number) {
    uint64_t bits = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = static_cast<uint8_t>(take(1).front());
      bits |= (byte & 0x7F) << shift;
      if (byte < 0x80) break;
    }
    number = static_cast<T>(bits - 1);
  }
  void get(float& number) { number = std::bit_cast<float>(next<uint32_t>()); }
  void get(std::string_view& string) { string = take(next<size_t>()); }
  void get(std::string& string) { string = next<std::string_view>(); }
  template <typename T>
  void get(std::vector<T>& items) {
    for (auto count = next<size_t>(); count > 0; --count) get(items.emplace_back());
  }
  template <typename... Alternatives>
  void get(std::variant<Alternatives...>& choice) {
    auto index = next<size_t>();
    ((index-- == 0 ? get(choice.template emplace<Alternatives>()) : void()), ...);
  }
  template <Aggregate T>
  void get(T& aggregate) {
    visit_fields(aggregate, [&](auto&... fields) { (get(fields), ...); });
  }
  void get(ConfigEntry& entry) {
    get(entry.name);
    get(entry.value);
  }

  void get(Literal& literal) {
    Type type = next<Type>();
    const bool is_large = type.bytes() >= kLargeLiteralBytes;
    if (const int64_t number = is_large ? next<int64_t>() : kNew; number != kNew) {
      literal = shared_data.literals.at(number).viewed_as(std::move(type));
      return;
    }
    literal = Literal::of<char>(std::move(type), next<std::string_view>());
    if (is_large) shared_data.literals.push_back(literal);
  }

  void get(Location& location) {
    if (const auto number = next<int64_t>(); number != kNew) {
      location = shared_data.locations.at(number);
      return;
    }
    if (next<bool>()) location = Location(next<Location::Source>());
    shared_data.locations.push_back(location);
  }

  void get(GraphPtr& graph) {
    if (const auto number = next<int64_t>(); number != kNew) {
      graph = graphs.at(number);
      return;
    }
    const size_t number = graphs.size();
    graphs.emplace_back();
    graph = next_graph();
    graphs[number] = graph;
  }

  GraphPtr next_graph() {
    Builder builder(next<std::string>());
    Values values;
    const auto next_values = [&] {
      Values named;
      for (auto count = next<size_t>(); count > 0; --count) named.push_back(values.at(next<size_t>()));
      return named;
    };
    for (auto count = next<size_t>(); count > 0; --count) {
      Node node = {.op = next<Op>(), .operands = next_values(), .types = next<std::vector<Type>>()};
      std::visit([&](auto&& attributes) { node.attributes = std::forward<decltype(attributes)>(attributes); },
                 next<Attributes>());
      get(node.regions);
      get(node.location);
      for (const Value result : builder.copy(node, std::move(node.operands)).results()) values.push_back(result);
    }
    return builder.finish(next_values());
  }

  std::string_view rest;
  SharedData shared_data;
  std::vector<GraphPtr> graphs;
};

ArchiveReader::ArchiveReader(std::string_view bytes, SharedData shared_data)
    : state_(std::make_unique<State>(State{bytes, std::move(shared_data)})) {}

ArchiveReader::~ArchiveReader() = default;

void ArchiveReader::read(int64_t& number) { state_->get(number); }
void ArchiveReader::read(std::string_view& bytes) { state_->get(bytes); }
void ArchiveReader::read(Literal& literal) { state_->get(literal); }
void ArchiveReader::read(GraphPtr& graph) { state_->get(graph); }
void ArchiveReader::read(Module& module) { state_->get(module); }

}  // namespace rabbet
