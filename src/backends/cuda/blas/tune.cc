#include "backends/cuda/blas/tune.h"

#include <algorithm>
#include <cstring>

#include "backends/cuda/blas/matmul.h"
#include "base/trace.h"
#include "runtime/buffer.h"

namespace rabbet::cuda {
namespace {

using abi::Suggestion;
using runtime::Storage;

constexpr int kCandidates = 8, kTimings = 5;
// A candidate must be this much faster than the library's first, as timing is noisy.
constexpr double kLeastGain = 1.03;

// Benchmarks a product on borrowed memory, with operands whose sums would show any change in the order of addition.
class Benchmark {
 public:
  Benchmark(Gpu& gpu, const Product& product, const Matmul& matmul, runtime::Allocator& allocator,
            int64_t scratch_bytes)
      : gpu_(gpu),
        matmul_(matmul),
        result_bytes_(product.result.span.bytes),
        lhs_(allocator, product.lhs.span.bytes),
        rhs_(allocator, product.rhs.span.bytes),
        result_(allocator, product.result.span.bytes),
        added_(allocator, std::max<int64_t>(product.added.bytes, 1)),
        scratch_(allocator, std::max<int64_t>(scratch_bytes, 1)),
        queue_(gpu.make_queue()) {
    fill(lhs_, product.lhs.span.bytes, noise_of(real_type(product.lhs.element)).bytes());
    fill(rhs_, product.rhs.span.bytes, noise_of(real_type(product.rhs.element)).bytes());
    fill(added_, product.added.bytes, noise_of(real_type(product.result.element)).bytes());
  }

  // The digest of the candidate's result. Nothing if it does not run, as the library may suggest one that does not.
  std::optional<Digest> result_of(const Suggestion& candidate) {
    try {
      enqueue(candidate, queue_.stream());
    } catch (const Error& error) {
      if (error.code() != ErrorCode::Unimplemented) throw;
      queue_.wait();
      return std::nullopt;
    }
    queue_.wait();
    std::string bytes(result_bytes_, '\0');
    gpu_.download(reinterpret_cast<std::byte*>(bytes.data()), result_.data(), result_bytes_);
    return digest_of(bytes);
  }

  // The median time of a few runs, with no other work on the card.
  double milliseconds_of(const Suggestion& candidate) {
    abi::Stream* stream = queue_.stream(Access::Kind::Sole);
    std::array<float, kTimings> times = {};
    {
      std::array<Event, kTimings + 1> marks;
      for (Event& mark : marks) mark = make_event(/*flags=*/0);
      for (const Event& mark : marks) {
        enqueue(candidate, stream);
        driver().record_event(mark.get(), stream);
      }
      driver().wait_for_event(marks.back().get());
      for (int i = 0; i < kTimings; ++i) driver().get_milliseconds(&times[i], marks[i].get(), marks[i + 1].get());
    }
    queue_.wait();
    std::ranges::sort(times);
    return times[kTimings / 2];
  }

 private:
  static Literal noise_of(ElementType element) {
    constexpr int64_t kPrime = 65521;
    Literal noise({element, {kPrime}});
    for (int64_t i = 0; i < kPrime; ++i) {
      const int64_t square = i * i % kPrime;
      noise.set_bits(i, is(element, kFloat) ? encode_float(element, 2.0 * square / kPrime - 1) : square % 256);
    }
    return noise;
  }

  void fill(const Storage& array, int64_t bytes, std::string_view period) {
    for (int64_t at = 0; at < bytes; at += std::ssize(period)) {
      gpu_.upload(array.data() + at, reinterpret_cast<const std::byte*>(period.data()),
                  std::min<int64_t>(std::ssize(period), bytes - at));
    }
  }

  void enqueue(const Suggestion& candidate, abi::Stream* stream) const {
    const Matmul::Arrays arrays = {address_of(lhs_.data()), address_of(rhs_.data()), address_of(result_.data()),
                                   address_of(added_.data()), address_of(scratch_.data())};
    matmul_.enqueue(candidate.algorithm, arrays, scratch_for(candidate), stream);
  }

  Gpu& gpu_;
  const Matmul& matmul_;
  const int64_t result_bytes_;
  const Storage lhs_, rhs_, result_, added_, scratch_;
  Queue queue_;  // Destroyed first, so the card is done with the memory before that is freed.
};

// The fastest of the candidates that give the same bits as the first.
Suggestion fastest(Gpu& gpu, const Product& product, const Matmul& matmul, std::span<const Suggestion> candidates,
                   runtime::Allocator* allocator) {
  const rabbet::Span span("compile", "tune");
  const bool can_borrow = allocator != nullptr && allocator->is_remote();
  Benchmark benchmark(gpu, product, matmul, can_borrow ? *allocator : gpu,
                      scratch_for(std::ranges::max(candidates, {}, scratch_for)));
  const Suggestion* best = &candidates.front();
  const std::optional<Digest> expected = benchmark.result_of(*best);
  double to_beat = benchmark.milliseconds_of(*best) / kLeastGain;
  for (const Suggestion& candidate : candidates.subspan(1)) {
    if (benchmark.result_of(candidate) != expected) continue;
    if (const double time = benchmark.milliseconds_of(candidate); time < to_beat) {
      best = &candidate;
      to_beat = time;
    }
  }
  return *best;
}

}  // namespace

const Suggestion& Tuner::choice_for(const Product& product) {
  const std::string signature = signature_of(product);
  const auto known = choices_.find(signature);
  return known != choices_.end() ? known->second : choices_[signature] = recall_or_choose(product, signature);
}

Suggestion Tuner::recall_or_choose(const Product& product, const std::string& signature) {
  const runtime::Store* store = options_.autotunes ? options_.store.get() : nullptr;
  const Digest key =
      digest_of(text("cuBLASLt {} {} {} {}", build_digest(), blas_version(), hardware().model, signature));
  Suggestion choice = {};
  if (const std::optional<std::string> stored = store != nullptr ? store->find(key) : std::nullopt) {
    std::memcpy(&choice, stored->data(), std::min(stored->size(), sizeof choice));
    return choice;
  }

  Gpu& gpu = Gpu::of_device(0);
  std::optional<Access> access(gpu.context());
  const Matmul matmul(gpu, product);
  const std::vector<Suggestion> candidates = matmul.suggest(options_.autotunes ? kCandidates : 1);
  access.reset();
  if (candidates.size() == 1) return candidates.front();
  try {
    choice = fastest(gpu, product, matmul, candidates, options_.allocator);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::ResourceExhausted) throw;
    is_complete_ = false;
    return candidates.front();
  }
  if (store != nullptr) store->keep(key, {reinterpret_cast<const char*>(&choice), sizeof choice});
  return choice;
}

}  // namespace rabbet::cuda
